package trigger

import (
	"context"
	"crypto/md5" // only to compare with Postgres's md5 of a function's text
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/modes"
	"github.com/pgwake/pgwake/sql"
)

// function is a trigger function on the source. Each leaf has its own, since a
// role may drop its function, and the triggers with it, from a table that it
// does not own.
type function struct {
	Name, MD5 string
	Leaf      uint32
	// Complete says that its triggers fire for every kind of write, and Always
	// that they do so under session_replication_role = replica too.
	Complete, Always bool
	Version          string
}

func functionName(leaf uint32) string { return fmt.Sprintf("capture_%d", leaf) }

func (f *Feed) functions(ctx context.Context, conn *pgx.Conn) ([]function, error) {
	rows, _ := conn.Query(ctx, sql.Render("trigger_functions.sql", f.schema))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[function])
}

// presentFunctions is functions in a transaction of its own.
func (f *Feed) presentFunctions(ctx context.Context) (functions []function, err error) {
	err = pg.Within(ctx, f.conn, pg.Read, func() error {
		functions, err = f.functions(ctx, f.conn)
		return err
	})
	return functions, err
}

// Coverage returns the leaves whose triggers are all in place and enabled.
func (f *Feed) Coverage(ctx context.Context, conn *pgx.Conn) (map[uint32]modes.Coverage, error) {
	functions, err := f.functions(ctx, conn)
	coverage := map[uint32]modes.Coverage{}
	for _, fn := range functions {
		if fn.Complete && fn.Name == functionName(fn.Leaf) {
			coverage[fn.Leaf] = modes.Coverage{Version: fn.Version, Bypassable: !fn.Always}
		}
	}
	return coverage, err
}

// SetTables puts triggers on the tables' leaves and takes them off all others.
func (f *Feed) SetTables(ctx context.Context, tables []modes.Table) (map[uint32]error, error) {
	functions, err := f.presentFunctions(ctx)
	if err != nil {
		return nil, err
	}
	wanted := map[uint32]bool{}
	for _, t := range tables {
		for _, leaf := range t.Table.Leaves {
			wanted[leaf.OID] = true
		}
	}
	kept := map[uint32]function{}
	failed := map[uint32]error{}
	for _, fn := range functions {
		// In a restored dump, functions sit on tables with other OIDs.
		if wanted[fn.Leaf] && fn.Name == functionName(fn.Leaf) {
			kept[fn.Leaf] = fn
		} else if err := f.dropFunction(ctx, fn); err != nil {
			failed[fn.Leaf] = err
		}
	}
	for _, t := range tables {
		for _, leaf := range t.Table.Leaves {
			if err := f.attach(ctx, t, &leaf, kept[leaf.OID]); err != nil {
				failed[t.Table.OID] = pg.NameHolders(ctx, f.conn, err, leaf.Ident(), leaf.OID)
			}
		}
	}
	return failed, ctx.Err()
}

func (f *Feed) dropFunction(ctx context.Context, fn function) error {
	err := pg.DDL(ctx, f.conn, "drop function if exists "+pg.Ident(f.schema, fn.Name)+"() cascade")
	return pg.NameHolders(ctx, f.conn, err, fmt.Sprintf("the table with OID %d, which has pgwake's triggers,", fn.Leaf), fn.Leaf)
}

// body fills in trigger_body.sql.
type body struct {
	Schema string
	PerRow bool
	// Hidden and HiddenNames are SQL arrays of attnums and names. Unknown is a condition
	// on pg_attribute, for columns that are hidden until the stream has seen them.
	Hidden, HiddenNames, Unknown string
	Turns                        [2]int
}

func (b body) md5() string {
	return fmt.Sprintf("%x", md5.Sum([]byte(sql.Render("trigger_body.sql", b))))
}

// attach gives a leaf its function and triggers, unless those present will do.
func (f *Feed) attach(ctx context.Context, t modes.Table, leaf *catalog.Leaf, present function) error {
	b := body{Schema: f.schema, PerRow: leaf.Inherits || leaf.Subscribed || f.statementTriggersBlockDDL(), Turns: [2]int{0, 1}}
	if len(t.Hidden)+len(t.HiddenNames) > 0 || t.Allowlisted {
		b.PerRow = true
		b.hide(t, leaf)
	}
	enabled := present.Complete && (present.Always || !leaf.Owned)
	if enabled && present.MD5 == b.md5() {
		return nil
	}
	name := f.schema + "." + functionName(leaf.OID) + "()"
	create := "create or replace function " + name + " returns trigger language plpgsql security definer"
	for _, setting := range pg.TextSettings {
		create += " " + pg.Set("", setting)
	}
	create += " as " + pg.Literal(sql.Render("trigger_body.sql", b))
	// Format 2's function lacks only Unknown. Its triggers can stay, which spares the table a gap.
	format2 := b
	format2.Unknown = ""
	if enabled && present.MD5 == format2.md5() {
		return pg.DDL(ctx, f.conn, create)
	}
	triggers := attachment{Schema: f.schema, Function: name, Leaf: leaf, Kinds: []string{"i", "u", "d", "t"}}
	if b.PerRow {
		triggers.Kinds = []string{"r", "t"}
	}
	return pg.DDL(ctx, f.conn, "drop function if exists "+name+" cascade", create, sql.Render("trigger_attach.sql", triggers))
}

// attachment fills in trigger_attach.sql. Kinds are the last letters of the triggers' names.
type attachment struct {
	Schema, Function string
	Leaf             *catalog.Leaf
	Kinds            []string
}

// statementTriggersBlockDDL reports whether the server is from before August
// 2025, and refuses ATTACH PARTITION and INHERIT for a table that has them.
func (f *Feed) statementTriggersBlockDDL() bool {
	version := pg.Version(f.conn.PgConn())
	fixedInMinor := map[int]int{13: 22, 14: 19, 15: 14, 16: 10, 17: 6}
	return version%10000 < fixedInMinor[version/10000]
}

// hide has the body leave out a table's hidden columns, by their attnums in this leaf.
func (b *body) hide(t modes.Table, leaf *catalog.Leaf) {
	var hidden, shown, names []string
	for _, column := range t.Table.Columns {
		attnum := fmt.Sprint(leaf.Attnum(column.Name))
		switch {
		case slices.Contains(t.Hidden, column.Attnum):
			hidden = append(hidden, attnum)
		case t.Allowlisted || column.Generated != "":
			shown = append(shown, attnum)
		}
	}
	for _, name := range t.HiddenNames {
		names = append(names, pg.Literal(name))
	}
	b.Unknown = "attnum <> all('{" + strings.Join(shown, ",") + "}')"
	if t.Allowlisted {
		hidden = nil // Unknown covers them, so a new column needs no new trigger
	} else {
		b.Unknown += " and attgenerated = 's'" // it may be computed from a hidden column
	}
	b.Hidden = "array[" + strings.Join(hidden, ",") + "]::int[]"
	b.HiddenNames = "array[" + strings.Join(names, ",") + "]::text[]"
}
