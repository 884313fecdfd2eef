package values_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tests/rig"
)

// Each check runs the binary a dozen times, so there are few, from a fixed
// seed. -rapid.checks and -rapid.seed on the command line search further.
func init() {
	for name, value := range map[string]string{"rapid.checks": "2", "rapid.seed": "1", "rapid.shrinktime": "0s", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(2)
		}
	}
}

// kind is a type, and a source of SQL for its values.
type kind struct {
	sql    string
	values *rapid.Generator[string]
}

func printed[V any](sql string, values *rapid.Generator[V], format string) kind {
	return kind{sql, rapid.Map(values, func(v V) string { return fmt.Sprintf(format, v) })}
}

// awkward favours what arrays, records, COPY and JSON must each quote.
var awkward = rapid.Map(rapid.SliceOfN(rapid.OneOf(
	rapid.SampledFrom([]string{`"`, `\`, "'", ",", "(", ")", "{", "}", " ", "\t", "\n", "\r", "NULL", `\.`, `\N`, "\ufdd0"}),
	rapid.StringN(0, 4, -1)), 0, 5), func(parts []string) string { return literal(strings.ReplaceAll(strings.Join(parts, ""), "\x00", "")) })

var scalars = []kind{
	printed("text", awkward, "%s"),
	printed("text", rapid.IntRange(1, 500), "(select string_agg(md5(n::text), '') from generate_series(1, %d) n)"),
	printed("int8", rapid.Int64(), "'%d'"),
	printed("bool", rapid.Bool(), "%t"),
	printed("float8", rapid.Float64(), "'%g'"),
	printed("float4", rapid.Float32(), "'%g'"),
	printed("numeric", rapid.StringMatching(`-?[0-9]{1,30}\.[0-9]{0,30}`), "'%s'"),
	printed("bytea", rapid.SliceOf(rapid.Byte()), "decode('%x', 'hex')"),
	printed("date", rapid.IntRange(-2000000, 4000000), "date '2000-01-01' + %d"),
	printed("timestamptz", rapid.Float64Range(-2e11, 4e11), "to_timestamp(%f)"),
	printed("interval", rapid.StringMatching(`-?[0-9]{1,3} months -?[0-9]{1,3} days -?[0-9]{1,6}\.[0-9]{1,6} seconds`), "'%s'"),
	printed("uuid", rapid.Int(), "md5('%d')"),
	printed("jsonb", awkward, "jsonb_build_object(%[1]s, array[%[1]s, null])"),
	printed("json", awkward, "to_json(%s::text)"),
}

// plan is the SQL that makes random tables, and then changes one row of each at a time.
type plan struct {
	t      *rapid.T
	types  int
	tables []string
	steps  [5]string
}

func (p *plan) value(k kind) string {
	if rapid.IntRange(0, 5).Draw(p.t, "null") == 5 {
		return "null::" + k.sql
	}
	return "(" + k.values.Draw(p.t, "value") + ")::" + k.sql
}

func (p *plan) kind(depth int) kind {
	form := rapid.SampledFrom([]string{"scalar", "array", "composite", "domain"}).Draw(p.t, "form")
	if depth == 0 || form == "scalar" {
		return rapid.SampledFrom(scalars).Draw(p.t, "type")
	}
	inner := p.kind(depth - 1)
	values := func(format string, kinds ...kind) *rapid.Generator[string] {
		return rapid.Custom(func(t *rapid.T) string {
			var parts []string
			for _, k := range kinds {
				parts = append(parts, (&plan{t: t}).value(k))
			}
			return fmt.Sprintf(format, strings.Join(parts, ", "))
		})
	}
	p.types++
	name := fmt.Sprint("type", p.types)
	switch {
	case form == "array" && !strings.HasSuffix(inner.sql, "[]"):
		return kind{inner.sql + "[]", rapid.OneOf(values("array[%s]", inner, inner), values("array[[%s]]", inner), rapid.Just("'{}'"))}
	case form == "domain":
		p.steps[0] += fmt.Sprintf("create domain %s as %s;", name, inner.sql)
		return kind{name, values("%s", inner)}
	}
	second := p.kind(depth - 1)
	p.steps[0] += fmt.Sprintf("create type %s as (a %s, b %s);", name, inner.sql, second.sql)
	return kind{name, values("row(%s)", inner, second)}
}

func (p *plan) addTable() {
	name := fmt.Sprint("t", len(p.tables))
	p.tables = append(p.tables, name)
	var kinds []kind
	columns := "id int, tag text"
	for i := range rapid.IntRange(3, 8).Draw(p.t, "columns") {
		kinds = append(kinds, p.kind(2))
		columns += fmt.Sprintf(", c%d %s", i, kinds[i].sql)
	}
	columns += rapid.SampledFrom([]string{", primary key (id)", ", primary key (tag, id)", ""}).Draw(p.t, "key")
	identity := rapid.SampledFrom([]string{"default", "full"}).Draw(p.t, "identity")
	insert := func(id int) string {
		values := fmt.Sprintf("%d, %s", id, awkward.Draw(p.t, "tag"))
		for _, k := range kinds {
			values += ", " + p.value(k)
		}
		return fmt.Sprintf("insert into %s values (%s);", name, values)
	}
	p.steps[0] += fmt.Sprintf("create table %s (%s); alter table %[1]s replica identity %[3]s;", name, columns, identity) + insert(1) + insert(2)
	p.steps[1] += insert(3)
	// A poll drops an update that changes nothing, so there is none.
	at := rapid.IntRange(0, len(kinds)-1).Draw(p.t, "column")
	p.steps[2] += fmt.Sprintf("update %s set c%d = %s where id = 1 and row(c%[2]d)::text <> row(%[3]s)::text;", name, at, p.value(kinds[at]))
	p.steps[3] += fmt.Sprintf("update %s set id = 4 where id = 3;", name)
	p.steps[4] += fmt.Sprintf("delete from %s where id = 2;", name)
}

func TestRandomTablesAgreeInEveryMode(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	rapid.Check(t, func(rt *rapid.T) {
		p := plan{t: rt}
		for range 8 {
			p.addTable()
		}
		// One source, so that the three streams see the very same changes.
		source := server.Database(t)
		before := fmt.Sprint("--before=", rapid.Bool().Draw(rt, "before"))
		var mirrors []mirror
		for _, mode := range rig.Modes {
			m := newMirror(rig.New(t, source, mode))
			m.Flags = append(m.Flags, "--name", string(mode), before)
			mirrors = append(mirrors, m)
		}
		for _, sql := range p.steps {
			source.Exec(sql)
			var lines [][]string
			for _, m := range mirrors {
				events := m.Sync()
				slices.SortStableFunc(events, func(a, b event.Event) int { return strings.Compare(a.Table, b.Table) })
				lines = append(lines, events.Lines())
				require.Equal(rt, lines[0], events.Lines(), "%s and %s differ after %s", rig.Modes[0], m.Mode, sql)
			}
			require.NotEmpty(rt, lines[0])
		}
		for _, m := range mirrors {
			m.requireExact(p.tables...)
			require.Empty(rt, m.Status().Gaps)
			m.Must("teardown", "--yes", "--name", string(m.Mode))
		}
	})
}
