package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"sort"

	"github.com/cockroachdb/pebble/v2"
)

// Kind tells a table's indexes apart.
type Kind byte

const (
	// Entries has every live key.
	Entries Kind = 'x'
	// Images has the large rows, apart so that a look at the keys does not wade through them.
	Images Kind = 'y'
)

// Scratch is set in the ID of a table that has indexes for a while, and no records.
const Scratch uint32 = 1 << 31

// indexID is what the keys of one index start with.
type indexID [5]byte

func (id indexID) kind() Kind    { return Kind(id[0]) }
func (id indexID) table() uint32 { return binary.BigEndian.Uint32(id[1:]) }

// end is the first key after the index.
func (id indexID) end() []byte {
	if id.table() == math.MaxUint32 {
		return []byte{id[0] + 1}
	}
	return idKey(id[0], id.table()+1)
}

// Index maps a table's keys to what is known of their rows. It reads its
// Writer's own uncommitted changes.
type Index struct {
	// Rows counts the table's rows, in its Entries. The caller keeps it; it is committed with them.
	Rows int64

	w          *Writer
	id         indexID
	storedRows int64
	// recent has the latest changes, and spilling those that are on their way to Pebble.
	recent, spilling buffer
	// noted is how many of recent's bytes are committed.
	noted int
	// cleared says that the next commit voids all that came before recent.
	cleared bool
	// ceiling, once measured, is at or above every key in Pebble, so a rising key needs no lookup.
	ceiling  []byte
	measured bool
	// scratch has the last key sought, and rising counts those before it that were each higher.
	scratch []byte
	rising  int
}

// Index returns one of a table's indexes.
func (w *Writer) Index(kind Kind, table uint32) (*Index, error) {
	if err := w.replayNotes(); err != nil {
		return nil, err
	}
	return w.index(indexID(idKey(byte(kind), table)))
}

func (w *Writer) index(id indexID) (ix *Index, err error) {
	if ix = w.indexes.byID[id]; ix != nil {
		return ix, nil
	}
	ix = &Index{w: w, id: id}
	if id.kind() == Entries {
		rows, err := w.store.get(idKey(rowsKind, id.table()))
		if err != nil {
			return nil, err
		}
		ix.storedRows, _ = binary.Varint(rows)
	}
	ix.Rows = ix.storedRows
	w.indexes.byID[id] = ix
	return ix, nil
}

func (ix *Index) fullKey(key []byte) []byte {
	ix.scratch = append(append(ix.scratch[:0], ix.id[:]...), key...)
	return ix.scratch
}

// Get returns a key's entry, or nil. It is valid until the next Get of that Kind, or
// any other call to the Writer but Put and Log.
func (ix *Index) Get(key []byte) (entry []byte, err error) {
	if entry, changed := ix.recent.find(key); changed {
		return entry, nil
	}
	if entry, changed := ix.spilling.find(key); changed {
		return entry, nil
	}
	if !ix.measured {
		if _, ix.ceiling, err = ix.storedBounds(); err != nil {
			return nil, err
		}
		ix.measured = true
	}
	if ix.ceiling == nil || bytes.Compare(key, ix.ceiling) > 0 {
		return nil, nil
	}
	w, kind := ix.w, ix.id[0]
	it := &w.indexes.lookups[kind-byte(Entries)]
	if *it == nil {
		if *it, err = w.store.db.NewIter(&pebble.IterOptions{LowerBound: []byte{kind}, UpperBound: []byte{kind + 1}, UseL6Filters: true}); err != nil {
			return nil, w.store.explain(err)
		}
	}
	if ix.seek(*it, key) {
		entry, err = (*it).ValueAndErr()
		return entry, w.store.explain(err)
	}
	return nil, w.store.explain((*it).Error())
}

// seek uses the Bloom filters for an isolated key. In a run of rising keys, the
// next is mostly in the blocks at hand, and the filters would cost more.
func (ix *Index) seek(it *pebble.Iterator, key []byte) bool {
	previous := ix.scratch[min(len(ix.id), len(ix.scratch)):]
	ix.rising++
	if bytes.Compare(key, previous) < 0 {
		ix.rising = 0
	}
	full := ix.fullKey(key)
	if ix.rising > 8 {
		return it.SeekGE(full) && bytes.Equal(it.Key(), full)
	}
	return it.SeekPrefixGE(full)
}

