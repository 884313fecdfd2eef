package postgres

import (
	"context"
	"encoding/json"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// formatVersion is the version of the tables in install.sql.
const formatVersion = 2

var advanceSQL = script("advance")

// ledger is what the replica remembers of one copy.
type ledger struct {
	// format is the replica's, and zero if it has no bookkeeping yet.
	format int
	// Key names the ledger in the bookkeeping.
	Key string `json:"key"`
	// Owner is nil if the ledger is new, or was last written in format 1.
	Owner *owner `json:"owner"`
	// Rules are the stream's sinks.Rules.
	Rules string `json:"rules"`
	// Stream is empty if the ledger is new.
	Stream string     `json:"stream"`
	Seq    uint64     `json:"seq"`
	Tables []*table   `json:"tables"`
	Types  []*typeRow `json:"types"`
}

// tableState is the stored part of a table.
type tableState struct {
	// Shape is the last that was announced.
	Shape   *event.Shape `json:"shape"`
	Dropped bool         `json:"dropped,omitempty"`
	// Schema and DeletedAt are what the options said when it was announced.
	Schema    string `json:"schema"`
	DeletedAt string `json:"deleted_at,omitempty"`
	// Premade says that the user created the table, and chose its types.
	Premade bool `json:"premade,omitempty"`
	// Loading says that the key is yet to be built. Until then rows are only
	// ever appended.
	Loading bool `json:"loading,omitempty"`
}

// readLedger reads in a transaction of its own, and changes nothing.
func (s *session) readLedger(ctx context.Context, c claimant) (ledger, error) {
	var format int
	var ledgers []ledger
	err := pg.Within(ctx, s.conn, pg.Read, func() (err error) {
		format, err = s.format(ctx)
		if err == nil && format > 0 {
			ledgers, err = ask[[]ledger](ctx, s, script("load"), c.Name)
		}
		return err
	})
	if err != nil {
		return ledger{}, explain(err)
	}
	book, err := c.choose(ledgers)
	book.format = format
	return book, err
}

// format returns the version of the bookkeeping, or zero if there is none.
func (s *session) format(ctx context.Context) (int, error) {
	exists, err := ask[bool](ctx, s, "select to_json(to_regclass('pgwake.replica_format') is not null)")
	if err != nil || !exists {
		return 0, err
	}
	version, err := ask[int](ctx, s, "select to_json(version) from pgwake.replica_format")
	if err == nil && version > formatVersion {
		err = refuse("the replica is in format %d and this pgwake knows format %d; use the pgwake that wrote it, or a newer one",
			version, formatVersion)
	}
	return version, err
}

// advance moves the cursor, and fails the transaction if anyone else has.
func (s *session) advance(book *ledger, c claimant, seq uint64) error {
	if book.format < formatVersion {
		s.queue(script("install"))
		book.format = formatVersion
	}
	book.Owner = new(c.current())
	written, err := json.Marshal(book.Owner)
	s.queue(advanceSQL, book.Key, c.env.Stream, number(seq), book.Stream, number(book.Seq), string(written))
	book.Stream, book.Seq = c.env.Stream, seq
	return err
}

// rulesChanged reports whether the stream withholds by other rules than the ledger has.
func (s *sink) rulesChanged() bool {
	return s.env.Rules != nil && s.env.Rules.Current() != s.book.Rules
}

func (s *sink) saveRules() {
	if s.rulesChanged() {
		s.book.Rules = s.env.Rules.Current()
		s.queue("update pgwake.replica_streams set withheld = nullif($2, '') where name = $1", s.book.Key, s.book.Rules)
	}
}

// forgetGone strikes off the tables that someone dropped at the replica.
func (s *session) forgetGone(book *ledger) {
	for _, t := range book.Tables {
		if t.Gone {
			s.queue("delete from pgwake.replica_tables where relation = $1::oid", number(t.OID))
		}
	}
}

func (s *sink) save(t *table) error {
	id := ""
	if t.ID != nil {
		id = number(*t.ID)
	}
	state, err := json.Marshal(t.State)
	s.queue(`insert into pgwake.replica_tables (relation, name, table_id, state) values ($1::oid, $2, nullif($3, '')::bigint, $4)
		on conflict (relation) do update set table_id = excluded.table_id, state = excluded.state`,
		number(t.OID), s.book.Key, id, string(state))
	return err
}

func (s *sink) saveType(row *typeRow) error {
	state, err := json.Marshal(row.State)
	s.queue(`insert into pgwake.replica_types (type, name, state) values ($1::oid, $2, $3)
		on conflict (name, type) do update set state = excluded.state`,
		number(row.OID), s.book.Key, string(state))
	return err
}

// takeOver makes an earlier stream's tables and types this one's to reuse.
// Their numbers meant something only to that stream.
func (s *sink) takeOver() error {
	s.queue("update pgwake.replica_tables set table_id = null where name = $1", s.book.Key)
	for _, row := range s.book.Types {
		row.State.Source = 0
		row.State.Labels, row.State.Ahead = nil, nil
		if err := s.saveType(row); err != nil {
			return err
		}
	}
	return nil
}
