package delivery_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
)

// large is SQL for a value that is stored out of line.
const large = "(select string_agg(md5(i::text), '') from generate_series(1, 400) i)"

// requireNowhere looks for text in the trigger queue, and after a sync in the
// events and the state folder. It returns that sync's events.
func requireNowhere(r *rig.Rig, text string) rig.Events {
	r.T.Helper()
	admin := r.As("postgres")
	tables := admin.Strings(`select oid::regclass from pg_class where relkind = 'r' and relnamespace::regnamespace::text like 'pgwake%'`)
	require.Equal(r.T, r.Mode == event.Trigger, len(tables) > 0)
	for _, table := range tables {
		require.NotContains(r.T, strings.Join(admin.Strings("select q::text from "+table+" q"), ""), text, table)
	}
	events := r.Sync()
	require.NoError(r.T, filepath.WalkDir(r.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			require.False(r.T, strings.Contains(fileText(r.T, path), text), path)
		}
		return err
	}))
	return events
}

func afters(events rig.Events) (rows []string) {
	for _, e := range events.Of(event.Snapshot, event.Insert, event.Update) {
		rows = append(rows, rig.JSON(e.After))
	}
	return rows
}

func TestExcludedAndRedactedColumnsAreKeptNowhere(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		const secret = "Zq7Secret"
		r.Exec(`create table u (id int primary key, password text, n int, phone text, twice int generated always as (n * 2) stored,
				hint text generated always as (left(password, 20)) stored);
			insert into u values (1, 'Zq7Secret1', 1, 'Zq7Secret2'), (2, 'Zq7Secret' || ` + large + `, 2, 'Zq7Secret' || ` + large + `)`)
		fails(r, r.Capture("sync", "--exclude-column", "u.pasword"), "did you mean u.password")
		fails(r, r.Capture("sync", "--redact", "u.id"), "part of the key")
		r.Flags = []string{"--exclude-column", "u.password", "--exclude-column", "u.hint", "--redact", "u.phone", "--before"}
		require.Equal(t, `{"id":1,"n":1,"phone":"REDACTED","twice":2}`, afters(r.Sync())[0])

		r.Exec("update u set n = 5 where id = 2; insert into u values (3, 'Zq7Secret3', 3, null); delete from u where id = 1")
		require.ElementsMatch(t, []string{`{"id":2,"n":5,"phone":"REDACTED","twice":10}`, `{"id":3,"n":3,"phone":"REDACTED","twice":6}`},
			afters(requireNowhere(r, secret)))

		r.Exec("alter table u rename password to pw; alter table u rename phone to tel; insert into u values (4, 'Zq7Secret4', 4, 'Zq7Secret5')")
		require.Equal(t, []string{`{"id":4,"n":4,"tel":"REDACTED","twice":8}`}, afters(requireNowhere(r, secret)))
		r.Exec("update u set pw = 'Zq7Secret6', n = 6 where id = 4")
		require.Equal(t, []string{`{"id":4,"n":6,"tel":"REDACTED","twice":12}`}, afters(requireNowhere(r, secret)))

		// A new column of the name is excluded too, even before pgwake has seen it.
		r.Exec("alter table u add password text default 'Zq7Secret7'; insert into u (id, n, password) values (5, 5, 'Zq7Secret8')")
		require.Equal(t, []string{`{"id":5,"n":5,"tel":"REDACTED","twice":10}`}, afters(requireNowhere(r, secret)))
	})
}

func TestChangingTheColumnsBringsSinksIntoLine(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		replica := r.Server.Database(t)
		r.Flags = []string{"--sink", replica.URL}
		r.Seed(twoTables)
		for _, step := range []struct{ flag, row string }{
			{"--redact=b.note", `{"id":1,"note":"REDACTED"}`}, {"--exclude-column=b.note", `{"id":1}`}, {"--before", `{"id":1,"note":"z"}`},
		} {
			r.Sync(step.flag, "--accept-wider")
			require.Equal(t, []string{step.row}, r.Replayed("public.b"), step.flag)
			require.Equal(t, []string{step.row}, replica.Strings("select to_json(b) from b"), step.flag)
		}
	})
}

