package migrations_test

import "fmt"

var generatedKinds = []kind{
	{name: "add a stored column", weight: 3, draw: addStored},
	{name: "add a stored column over a masked one", weight: 2, draw: addStoredOverMasked},
	{name: "add a stored column over a function", weight: 3, draw: addStoredOverFunction},
	{name: "replace the function", weight: 4, draw: replaceFunction},
	{name: "drop an expression", weight: 3, draw: dropExpression},
	{name: "set an expression", weight: 4, draw: setExpression, since: 17},
	{name: "add a virtual column", weight: 4, draw: addVirtual, since: 18},
}

func isOperand(c *column) bool { return isWritable(c) && (isInteger(c) || isText(c)) }

// derive returns a generated column over c, which is masked as c is.
func (d *drawer) derive(c *column) *column {
	if isText(c) {
		return &column{Name: d.fresh("g"), Type: "text", Mask: c.Mask, Expression: c.Name + " || '!'"}
	}
	return &column{Name: d.fresh("g"), Type: "bigint", Expression: fmt.Sprintf("%s * %d", c.Name, 2+d.IntN(8))}
}

func addStored(d *drawer) []string {
	c := d.column(isOperand, not(isMasked))
	return d.add(c.table, d.derive(c).definition())
}

func addStoredOverMasked(d *drawer) []string {
	c := d.column(isOperand, isMasked)
	return d.add(c.table, d.derive(c).definition())
}

func addStoredOverFunction(d *drawer) []string {
	c := d.column(isOperand, isInteger)
	generated := d.derive(c)
	generated.Expression = "fee(" + c.Name + ")"
	return d.add(c.table, generated.definition())
}

func addVirtual(d *drawer) []string {
	c := d.column(isOperand)
	generated := d.derive(c)
	generated.Virtual = true
	return d.add(c.table, generated.definition())
}

func replaceFunction(d *drawer) []string {
	return sql("create or replace function fee(bigint) returns bigint language sql immutable as 'select $1 + %s'", d.fresh(""))
}

// Only the expression shows that a column derives from a masked one, so the
// stream must have seen it before it goes.
func dropExpression(d *drawer) []string {
	seen := func(c *column) bool { return !isMasked(c) || !d.reshaped }
	return []string{d.column(isGenerated, not(isVirtual), seen).alter("drop expression")}
}

func setExpression(d *drawer) []string {
	c := d.column(isGenerated, isInteger)
	return []string{c.alter("set expression as (" + d.derive(pick(d, c.table.Columns, isHandle)).Expression + ")")}
}
