// Package schema runs the replica's DDL: it makes tables and types fit the shapes
// that a stream announces, and copies indexes, sequences and SRIDs.
//
// A shape is compared with the last one that the metadata has for its table, and not
// with an event's account of what came before. All work joins the open transaction
// of a pipeline.Conn, which also keeps any error.
package schema

import (
	"context"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"github.com/pgwake/pgwake/sinks/postgres/internal/metadata"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// Config is what a sink gives New.
type Config struct {
	DB        *pipeline.Conn
	Inventory *metadata.Inventory
	// Source opens a connection to the source database.
	Source func(context.Context) (*pgx.Conn, error)
	Log    *zap.Logger
	// SchemaFor returns the replica's schema for one of the source's.
	SchemaFor func(source string) string
	// DeletedAt names the column that marks deleted rows, if they are kept.
	DeletedAt string
	// Adopt allows the user's rows and values to be replaced.
	Adopt bool
}

// Schema holds the package's parts, each of which uses only those before it.
type Schema struct {
	SRIDs  *SRIDs
	Types  *Types
	Tables *Tables
	Extras *Extras
}

// New runs no statement.
func New(c Config) Schema {
	source := &source{connect: c.Source, replica: c.DB}
	names := &names{db: c.DB, copyKey: c.Inventory.Key, schemaFor: c.SchemaFor}
	srids := &SRIDs{db: c.DB, source: source, log: c.Log, checked: map[uint32]sridNeed{}}
	types := &Types{db: c.DB, inventory: c.Inventory, names: names, source: source, srids: srids}
	tables := &Tables{
		db: c.DB, inventory: c.Inventory, names: names, source: source, types: types, srids: srids, log: c.Log,
		triggers: &triggers{db: c.DB, log: c.Log}, deletedAt: c.DeletedAt, mayAdopt: c.Adopt,
		byID: map[uint32]*Table{}, byOID: map[uint32]*Table{},
	}
	for _, stored := range c.Inventory.Tables {
		if !stored.Gone {
			tables.register(&Table{Table: stored})
		}
	}
	extras := &Extras{db: c.DB, tables: tables, names: names, source: source, log: c.Log, warned: map[[3]string]bool{}}
	return Schema{srids, types, tables, extras}
}
