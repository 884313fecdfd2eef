package pg

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/internal/await"
)

// DDL runs statements in one transaction. DDL that waits for a lock makes the
// application queue behind it, so it gives way quickly and tries a few times.
func DDL(ctx context.Context, conn *pgx.Conn, statements ...string) error {
	script := slices.Concat([]string{Write.SQL(), "set local lock_timeout = '200ms'"}, statements, []string{"commit"})
	pauses := await.Backoff(200*time.Millisecond, time.Second)
	_, err := backoff.Retry(ctx, func() ([][]string, error) {
		rows, err := Script(ctx, conn, script...)
		if !Locked(err) {
			err = backoff.Permanent(err)
		}
		return rows, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(4))
	return err
}

// Holders names the other sessions that hold locks on these relations, or with
// none given, those whose open transactions have written: "pid 12, pid 34".
func Holders(ctx context.Context, conn *pgx.Conn, relations ...uint32) string {
	held := "locktype = 'transactionid'"
	if len(relations) > 0 {
		held = "relation = any(" + OIDs(relations) + ") and database = (select oid from pg_catalog.pg_database where datname = current_database())"
	}
	var holders *string
	err := conn.QueryRow(ctx, `select string_agg(distinct coalesce('pid ' || pid, 'a prepared transaction'), ', ')
		from pg_catalog.pg_locks where granted and pid is distinct from pg_backend_pid() and `+held).Scan(&holders)
	if err != nil || holders == nil {
		return "another session"
	}
	return *holders
}

// NameHolders words a lock timeout on relations with who is in the way, and
// returns other errors as they are.
func NameHolders(ctx context.Context, conn *pgx.Conn, err error, what string, relations ...uint32) error {
	if !Locked(err) {
		return err
	}
	return fmt.Errorf("%s is locked by %s; let that transaction finish, or end it: %w", what, Holders(ctx, conn, relations...), err)
}

// OIDs spells an array of OIDs in SQL.
func OIDs(oids []uint32) string {
	texts := make([]string, len(oids))
	for i, oid := range oids {
		texts[i] = strconv.FormatUint(uint64(oid), 10)
	}
	return "'{" + strings.Join(texts, ",") + "}'::oid[]"
}
