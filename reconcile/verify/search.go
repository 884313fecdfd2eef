package verify

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// firstMask gives the buckets of the first scan, and maxBits bounds any mask.
	firstMask = 1<<10 - 1
	maxBits   = 48
	// maxTallies bounds the buckets or ids that one query returns, and so memory.
	maxTallies = 1 << 17
	// partRows is the size that buckets are split to, as far as memory allows.
	partRows = 16
	// fewRows are cheaper to fetch than to split with another scan.
	fewRows = 4096
)

// bucket is one whose tallies differ, with the larger of its two counts.
type bucket struct{ number, rows int64 }

// differing returns, in order, the buckets whose content is not the same.
func differing(source, replica map[int64]tally) []bucket {
	var buckets []bucket
	for number, t := range source {
		if t.content != replica[number].content {
			buckets = append(buckets, bucket{number, max(t.rows, replica[number].rows)})
		}
	}
	for number, t := range replica {
		if _, shared := source[number]; !shared {
			buckets = append(buckets, bucket{number, t.rows})
		}
	}
	slices.SortFunc(buckets, func(a, b bucket) int { return cmp.Compare(a.number, b.number) })
	return buckets
}

// selectBuckets also returns how many rows they hold.
func selectBuckets(mask int64, buckets []bucket) (chosen selection, rows int64) {
	chosen.mask = mask
	for _, b := range buckets {
		chosen.buckets = append(chosen.buckets, b.number)
		rows += b.rows
	}
	return chosen, rows
}

// scan reads both sides at once.
func (c *comparison) scan(ctx context.Context, rows selection, mask int64) (source, replica map[int64]tally, err error) {
	var both errgroup.Group
	both.Go(func() (err error) {
		source, err = c.source.tallies(ctx, rows, mask)
		return err
	})
	both.Go(func() (err error) {
		replica, err = c.replica.tallies(ctx, rows, mask)
		return err
	})
	err = both.Wait()
	return source, replica, err
}

// search compares the whole table.
func (c *comparison) search(ctx context.Context) error {
	source, replica, err := c.scan(ctx, selection{}, firstMask)
	if err != nil {
		return err
	}
	for _, t := range source {
		c.report.SourceRows += t.rows
	}
	for _, t := range replica {
		c.report.ReplicaRows += t.rows
	}
	if err := c.narrow(ctx, firstMask, differing(source, replica)); err != nil {
		return err
	}
	c.report.Overflow = c.report.differences() > MaxKeys || !c.keyed() && c.report.Differs()
	c.report.list(c.named)
	return nil
}

// narrow splits buckets further while they hold many rows and splitting rules
// most of those out, then has the rest examined.
func (c *comparison) narrow(ctx context.Context, mask int64, buckets []bucket) error {
	for len(buckets) > 0 {
		chosen, rows := selectBuckets(mask, buckets)
		// Each bucket splits into 2^extraBits parts.
		extraBits := bits.Len64(uint64(min(rows/partRows, maxTallies)/int64(len(buckets)))) - 1
		if rows <= fewRows || extraBits < 1 || bits.Len64(uint64(mask))+extraBits > maxBits {
			break
		}
		mask = mask<<extraBits | (1<<extraBits - 1)
		source, replica, err := c.scan(ctx, chosen, mask)
		if err != nil {
			return err
		}
		buckets = differing(source, replica)
		if _, left := selectBuckets(mask, buckets); left > rows/2 {
			break
		}
	}
	// If it was memory that stopped the splitting, it goes on a group at a time.
	if _, rows := selectBuckets(mask, buckets); rows > partRows*maxTallies && len(buckets) > 1 {
		return c.inGroups(buckets, partRows*maxTallies, func(group []bucket) error { return c.narrow(ctx, mask, group) })
	}
	return c.inGroups(buckets, maxTallies, func(group []bucket) error {
		chosen, _ := selectBuckets(mask, group)
		return c.examine(ctx, chosen)
	})
}

// inGroups works on buckets of up to maxRows rows together, until more
// differences are known than a report names.
func (c *comparison) inGroups(buckets []bucket, maxRows int64, work func([]bucket) error) error {
	for len(buckets) > 0 {
		if c.report.differences() > MaxKeys {
			c.report.Partial = true
			return nil
		}
		end := 1
		for rows := buckets[0].rows; end < len(buckets) && rows+buckets[end].rows <= maxRows; end++ {
			rows += buckets[end].rows
		}
		if err := work(buckets[:end]); err != nil {
			return err
		}
		buckets = buckets[end:]
	}
	return nil
}
