package catalog

import (
	"fmt"
	"slices"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sql"
)

// FingerprintSQL is an expression whose value changes with any DDL in the database.
var FingerprintSQL = sql.Text("catalog_fingerprint.sql")

// TableFingerprintSQL returns an expression whose value changes with any DDL on a
// table, given SQL for its OID and whether it may be partitioned.
func TableFingerprintSQL(oid string, partitioned bool) string {
	return sql.Render("table_fingerprint.sql", query{OID: oid, Partitioned: partitioned})
}

// TypesFingerprintSQL returns an expression whose value changes when an enum or
// composite type that these tables use does.
func TypesFingerprintSQL(tables []*Table) string {
	var oids []uint32
	for _, table := range tables {
		for _, column := range table.Columns {
			for t := range column.Type.Within() {
				if t.Kind == event.Enum || t.Kind == event.Composite {
					oids = append(oids, t.OID)
				}
			}
		}
	}
	if len(oids) == 0 {
		return "''"
	}
	slices.Sort(oids)
	return sql.Render("types_fingerprint.sql", pg.OIDs(slices.Compact(oids)))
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
	return sql.Render("as_of_lock.sql", query{OID: fmt.Sprint(t.OID), OIDs: pg.OIDs(t.LeafOIDs())})
}
