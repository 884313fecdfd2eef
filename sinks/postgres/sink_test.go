package postgres_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/postgres"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func (r *rig) cursor(want uint64, wantOK bool) {
	r.Helper()
	r.close()
	seq, ok, err := r.open().(sinks.Resumer).Cursor(r.Context())
	require.NoError(r, err)
	require.Equal(r, wantOK, ok)
	require.Equal(r, want, seq)
}

func TestTheCursorCommitsWithTheRows(t *testing.T) {
	r := newRig(t, twoRows)
	r.cursor(0, false)
	r.copy("t")
	r.writeOpen(r.records(event.Insert, "t", "select 3, 'lost', null"))
	r.has("select count(*) from t", "2")
	held, err := r.open().(sinks.Flusher).Flush(t.Context())
	require.NoError(t, err)
	require.Zero(t, held)
	r.cursor(3, true)
	r.same("t")

	r.writeOpen(r.insert("t", "values (4)"))
	r.seq = 40
	r.write()
	r.same("t")
	r.cursor(40, true)
}

func TestALoadIsFinishedWhenDue(t *testing.T) {
	r := newRig(t, twoRows)
	due := func() bool { return !r.open().(sinks.Flusher).Due().IsZero() }
	require.False(t, due())
	r.write(r.firstCopy("t"))
	require.True(t, due())
	r.close()
	require.True(t, due())
	r.flush()
	r.write(r.remove("t", "id = 1"))
	require.False(t, due())
}

func TestLargeLoadsShareATransaction(t *testing.T) {
	r := newRig(t, "create table t as select generate_series(1, 15000) id")
	r.write(r.schema("t"))
	records := r.all(event.Snapshot, "t")
	held, err := r.open().Write(t.Context(), r.batch(records[:5000]))
	require.NoError(t, err)
	r.cursor(max(held, 1), true)
	r.has("select count(*) + 1 from t", fmt.Sprint(max(held, 1)))

	r.seq = max(held, 1)
	r.stream(records[r.seq-1:], 5000)
	r.cursor(15001, true)
	r.same("t")
}

func TestALostCommitIsNotRepeated(t *testing.T) {
	r := newRig(t, "create table t (n int)")
	proxy := pgtest.NewProxy(t, r.replica.Server.Addr())
	r.url = r.replica.Via(proxy.Addr())
	r.copy("t")
	r.write(r.insert("t", "values (1)"))
	proxy.CutAfter("commit\x00")
	_, err := r.open().Write(t.Context(), r.batch(r.insert("t", "values (2)")))
	require.Error(t, err)
	require.NotErrorAs(t, err, new(*sinks.RefusedError))
	r.replica.Await("select count(*) = 2 from t")
	r.cursor(r.seq, true)
}

func TestASecondWriterFails(t *testing.T) {
	r := newRig(t, twoRows)
	r.copy("t")
	twin, err := r.target().Open(t.Context(), r.env)
	require.NoError(t, err)
	defer twin.Close()
	r.write(r.insert("t", "values (3)"))
	_, err = twin.Write(t.Context(), &event.Batch{Through: 4, Records: r.truncate("t")})
	require.ErrorContains(t, err, "cursor has moved")

	r.env.Stream = "second"
	require.NoError(t, r.readBack().Claim(t.Context(), 9))
	r.refused("taken over", r.truncate("t"))
	r.same("t")
}

func TestHoldingsAndClaim(t *testing.T) {
	r := newRig(t, twoRows+moods)
	holdings, err := r.readBack().Holdings(t.Context())
	require.NoError(t, err)
	require.Nil(t, holdings)
	r.copy("t", "a", "b")
	r.write(r.dropped("a"))

	r.env.Stream = "second"
	r.cursor(0, false)
	replica := r.readBack()
	holdings, err = replica.Holdings(t.Context())
	require.NoError(t, err)
	require.Equal(t, &sinks.Holdings{Seq: r.seq, Stream: "first", Tables: []*event.Shape{r.shapes["t"], r.shapes["b"]}, Dropped: []*event.Shape{r.shapes["a"]}}, holdings)
	require.NoError(t, replica.Claim(t.Context(), 77))
	r.cursor(77, true)
	r.write(r.update("t", "a = 'x' where id = 1"))
	r.same("t")
}

