package migrations_test

import (
	"fmt"
	"slices"
)

var tableKinds = []kind{
	{name: "create a table", weight: 2, draw: createTable},
	{name: "drop a table", weight: 2, draw: dropTable},
	{name: "drop a table and create it again", weight: 3, draw: recreateTable},
	{name: "rebuild a table and swap it in", weight: 5, draw: rebuildTable},
	{name: "back up a table", weight: 3, draw: backUpTable},
	{name: "rename a table", weight: 3, draw: renameTable},
	{name: "swap two tables' names", weight: 2, draw: swapTables},
	{name: "truncate", weight: 2, draw: truncateTable},
	{name: "vacuum full", weight: 2, draw: vacuumFull, commits: true},
}

// firstSchema has a plain and a partitioned table with masks, and one of each without.
func (d *drawer) firstSchema() []string {
	statements := append(replaceFunction(d),
		// Digests do not compress, so the value is stored out of line.
		"create function toasted(text, int) returns text language sql as 'select $1 || string_agg(md5(($2 + i)::text), null) from generate_series(1, 90) i'",
		"create sequence counter",
		createEnum("mood", "open", "held", "shut"),
		"create type pair as (n integer, label text, mood mood)",
		"create domain feeling as "+d.oneOf("mood", "pair", "integer", "text"))
	for _, m := range []mask{excluded, redacted, hashed} {
		statements = append(statements, fmt.Sprintf(`create collation %s from "C"`, m))
	}
	for _, t := range []*table{{Name: "users"}, {Name: "visits", Partitioned: true}, {Name: "items"}, {Name: "orders", Partitioned: true}} {
		t.Columns = []*column{
			{Name: "id", Type: "integer"},
			{Name: d.fresh("c"), Type: d.oneOf("text", "numeric(12,2)")},
			{Name: d.fresh("c"), Type: d.oneOf("mood", "mood", "mood[]", "pair", "pair[]", "feeling", "feeling[]")},
		}
		for _, r := range filter(rules, func(r rule) bool { return r.table == t.Name }) {
			t.Columns = append(t.Columns, &column{Name: r.column, Type: "text", Mask: r.mask})
		}
		statements = append(statements, d.create(t)...)
	}
	return statements
}

// create makes a table of these columns in any order, mostly with the first as its key.
func (d *drawer) create(t *table) []string {
	key := t.Columns[0].Name
	definitions := list(shuffled(d, t.Columns), (*column).definition)
	var clause string
	var rest []string
	if t.Partitioned {
		name := d.fresh("p")
		key += ", " + name
		definitions += ", " + name + " integer not null"
		clause = " partition by list (" + name + ")"
		t.Partitions = []partition{d.newPartition(), d.newPartition()}
		rest = each(t.Partitions, func(p partition) string { return p.create(t) })
	}
	if !d.oneIn(4) {
		definitions += ", primary key (" + key + ")"
	} else if d.oneIn(2) {
		rest = append(rest, t.identify("full")...)
	}
	return append(sql("create table %s (%s)%s", t.Name, definitions, clause), rest...)
}

// needRoom keeps the tables few, and so the checks quick.
func (d *drawer) needRoom() { assume(len(d.Tables) < 8) }

func createTable(d *drawer) []string {
	d.needRoom()
	columns := []*column{{Name: "id", Type: "integer"}, d.newColumn(), d.newColumn()}
	return d.create(&table{Name: d.fresh("t"), Partitioned: d.oneIn(4), Columns: columns})
}

func dropTable(d *drawer) []string {
	assume(len(d.Tables) > 3)
	return sql("drop table %s", d.table(isChildless).Name)
}

func recreateTable(d *drawer) []string {
	old := d.table(isChildless)
	d.pin(old)
	handle := pick(d, old.Columns, isHandle)
	others := filter(old.Columns, isWritable, isReusable, not(partitions), func(c *column) bool { return c != handle && !d.oneIn(4) })
	again := &table{Name: old.Name, Columns: append([]*column{handle}, others...)}
	handle.NotNull = true // it may become the key
	return slices.Concat(sql("drop table %s", old.Name), d.create(again), []string{d.insertInto(again, 2)})
}

func renameTableSQL(from, to string) string { return "alter table " + from + " rename to " + to }

func rebuildTable(d *drawer) []string {
	t := d.table(isChildless, d.mayReplace)
	d.pin(t)
	next := d.fresh("new")
	old := d.fresh("old")
	columns := list(filter(t.Columns, isWritable), nameOf)
	statements := []string{
		fmt.Sprintf("create table %s (like %s including all%s)", next, t.Name, d.oneOf("", ", "+d.newColumn().definition())),
		fmt.Sprintf("insert into %s (%s) select %[2]s from %s%s", next, columns, t.Name, d.oneOf("", " where "+d.someRows(t))),
		renameTableSQL(t.Name, old),
		renameTableSQL(next, t.Name),
	}
	if len(d.Tables) > 5 || !d.oneIn(4) {
		statements = append(statements, "drop table "+old)
	}
	return statements
}

func backUpTable(d *drawer) []string {
	d.needRoom()
	t := d.table()
	d.pin(t)
	return sql("create table %s as table %s", d.fresh("backup"), t.Name)
}

func renameTable(d *drawer) []string { return []string{renameTableSQL(d.table().Name, d.fresh("t"))} }

func swapTables(d *drawer) []string {
	a := d.table()
	return d.swap(a.Name, d.table(func(b *table) bool { return b != a }).Name, renameTableSQL)
}

func truncateTable(d *drawer) []string { return sql("truncate %s", pick(d, d.Tables).Name) }
func vacuumFull(d *drawer) []string    { return sql("vacuum full %s", pick(d, d.Tables).Name) }
