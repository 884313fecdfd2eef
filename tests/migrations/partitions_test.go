package migrations_test

import (
	"fmt"
	"slices"
)

var partitionKinds = []kind{
	{name: "create a partition", weight: 3, draw: createPartition},
	{name: "attach a new table", weight: 3, draw: attachNew},
	{name: "attach a streamed table", weight: 4, draw: attachStreamed},
	{name: "detach a partition", weight: 3, draw: detachPartition},
	{name: "drop a partition", weight: 2, draw: dropPartition},
	{name: "truncate a partition", weight: 2, draw: truncatePartition},
	{name: "move a row between partitions", weight: 6, draw: moveRow},
	{name: "create an inheritance child", weight: 3, draw: createChild},
	{name: "disinherit a child", weight: 2, draw: disinherit},
	{name: "make a table inherit", weight: 3, draw: inherit},
}

func (d *drawer) newPartition() partition {
	value := d.fresh("")
	return partition{Name: "part" + value, Value: value}
}

func (p partition) create(parent *table) string {
	return fmt.Sprintf("create table %s partition of %s for values in (%s)", p.Name, parent.Name, p.Value)
}

func (p partition) attach(parent *table) string {
	return parent.alter(fmt.Sprintf("attach partition %s for values in (%s)", p.Name, p.Value))
}

// sparePartition picks one that is not its table's last.
func (d *drawer) sparePartition() (*table, partition) {
	t := d.table(func(t *table) bool { return len(t.Partitions) > 1 })
	return t, pick(d, t.Partitions)
}

func createPartition(d *drawer) []string {
	return []string{d.newPartition().create(d.table(isPartitioned))}
}

// The new table has rows, and its columns in another order.
func attachNew(d *drawer) []string {
	parent := d.table(isPartitioned)
	d.pin(parent)
	p := d.newPartition()
	parent.Partitions = []partition{p} // so that the rows are drawn for it
	loose := &table{Name: p.Name, Columns: shuffled(d, parent.Columns), Indexes: parent.Indexes}
	return []string{
		fmt.Sprintf("create table %s (%s)", p.Name, list(loose.Columns, (*column).definition)),
		d.insertInto(loose, 2),
		p.attach(parent),
	}
}

func isStandalone(t *table) bool { return !t.Partitioned && !isChild(t) && isChildless(t) }

// twin picks a standalone table with the same columns as t, such as a former partition.
func (d *drawer) twin(t *table) *table {
	definitions := func(t *table) []string { return slices.Sorted(slices.Values(each(t.Columns, (*column).definition))) }
	return d.table(isStandalone, func(other *table) bool { return other != t && slices.Equal(definitions(other), definitions(t)) })
}

func attachStreamed(d *drawer) []string {
	parent := d.table(isPartitioned)
	p := partition{Name: d.twin(parent).Name, Value: d.fresh("")}
	return append(sql("update %s set %s = %s", p.Name, pick(d, parent.Columns, partitions).Name, p.Value), p.attach(parent))
}

func detachPartition(d *drawer) []string {
	d.needRoom()
	t, p := d.sparePartition()
	d.pin(t)
	return []string{t.alter("detach partition " + p.Name)}
}

func dropPartition(d *drawer) []string {
	_, p := d.sparePartition()
	return sql("drop table %s", p.Name)
}

func truncatePartition(d *drawer) []string {
	return sql("truncate %s", pick(d, d.table(isPartitioned).Partitions).Name)
}

func moveRow(d *drawer) []string {
	c := pick(d, d.columns(), partitions)
	return sql("update %s set %s = %s where %s", c.table.Name, c.Name, d.value(c), d.oneRow(c.table))
}

func createChild(d *drawer) []string {
	d.needRoom()
	parent := d.table(not(isPartitioned), not(isChild))
	d.pin(parent)
	child := &table{Name: d.fresh("child"), Columns: parent.Columns}
	own := d.oneOf("", d.newColumn().definition(), "primary key ("+pick(d, parent.Columns, isHandle).Name+")")
	return append(sql("create table %s (%s) inherits (%s)", child.Name, own, parent.Name), d.insertInto(child, 2))
}

func disinherit(d *drawer) []string {
	child := d.table(isChild)
	d.pin(child)
	return []string{child.alter("no inherit " + child.Parent)}
}

func inherit(d *drawer) []string {
	parent := d.table(not(isPartitioned), not(isChild))
	return []string{d.twin(parent).alter("inherit " + parent.Name)}
}
