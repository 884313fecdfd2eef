package reconcile

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/changelog"
	"github.com/pgwake/pgwake/internal/pghash"
	"github.com/pgwake/pgwake/store"
)

// buckets is a way to sort keys that the server and the index both know.
type buckets interface {
	count() int
	// sql gives the bucket of a row on the server, and of gives that of an index key.
	sql() string
	of(key []byte) int
	// query selects the keys in some buckets, which are in order.
	query(source Source, keyColumns []string, some []int) string
	// spans cover the index's keys in those buckets.
	spans(some []int) []store.Span
}

const maxBuckets = 1 << 18

// chooseBuckets returns the ways to try, the cheapest first.
func (p *Poll) chooseBuckets(newKeys *spool, rows, gone int64) ([]buckets, error) {
	// With this many buckets, their counts take as many bytes as the keys in the suspect ones.
	want := int(min(maxBuckets, math.Sqrt(float64(rows)*float64(gone))+1))
	shape, columns := p.Table.Shape, p.keyColumns()
	oneBucket := &hashBuckets{hash: "0", input: func(_, _ []byte) []byte { return nil }} // compares all keys
	if slices.ContainsFunc(shape.Key, func(i int) bool { return shape.Columns[i].Mask != "" }) {
		return []buckets{oneBucket}, nil
	}
	hashed := hashBuckets{mask: 1<<bits.Len(uint(want-1)) - 1}
	kind := changelog.TextKey
	if len(shape.Key) == 1 {
		kind = changelog.KindOf(&shape.Columns[shape.Key[0]])
	}
	if kind == changelog.UUIDKey {
		hashed.hash = "uuid_hash(" + columns[0] + ")"
		hashed.input = func(_, key []byte) []byte { return key }
	} else {
		// Under the key's own collation, hashtext could hash something other than the text.
		hashed.hash = "hashtext(concat_ws(',', " + strings.Join(columns, ", ") + `) collate "C")`
		hashed.input = p.Table.AppendKeyText
	}
	if kind != changelog.IntegerKey || !p.Source.Heap {
		return []buckets{&hashed, oneBucket}, nil
	}
	ranges, err := p.rangeBuckets(newKeys, columns[0], want)
	return []buckets{ranges, &hashed, oneBucket}, err
}

// inBitmap is the condition that a row is in some of the buckets.
func inBitmap(b buckets, some []int) string {
	bitmap := make([]byte, b.count()/8+1)
	for _, bucket := range some {
		bitmap[bucket/8] |= 1 << (bucket % 8)
	}
	// A key that the index does not know may be outside all buckets.
	return fmt.Sprintf(`get_bit('\x%x'::bytea, greatest(0, least(%s, %d))::int4) = 1`, bitmap, b.sql(), b.count())
}

// hashBuckets uses the hash that Postgres has for its hash indexes, which is
// several times cheaper than md5.
type hashBuckets struct {
	hash    string
	mask    uint32
	input   func(scratch, key []byte) []byte
	scratch []byte
}

func (h *hashBuckets) count() int               { return int(h.mask) + 1 }
func (h *hashBuckets) sql() string              { return fmt.Sprintf("%s & %d", h.hash, h.mask) }
func (h *hashBuckets) spans([]int) []store.Span { return []store.Span{{}} }

func (h *hashBuckets) of(key []byte) int {
	h.scratch = append(h.scratch[:0], h.input(h.scratch[:0], key)...)
	return int(pghash.Sum32(h.scratch) & h.mask)
}

func (h *hashBuckets) query(s Source, keys []string, some []int) string {
	return s.query(keys, inBitmap(h, some))
}

// rangeBuckets splits an integer key into ranges, which both sides can seek to.
type rangeBuckets struct {
	column      string
	shift       int
	first, last int64
}

func (p *Poll) rangeBuckets(newKeys *spool, column string, want int) (buckets, error) {
	lowKey, highKey, err := p.Table.Index.Bounds()
	if err != nil {
		return nil, err
	}
	low, high := changelog.Integer(lowKey), changelog.Integer(highKey)
	err = newKeys.each(func(v *changelog.Version) error {
		low = min(low, changelog.Integer(v.Key))
		high = max(high, changelog.Integer(v.Key))
		return nil
	})
	shift := min(62, bits.Len64(uint64(high-low)/uint64(want)))
	return rangeBuckets{column, shift, low >> shift, high >> shift}, err
}

func (r rangeBuckets) count() int        { return int(r.last-r.first) + 1 }
func (r rangeBuckets) of(key []byte) int { return int(changelog.Integer(key)>>r.shift - r.first) }

func (r rangeBuckets) sql() string {
	return fmt.Sprintf("(%s::int8 >> %d) - '%d'::int8", r.column, r.shift, r.first)
}

func (r rangeBuckets) start(bucket int) int64 { return (r.first + int64(bucket)) << r.shift }

// sparse reports whether seeking to each of some buckets beats one scan.
func (r rangeBuckets) sparse(some []int) bool { return len(some) <= r.count()/10 }

func (r rangeBuckets) query(s Source, keys []string, some []int) string {
	if !r.sparse(some) {
		return s.query(keys, inBitmap(r, some))
	}
	starts := make([]string, len(some))
	for i, bucket := range some {
		starts[i] = fmt.Sprint(r.start(bucket))
	}
	// OFFSET 0 keeps the planner to an index scan for each range.
	return fmt.Sprintf("select k.* from unnest('{%s}'::int8[]) pgwake_start, lateral (%s offset 0) k", strings.Join(starts, ","),
		s.query(keys, fmt.Sprintf("%s between pgwake_start and pgwake_start + %d", r.column, int64(1)<<r.shift-1)))
}

func (r rangeBuckets) spans(some []int) (spans []store.Span) {
	if !r.sparse(some) {
		return []store.Span{{}}
	}
	for _, bucket := range some {
		last := r.start(bucket) + (1<<r.shift - 1)
		spans = append(spans, store.Span{From: changelog.AppendInteger(nil, r.start(bucket)), To: append(changelog.AppendInteger(nil, last), 0)})
	}
	return spans
}
