package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sql"
)

type query struct {
	Version     int
	OIDs        string
	Fingerprint string
}

// ErrAltered asks for a Read in a new transaction. The server spells a type, or a
// default, as the type now is, which then disagrees with what the snapshot has.
var ErrAltered = errors.New("a type was altered while the catalog was read")

// Read returns every user table, in order of name. conn must be in a
// transaction from pg.Begin.
func Read(ctx context.Context, conn *pgx.Conn) ([]*Table, error) {
	if err := pg.CheckVersion(conn); err != nil {
		return nil, err
	}
	version := pg.Version(conn.PgConn())
	tables, err := readTables(ctx, conn, version)
	if err != nil {
		return nil, fmt.Errorf("reading the source's tables: %w", err)
	}
	types := typeReader{known: map[uint32]*event.Type{}, labelVersions: map[uint32]string{}, garbled: map[uint32]bool{}}
	for _, table := range tables {
		for i := range table.Columns {
			table.Columns[i].Type = types.want(table.Columns[i].TypeOID)
		}
	}
	if err := types.read(ctx, conn, version); err != nil {
		return nil, fmt.Errorf("reading the source's types: %w", err)
	}
	if err := types.checkUnaltered(ctx, conn); err != nil {
		return nil, err
	}
	for _, table := range tables {
		types.complete(table)
	}
	return tables, nil
}

// ReadInOwnTransaction is Read in a transaction of its own. stamp is the value of FingerprintSQL there.
func ReadInOwnTransaction(ctx context.Context, conn *pgx.Conn) (tables []*Table, stamp string, err error) {
	for err = ErrAltered; errors.Is(err, ErrAltered); {
		err = pg.Within(ctx, conn, pg.Read, func() error {
			if err := conn.QueryRow(ctx, "select "+FingerprintSQL).Scan(&stamp); err != nil {
				return err
			}
			tables, err = Read(ctx, conn)
			return err
		})
	}
	return tables, stamp, err
}

func readTables(ctx context.Context, conn *pgx.Conn, version int) (tables []*Table, err error) {
	type tableRow struct {
		*Table
		// Citus says that the database has that extension's list of distributed tables.
		Citus bool `json:"citus"`
	}
	rows, err := readJSON[tableRow](ctx, conn, sql.Render("tables.sql", query{Version: version, Fingerprint: TableFingerprintSQL("c.oid", true)}))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	byOID := map[uint32]*Table{}
	for _, row := range rows {
		table := row.value.Table
		table.Garbled = row.garbled
		tables = append(tables, table)
		byOID[table.OID] = table
	}
	// A TimescaleDB hypertable is an empty parent of the extension's own tables.
	for _, child := range tables {
		for _, oid := range child.Parents {
			if parent := byOID[oid]; parent != nil && child.Kind != "m" && child.Extension != "" && parent.Extension == "" {
				parent.Keeper = child.Extension
			}
		}
	}
	if !rows[0].value.Citus {
		return tables, nil
	}
	distributed, err := readJSON[uint32](ctx, conn, "select logicalrelid::oid from pg_dist_partition")
	for _, oid := range distributed {
		if table := byOID[oid.value]; table != nil {
			table.Keeper = "citus"
		}
	}
	return tables, err
}

const moneyOID = 790

// typeReader fills in types one level of nesting at a time.
type typeReader struct {
	known  map[uint32]*event.Type
	wanted []uint32
	// labelVersions are by the label's OID.
	labelVersions map[uint32]string
	garbled       map[uint32]bool
}

type typeRow struct {
	event.Type
	ElemOID       uint32            `json:"elem_oid"`
	LabelVersions map[uint32]string `json:"label_versions"`
	Attributes    []struct {
		event.Field
		TypeOID uint32 `json:"type_oid"`
	} `json:"attributes"`
}

func (r *typeReader) want(oid uint32) *event.Type {
	if r.known[oid] == nil {
		r.known[oid] = &event.Type{OID: oid}
		r.wanted = append(r.wanted, oid)
	}
	return r.known[oid]
}