// Put sets a key's entry, or with an empty one, removes the key.
func (ix *Index) Put(key, entry []byte) {
	before := ix.recent.size()
	ix.recent.add(key, entry)
	ix.w.indexes.uncommitted += ix.recent.size() - before
}

// Clear removes every key.
func (ix *Index) Clear() error {
	// A spill that ended later would bring keys back.
	if err := ix.w.indexes.awaitSpill(); err != nil {
		return err
	}
	ix.w.next.urgent = true // as lookups in Pebble resume after the commit
	*ix = Index{w: ix.w, id: ix.id, storedRows: ix.storedRows, cleared: true, measured: true}
	return ix.w.next.batch.DeleteRange(ix.id[:], ix.id.end(), nil)
}

// stored returns an iterator over the entries that Pebble has, unless they are void.
func (ix *Index) stored() (*pebble.Iterator, error) {
	bounds := pebble.IterOptions{LowerBound: ix.id[:], UpperBound: ix.id.end()}
	if ix.cleared {
		bounds.UpperBound = bounds.LowerBound
	}
	it, err := ix.w.store.db.NewIter(&bounds)
	return it, ix.w.store.explain(err)
}

func (ix *Index) storedBounds() (low, high []byte, err error) {
	it, err := ix.stored()
	if err != nil {
		return nil, nil, err
	}
	if it.First() {
		low = bytes.Clone(it.Key()[len(ix.id):])
	}
	if it.Last() {
		high = bytes.Clone(it.Key()[len(ix.id):])
	}
	return low, high, ix.w.store.explain(it.Close())
}

// Bounds returns keys at or beyond the lowest and the highest key.
func (ix *Index) Bounds() (low, high []byte, err error) {
	if err := ix.w.indexes.awaitSpill(); err != nil {
		return nil, nil, err
	}
	low, high, err = ix.storedBounds()
	if b := &ix.recent; b.count > 0 {
		if low == nil || bytes.Compare(b.key(b.low), low) < 0 {
			low = b.key(b.low)
		}
		if bytes.Compare(b.key(b.high), high) > 0 {
			high = b.key(b.high)
		}
	}
	return low, high, err
}

// Span is the keys from From up to, and without, To. Nil is no bound.
type Span struct{ From, To []byte }

// Holds reports whether the span has a key.
func (s Span) Holds(key []byte) bool {
	return bytes.Compare(key, s.From) >= 0 && (s.To == nil || bytes.Compare(key, s.To) < 0)
}

// Scan calls each, in order of key, with the entries in each span, which it
// borrows. each must not write.
func (ix *Index) Scan(each func(key, entry []byte) error, spans ...Span) error {
	if err := ix.w.indexes.awaitSpill(); err != nil {
		return err
	}
	it, err := ix.stored()
	if err != nil {
		return err
	}
	ix.w.indexes.scanned = true
	changes := ix.recent.sorted()
	for i := 0; i < len(spans) && err == nil; i++ {
		err = ix.merge(it, spans[i], changes, each)
	}
	return errors.Join(err, ix.w.store.explain(it.Close()))
}

// merge lays the changes within a span over its stored entries.
func (ix *Index) merge(it *pebble.Iterator, span Span, changes []sortKey, each func(key, entry []byte) error) error {
	storedBelow := func(limit []byte) error {
		for ; it.Valid() && (limit == nil || bytes.Compare(it.Key()[len(ix.id):], limit) < 0); it.Next() {
			if err := each(it.Key()[len(ix.id):], it.Value()); err != nil {
				return err
			}
		}
		return ix.w.store.explain(it.Error())
	}
	it.SeekGE(ix.fullKey(span.From))
	first := sort.Search(len(changes), func(i int) bool { return bytes.Compare(ix.recent.key(changes[i].offset), span.From) >= 0 })
	for _, change := range changes[first:] {
		key, entry, _ := ix.recent.at(change.offset)
		if !span.Holds(key) {
			break
		}
		err := storedBelow(key)
		if err == nil && entry != nil {
			err = each(key, entry)
		}
		if err != nil {
			return err
		}
		if it.Valid() && bytes.Equal(it.Key()[len(ix.id):], key) {
			it.Next()
		}
	}
	return storedBelow(span.To)
}
