package migrations_test

import (
	"fmt"
	"slices"
	"strings"
)

var typeKinds = []kind{
	{name: "create a type", weight: 2, draw: createType},
	{name: "rename a type", weight: 3, draw: renameType},
	{name: "add a label", weight: 2, draw: addLabel},
	{name: "add a label and use it", weight: 2, draw: addAndUseLabel, commits: true},
	{name: "add a label, use it and rename it", weight: 2, draw: mendLabel, commits: true},
	{name: "rename a label", weight: 3, draw: renameLabel},
	{name: "rename a label and add its text again", weight: 3, draw: reuseLabel, commits: true},
	{name: "swap two labels", weight: 2, draw: swapLabels},
	{name: "drop an enum and its columns, and make them again", weight: 2, draw: remakeEnum},
	{name: "drop an enum and its table, and make them again", weight: 2, draw: remakeEnumAndTable},
	{name: "convert a column to a new enum of the same name", weight: 2, draw: replaceEnum},
	{name: "add an attribute", weight: 3, draw: addAttribute},
	{name: "drop an attribute", weight: 2, draw: dropAttribute},
	{name: "rename an attribute", weight: 3, draw: renameAttribute},
	{name: "swap two attributes' names", weight: 1, draw: swapAttributes},
	{name: "alter a domain", weight: 1, draw: alterDomain},
}

func quote(label string) string { return "'" + label + "'" }

func createEnum(name string, labels ...string) string {
	return fmt.Sprintf("create type %s as enum (%s)", name, list(labels, quote))
}

func createType(d *drawer) []string {
	return []string{d.oneOf(
		createEnum(d.fresh("enum"), "low", "high"),
		fmt.Sprintf("create type %s as (n integer, %s)", d.fresh("composite"), d.newAttribute(nil)),
		fmt.Sprintf("create domain %s as %s", d.fresh("domain"), d.partType(nil)),
	)}
}

// partType draws a type for use within owner. Only an older one will do, or two
// could contain each other. There is no numeric, which to_json and events spell differently.
func (d *drawer) partType(owner *userType) string {
	names := []string{"integer", "text"}
	for _, t := range d.Types {
		if t == owner {
			break
		}
		names = append(names, t.Name)
	}
	return pick(d, names)
}

func (d *drawer) newAttribute(owner *userType) string { return d.fresh("a") + " " + d.partType(owner) }

func (t *userType) alter(action string) string { return "alter type " + t.Name + " " + action }

func (t *userType) addLabel(label string) string { return t.alter("add value " + quote(label)) }

func (t *userType) renameLabel(from, to string) string {
	return t.alter("rename value " + quote(from) + " to " + quote(to))
}

func (t *userType) renameAttribute(from, to string) string {
	return t.alter("rename attribute " + from + " to " + to)
}

func renameType(d *drawer) []string {
	return []string{pick(d, d.Types).alter("rename to " + d.fresh("type"))}
}

func addLabel(d *drawer) []string {
	enum := pick(d, d.Types, isEnum)
	return []string{enum.addLabel(d.fresh("l")) + d.oneOf("", " before "+quote(pick(d, enum.Labels)))}
}

// enumColumn picks a column of an enum that can be set to any label.
func (d *drawer) enumColumn() (*userType, *column) {
	enum := pick(d, d.Types, isEnum)
	return enum, pick(d, d.columns(), not(isIndexed), func(c *column) bool { return c.Type == enum.Name })
}

func (d *drawer) addAndUse(enum *userType, c *column, label string) []string {
	return append([]string{enum.addLabel(label)}, d.set(c, quote(label))...)
}

func addAndUseLabel(d *drawer) []string {
	enum, c := d.enumColumn()
	return d.addAndUse(enum, c, d.fresh("l"))
}

func mendLabel(d *drawer) []string {
	enum, c := d.enumColumn()
	label := d.fresh("l")
	return append(d.addAndUse(enum, c, label), enum.renameLabel(label, d.fresh("l")))
}

