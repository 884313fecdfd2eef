package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/modes/xmin"
)

// Scan is a pass over a table's pages: a first copy, a comparison, a backfill or
// a sink's seed. It takes a chunk of pages at a time, each in a short transaction
// of its own. It is stored with every commit, and so resumes where it stopped.
//
// Chunks have only the rows that are older than the horizon. Those stand still,
// so each is met once. A Poll from the Closing horizon then finds all the others.
type Scan struct {
	Since xmin.Horizon `json:"since"`
	// Pages is the size of the largest leaf, or zero until the first chunk. Bytes is that of all leaves.
	Pages int64 `json:"pages"`
	Bytes int64 `json:"bytes"`
	// Next is the first page not done. Pages before Touched may be partly done.
	Next    int64 `json:"next"`
	Touched int64 `json:"touched"`
	// Resend is a backfill's condition.
	Resend string `json:"resend,omitempty"`
	// Differs says that the index cannot be trusted for the rows before the horizon.
	Differs bool `json:"differs,omitempty"`

	// chunkPages is the size of the next chunk, over all leaves.
	chunkPages int64
}

// A chunk is sized to take about chunkTime. The source stands idle between two,
// and the application's DDL waits for one.
const (
	firstChunkPages = 4096
	chunkTime       = 500 * time.Millisecond
	// smallBytes is the size up to which chunks are not worth their transactions.
	smallBytes = firstChunkPages * 8192
	allPages   = math.MaxInt64
)

// Begun reports whether the table has been measured.
func (s *Scan) Begun() bool { return s.Pages > 0 }

// Done reports whether only the closing poll is left.
func (s *Scan) Done() bool { return s.Begun() && s.Next >= s.Pages }

// Skipped reports whether every row is left to the closing poll.
func (s *Scan) Skipped() bool { return s.Next == allPages }

// Closing returns the horizon of the poll that ends the scan.
func (s *Scan) Closing() xmin.Horizon {
	if s.Differs || s.Skipped() {
		return 0
	}
	return s.Since
}

// Rewind starts again at the first page, as it must once rows have moved.
func (s *Scan) Rewind() {
	s.Pages = 0
	s.Next = 0
	s.Touched = allPages
}

// Distrust leaves it to the closing poll to compare every row, as it must once rows that
// were read may have moved or changed. Unlike Rewind, it cannot keep a scan from ending.
func (s *Scan) Distrust() {
	s.Differs = true
	s.Touched = allPages
}

// Advance reads the next chunk. If p is Copying it logs the rows, and otherwise
// it checks them against the index. The first chunk takes p's horizon for the scan's.
func (s *Scan) Advance(ctx context.Context, p *Poll) error {
	if !s.Begun() || s.Since == 0 {
		s.Since = p.Since
	}
	if !s.Begun() {
		if err := s.measure(ctx, p); err != nil {
			return err
		}
	}
	interrupted := s.Touched > s.Next
	if !s.worthChunks(p, interrupted) {
		s.Next = allPages
		return nil
	}
	end := s.Next + s.chunk(p)
	s.Touched = max(s.Touched, end)
	where := fmt.Sprintf("ctid >= '(%d,0)' and ctid < '(%d,0)'", s.Next, end)
	if !p.Idle {
		where += " and not " + s.Since.RecentSQL()
	}
	began := time.Now()
	err := p.read(ctx, where, s.Resend, s.visitor(p, interrupted))
	if err == nil {
		s.Next = end
		s.resize(time.Since(began))
	}
	return err
}

func (s *Scan) measure(ctx context.Context, p *Poll) error {
	return p.Conn.QueryRow(ctx, `select coalesce(max(size), 0) / current_setting('block_size')::int + 1, coalesce(sum(size), 0)::int8
		from unnest(`+pg.OIDs(p.Source.Leaves)+`) leaf, pg_relation_size(leaf) size`).Scan(&s.Pages, &s.Bytes)
}

func (s *Scan) worthChunks(p *Poll, interrupted bool) bool {
	// Without a key, a row that the index has may be that row or an identical one.
	if p.Since == 0 || p.Table.Keyless() && (interrupted || !p.Copying) {
		return false
	}
	// In a comparison, only chunks tell a change that was missed from one that is new.
	comparing := !p.Copying && s.Resend == ""
	return comparing || s.Bytes > smallBytes
}

func (s *Scan) visitor(p *Poll, interrupted bool) visitor {
	if p.Copying && !interrupted {
		return func(v *changelog.Version, _ bool) error { return p.putUnseen(v) }
	}
	return func(v *changelog.Version, resend bool) error {
		was, err := p.Table.Lookup(v.Key)
		switch {
		case err != nil:
			return err
		case p.Copying && was == nil:
			return p.putOver(v, nil)
		case p.Copying:
			return nil
		case !p.Table.Holds(was, v):
			s.Differs = true
			return nil
		}
		return p.confirm(v, was, resend)
	}
}

// chunk returns how many pages of each leaf to read.
func (s *Scan) chunk(p *Poll) int64 {
	if pg.Version(p.Conn.PgConn()) < 140000 { // without TID range scans, each chunk would read the whole table
		return s.Pages
	}
	leaves := int64(max(1, len(p.Source.Leaves)))
	return max(64, cmp.Or(s.chunkPages, firstChunkPages)/leaves)
}

func (s *Scan) resize(took time.Duration) {
	pages := cmp.Or(s.chunkPages, firstChunkPages)
	inTime := pages * int64(chunkTime) / int64(took+1)
	s.chunkPages = max(firstChunkPages/8, min(inTime, 2*pages, 8*firstChunkPages))
}
