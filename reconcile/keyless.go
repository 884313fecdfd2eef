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
func (p *Poll) compareKeyless(ctx context.Context) error {
	if p.Since != 0 {
		if done, err := p.appendOnly(ctx); done || err != nil {
			return err
		}
	}
	// known has the index's keys in order, with their twins in place of a hash.
	known, hashes, candidates := spool{dir: p.SpoolDir}, spool{dir: p.SpoolDir}, spool{dir: p.SpoolDir}
	defer known.close()
	defer hashes.close()
	defer candidates.close()
	var index errgroup.Group
	index.Go(func() error {
		return p.Table.Index.Scan(func(key, entry []byte) error {
			return known.add(&changelog.Version{Key: key, Hash: changelog.Entry(entry).Twins()})
		}, store.Span{})
	})
	err := p.scan(ctx, "", cmp.Or(p.recent(), "true"), func(v *changelog.Version, recent bool) error {
		if err := hashes.add(&changelog.Version{Key: v.Key}); err != nil || !recent {
			return err
		}
		return candidates.add(v)
	})
	err = errors.Join(err, index.Wait())
	passes := min(256, int(hashes.count/hashesPerPass)+1)
	for pass := 0; pass < passes && err == nil; pass++ {
		span := store.Span{From: []byte{byte(256 * pass / passes)}}
		if pass < passes-1 {
			span.To = []byte{byte(256 * (pass + 1) / passes)}
		}
		err = p.compareSpan(span, &known, &hashes, &candidates)
	}
	if err == nil && p.Table.Index.Rows != hashes.count {
		return ErrUnknownRows
	}
	return err
}

// appendOnly handles the usual case without reading the whole table: every
// recent row is certainly new, and the count shows that none went. A recent
// row that the index has could be known, or be a new twin.
func (p *Poll) appendOnly(ctx context.Context) (done bool, err error) {
	fresh, certain := spool{dir: p.SpoolDir}, true
	defer fresh.close()
	rows, err := p.scanAndCount(ctx, p.recent(), "", func(v *changelog.Version, _ bool) error {
		was, err := p.Table.Lookup(v.Key)
		if certain = certain && was == nil; err != nil || !certain {
			return err
		}
		return fresh.add(v)
	})
	if err != nil || !certain || rows != p.Table.Index.Rows+fresh.count {
		return false, err
	}
	return true, fresh.each(p.put)
}

func (p *Poll) compareSpan(span store.Span, known, hashes, candidates *spool) error {
	var live []rowHash
	err := hashes.each(func(v *changelog.Version) error {
		if span.Holds(v.Key) {
			live = append(live, hashOf(v.Key))
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(live, rowHash.compare)
	rest := live
	err = known.each(func(v *changelog.Version) (err error) {
		if !span.Holds(v.Key) {
			return nil
		}
		hash, twins := hashOf(v.Key), uint64(0)
		for ; len(rest) > 0 && rest[0].compare(hash) <= 0; rest = rest[1:] {
			if rest[0] == hash {
				twins++
			}
		}
		for ; twins < v.Hash && err == nil; twins++ {
			err = p.remove(v)
		}
		return err
	})
	if err != nil {
		return err
	}
	return candidates.each(func(v *changelog.Version) error {
		if !span.Holds(v.Key) {
			return nil
		}
		was, err := p.Table.Lookup(v.Key)
		if err != nil {
			return err
		}
		// It is new if the table has a twin beyond those that the index has.
		first, _ := slices.BinarySearchFunc(live, hashOf(v.Key), rowHash.compare)
		if beyond := first + int(was.Twins()); beyond >= len(live) || live[beyond] != hashOf(v.Key) {
			return nil
		}
		return p.put(v)
	})
}
