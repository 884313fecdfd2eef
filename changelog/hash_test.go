package changelog

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const null = "NULL"

// hashes returns a row's hash, and its key in a table without one.
func hashes(columns []event.Column, texts ...string) (uint64, string) {
	values := make([][]byte, len(texts))
	for i, text := range texts {
		if text != null {
			values[i] = []byte(text)
		}
	}
	hasher := newRowHasher(&event.Shape{Columns: columns})
	return hasher.sum(values), string(hasher.appendWide(nil, values))
}

func TestRowsThatDifferHashApart(t *testing.T) {
	key, a, b := event.Column{ID: 1}, event.Column{ID: 2}, event.Column{ID: 3}
	filled := event.Column{ID: 2, Fill: new("x")}
	seen := map[uint64]string{}
	for name, row := range map[string]struct {
		columns []event.Column
		values  []string
	}{
		"a value":                       {[]event.Column{key, a}, []string{"1", "x"}},
		"in another column":             {[]event.Column{key, b}, []string{"1", "x"}},
		"under another key":             {[]event.Column{key, a}, []string{"2", "x"}},
		"traded with the key":           {[]event.Column{key, a}, []string{"x", "1"}},
		"twice":                         {[]event.Column{key, a, b}, []string{"1", "x", "x"}},
		"empty":                         {[]event.Column{key, a}, []string{"1", ""}},
		"NULL":                          {[]event.Column{key, a}, []string{"1", null}},
		"NULL in a new epoch":           {[]event.Column{key, {ID: 2, Epoch: 1}}, []string{"1", null}},
		"NULL where the fill is":        {[]event.Column{key, {ID: 3, Fill: new("y")}}, []string{"1", null}},
		"the fill, after two revisions": {[]event.Column{key, {ID: 2, Fill: filled.Fill, Revision: 2}}, []string{"1", "x"}},
	} {
		hash, _ := hashes(row.columns, row.values...)
		require.Empty(t, seen[hash], name)
		seen[hash] = name
	}
}

func TestAddingAColumnChangesNoHash(t *testing.T) {
	key := event.Column{ID: 1}
	hash, wide := hashes([]event.Column{key}, "1")
	grownHash, grownWide := hashes([]event.Column{key, {ID: 2, Fill: new("x")}, {ID: 3}}, "1", "x", null)
	require.Equal(t, hash, grownHash)
	require.Equal(t, wide, grownWide)
}

func TestTheServerComputesTheSameHash(t *testing.T) {
	db := pgtest.New(t).Database(t)
	db.Exec("create table t (id int, name text, paid bool); insert into t values (1, 'é and more than twelve bytes', true), (2, null, false), (3, '', null)")
	columns := []event.Column{{ID: 1}, {ID: 4, Epoch: 1}, {ID: 5, Fill: new("f")}}
	hasher := newRowHasher(&event.Shape{Columns: columns})
	terms := fmt.Sprintf("'%d'::int8", int64(hasher.base))
	for i, name := range []string{"id", "name", "paid"} {
		// concat prints as the type's output function does, which a cast to text need not.
		terms += fmt.Sprintf(" # case num_nulls(%s) when 0 then hashtextextended(concat(%[1]s), %d) else 0 end", name, hasher.seeds[i])
	}
	var want []string
	for _, row := range [][]string{{"1", "é and more than twelve bytes", "t"}, {"2", null, "f"}, {"3", "", null}} {
		hash, _ := hashes(columns, row...)
		want = append(want, strconv.FormatInt(int64(hash), 10))
	}
	require.Equal(t, want, db.Strings("select hashtextextended('', "+terms+") from t order by id"))
}