func TestANewStreamReusesTablesByName(t *testing.T) {
	r := newRig(t, twoRows+"create table other (n int); insert into other values (1)")
	r.copy("t", "other")
	r.close()
	r.env.Stream, r.seq = "second", 0
	r.exec("delete from t where id = 1; alter table t drop a")
	records := r.firstCopy("t")
	r.shapes["t"].Table = r.shapes["other"].Table
	r.write(records)
	r.same("t", "other")
	holdings, err := r.readBack().Holdings(t.Context())
	require.NoError(t, err)
	require.Equal(t, []*event.Shape{r.shapes["t"]}, holdings.Tables)
}

func TestANewStreamFindsAnUnfinishedLoad(t *testing.T) {
	r := newRig(t, twoRows)
	r.url += "#soft-delete"
	r.write(r.firstCopy("t"))
	r.close()
	r.env.Stream, r.seq = "second", 0
	r.exec("alter table t alter a type int using 1")
	r.write(r.schema("t"), r.truncate("t"), r.all(event.Snapshot, "t"))
	r.same("t")
	r.has(keysSQL, "t PRIMARY KEY (id)")
}

func TestATableDroppedAtTheReplicaIsCopiedAgain(t *testing.T) {
	r := newRig(t, twoRows)
	r.copy("t")
	r.replica.Exec("drop table t")
	r.cursor(0, false)
	r.copy("t")
	r.same("t")
	r.cursor(r.seq, true)
}

func TestStreamsShareADatabaseButNoTable(t *testing.T) {
	r := newRig(t, moods)
	r.copy("a")
	r.close()
	r.env.Name, r.url = "other", r.url+"#adopt"
	r.refused(`stream named "default"`, r.schema("a"))
	r.copy("b")
	r.exec("alter type mood rename value 'sad' to 'x'; alter type mood rename value 'ok' to 'sad'; alter type mood rename value 'x' to 'ok'")
	r.write(r.schema("b"))
	r.close()
	r.env.Name = "default"
	r.write(r.schema("a"))
	r.same("a", "b")
}

func TestANewerFormatIsRefused(t *testing.T) {
	r := newRig(t, twoRows)
	r.copy("t")
	r.replica.Exec("update pgwake.replica_format set version = 3")
	_, err := r.target().Open(t.Context(), r.env)
	require.ErrorContains(t, err, "format 3")
}

func TestThroughAPooler(t *testing.T) {
	r := newRig(t, moods)
	r.url = r.replica.Via(r.replica.Server.PgBouncer(t))
	r.copy("a")
	r.writeOpen(r.insert("a", "select generate_series(3, 900)"))
	r.write(r.update("a", "m = 'ok'"))
	r.same("a")
}

func TestSchemasAreMapped(t *testing.T) {
	r := newRig(t, moods+"create schema s; create table s.a (id int)")
	r.url = r.replica.URL + "#schema=copy"
	r.copy("public.a")
	r.has(columnsOf("copy.a"), "id integer", "m copy.mood")
	r.refused(`would both be "copy"."a"`, r.schema("s.a"))
	r.url = r.replica.URL + `#schema=public:"My: App",rest`
	r.copy("s.a")
	r.has(tablesSQL, "My: App.a", "rest.a")
	r.has(`select m from "My: App".a order by id`, "sad", "ok")
}

