package reconcile

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/store"
)

// keysPerPass bounds how many of the table's keys are held at once, 8 bytes each.
const keysPerPass = 4 << 20

// findDeletes adds to found the keys that the index has and the table has not. The
// table has so many rows, newKeys among them, and the count says that gone are missing.
//
// Exactly as many must be found, so a bucket function that disagrees with the
// server's costs time, but never a false delete.
func (p *Poll) findDeletes(ctx context.Context, newKeys *spool, rows, gone int64, found *spool) error {
	ways, err := p.chooseBuckets(newKeys, rows, gone)
	if err != nil {
		return err
	}
	for _, b := range ways {
		found.reset()
		if err := p.compareBuckets(ctx, b, newKeys, found); err != nil || found.count == gone {
			return err
		}
	}
	return ErrUnknownRows
}

func (p *Poll) compareBuckets(ctx context.Context, b buckets, newKeys, found *spool) error {
	known, live := make([]uint32, b.count()), make([]uint32, b.count())
	var server errgroup.Group
	server.Go(func() error { return p.countBuckets(ctx, b, live) })
	tally := func(key, _ []byte) error {
		known[b.of(key)]++
		return nil
	}
	err := p.Table.Index.Scan(tally, store.Span{})
	if err == nil {
		err = newKeys.each(func(v *changelog.Version) error { return tally(v.Key, nil) })
	}
	err = errors.Join(err, server.Wait())
	if _, ranged := b.(rangeBuckets); ranged && lopsided(known, live) {
		return err
	}
	var suspects []int
	keys := 0
	for bucket := 0; bucket < len(known) && err == nil; bucket++ {
		if known[bucket] != live[bucket] {
			suspects = append(suspects, bucket)
			keys += int(live[bucket])
		}
		if len(suspects) > 0 && (keys >= keysPerPass || bucket == len(known)-1) {
			err = p.compareKeys(ctx, b, suspects, keys, found)
			suspects = nil
			keys = 0
		}
	}
	return err
}

// lopsided reports whether the suspect buckets hold far more than their share
// of the keys, as when one outlying key crowds all others into one range.
func lopsided(known, live []uint32) bool {
	var all, suspectKeys, suspects int
	for bucket, keys := range live {
		all += int(keys)
		if keys != known[bucket] {
			suspectKeys += int(keys)
			suspects++
		}
	}
	return suspectKeys > 4*suspects*(all/len(live)+1)
}

func (p *Poll) countBuckets(ctx context.Context, b buckets, live []uint32) error {
	// OFFSET 0 hides the key's statistics, by which the server would size its hash table for a group a row.
	groups := "select b, count(*)::int4 from (" + p.Source.query([]string{"(" + b.sql() + ")::int4"}) + " offset 0) buckets(b) group by 1"
	// The grouping must fit in memory, and a value for each bucket would take thrice the bytes.
	if _, err := p.Conn.Exec(ctx, "set local work_mem = '64MB'"); err != nil {
		return err
	}
	return pg.BinaryRows(ctx, p.Conn, "select string_agg(int4send(b) || int4send(n), '') from ("+groups+") g(b, n)", func(values [][]byte) error {
		for pair := range slices.Chunk(values[0], 8) {
			if bucket := binary.BigEndian.Uint32(pair); int(bucket) < len(live) {
				live[bucket] = binary.BigEndian.Uint32(pair[4:])
			}
		}
		return nil
	})
}

// compareKeys fetches the table's keys in the suspect buckets, of which there
// are count, and adds the index's others to found.
func (p *Poll) compareKeys(ctx context.Context, b buckets, suspects []int, count int, found *spool) error {
	var live []uint64
	var server errgroup.Group
	server.Go(func() (err error) {
		live, err = p.fetchKeys(ctx, b, suspects, count)
		return err
	})
	suspect := make([]bool, b.count())
	for _, bucket := range suspects {
		suspect[bucket] = true
	}
	known := p.newSpool()
	defer known.reset()
	err := p.Table.Index.Scan(func(key, _ []byte) error {
		if !suspect[b.of(key)] {
			return nil
		}
		return known.addKey(key)
	}, b.spans(suspects)...)
	if err := errors.Join(err, server.Wait()); err != nil {
		return err
	}
	return known.each(func(v *changelog.Version) error {
		if _, ok := slices.BinarySearch(live, xxh3.Hash(v.Key)); ok {
			return nil
		}
		return found.add(v)
	})
}

// fetchKeys returns the sorted hashes of the table's keys in some buckets.
func (p *Poll) fetchKeys(ctx context.Context, b buckets, some []int, count int) ([]uint64, error) {
	if count == 0 {
		return nil, nil
	}
	live := make([]uint64, 0, count)
	var key []byte
	err := pg.Rows(ctx, p.Conn, b.query(p.Source, p.keyColumns(), some), func(values [][]byte) error {
		for i, position := range p.Table.Shape.Key {
			if p.Source.Mask != nil {
				values[i] = p.Source.Mask(position, values[i])
			}
		}
		key = p.Table.AppendKey(key[:0], values)
		live = append(live, xxh3.Hash(key))
		return nil
	})
	slices.Sort(live)
	return live, err
}

func (p *Poll) keyColumns() (columns []string) {
	for _, position := range p.Table.Shape.Key {
		columns = append(columns, p.Source.Columns[position])
	}
	return columns
}
