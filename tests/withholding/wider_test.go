package withholding_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const shop = `create table users (id int primary key, email text, phone text, password text); insert into users values (1, 'Zq7Secret', 'Zq7Secret', 'Zq7Secret');
	create table cards (id int primary key, number text); insert into cards values (1, 'Zq7Secret');
	create table orders (id int primary key, note text); insert into orders values (1, 'plain'), (2, 'Zq7Secret');
	create table audit (line text); insert into audit values ('Zq7Secret');
	create schema vault; create table vault.keys (key text); insert into vault.keys values ('Zq7Secret')`

var shopFlags = []string{"--table=public.*", "--exclude-table=audit", "--column=cards.id", "--exclude-column=users.password",
	"--redact=users.phone", "--hash=users.email", "--filter=orders:id = 1"}

func without(flag string) []string {
	return slices.DeleteFunc(slices.Clone(shopFlags), func(other string) bool { return other == flag })
}

func TestAForgottenFlagIsRefused(t *testing.T) {
	eachMode(t, func(t *testing.T, s stream) {
		s.Exec(shop)
		s.sync(shopFlags...)
		for _, flag := range shopFlags {
			s.refused(without(flag), strings.Replace(flag, "=", " ", 1), "--accept-wider")
		}
		s.refused(append(without("--filter=orders:id = 1"), "--filter=orders:id > 0"), "--filter orders:id = 1")
		s.refused(append(without("--redact=users.phone"), "--hash=users.phone"), "--redact users.phone")

		s.Env = append(s.Env, "PGWAKE_ACCEPT_WIDER=1")
		s.refused(nil, "--accept-wider")
		// A refusal changes nothing, so commands that keep the stream's settings still work.
		s.Must("backfill", "--table", "users")
		s.sync(shopFlags...)

		wider := without("--exclude-table=audit")
		require.Contains(t, s.Sync(append(wider, "--accept-wider")...).Brief(), "snapshot audit "+secret)
		require.Empty(t, s.Sync(wider...))
	})
}

func TestWhatSendsNoMoreOrIsDeliberateNeedsNoFlag(t *testing.T) {
	eachMode(t, func(_ *testing.T, s stream) {
		s.Exec(shop + "; alter table cards add kind text default 'visa'")
		s.sync("--table=users", "--table=cards", "--column=cards.id", "--hash=users.email", "--redact=users.phone", "--exclude-column=users.password")
		s.Exec("alter table users drop password")
		s.sync("--table=users", "--table=cards", "--table=orders", "--filter=orders:id = 1", "--column=cards.id", "--column=cards.kind",
			"--redact=users.email", "--redact=public.Users.phone")
		s.rows("cards", `{"id":1,"kind":"visa"}`)
		s.rows("users", `{"email":"REDACTED","id":1,"phone":"REDACTED"}`)
		s.sync("--table=cards", "--column=cards.id")
	})
}

func TestAReplicaHoldsTheRulesWithoutAStateFolder(t *testing.T) {
	eachMode(t, func(t *testing.T, s stream) {
		s.Exec(shop)
		s.sync(shopFlags...)
		s.Exec("alter table users rename phone to mobile; alter table audit rename to audit_2026")
		s.sync(shopFlags...)

		require.NoError(t, os.RemoveAll(s.State()))
		for _, flag := range shopFlags {
			s.refused(without(flag), strings.Replace(flag, "=", " ", 1), "--accept-wider")
		}
		require.NoError(t, os.RemoveAll(s.State()))
		report := s.Must(append([]string{"verify", "--sink", s.replica.URL}, shopFlags...)...).Stdout
		require.Contains(t, report, "public.users: not compared, as masked or excluded: email, mobile, password")
		s.sync(shopFlags...)

		// Nor may another state folder, which never had the rules, take the replica over.
		other := []string{"sync", "--state", t.TempDir(), "--mode", "xmin"}
		s.Must(append(other, "--reset", "--sink", "file:"+os.DevNull)...)
		result := s.Pgwake(append(other, "--sink", s.replica.URL)...)
		require.Equal(t, 1, result.Status, result.Stderr)
		require.Contains(t, result.Stderr, "--accept-wider")
		s.requireNoLeak(result.Stderr)
	})
}

func TestARuleIsMissedEvenWhileItsTableIsAway(t *testing.T) {
	eachMode(t, func(_ *testing.T, s stream) {
		s.Exec("create table users (id int primary key, email text)")
		s.sync("--hash=users.email")
		s.Exec("drop table users")
		s.refused(nil, "--hash users.email")
	})
}

func TestAnOldStateFolderIsHeldToTheReplicasRules(t *testing.T) {
	eachMode(t, func(t *testing.T, s stream) {
		s.Exec("create table users (id int primary key, email text); insert into users values (1, 'plain')")
		s.sync()
		backup := t.TempDir()
		require.NoError(t, os.CopyFS(backup, os.DirFS(s.State())))
		s.Exec("update users set email = 'Zq7Secret'")
		s.sync("--hash=users.email")
		s.refused([]string{"--state", backup}, "--hash users.email")
	})
}

func TestAReplicaThatWasAwayTakesTheSameFlags(t *testing.T) {
	eachMode(t, func(_ *testing.T, s stream) {
		s.Exec("create table users (id int primary key, email text)")
		s.sync("--hash=users.email")
		for _, sql := range []string{"create table contacts (id int primary key)", "alter table contacts add email text; insert into contacts values (1, 'plain')"} {
			s.Exec(sql)
			s.Must("sync", "--hash=users.email", "--sink", "file:"+s.File())
		}
		s.sync("--hash=users.email")
		s.rows("contacts", `{"email":"plain","id":1}`)
	})
}

func TestOnlyASyncOrRunBeginsAStream(t *testing.T) {
	eachMode(t, func(t *testing.T, s stream) {
		s.Exec(shop)
		s.refused(append(shopFlags, "--table=nope"), "matches no table")
		for _, command := range [][]string{{"backfill", "--table", "orders"}, {"migrate", "--to", "xmin"}, {"verify", "--sink", s.replica.URL}} {
			result := s.Pgwake(command...)
			require.Equal(t, 1, result.Status)
			require.Contains(t, result.Stderr, "there is no stream")
		}
	})
}
