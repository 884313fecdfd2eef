package verify

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/internal/pg"
)

// hashFunction is SQL that turns the text %s into a bigint.
type hashFunction string

func (h hashFunction) of(columns []string) string {
	return fmt.Sprintf(string(h), "row("+strings.Join(columns, ", ")+")::text")
}

// commonHash returns Postgres's own hash, which is several times faster than
// md5, unless the two servers' encodings or byte orders make it disagree.
func commonHash(ctx context.Context, sides Sides) (hashFunction, error) {
	const probe = "select pg_catalog.current_setting('server_encoding'), pg_catalog.hashtextextended('the same on both sides', 0)"
	var encodings [2]string
	var hashes [2]int64
	for i, conn := range []*pgx.Conn{sides.Source, sides.Replica} {
		if err := conn.QueryRow(ctx, probe).Scan(&encodings[i], &hashes[i]); err != nil {
			return "", err
		}
	}
	if encodings[0] == encodings[1] && hashes[0] == hashes[1] {
		return `hashtextextended(%s collate "C", 0)`, nil
	}
	// The client's encoding is UTF8, or for SQL_ASCII the bytes as they are.
	return `('x' || md5(convert_to(%s, pg_client_encoding())))::bit(64)::bigint`, nil
}

// selection is the rows whose id, under mask, is one of the buckets. With a
// zero mask it is all rows.
type selection struct {
	mask    int64
	buckets []int64
}

// wholeID is the mask under which each id is a bucket of its own.
const wholeID = -1

// tally sums up the rows of a bucket.
type tally struct {
	content
	// versions is the sum of their xmins. It is read only for whole ids.
	versions int64
}

type content struct{ rows, digest int64 }

// rowHashes is SQL for the hashes of a row's key and of all of it, and for the
// key's columns. Without a key, id is the digest.
type rowHashes struct{ id, digest, key string }

// side is a table on one of the two servers.
type side struct {
	name string
	conn *pgx.Conn
	from string
	rowHashes
}

// within returns the FROM and WHERE clauses for a selection. IS TRUE keeps the
// planner from making a join of the list: it stays one hashed lookup a row.
func (s *side) within(rows selection) string {
	if rows.mask == 0 {
		return "from " + s.from
	}
	var buckets []byte
	for _, bucket := range rows.buckets {
		buckets = strconv.AppendInt(append(buckets, ','), bucket, 10)
	}
	return fmt.Sprintf("from %s where ((%s & (%d)) in (select unnest('{%s}'::bigint[]))) is true", s.from, s.id, rows.mask, buckets[1:])
}

// read runs a query under READ COMMITTED, which takes its snapshot after the
// table's lock: to an earlier snapshot, a rewritten table looks empty.
func (s *side) read(ctx context.Context, query pg.Query) error {
	run := func() error { return pg.Pipeline(ctx, s.conn, query) }
	err := pg.Within(ctx, s.conn, pg.Write, run, "set transaction read only", "set local work_mem = '32MB'")
	if err != nil {
		return fmt.Errorf("on the %s: %w", s.name, pg.WithoutValues(err))
	}
	return nil
}

// tallies groups the selected rows by their id under mask.
func (s *side) tallies(ctx context.Context, rows selection, mask int64) (map[int64]tally, error) {
	hashed := fmt.Sprintf("select %s id, %s digest, xmin %s", s.id, s.digest, s.within(rows))
	if s.key == "" {
		// OFFSET keeps the one hash from being computed for each of its uses.
		hashed = fmt.Sprintf("select id, id digest, xmin from (select %s id, xmin %s offset 0) once", s.id, s.within(rows))
	}
	versions := "0"
	if mask == wholeID {
		versions = "sum(xmin::text::bigint)"
	}
	sql := fmt.Sprintf("select id & (%d), count(*), (sum(digest) %% 9223372036854775807)::bigint, %s::bigint from (%s) hashed group by 1",
		mask, versions, hashed)
	tallies := map[int64]tally{}
	err := s.read(ctx, pg.Query{SQL: sql, Binary: true, Each: func(values [][]byte) error {
		number := func(i int) int64 { return int64(binary.BigEndian.Uint64(values[i])) }
		tallies[number(0)] = tally{content{number(1), number(2)}, number(3)}
		return nil
	}})
	return tallies, err
}

// keys returns the text of the keys with these ids.
func (s *side) keys(ctx context.Context, ids []int64) (map[int64][]string, error) {
	keys := map[int64][]string{}
	sql := fmt.Sprintf("select %s, %s %s", s.id, s.key, s.within(selection{wholeID, ids}))
	err := s.read(ctx, pg.Query{SQL: sql, Each: func(values [][]byte) error {
		id, err := strconv.ParseInt(string(values[0]), 10, 64)
		key := make([]string, len(values)-1)
		for i, value := range values[1:] {
			key[i] = string(value)
		}
		keys[id] = key
		return err
	}})
	return keys, err
}
