package postgres_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRowsTradeValuesAcrossBatches(t *testing.T) {
	for _, options := range []string{"", "#soft-delete"} {
		r := newRig(t, "create table t (id int primary key, code int, v text); insert into t select i, i from generate_series(1, 6) i")
		r.replica.Exec("create table t (id int primary key, code int unique, v text, note text default 'new')")
		r.url += options
		r.copy("t")
		r.replica.Exec("update t set note = 'mine ' || id")
		r.writeOpen(r.update("t", "code = 2 where id = 1"), r.insert("t", "values (7, 7), (8, 8)"))
		r.writeOpen(r.update("t", "code = 3 where id = 2"), r.remove("t", "id in (5, 6, 7)"), r.insert("t", "values (9, 9)"), r.remove("t", "id = 9"))
		r.writeOpen(r.update("t", "code = 4, v = 'last' where id = 1"), r.insert("t", "values (6, 60)"))
		r.write(r.update("t", "code = code - 2 where id in (3, 4)"))
		want := []string{"1 4 last mine 1", "2 3 mine 2", "3 1 mine 3", "4 2 mine 4", "6 60 mine 6", "8 8 new"}
		const rows = "select concat_ws(' ', id, code, v, note) from t where to_json(t) ->> 'pgwake_deleted_at' is null order by id"
		r.has(rows, want...)
		if options != "" {
			r.has("select id from t where pgwake_deleted_at is not null order by id", "5", "7", "9")
		}

		r.writeOpen(r.update("t", "code = 3 where id = 1"))
		r.writeOpen(r.update("t", "code = 4 where id = 2"))
		r.exec("truncate t")
		r.write(r.truncate("t"), r.insert("t", "values (20, 20)"))
		r.has(rows, "20 20 new")
		r.has("select count(*) from pg_tables where tablename like 'staged%'", "0")
	}
}

func TestRowsThatWaitToTradeTakeNoMemory(t *testing.T) {
	const tables, megabytes = 4, 8
	var ddl strings.Builder
	var names []string
	for i := range tables {
		names = append(names, fmt.Sprint("t", i))
		fmt.Fprintf(&ddl, "create table t%d (id int primary key, code int unique deferrable, pad text);", i)
	}
	r := newRig(t, strings.ReplaceAll(ddl.String(), "unique deferrable", ""))
	r.replica.Exec(ddl.String())
	r.copy(names...)
	for _, name := range names {
		r.write(r.insert(name, "values (-1, -1), (-2, -2)"))
	}
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // The second empties the pools.
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc >> 20)
	}
	before := heap()
	for _, name := range names {
		r.writeOpen(r.update(name, "code = -2 where id = -1"))
		for i := range megabytes {
			r.writeOpen(r.insert(name, fmt.Sprintf("values (%d, %[1]d, repeat('x', 1 << 20))", i)))
		}
	}
	require.Less(t, heap()-before, tables*megabytes/2)
	for _, name := range names {
		r.writeOpen(r.update(name, "code = -1 where id = -2"))
	}
	r.write()
	for _, name := range names {
		r.has("select concat(sum(length(pad)) >> 20, max(code) filter (where id = -1)) from "+name, fmt.Sprintf("%d-2", megabytes))
	}
}

func TestAUniqueIndexOnATableWithoutAKey(t *testing.T) {
	const ddl = "create table bag (code int unique, v text);"
	r := newRig(t, ddl+"insert into bag values (1, 'a'), (null, 'b'), (null, 'b')")
	r.replica.Exec(ddl)
	r.copy("bag")
	r.write(r.remove("bag", "true"), r.insert("bag", "values (1, 'c'), (2, 'c'), (null, 'b')"), r.remove("bag", "code = 2"))
	r.same("bag")
}
