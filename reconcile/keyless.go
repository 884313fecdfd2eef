package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"

	"pgwake/internal/ledger"
	"pgwake/store"
)

// rowHash is the index key of a row in a table without a key.
type rowHash = [16]byte

// hashesPerPass bounds the memory of a comparison.
const hashesPerPass = 2 << 20

// compareKeyless compares the table and the index as multisets.
func (p *Poll) compareKeyless(ctx context.Context) error {
	if p.Since != 0 {
		if done, err := p.appendOnly(ctx); done || err != nil {
			return err
		}
	}
	hashes, candidates := spool{dir: p.SpoolDir}, spool{dir: p.SpoolDir}
	defer hashes.close()
	defer candidates.close()
	err := p.scan(ctx, "", cmp.Or(p.recent(), "true"), func(v *ledger.Version, recent bool) error {
		if err := hashes.add(&ledger.Version{Key: v.Key}); err != nil || !recent {
			return err
		}
		return candidates.add(v)
	})
	passes := min(256, int(hashes.count/hashesPerPass)+1)
	for pass := 0; pass < passes && err == nil; pass++ {
		span := store.Span{From: []byte{byte(256 * pass / passes)}}
		if pass < passes-1 {
			span.To = []byte{byte(256 * (pass + 1) / passes)}
		}
		err = p.compareSpan(span, &hashes, &candidates)
	}
	if err == nil && p.Table.Index.Rows != hashes.count {
		return errUnknownRows
	}
	return err
}

// appendOnly handles the usual case without reading the whole table: every
// recent row is certainly new, and the count shows that none went. A recent
// row that the index has could be known, or be a new twin.
func (p *Poll) appendOnly(ctx context.Context) (done bool, err error) {
	fresh, certain := spool{dir: p.SpoolDir}, true
	defer fresh.close()
	rows, err := p.scanAndCount(ctx, p.recent(), "", func(v *ledger.Version, _ bool) error {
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

func (p *Poll) compareSpan(span store.Span, hashes, candidates *spool) error {
	var live []rowHash
	readErr := hashes.each(func(v *ledger.Version) error {
		if span.Holds(v.Key) {
			live = append(live, rowHash(v.Key))
		}
		return nil
	})
	slices.SortFunc(live, func(a, b rowHash) int { return bytes.Compare(a[:], b[:]) })
	twins := func(key []byte) uint64 {
		first := sort.Search(len(live), func(i int) bool { return bytes.Compare(live[i][:], key) >= 0 })
		return uint64(sort.Search(len(live)-first, func(i int) bool { return live[first+i] != rowHash(key) }))
	}

	gone := spool{dir: p.SpoolDir}
	defer gone.close()
	scanErr := p.Table.Index.Scan(func(key, entry []byte) (err error) {
		for n := twins(key); n < ledger.Entry(entry).Twins() && err == nil; n++ {
			err = gone.add(&ledger.Version{Key: key})
		}
		return err
	}, span)
	if err := errors.Join(readErr, scanErr); err != nil {
		return err
	}
	if err := gone.each(p.remove); err != nil {
		return err
	}
	return candidates.each(func(v *ledger.Version) error {
		if !span.Holds(v.Key) {
			return nil
		}
		if was, err := p.Table.Lookup(v.Key); err != nil || was.Twins() >= twins(v.Key) {
			return err
		}
		return p.put(v)
	})
}