func renameLabel(d *drawer) []string {
	enum := pick(d, d.Types, isEnum)
	return []string{enum.renameLabel(pick(d, enum.Labels), d.fresh("l"))}
}

func reuseLabel(d *drawer) []string {
	enum, c := d.enumColumn()
	label := pick(d, enum.Labels)
	return append([]string{enum.renameLabel(label, d.fresh("l"))}, d.addAndUse(enum, c, label)...)
}

func swapLabels(d *drawer) []string {
	enum := pick(d, d.Types, isEnum)
	labels := shuffled(d, enum.Labels)
	return d.swap(labels[0], labels[1], enum.renameLabel)
}

// remake drops an enum with all that uses it, and makes it again with mostly other labels.
func (d *drawer) remake(enum *userType) []string {
	assume(!d.pinned)
	d.reshaped = true // the drop may take a column from any table
	enum.Labels = []string{d.fresh("l"), d.oneOf(d.fresh("l"), pick(d, enum.Labels))}
	return []string{"drop type " + enum.Name + " cascade", createEnum(enum.Name, enum.Labels...)}
}

func remakeEnum(d *drawer) []string {
	enum := pick(d, d.Types, isEnum)
	statements := d.remake(enum)
	for _, c := range filter(d.columns(), func(c *column) bool { return strings.TrimSuffix(c.Type, "[]") == enum.Name && !c.Inherited }) {
		statements = append(statements, c.table.alter(fmt.Sprintf("add if not exists %s %s default %s", c.Name, c.Type, d.constant(c))))
	}
	return statements
}

func remakeEnumAndTable(d *drawer) []string {
	enum, c := d.enumColumn()
	assume(isChildless(c.table))
	again := &table{Name: c.table.Name, Columns: []*column{pick(d, c.table.Columns, isHandle), c}}
	return slices.Concat(sql("drop table %s", again.Name), d.remake(enum), d.create(again), []string{d.insertInto(again, 2)})
}

// This is how a label is removed, since ALTER TYPE cannot.
func replaceEnum(d *drawer) []string {
	enum, c := d.enumColumn()
	assume(!c.Inherited)
	labels := append(shuffled(d, enum.Labels), d.fresh("l"))
	return slices.Concat(
		[]string{enum.alter("rename to " + d.fresh("old")), createEnum(enum.Name, labels[1:]...), c.alter("drop default")},
		c.retype(enum.Name, fmt.Sprintf(" using replace(%s::text, '%s', '%s')::%s", c.Name, labels[0], labels[1], enum.Name)))
}

func addAttribute(d *drawer) []string {
	composite := pick(d, d.Types, isComposite)
	return []string{composite.alter("add attribute " + d.newAttribute(composite))}
}

// An integer stays, so that no drop of a type can leave the composite empty.
func dropAttribute(d *drawer) []string {
	composite := pick(d, d.Types, isComposite)
	gone := pick(d, composite.Attributes, func(a *column) bool { return !isInteger(a) || len(filter(composite.Attributes, isInteger)) > 1 })
	return []string{composite.alter("drop attribute " + gone.Name)}
}

func renameAttribute(d *drawer) []string {
	composite := pick(d, d.Types, isComposite)
	return []string{composite.renameAttribute(pick(d, composite.Attributes).Name, d.fresh("a"))}
}

func swapAttributes(d *drawer) []string {
	composite := pick(d, d.Types, isComposite)
	attributes := shuffled(d, composite.Attributes)
	assume(len(attributes) > 1)
	return d.swap(attributes[0].Name, attributes[1].Name, composite.renameAttribute)
}

// A domain's default fills a new column that has none of its own.
func alterDomain(d *drawer) []string {
	domain := pick(d, d.Types, isDomain)
	action := d.oneOf("set default "+d.constant(&column{Type: domain.Base}), "drop default", "add check (value::text <> '') not valid")
	return sql("alter domain %s %s", domain.Name, action)
}
