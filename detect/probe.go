package detect

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
)

// The SQLSTATEs that tell one cause from another.
const (
	codeTooManyConnections = "53300"
	codeNotAuthorized      = "28000"
	codeWrongState         = "55000"
	codeNoFile             = "58P01"
	codeNoFreeSlot         = "53400"
)

//go:embed facts.sql
var factsSQL string

// Request names the stream to probe for.
type Request struct {
	// Source is the connection string, for the replication connection.
	Source string
	// Name is the stream's name.
	Name string
	// Plugin is the output plugin that the user named, if any.
	Plugin string
	// Tables are the selected tables.
	Tables []*catalog.Table
	// Excluded holds the attnums of excluded columns, by table OID.
	Excluded map[uint32][]int16
}

// Facts are what Probe learned of the server and the role.
type Facts struct {
	Tables   []*catalog.Table
	Excluded map[uint32][]int16
	Names    catalog.Names

	Role     string
	Database string
	Version  int // server_version_num
	Standby  bool
	ReadOnly bool // by default_transaction_read_only
	Pooled   bool
	// Markers are the signs of a provider that were found, such as "role doadmin".
	Markers []string

	WALLevel            string
	SynchronousStandbys string
	StandbyFeedback     bool
	// SlotBounded says that max_slot_wal_keep_size limits the WAL a slot keeps.
	SlotBounded                 bool
	Slots, MaxSlots, MaxSenders int
	// SlotPlugin is the plugin of the stream's slot, or empty if it has none.
	SlotPlugin string
	SlotActive bool
	// SlotTaken says that the slot's name is in use outside this database.
	SlotTaken bool
	// MayReplicate is the catalog's view, which counts only until wal_level
	// allows a real attempt.
	MayReplicate bool
	// Replication is why a replication connection failed, if one did.
	Replication *Refusal

	// Plugin is the output plugin to use.
	Plugin string
	// Decoding is why a slot with Plugin could not be made, if one was tried.
	Decoding *Refusal

	MayCreate bool // in the database
	// Publication is the stream's publication, or nil if there is none.
	Publication *Publication
	// SchemaWritable is nil if the stream's schema does not exist.
	SchemaWritable *bool
	// PLpgSQL says whether the role may use it, and is nil if it is not installed.
	PLpgSQL *bool
	// ClosedSchemas are those on which the role lacks USAGE.
	ClosedSchemas map[string]bool

	// EncryptedWithPrimaryKey holds OIDs of leaves.
	EncryptedWithPrimaryKey map[uint32]bool
	// Preloaded is shared_preload_libraries, or nil if the role may not read it.
	Preloaded *string
	// VaultToast says that pg_vault_tde can decode TOASTed values.
	VaultToast bool
}

// Publication describes a publication that has the stream's name.
type Publication struct {
	// Generated says that it publishes stored generated columns.
	Generated bool
	Owned     bool
	// Exact says that it publishes every change of the leaves that it lists,
	// whole and under their own names.
	Exact bool
}

// Refusal is an error that the server, or something before it, answered with.
type Refusal struct {
	Code    string // SQLSTATE, or empty if the connection just failed
	Message string
}

// Probe gathers the facts. conn must not be in a transaction.
func Probe(ctx context.Context, conn *pgx.Conn, request Request) (*Facts, error) {
	if err := pg.CheckVersion(conn); err != nil {
		return nil, err
	}
	f := &Facts{Tables: request.Tables, Excluded: request.Excluded}
	if err := f.read(ctx, conn, request); err != nil {
		return nil, fmt.Errorf("probe the source: %w", err)
	}
	return f, nil
}

func (f *Facts) read(ctx context.Context, conn *pgx.Conn, request Request) error {
	err := pg.Within(ctx, conn, pg.Read, func() error {
		// A pooler may know the database by another name.
		if err := conn.QueryRow(ctx, "select current_database()").Scan(&f.Database); err != nil {
			return err
		}
		f.Names = catalog.NamesFor(f.Database, request.Name)
		var object []byte
		if err := conn.QueryRow(ctx, factsSQL, f.Names.Slot, f.Names.Publication, f.Names.Schema).Scan(&object); err != nil {
			return err
		}
		return json.Unmarshal(object, f)
	})
	if err != nil {
		return err
	}

	settings, err := readSettings(ctx, conn, append(markerSettings(), vaultToastSetting))
	if err != nil {
		return err
	}
	for _, name := range markerSettings() {
		if _, ok := settings[name]; ok {
			f.Markers = append(f.Markers, "setting "+name)
		}
	}
	f.VaultToast = settings[vaultToastSetting] == "on"

	if f.Pooled, err = pg.Pooled(ctx, conn); err != nil {
		return err
	}
	if f.WALLevel == "logical" {
		if f.Replication, err = tryReplication(ctx, conn, request.Source); err != nil {
			return err
		}
	}
	return f.choosePlugin(ctx, conn, request.Plugin)
}

// readSettings returns those of the settings that exist, with an empty value
// for one that the role may not read. pg_settings would be simpler, but it
// hides those, and all that no loaded library has declared.
func readSettings(ctx context.Context, conn *pgx.Conn, names []string) (map[string]string, error) {
	calls := make([]string, len(names))
	for i, name := range names {
		calls[i] = "pg_catalog.current_setting(" + pg.Literal(name) + ", true)"
	}
	found := map[string]string{}
	err := pg.Rows(ctx, conn, "select "+strings.Join(calls, ", "), func(values [][]byte) error {
		for i, value := range values {
			if value != nil {
				found[names[i]] = string(value)
			}
		}
		return nil
	})
	if pg.Code(err) != pg.InsufficientPrivilege {
		return found, err
	}
	if len(names) == 1 {
		return map[string]string{names[0]: ""}, nil
	}
	for _, name := range names {
		one, err := readSettings(ctx, conn, []string{name})
		if err != nil {
			return nil, err
		}
		maps.Copy(found, one)
	}
	return found, nil
}
