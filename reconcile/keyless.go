package reconcile

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/store"
)

// rowHash is the index key of a row in a table without a key.
type rowHash struct{ high, low uint64 }

func hashOf(key []byte) rowHash {
	return rowHash{binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:])}
}

func (h rowHash) compare(other rowHash) int {
	if h.high != other.high {
		return cmp.Compare(h.high, other.high)
	}
	return cmp.Compare(h.low, other.low)
}

// hashesPerPass bounds the memory of a comparison.
const hashesPerPass = 2 << 20

// compareKeyless compares the table and the index as multisets.
func (p *Poll) compareKeyless(ctx context.Context, diff *Diff) error {
	if p.Since != 0 {
		if done, err := p.appendOnly(ctx, diff.changed); done || err != nil {
			return err
		}
		diff.changed.reset()
	}
	m := multisets{table: p.Table, known: p.newSpool(), live: p.newSpool(), recent: p.newSpool()}
	defer m.known.reset()
	defer m.live.reset()
	defer m.recent.reset()
	var index errgroup.Group
	index.Go(func() error {
		return p.Table.Index.Scan(func(key, entry []byte) error {
			return m.known.add(&changelog.Version{Key: key, Hash: changelog.Entry(entry).Copies()})
		}, store.Span{})
	})
	err := p.read(ctx, "", cmp.Or(p.recent(), "true"), func(v *changelog.Version, recent bool) error {
		if err := m.live.addKey(v.Key); err != nil || !recent {
			return err
		}
		return m.recent.add(v)
	})
	err = errors.Join(err, index.Wait())
	passes := min(256, int(m.live.count/hashesPerPass)+1)
	for pass := 0; pass < passes && err == nil; pass++ {
		span := store.Span{From: []byte{byte(256 * pass / passes)}}
		if pass < passes-1 {
			span.To = []byte{byte(256 * (pass + 1) / passes)}
		}
		err = m.compare(span, diff)
	}
	if err == nil && p.Table.Index.Rows-diff.gone.count+diff.changed.count != m.live.count {
		return ErrUnknownRows
	}
	return err
}

// appendOnly handles the usual case without reading the whole table: every
// recent row is certainly new, and the count shows that none went. A recent
// row that the index has could be that row, or a new and identical one.
func (p *Poll) appendOnly(ctx context.Context, added *spool) (done bool, err error) {
	certain := true
	rows, err := p.readAndCount(ctx, p.recent(), "", func(v *changelog.Version, _ bool) error {
		was, err := p.Table.Lookup(v.Key)
		certain = certain && was == nil
		if err != nil || !certain {
			return err
		}
		return added.add(v)
	})
	return certain && rows == p.Table.Index.Rows+added.count, err
}

// multisets are the two sides of a comparison without a key.
type multisets struct {
	table *changelog.Table
	// known has the index's keys in order, with the number of copies in place of a hash.
	known *spool
	// live has the key of each of the table's rows, and recent the whole of those that may be new.
	live, recent *spool
}

// compare adds the differences within a span of keys to diff.
func (m *multisets) compare(span store.Span, diff *Diff) error {
	var live []rowHash
	err := m.live.each(func(v *changelog.Version) error {
		if span.Holds(v.Key) {
			live = append(live, hashOf(v.Key))
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(live, rowHash.compare)
	if err := m.findGone(span, live, diff.gone); err != nil {
		return err
	}
	return m.findAdded(span, live, diff.changed)
}

func (m *multisets) findGone(span store.Span, live []rowHash, gone *spool) error {
	return m.known.each(func(v *changelog.Version) (err error) {
		if !span.Holds(v.Key) {
			return nil
		}
		hash, copies := hashOf(v.Key), uint64(0)
		for ; len(live) > 0 && live[0].compare(hash) <= 0; live = live[1:] {
			if live[0] == hash {
				copies++
			}
		}
		for ; copies < v.Hash && err == nil; copies++ {
			err = gone.add(v)
		}
		return err
	})
}

func (m *multisets) findAdded(span store.Span, live []rowHash, added *spool) error {
	// found counts the copies added so far, at the place of a hash's first.
	found := make([]uint32, len(live))
	return m.recent.each(func(v *changelog.Version) error {
		if !span.Holds(v.Key) {
			return nil
		}
		was, err := m.table.Lookup(v.Key)
		if err != nil {
			return err
		}
		hash := hashOf(v.Key)
		first, _ := slices.BinarySearchFunc(live, hash, rowHash.compare)
		accounted := int(was.Copies()) + int(found[first])
		if first+accounted >= len(live) || live[first+accounted] != hash {
			return nil
		}
		found[first]++
		return added.add(v)
	})
}
