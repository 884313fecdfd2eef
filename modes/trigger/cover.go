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
	Name, Sum string
	Leaf      uint32
	// Complete says that its triggers fire for every kind of write, and Always
	// that they do so under session_replication_role = replica too.
	Complete, Always bool
	Version          string
}

func functionName(leaf uint32) string { return fmt.Sprintf("capture_%d", leaf) }

func (f *Feed) functions(ctx context.Context, conn *pgx.Conn) ([]function, error) {
	rows, _ := conn.Query(ctx, sql.Render("trigger_state.sql", f.schema))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[function])
}

// Coverage returns the leaves whose triggers are all in place and enabled.
func (f *Feed) Coverage(ctx context.Context, conn *pgx.Conn) (map[uint32]modes.Coverage, error) {
	functions, err := f.functions(ctx, conn)
	marks := map[uint32]modes.Coverage{}
	for _, fn := range functions {
		if fn.Complete && fn.Name == functionName(fn.Leaf) {
			marks[fn.Leaf] = modes.Coverage{Version: fn.Version, Bypassable: !fn.Always}
		}
	}
	return marks, err
}

// SetTables puts triggers on the subjects' leaves and takes them off all others.
func (f *Feed) SetTables(ctx context.Context, subjects []modes.Table) (map[uint32]error, error) {
	present := map[string]function{}
	err := pg.Within(ctx, f.conn, pg.Read, func() error {
		functions, err := f.functions(ctx, f.conn)
		for _, fn := range functions {
			present[fn.Name] = fn
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	wanted := map[string]bool{}
	for _, subject := range subjects {
		for _, leaf := range subject.Table.Leaves {
			wanted[functionName(leaf.OID)] = true
		}
	}
	failed := map[uint32]error{}
	for name, fn := range present {
		// In a restored dump, functions sit on tables with other OIDs.
		if !wanted[name] || name != functionName(fn.Leaf) {
			delete(present, name)
			if err := f.dropFunction(ctx, fn); err != nil {
				failed[fn.Leaf] = err
			}
		}
	}
	for _, subject := range subjects {
		for i := range subject.Table.Leaves {
			leaf := &subject.Table.Leaves[i]
			if err := f.attach(ctx, subject, leaf, present[functionName(leaf.OID)]); err != nil {
				failed[subject.Table.OID] = pg.NameHolders(ctx, f.conn, err, leaf.Ident(), leaf.OID)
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

func (b body) sum() string {
	return fmt.Sprintf("%x", md5.Sum([]byte(sql.Render("trigger_body.sql", b))))
}

func (f *Feed) attach(ctx context.Context, subject modes.Table, leaf *catalog.Leaf, present function) error {
	b := body{Schema: f.schema, PerRow: leaf.Inherits || leaf.Subscribed || f.statementTriggersBlockDDL(), Turns: [2]int{0, 1}}
	if len(subject.Hidden)+len(subject.HiddenNames) > 0 || subject.Allowlisted {
		b.PerRow = true
		b.hide(subject, leaf)
	}
	enabled := present.Complete && (present.Always || !leaf.Owned)
	if enabled && present.Sum == b.sum() {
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
	if enabled && present.Sum == format2.sum() {
		return pg.DDL(ctx, f.conn, create)
	}
	statements := []string{"drop function if exists " + name + " cascade", create, "revoke all on function " + name + " from public"}
	triggers := [][3]string{
		{"i", "insert", "referencing new table as pgwake_new"},
		{"u", "update", "referencing old table as pgwake_old new table as pgwake_new"},
		{"d", "delete", "referencing old table as pgwake_old"},
	}
	if b.PerRow {
		triggers = [][3]string{{"r", "insert or update or delete", "for each row"}}
	}
	for _, t := range append(triggers, [3]string{"t", "truncate", ""}) {
		// The condition is always true. It makes the trigger depend on the queue,
		// so that nobody can drop that and leave a trigger that fails.
		statements = append(statements, fmt.Sprintf("create trigger %[1]s_%[2]s after %[3]s on %[4]s %[5]s when ('%[1]s.anchor'::regclass is not null) execute function %[6]s",
			f.schema, t[0], t[1], leaf.Ident(), t[2], name))
		if leaf.Owned {
			statements = append(statements, fmt.Sprintf("alter table only %s enable always trigger %s_%s", leaf.Ident(), f.schema, t[0]))
		}
	}
	return pg.DDL(ctx, f.conn, statements...)
}

// statementTriggersBlockDDL reports whether the server is from before August
// 2025, and refuses ATTACH PARTITION and INHERIT for a table that has them.
func (f *Feed) statementTriggersBlockDDL() bool {
	version := pg.Version(f.conn.PgConn())
	return version%10000 < map[int]int{13: 22, 14: 19, 15: 14, 16: 10, 17: 6}[version/10000]
}

// hide has the body leave out a subject's hidden columns, by their attnums in this leaf.
func (b *body) hide(subject modes.Table, leaf *catalog.Leaf) {
	var hidden, shown, names []string
	for _, column := range subject.Table.Columns {
		attnum := fmt.Sprint(leaf.Attnum(column.Name))
		switch {
		case slices.Contains(subject.Hidden, column.Attnum):
			hidden = append(hidden, attnum)
		case subject.Allowlisted || column.Generated != "":
			shown = append(shown, attnum)
		}
	}
	for _, name := range subject.HiddenNames {
		names = append(names, pg.Literal(name))
	}
	b.Unknown = "attnum <> all('{" + strings.Join(shown, ",") + "}')"
	if subject.Allowlisted {
		hidden = nil // Unknown covers them, so a new column needs no new trigger
	} else {
		b.Unknown += " and attgenerated = 's'" // it may be computed from a hidden column
	}
	b.Hidden = "array[" + strings.Join(hidden, ",") + "]::int[]"
	b.HiddenNames = "array[" + strings.Join(names, ",") + "]::text[]"
}
