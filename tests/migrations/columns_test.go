package migrations_test

import (
	"fmt"
	"slices"
)

var columnKinds = []kind{
	{name: "add a column", weight: 4, draw: addColumn},
	{name: "add a column with a constant default", weight: 4, draw: addWithConstant},
	{name: "add a column with a volatile default", weight: 3, draw: addWithVolatile},
	{name: "drop a column", weight: 5, draw: dropColumn},
	{name: "rename a column", weight: 4, draw: renameColumn},
	{name: "rename a masked column", weight: 2, draw: renameMasked},
	{name: "swap two columns' names", weight: 3, draw: swapColumns},
	{name: "rename a column over another", weight: 2, draw: renameOver},
	{name: "drop a column and add it again", weight: 3, draw: dropAndAdd},
	{name: "add, copy and drop", weight: 4, draw: addCopyDrop},
	{name: "widen an integer", weight: 2, draw: widen},
	{name: "change between text and varchar", weight: 2, draw: retypeText},
	{name: "change a numeric's scale", weight: 3, draw: rescale},
	{name: "retype to the same type with USING", weight: 3, draw: rewriteUsing},
	{name: "retype to text", weight: 2, draw: retypeToText},
	{name: "set not null", weight: 2, draw: setNotNull},
	{name: "drop not null", weight: 2, draw: dropNotNull},
	{name: "set a default", weight: 2, draw: setDefault},
}

var builtinTypes = []string{"integer", "bigint", "text", "character varying(9000)", "numeric(12,2)", "boolean", "integer[]"}

func (d *drawer) newColumn() *column {
	c := &column{Name: d.fresh("c"), Type: pick(d, builtinTypes)}
	if len(d.Types) > 0 && d.oneIn(2) {
		c.Type = pick(d, d.Types).Name + d.oneOf("", "", "[]")
	}
	return c
}

func (d *drawer) add(t *table, definition string) []string {
	d.reshape(t)
	return []string{t.alter("add " + definition)}
}

func (c *column) drop() string { return c.table.alter("drop " + c.Name) }

func (t *table) renameColumn(from, to string) string { return t.alter("rename " + from + " to " + to) }

func (c *column) retype(to, using string) []string {
	return []string{c.alter("type " + to + c.Mask.clause() + using)}
}

func addColumn(d *drawer) []string { return d.add(d.table(), d.newColumn().definition()) }

func addWithConstant(d *drawer) []string {
	c := d.newColumn()
	c.NotNull = d.oneIn(2)
	return d.add(d.table(), c.definition()+" default "+d.constant(c))
}

// A sequence is volatile, and unlike random() gives the same rows each time.
func addWithVolatile(d *drawer) []string {
	return d.add(d.table(), d.fresh("c")+d.oneOf(" integer default ", " text default 'n' || ")+"nextval('counter')")
}

func dropColumn(d *drawer) []string { return []string{d.column(isSpare).drop()} }

func renameColumn(d *drawer) []string { return d.rename(d.column(not(isMasked))) }
func renameMasked(d *drawer) []string { return d.rename(d.column(isMasked)) }

func (d *drawer) rename(c *column) []string {
	return []string{c.table.renameColumn(c.Name, d.fresh("c"))}
}

// No plain column ever takes a masked one's name, as a rule might rightly mask it too.
func swapColumns(d *drawer) []string {
	a := d.column(not(isMasked))
	return d.swap(a.Name, d.sibling(a, not(isMasked)).Name, a.table.renameColumn)
}

func renameOver(d *drawer) []string {
	gone := d.column(isSpare, not(isMasked))
	heir := d.sibling(gone)
	namesakes := filter(d.columns(), func(c *column) bool { return c.Name == gone.Name })
	assume(!isMasked(heir) || len(namesakes) == 1)
	return []string{gone.drop(), gone.table.renameColumn(heir.Name, gone.Name)}
}

func dropAndAdd(d *drawer) []string {
	old := d.column(isSpare, isReusable)
	again := &column{Name: old.Name, Type: old.Type, Mask: old.Mask}
	definition := again.definition()
	if isMasked(old) {
		d.pin(old.table)
	} else if d.oneIn(2) {
		definition += " default " + d.constant(again)
	}
	return []string{old.drop(), old.table.alter("add " + definition)}
}

// isReusable reports whether it is certain how a new column of c's name is masked.
func isReusable(c *column) bool { return !isMasked(c) || namedByRule(c) }

func addCopyDrop(d *drawer) []string {
	old := d.column(isFree, not(isMasked))
	t := old.table
	heir := d.fresh("c")
	statements := slices.Concat(d.add(t, heir+" "+old.Type), sql("update %s set %s = %s", t.Name, heir, old.Name), []string{old.drop()})
	if d.oneIn(2) {
		statements = append(statements, t.renameColumn(heir, old.Name))
	}
	return statements
}

func widen(d *drawer) []string {
	return d.column(isFree, isWritable, func(c *column) bool { return c.Type == "integer" }).retype("bigint", "")
}

func retypeText(d *drawer) []string {
	return d.column(isFree, isWritable, isText).retype(d.oneOf("text", "varchar", "varchar(9000)"), "")
}

func rescale(d *drawer) []string {
	return d.column(isFree, isWritable, isNumeric).retype(d.oneOf("numeric", "numeric(12,0)", "numeric(12,1)", "numeric(14,2)", "numeric(14,4)"), "")
}

func rewriteUsing(d *drawer) []string {
	c := d.column(isFree, isWritable, func(c *column) bool { return isInteger(c) || isNumeric(c) || isText(c) })
	if isText(c) {
		return c.retype(c.Type, fmt.Sprintf(" using %s || 'u'", c.Name))
	}
	return c.retype(c.Type, fmt.Sprintf(" using %s + 1", c.Name))
}

func retypeToText(d *drawer) []string {
	c := d.column(isSpare, isWritable, not(isText))
	return append([]string{c.alter("drop default")}, c.retype("text", "")...)
}

func setNotNull(d *drawer) []string {
	c := d.column(isWritable, not(isNotNull))
	return append(sql("delete from %s where %s is null", c.table.Name, c.Name), c.alter("set not null"))
}

func dropNotNull(d *drawer) []string {
	return []string{d.column(isNotNull, not(inPrimaryKey)).alter("drop not null")}
}

func setDefault(d *drawer) []string {
	c := d.column(isWritable, not(isMasked))
	return []string{c.alter("set default " + d.constant(c))}
}
