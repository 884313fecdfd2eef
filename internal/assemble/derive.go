package assemble

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	track "github.com/pgwake/pgwake/internal/tables"
)

// derivation has the server work out what a feed does not give: generated
// columns, and whether a row passes the filter.
type derivation struct {
	// inputs and outputs are positions among the table's columns.
	inputs, outputs []int
	query           string
}

func newDerivation(t *track.Table, outputs []int) *derivation {
	d := &derivation{outputs: outputs}
	needed := t.FilterInputs()
	results := []string{"(" + cmp.Or(t.Filter, "true") + ") is true"}
	for _, place := range outputs {
		needed = append(needed, t.Source.Columns[place].Inputs...)
		results = append(results, pg.Ident(t.Source.Columns[place].Name))
	}
	// $1 is the number of rows, and the other parameters a column each.
	arrays, aliases := []string{"generate_series(1, $1::int)"}, []string{"pgwake_0"}
	// row has the columns in the table's order and nothing else, for a filter on the whole of it.
	var casts, row []string
	for place, column := range t.Source.Columns {
		name := pg.Ident(column.Name)
		switch {
		case slices.Contains(outputs, place):
			row = append(row, cast("("+column.Generated+")", column))
		case slices.Contains(needed, column.Attnum):
			d.inputs = append(d.inputs, place)
			alias := fmt.Sprint("pgwake_", len(d.inputs))
			arrays = append(arrays, fmt.Sprintf("unnest($%d::text[])", len(d.inputs)+1))
			aliases = append(aliases, alias)
			casts = append(casts, cast(alias, column))
			row = append(row, name)
		}
	}
	d.query = fmt.Sprintf("select %s from rows from (%s) pgwake_given(%s), lateral (select %s from (select %s) typed) as %s order by pgwake_0",
		strings.Join(results, ", "), strings.Join(arrays, ", "), strings.Join(aliases, ", "),
		strings.Join(row, ", "), strings.Join(casts, ", "), pg.Ident(t.Source.Name))
	return d
}

// cast gives an expression the type, collation and name of a column.
func cast(expression string, column catalog.Column) string {
	expression += "::" + column.SQL
	if column.Collation != "" {
		expression += " collate " + column.Collation
	}
	return expression + " as " + pg.Ident(column.Name)
}

// version is one row's values and where to note whether it passes.
type version struct {
	values [][]byte
	keep   *bool
}

func (d *derivation) run(ctx context.Context, conn *pgx.Conn, versions []version) error {
	parameters := [][]byte{fmt.Append(nil, len(versions))}
	for _, place := range d.inputs {
		array := []byte{'{'}
		for _, v := range versions {
			array = append(pg.AppendElement(array, v.values[place]), ',')
		}
		array[len(array)-1] = '}'
		parameters = append(parameters, array)
	}
	return pg.Within(ctx, conn, pg.Read, func() error {
		result := conn.PgConn().ExecParams(ctx, d.query, parameters, nil, nil, nil).Read()
		for i, values := range result.Rows {
			*versions[i].keep = values[0][0] == 't'
			for j, place := range d.outputs {
				versions[i].values[place] = values[j+1]
			}
		}
		return pg.Discreet(result.Err)
	})
}

// backlog holds rows until their derivations have been run, many at a time.
// The rows after them wait too, to keep the order.
type backlog struct {
	rows  []*row
	bytes int
	keys  map[string]bool
}

func (b *backlog) add(r *row) {
	kept := *r
	for _, values := range [...]*[][]byte{&kept.old, &kept.new} {
		*values = slices.Clone(*values)
		for i, value := range *values {
			(*values)[i] = slices.Clone(value)
			b.bytes += len(value) + 32
		}
	}
	if b.keys == nil {
		b.keys = map[string]bool{}
	}
	b.keys[r.keyText(r.keyed())] = true
	if r.op == event.Update {
		b.keys[r.keyText(r.new)] = true
	}
	b.rows, b.bytes = append(b.rows, &kept), b.bytes+200
}

// touches reports whether the backlog has a change to the row that r changes.
func (b *backlog) touches(r *row) bool { return len(b.rows) > 0 && b.keys[r.keyText(r.keyed())] }

func (r *row) keyText(values [][]byte) string {
	var text event.Row
	for _, at := range r.table.Shape().Key {
		text = text.Append(values[r.table.View.Positions[at]])
	}
	return string(text)
}

// Flush derives and applies the backlog.
func (a *Applier) Flush() error {
	rows := a.backlog.rows
	if len(rows) == 0 {
		return nil
	}
	a.backlog = backlog{}
	versions := map[*binding][]version{}
	for _, r := range rows {
		if r.derivation != nil && r.hasOld && r.oldWhole {
			versions[r.binding] = append(versions[r.binding], version{r.old, &r.keepOld})
		}
		if r.derivation != nil && r.op != event.Delete {
			versions[r.binding] = append(versions[r.binding], version{r.new, &r.keepNew})
		}
	}
	for b, list := range versions {
		ctx, conn, err := a.stream.Helper()
		if err == nil {
			err = b.derivation.run(ctx, conn, list)
		}
		if pg.Code(err) != "" && !pg.Transient(err) {
			// The server's message may quote a value, which has no place in a status.
			err = a.fold(b.table, "its row filter or a generated column could not be evaluated (SQLSTATE "+pg.Code(err)+")")
		}
		if err != nil {
			return err
		}
	}
	for _, r := range rows {
		if r.table.Joined {
			if err := a.apply(r); err != nil {
				return err
			}
		}
	}
	return nil
}
