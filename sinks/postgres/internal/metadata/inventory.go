package metadata

import (
	"cmp"
	"context"
	_ "embed"
	"slices"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// Inventory lists a copy's tables and types. A sink may alter only those.
type Inventory struct {
	db *pipeline.Conn
	// Key names the copy in the metadata's tables.
	Key string
	// Tables are those that were listed when the copy was read.
	Tables []*Table
	Types  []*Type
}

// Table is a replica table that stands, or stood, for one of the source's.
type Table struct {
	OID uint32
	// ID is the stream's number for the table, and nil if an earlier stream left it.
	ID *uint32
	// Gone says that someone dropped the table at the replica.
	Gone       bool
	TableState `json:"state"`
}

// TableState is the part of a Table that is stored as JSON.
type TableState struct {
	// Shape is the last that the table was given, and Dropped says that the source dropped it.
	Shape   *event.Shape `json:"shape"`
	Dropped bool         `json:"dropped,omitempty"`
	// Schema and DeletedAt are what the sink's options said at that time.
	Schema    string `json:"schema"`
	DeletedAt string `json:"deleted_at,omitempty"`
	// UserMade says that the user created the table, and chose its types.
	UserMade bool `json:"premade,omitempty"`
	// Loading says that the key is yet to be built. Until then rows are only appended.
	Loading bool `json:"loading,omitempty"`
}

// Live reports whether the stream keeps the table in step.
func (t *Table) Live() bool { return t.ID != nil && !t.Dropped }

// Type is a replica type that stands, or stood, for one of the source's.
type Type struct {
	OID       uint32
	TypeState `json:"state"`
}

// TypeState is the part of a Type that is stored as JSON.
type TypeState struct {
	// Source is the type's OID on the source, or zero if that is not known.
	Source uint32 `json:"source"`
	// Database is where that OID holds, and Schema the type's there. Format 1 lacks both.
	Database string `json:"database,omitempty"`
	Schema   string `json:"schema,omitempty"`
	// Name is the name that the type was meant to have.
	Name   string        `json:"name"`
	Labels []event.Label `json:"labels,omitempty"`
	// Early are labels that were added before their schema event, by their present names.
	Early []event.Label `json:"ahead,omitempty"`
	// Made says that the sink created the type, and Retired that another has replaced it.
	Made    bool `json:"made,omitempty"`
	Retired bool `json:"retired,omitempty"`
}

// StandsFor reports whether the stored OIDs are those of a type of that source database.
func (t *Type) StandsFor(database string, source *event.Type) bool {
	return t.Source == source.OID && cmp.Or(t.Database, database) == database
}

// SaveTable stores a table.
func (v *Inventory) SaveTable(t *Table) {
	v.db.Queue(`insert into pgwake.replica_tables (relation, name, table_id, state) values ($1::oid, $2, nullif($3, 'null')::bigint, $4)
		on conflict (relation) do update set table_id = excluded.table_id, state = excluded.state`, t.OID, v.Key, t.ID, t.TableState)
}

// forgetGone deletes the tables that someone dropped at the replica.
func (v *Inventory) forgetGone() {
	v.Tables = slices.DeleteFunc(v.Tables, func(t *Table) bool {
		if t.Gone {
			v.db.Queue("delete from pgwake.replica_tables where relation = $1::oid", t.OID)
		}
		return t.Gone
	})
}

// Locate reads a table's present state, and its name for a FROM clause, which is
// empty if the replica has no such table.
func (v *Inventory) Locate(ctx context.Context, id uint32) (from string, state TableState) {
	found := pipeline.Ask[struct {
		From  string
		State TableState
	}](ctx, v.db, `select json_build_object('from', concat(case c.relkind when 'r' then 'only ' end, t.relation), 'state', t.state::json)
		from pgwake.replica_tables t join pg_class c on c.oid = t.relation where t.name = $1 and t.table_id = $2`, v.Key, id)
	return found.From, found.State
}

// SaveType lists and stores a type.
func (v *Inventory) SaveType(t *Type) {
	if !slices.Contains(v.Types, t) {
		v.Types = append(v.Types, t)
	}
	v.db.Queue(`insert into pgwake.replica_types (type, name, state) values ($1::oid, $2, $3)
		on conflict (name, type) do update set state = excluded.state`, t.OID, v.Key, t.TypeState)
}

// ForgetType deletes a type that was dropped.
func (v *Inventory) ForgetType(dropped *Type) {
	v.Types = slices.DeleteFunc(v.Types, func(t *Type) bool { return t == dropped })
	v.db.Queue("delete from pgwake.replica_types where type = $1::oid", dropped.OID)
}

// FindType returns the first type that passes the test, or nil.
func (v *Inventory) FindType(test func(*Type) bool) *Type {
	if i := slices.IndexFunc(v.Types, test); i >= 0 {
		return v.Types[i]
	}
	return nil
}

// Sharers says who else uses a type.
type Sharers struct {
	// Copy says that another copy lists it. Maker says that one of those created
	// it, and OtherSource that in one it stands for another source type.
	Copy, Maker, OtherSource bool
	// User says that tables outside the copy have rows of it, and that the user
	// gave it to none of the copy's tables.
	User bool
}

//go:embed sql/sharers.sql
var sharersSQL string

// Sharers asks the replica who else uses a type.
func (v *Inventory) Sharers(ctx context.Context, t *Type) Sharers {
	return pipeline.Ask[Sharers](ctx, v.db, sharersSQL, t.OID, v.Key, t.Source)
}
