// Package metadata keeps the schema pgwake at the replica. For each copy that the
// replica holds, it has the cursor, the owner, the stream's rules, and an inventory
// of tables and types. Its writes join the caller's transaction.
//
// The JSON tags of Owner, TableState and TypeState are a stored format.
package metadata

import (
	"context"
	_ "embed"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// currentFormat is the version of the tables in install.sql.
const currentFormat = 2

var (
	//go:embed sql/install.sql
	installSQL string
	//go:embed sql/load.sql
	loadSQL string
	//go:embed sql/advance.sql
	advanceSQL string
)

// Copy is what the replica records of one copy.
type Copy struct {
	Inventory
	// Owner is nil if the copy is new, or was last written in format 1.
	Owner *Owner
	// Rules are what sinks.Rules gave.
	Rules string
	// Stream and Seq are the cursor. Stream is empty if the copy is new.
	Stream string
	Seq    uint64
}

// Store is a claimant's copy, as of the statements that are queued.
type Store struct {
	Copy
	claimant Claimant
	// format is the replica's, and zero if it has no metadata yet.
	format int
	// inheriting says that the effects of Inherit are yet to be stored.
	inheriting bool
}

// Read finds the claimant's copy, in a transaction of its own that changes nothing.
func Read(ctx context.Context, db *pipeline.Conn, claimant Claimant) (*Store, error) {
	s := &Store{claimant: claimant}
	var copies []Copy
	err := db.Within(ctx, pg.Read, func() {
		if !pipeline.Ask[bool](ctx, db, "select to_json(to_regclass('pgwake.replica_format') is not null)") {
			return
		}
		s.format = pipeline.Ask[int](ctx, db, "select to_json(version) from pgwake.replica_format")
		if s.format > currentFormat {
			db.Refuse("the replica is in format %d and this pgwake knows format %d; use the pgwake that wrote it, or a newer one", s.format, currentFormat)
		}
		copies = pipeline.Ask[[]Copy](ctx, db, loadSQL, claimant.Name)
	})
	if err != nil {
		return nil, err
	}
	s.Copy, err = claimant.choose(copies)
	s.db = db
	return s, err
}

// Ours reports whether the claimant's stream was the last to write the copy.
func (s *Store) Ours() bool { return s.Stream == s.claimant.Stream }

// OwnerChanged reports whether Advance would record another owner.
func (s *Store) OwnerChanged() bool { return s.owner() != s.claimant.owner() }

// Inherit lets a new stream reuse the tables and types, by forgetting the numbers
// that meant something only to the last one. The next Advance stores that.
func (s *Store) Inherit() {
	s.inheriting = true
	for _, t := range s.Tables {
		t.ID = nil
	}
	for _, t := range s.Types {
		t.Source = 0
		t.Labels, t.Early = nil, nil
	}
}

// Advance hands the copy to the claimant with the cursor at seq, and fails the
// transaction if anyone else has moved the cursor. It must precede other writes.
func (s *Store) Advance(seq uint64) {
	if s.format < currentFormat {
		s.db.Queue(installSQL)
		s.format = currentFormat
	}
	s.Owner = new(s.claimant.owner())
	s.db.Queue(advanceSQL, s.Key, s.claimant.Stream, seq, s.Stream, s.Seq, s.Owner)
	s.Stream, s.Seq = s.claimant.Stream, seq
	s.forgetGone()
	if s.inheriting {
		s.inheriting = false
		s.db.Queue("update pgwake.replica_tables set table_id = null where name = $1", s.Key)
		for _, t := range s.Types {
			s.SaveType(t)
		}
	}
}

// SaveRules stores the rules by which the stream withholds data, if they are new.
func (s *Store) SaveRules(rules string) {
	if rules != s.Rules {
		s.Rules = rules
		s.db.Queue("update pgwake.replica_streams set withheld = nullif($2, '') where name = $1", s.Key, rules)
	}
}
