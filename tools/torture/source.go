package main

import (
	"context"
	_ "embed"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/tests/pgtest"
	"github.com/pgwake/pgwake/tools/torture/checker"
)

//go:embed schema.sql
var schema string

// database names the source's database, the replica's, and the role that owns each.
const database = "shop"

const keyless = "readings"

var tables = []string{"accounts", "balances", "documents", "orders", keyless}

// server is a Postgres server, and the proxy through which pgwake reaches it.
type server struct {
	*pgtest.Cluster
	link *pgtest.Proxy
}

func launchServer() (s server, err error) {
	if s.Cluster, err = pgtest.Launch("shared_buffers=16MB", "deadlock_timeout=100ms", "log_min_error_statement=panic"); err != nil {
		return s, err
	}
	if err := s.CreateDatabase(database); err != nil {
		return s, err
	}
	s.link, err = pgtest.LaunchProxy(s.Addr())
	return s, err
}

func (s *server) linkURL() string {
	return fmt.Sprintf("postgres://%s@%s/%[1]s?sslmode=disable", database, s.link.Addr())
}

func (s *server) close() error {
	if s.link != nil {
		s.link.Close()
	}
	if s.Cluster == nil {
		return nil
	}
	return s.Close()
}

// with lends a connection that does not go through the proxy.
func (s *server) with(role string, use func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.URL(role, database))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return use(ctx, conn)
}

func (s *server) exec(role, sql string) error {
	return s.with(role, func(ctx context.Context, conn *pgx.Conn) error { return conn.PgConn().Exec(ctx, sql).Close() })
}

func (s *server) rows() (checker.Tables, error) {
	all := checker.Tables{}
	return all, s.with(database, func(ctx context.Context, conn *pgx.Conn) (err error) {
		for _, table := range tables {
			rows, _ := conn.Query(ctx, "select to_jsonb(t) from "+table+" t")
			if all[table], err = pgx.CollectRows(rows, pgx.RowTo[checker.Row]); err != nil {
				return err
			}
		}
		return nil
	})
}

// entry is a row of the audit table.
type entry struct {
	ID, Txn int64
	Written time.Time
	checker.Key
	checker.Version
	Gone bool
}

func (s *server) audit() (entries []entry, _ error) {
	return entries, s.with(database, func(ctx context.Context, conn *pgx.Conn) error {
		var e entry
		rows, _ := conn.Query(ctx, "select id, txn, written, tbl, key, coalesce(ver, 0), coalesce(body, ''), gone from audit.log order by id")
		_, err := pgx.ForEachRow(rows, []any{&e.ID, &e.Txn, &e.Written, &e.Table, &e.Key.ID, &e.Ver, &e.Body, &e.Gone}, func() error {
			entries = append(entries, e)
			return nil
		})
		return err
	})
}

// chronicle turns the audit table into each key's states.
type chronicle struct {
	states map[checker.Key][]checker.State
	// twins counts the live rows of the table without a key.
	twins map[checker.Key]int

	lastTxn atomic.Int64
	// ended holds, by number, when each transaction's client heard of its end.
	ended sync.Map
}

// transaction runs statements in a transaction that the audit table knows by a number.
func (c *chronicle) transaction(statements string, exec func(sql string) error) error {
	txn := c.lastTxn.Add(1)
	err := exec(fmt.Sprintf("begin; set local torture.txn = %d; %s; commit", txn, statements))
	c.ended.Store(txn, time.Now())
	return err
}

// record adds committed entries. A row's lock is held until its transaction
// ends, so the entries of one key are in the order of their commits.
func (c *chronicle) record(entries []entry) {
	for _, e := range entries {
		if e.Table == keyless {
			before := c.twins[e.Key]
			if c.twins[e.Key]++; e.Gone {
				c.twins[e.Key] -= 2
			}
			if before > 0 && c.twins[e.Key] > 0 {
				continue
			}
		}
		ended := time.Now()
		if at, ok := c.ended.Load(e.Txn); ok {
			ended = at.(time.Time)
		}
		c.states[e.Key] = append(c.states[e.Key], checker.State{Version: e.Version, Written: e.Written, Ended: ended})
	}
}

// fork records a failover. before is the old primary's audit table and after the
// new one's. pgwake may have seen what only the old one has, and must take it back.
func (c *chronicle) fork(before, after []entry) {
	c.record(after)
	survived := map[int64]bool{}
	for _, e := range after {
		survived[e.ID] = true
	}
	restored := map[checker.Key]checker.Version{}
	for _, e := range before {
		if survived[e.ID] {
			continue
		}
		states := c.states[e.Key]
		if _, noted := restored[e.Key]; !noted {
			if restored[e.Key] = (checker.Version{}); len(states) > 0 {
				restored[e.Key] = states[len(states)-1].Version
			}
		}
		c.states[e.Key] = append(states, checker.State{Version: e.Version, Written: e.Written, Forked: true})
	}
	for key, version := range restored {
		c.states[key] = append(c.states[key], checker.State{Version: version, Forked: true})
	}
}