func (r *typeReader) read(ctx context.Context, conn *pgx.Conn, version int) error {
	for len(r.wanted) > 0 {
		rows, err := readJSON[typeRow](ctx, conn, sql.Render("types.sql", query{Version: version, OIDs: pg.OIDs(r.wanted)}))
		if err != nil {
			return err
		}
		r.wanted = nil
		for _, read := range rows {
			row := read.value
			r.garbled[row.OID] = read.garbled
			if row.ElemOID != 0 {
				row.Elem = r.want(row.ElemOID)
			}
			for _, attribute := range row.Attributes {
				attribute.Type = r.want(attribute.TypeOID)
				row.Fields = append(row.Fields, attribute.Field)
			}
			*r.known[row.OID] = row.Type
			maps.Copy(r.labelVersions, row.LabelVersions)
		}
	}
	money := r.known[moneyOID]
	if money == nil {
		return nil
	}
	decimals, err := pg.MoneyDecimals(ctx, conn)
	if decimals != pg.PinnedMoneyDecimals {
		money.Decimals = &decimals
	}
	return err
}

func (r *typeReader) checkUnaltered(ctx context.Context, conn *pgx.Conn) error {
	const firstUserOID = 16384
	oids := slices.DeleteFunc(slices.Collect(maps.Keys(r.known)), func(oid uint32) bool { return oid < firstUserOID })
	if len(oids) == 0 {
		return nil
	}
	var altered bool
	if err := conn.QueryRow(ctx, sql.Render("types_altered.sql", pg.OIDs(oids))).Scan(&altered); err != nil || !altered {
		return err
	}
	return ErrAltered
}

// complete notes in a table what was read of its columns' types.
func (r *typeReader) complete(table *Table) {
	table.LabelVersions = map[uint32]string{}
	for _, column := range table.Columns {
		for t := range column.Type.Within() {
			table.Garbled = table.Garbled || r.garbled[t.OID]
			for _, label := range t.Labels {
				table.LabelVersions[label.OID] = r.labelVersions[label.OID]
			}
		}
	}
}

// FingerprintSQL is an expression whose value changes with any DDL in the database.
var FingerprintSQL = sql.Render("catalog_fingerprint.sql", "")

// TableFingerprintSQL returns an expression whose value changes with any DDL on a
// table, given SQL for its OID and whether it may be partitioned.
func TableFingerprintSQL(oid string, partitioned bool) string {
	return sql.Render("table_fingerprint.sql", struct {
		OID         string
		Partitioned bool
	}{oid, partitioned})
}

// InPlaceSQL returns a condition, given SQL for a table's OID and quoted name:
// that the name is the table's, and the snapshot knows its present file.
func InPlaceSQL(oid, name string) string {
	return fmt.Sprintf("to_regclass(%s) = %s and (select pg_relation_filenode(place.oid) is not distinct from nullif(relfilenode, 0) from pg_class place where place.oid = %[2]s)", name, oid)
}

// AsOfLockSQL returns a condition for a table that was locked only after the
// snapshot was taken: that its leaves' files and its columns' names are still
// those which the snapshot knows.
func AsOfLockSQL(t *Table) string {
	return sql.Render("as_of_lock.sql", struct {
		OID    uint32
		Leaves string
	}{t.OID, pg.OIDs(t.LeafOIDs())})
}

// TypesFingerprintSQL returns an expression whose value changes when an enum or
// composite type that these tables use does.
func TypesFingerprintSQL(tables []*Table) string {
	var oids []uint32
	seen := map[uint32]bool{}
	for _, table := range tables {
		for _, column := range table.Columns {
			for t := range column.Type.Within() {
				if !seen[t.OID] && (t.Kind == event.Enum || t.Kind == event.Composite) {
					oids = append(oids, t.OID)
				}
				seen[t.OID] = true
			}
		}
	}
	if len(oids) == 0 {
		return "''"
	}
	return sql.Render("types_fingerprint.sql", pg.OIDs(oids))
}