func TestIndexesAreCopied(t *testing.T) {
	r := newRig(t, twoRows+`create extension pg_trgm; create unique index by_a on t (a); create index fuzzy on t using gin (b gin_trgm_ops);
		create index lowered on t (lower(b)) where id > 1;
		create function mine(text) returns text immutable language sql as 'select $1'; create index impossible on t (mine(a))`)
	r.url += "#indexes"
	r.copy("t")
	const indexes = "select indexdef from pg_indexes where tablename = 't' order by indexname"
	r.flush()
	r.has(indexes, "CREATE INDEX by_a ON public.t USING btree (a)", "CREATE INDEX fuzzy ON public.t USING gin (b gin_trgm_ops)",
		"CREATE INDEX lowered ON public.t USING btree (lower(b)) WHERE (id > 1)", "CREATE UNIQUE INDEX t_pkey ON public.t USING btree (id)")

	r.replica.Exec("create index own on t (id, a)")
	r.exec("drop index fuzzy, lowered; alter table t alter b type int using 1")
	r.write(void(r.schema("t"), 2), r.all(event.Update, "t"))
	r.flush()
	const names = "select indexname from pg_indexes where tablename = 't' order by 1"
	r.has(names, "by_a", "own", "t_pkey")
	r.exec("drop index by_a")
	r.flush()
	r.has(names, "own", "t_pkey")
}

func TestSequencesGoOn(t *testing.T) {
	r := newRig(t, `create table a (id serial primary key); create table b (id bigint generated always as identity (increment -2) primary key);
		create table c (id serial); insert into a select from generate_series(1, 5); delete from a where id = 5;
		insert into b select from generate_series(1, 2); insert into c values (70)`)
	r.replica.Exec("create table b (id bigint generated always as identity (increment -2) primary key)")
	r.url += "#sequences"
	r.copy("a", "b", "c")
	r.write(r.insert("a", "default values"))
	r.flush()
	r.has("insert into a default values returning id", "7")
	r.has("insert into b default values returning id", "-5")
	r.has("insert into c default values returning id", "71")
}

func TestPasswordFromAFile(t *testing.T) {
	r := newRig(t, twoRows)
	const password = "p&ss w+rd%"
	r.replica.Admin("alter role " + r.replica.Role + " password '" + password + "'")
	file := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(file, []byte(password+"\n"), 0o600))
	r.url = strings.Replace(r.url, ":"+pgtest.Password, "", 1) + "#password=file:" + url.PathEscape(file)
	r.copy("t")
	r.same("t")
}

func TestBadOptions(t *testing.T) {
	for options, want := range map[string]string{
		"schema=a:b:c": "option schema", "soft-delete=": "option soft-delete", "indexs": "did you mean indexes", "adopt=maybe": "true or false",
	} {
		spec, err := sinks.ParseSpec("postgres://localhost/db#" + options)
		require.NoError(t, err)
		_, err = postgres.Target(spec)
		require.ErrorContains(t, err, want)
	}
}

func TestABacklogSharesATransaction(t *testing.T) {
	r := newRig(t, "create table t (id int primary key, code int, pad text); insert into t select i, i, '' from generate_series(1, 5000) i")
	r.replica.Exec("create table t (id int primary key, code int unique check (code > 0), pad text)")
	r.copy("t")
	writeMore := func(records []event.Record) (err error) {
		batch := r.batch(records)
		batch.More = true
		_, err = r.open().Write(t.Context(), batch)
		return err
	}

	// Whole transactions must not use up the room in which rows wait to trade values.
	require.NoError(t, writeMore(r.update("t", "pad = repeat('a', 7000)")))
	r.writeOpen(r.update("t", "pad = 'b'"), r.update("t", "code = 2 where id = 1"))
	r.write(r.update("t", "code = 1 where id = 2"))
	r.same("t")

	// A failure that shows only at the next batch leaves the cursor where it was.
	r.replica.Exec("alter table t drop constraint t_code_key")
	held := r.seq
	r.cursor(held, true)
	failure := writeMore(r.update("t", "code = -code, pad = ''"))
	if failure == nil {
		_, failure = r.open().Write(t.Context(), r.batch())
	}
	require.ErrorContains(t, failure, "t_code_check")
	r.cursor(held, true)
}