func TestHashedKeysStillJoin(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		hashed := func(key, value string) string {
			mac := hmac.New(sha256.New, []byte(key))
			mac.Write([]byte(value))
			return hex.EncodeToString(mac.Sum(nil))
		}
		replica := r.Server.Database(t)
		r.Exec(`create table users (email text primary key, n int, bio text); create table orders (id int primary key, email text);
			insert into users values ('ada@example.com', 1, ` + large + `), ('bo@example.com', 2, null); insert into orders values (1, 'ada@example.com'), (2, null)`)
		r.Flags = []string{"--hash", "*.email", "--hash", "users.bio", "--sink", replica.URL}
		require.Equal(t, 2, r.Pgwake(r.Capture("sync")...).Status, "there is no key")
		const key, otherKey = "one long random text", "another long random text"
		r.Env = []string{"PGWAKE_MASK_KEY=" + key}
		r.Sync()

		r.Exec("update users set n = 7 where n = 1")
		events := r.Sync()
		require.Equal(t, []string{"update users " + hashed(key, "ada@example.com")}, events.Brief())
		require.JSONEq(t, `"`+hashed(key, r.Strings("select " + large)[0])+`"`, string(events[0].After["bio"]))
		r.Exec("delete from users where n = 2")
		r.SyncWant("delete users " + hashed(key, "bo@example.com"))
		const joined = "select concat_ws(' ', id, n, email) from orders left join users using (email) order by id"
		require.Equal(t, []string{"1 7 " + hashed(key, "ada@example.com"), "2"}, replica.Strings(joined))
		r.Must("verify", "--sink", replica.URL)

		r.Env = []string{"PGWAKE_MASK_KEY=" + otherKey}
		fails(r, r.Capture("sync"), "mask key", "--accept-wider")
		r.Sync("--accept-wider")
		require.Equal(t, []string{"1 7 " + hashed(otherKey, "ada@example.com"), "2"}, replica.Strings(joined))
		require.Len(t, r.Replayed("public.users"), 1)
		if r.Mode != event.Trigger { // its queue holds the values, as the key is never sent to the source
			requireNowhere(r, "@example.com")
		}

		// A command that lacks the key must not hash with another.
		r.Env = nil
		fails(r, []string{"backfill", "--table", "users"}, "PGWAKE_MASK_KEY")
	})
}

func TestRowFilters(t *testing.T) {
	rig.EachMode(t, func(t *testing.T, r *rig.Rig) {
		replica := r.Server.Database(t)
		r.Exec(`create table t (id int primary key, n int, body text, twice int generated always as (n * 2) stored);
			insert into t values (1, 1, ` + large + `), (2, 10, ` + large + `), (3, null, 'short')`)
		fails(r, r.Capture("sync", "--filter", "t:twise > 10"), `"twise" does not exist`)
		const filter = "--filter=t:twice > 10 and body <> ''"
		r.Flags = []string{filter, "--sink", replica.URL}
		r.SyncWant("snapshot t 2")
		for _, step := range []struct {
			sql  string
			want []string
		}{
			{"update t set n = 2 where id = 1", nil},
			{"update t set n = 6 where id = 1", []string{"insert t 1"}},
			{"update t set n = 7 where id = 1", []string{"update t 1"}},
			{"update t set n = null where id = 2", []string{"delete t 2"}},
			{"update t set id = 4, n = 9 where id = 2", []string{"insert t 4"}},
			{"delete from t where id = 3; insert into t values (5, 0, 'out')", nil},
		} {
			r.Exec(step.sql)
			require.Equal(t, step.want, r.Sync().Brief(), step.sql)
		}
		require.Equal(t, r.Strings("select t::text from t where n > 5 order by id"), replica.Strings("select t::text from t order by id"))
		r.Must("verify", "--sink", replica.URL)

		r.Flags[0] = "--filter=t:n < 8"
		require.Equal(t, []string{"delete t 4", "insert t 5"}, r.Sync("--accept-wider").Brief())
		r.Flags = r.Flags[1:]
		require.Equal(t, []string{"insert t 4"}, r.Sync("--accept-wider").Brief())
		r.RequireInSync("t")
	})
}

func TestAFilterMayUseAnExcludedColumn(t *testing.T) {
	rig.EachMode(t, func(_ *testing.T, r *rig.Rig) {
		r.Flags = []string{"--filter", "a:note like '%x'", "--exclude-column", "a.note"}
		r.Seed(twoTables)
		r.Exec("update a set note = case id when 1 then 'Zq7Secret' else 'Zq7Secretx' end")
		require.Equal(r.T, []string{"delete a 1", "insert a 2"}, requireNowhere(r, "Zq7Secret").Brief())
	})
}
