package migrations_test

import (
	"fmt"
	"slices"
)

var keyKinds = []kind{
	{name: "add a primary key", weight: 4, draw: addPrimaryKey},
	{name: "drop a primary key", weight: 2, draw: dropPrimaryKey},
	{name: "change a primary key", weight: 3, draw: changePrimaryKey},
	{name: "add a unique index on NOT NULL columns", weight: 3, draw: addUniqueIndex},
	{name: "drop a unique index", weight: 2, draw: dropUniqueIndex},
	{name: "set a replica identity", weight: 3, draw: setIdentity},
	{name: "make an index the replica identity", weight: 3, draw: setIdentityIndex},
	{name: "add NOT NULL NOT VALID to a unique column", weight: 2, draw: addUnprovenKey, since: 18},
}

func isPrimary(i index) bool      { return i.Primary }
func hasPrimaryKey(t *table) bool { return slices.ContainsFunc(t.Indexes, isPrimary) }

func inPrimaryKey(c *column) bool {
	return slices.ContainsFunc(filter(c.table.Indexes, isPrimary), func(i index) bool { return slices.Contains(i.Columns, c.Name) })
}

// newKey draws a key, and the statements that delete the rows that do not fit it.
// An excluded or redacted column is never in it, as pgwake rightly refuses that.
func (d *drawer) newKey(t *table) (key []*column, deletes []string) {
	eligible := filter(t.Columns, not(isVirtual), not(partitions), func(c *column) bool { return c.Mask == "" || c.Mask == hashed })
	key = []*column{pick(d, eligible, func(c *column) bool { return isInteger(c) || isText(c) || isNumeric(c) })}
	if other := pick(d, eligible); other != key[0] && d.oneIn(2) {
		key = append(key, other)
	}
	key = append(key, filter(t.Columns, partitions)...)
	for _, c := range key {
		if !c.NotNull || isText(c) {
			deletes = append(deletes, fmt.Sprintf("delete from %s where coalesce(length(%s::text), 999) > 500", t.Name, c.Name))
		}
	}
	twins := "delete from %s where (tableoid, ctid) not in (select distinct on (%s) tableoid, ctid from %[1]s)"
	return key, append(deletes, fmt.Sprintf(twins, t.ownRows(), list(key, nameOf)))
}

func addPrimaryKey(d *drawer) []string {
	t := d.table(not(hasPrimaryKey))
	key, deletes := d.newKey(t)
	return append(deletes, t.alter("add primary key ("+list(key, nameOf)+")"))
}

func dropPrimaryKey(d *drawer) []string {
	t := d.table(hasPrimaryKey)
	drop := t.alter("drop constraint " + pick(d, t.Indexes, isPrimary).Name)
	if d.oneIn(3) {
		return []string{drop}
	}
	return append(t.identify("full"), drop)
}

func changePrimaryKey(d *drawer) []string {
	t := d.table(hasPrimaryKey)
	key, deletes := d.newKey(t)
	return append(deletes, t.alter(fmt.Sprintf("drop constraint %s, add primary key (%s)", pick(d, t.Indexes, isPrimary).Name, list(key, nameOf))))
}

func addUniqueIndex(d *drawer) []string {
	t := d.table()
	key, statements := d.newKey(t)
	for _, c := range filter(key, not(isNotNull)) {
		statements = append(statements, c.alter("set not null"))
	}
	return append(statements, d.uniqueIndex(t, list(key, nameOf)))
}

func (d *drawer) uniqueIndex(t *table, columns string) string {
	return fmt.Sprintf("create unique index %s on %s (%s)", d.fresh("i"), t.Name, columns)
}

func dropUniqueIndex(d *drawer) []string {
	return sql("drop index %s", pick(d, d.table().Indexes, not(isPrimary)).Name)
}

// identify sets the replica identity, which partitions do not take from their parent.
func (t *table) identify(identity string) []string {
	names := append(each(t.Partitions, func(p partition) string { return p.Name }), t.Name)
	return each(names, func(name string) string { return "alter table " + name + " replica identity " + identity })
}

func setIdentity(d *drawer) []string {
	return d.table().identify(d.oneOf("full", "full", "full", "default", "default", "nothing"))
}

func setIdentityIndex(d *drawer) []string {
	t := d.table(not(isPartitioned))
	return t.identify("using index " + pick(d, t.Indexes).Name)
}

// The old rows keep their NULLs, so the column only looks like a key.
func addUnprovenKey(d *drawer) []string {
	t := d.table(not(isPartitioned), not(hasPrimaryKey))
	name := d.fresh("c")
	return append(d.add(t, name+" integer"), d.uniqueIndex(t, name), t.alter("add not null "+name+" not valid"))
}
