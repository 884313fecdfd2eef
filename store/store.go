package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
)

// Format is the version of everything in the state folder.
const Format = 3

var (
	versionKey   = []byte("v")
	headKey      = []byte("h")
	lastTableKey = []byte("t")
)

// Store is an open state folder. All but its Writer is safe for concurrent use.
type Store struct {
	fs      vfs.FS
	dir     string
	db      *pebble.DB
	witness vfs.File
	// tableOptions are those of the tables that db would write itself.
	tableOptions sstable.WriterOptions

	// writing orders the changes to head, which the Writer and Trim both make.
	writing sync.Mutex
	// trimming keeps Free from rewriting a chunk that Trim has dropped.
	trimming sync.Mutex

	mu        sync.Mutex
	head      Head
	reserved  uint64
	grown     chan struct{}
	shapes    map[uint32]*event.Shape
	lastTable uint32
	// private is only appended to or replaced, so Private can share it.
	private []PrivateChunk
}

// Head describes the extent of the log.
type Head struct {
	// Seq is the last event's seq, and Trimmed the last that is no longer kept.
	Seq, Trimmed uint64
	// Written and Freed count the bytes ever appended and ever trimmed, but for private chunks.
	Written, Freed int64
	// Open says that the log ends within a source transaction.
	Open bool
}

// Bytes is the size of the log, without its private chunks.
func (h Head) Bytes() int64 { return h.Written - h.Freed }

// Open opens the store in dir, creating it if need be. fs is vfs.Default
// outside tests.
func Open(fs vfs.FS, dir string, log *zap.Logger) (*Store, error) {
	s := &Store{fs: fs, dir: dir, grown: make(chan struct{}), shapes: map[uint32]*event.Shape{}}
	if err := s.makeFolders(); err != nil {
		return nil, fmt.Errorf("cannot create the state folder: %w; choose a writable Options.StateDir", err)
	}
	logger := pebbleLogger{log, s}
	options := &pebble.Options{
		FS: fs, Logger: logger, FormatMajorVersion: pebble.FormatTableFormatV6,
		// The memtables are charged to the cache.
		CacheSize: 56 << 20, MemTableSize: 4 << 20, MemTableStopWritesThreshold: 3,
		L0CompactionThreshold: 8, L0StopWritesThreshold: 24, LBaseMaxBytes: 256 << 20,
		// Pebble would end the process; the read that found the damage fails anyway.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}},
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	// A lookup that moves to another file, or index block, costs twice one that does not.
	options.TargetFileSizes[0], options.Levels[0].IndexBlockSize = 16<<20, 256<<10
	// Only growth is to set off a compaction, which the end of a short run must wait for.
	options.Experimental.ReadSamplingMultiplier, options.Experimental.TombstoneDenseCompactionThreshold = -1, -1
	// Index entries sort last and get files of their own. Mixed with the keys that every commit
	// writes, each file would overlap the whole index, and be compacted with it.
	options.Experimental.SpanPolicyFunc = pebble.MakeStaticSpanPolicyFunc(bytes.Compare,
		pebble.KeyRange{Start: []byte{byte(Entries)}, End: []byte{byte(Images)}}, pebble.SpanPolicy{})
	options.EnsureDefaults() // which tableOptions must share
	var err error
	if s.db, err = pebble.Open(fs.PathJoin(dir, "db"), options); err != nil {
		return nil, s.explain(err)
	}
	s.tableOptions = options.MakeWriterOptions(0, s.db.TableFormat())
	if err := s.load(); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

func (s *Store) makeFolders() error {
	for _, dir := range []string{s.logDir(), s.bufferDir()} {
		if err := s.fs.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return errors.Join(s.syncFolder(s.dir), s.syncFolder(s.fs.PathDir(s.dir)))
}

func (s *Store) load() error {
	version, err := s.get(versionKey)
	if err != nil {
		return err
	}
	// The layout of keys has only been added to. Documents and hashes are migrated by their owners.
	switch stored, err := strconv.Atoi(string(version)); {
	case version == nil, err == nil && stored < Format:
		if err := s.db.Set(versionKey, []byte(strconv.Itoa(Format)), pebble.Sync); err != nil {
			return s.explain(err)
		}
	case stored != Format:
		return fmt.Errorf("the state folder %s has format %s, from a newer pgwake; upgrade pgwake, which here reads format %d", s.dir, version, Format)
	}
	head, err := s.get(headKey)
	if err != nil {
		return err
	}
	if head != nil {
		if _, err := binary.Decode(head, binary.BigEndian, &s.head); err != nil {
			return s.explain(err)
		}
	}
	if err := errors.Join(s.loadLastTable(), s.loadPrivate()); err != nil {
		return err
	}
	if err := s.openWitness(); err != nil {
		return err
	}
	trimmedOrUncommitted := func(last uint64) bool { return last <= s.head.Trimmed || last > s.head.Seq }
	if err := s.removeFiles(s.logDir(), trimmedOrUncommitted); err != nil {
		return errors.Join(err, s.witness.Close())
	}
	return nil
}

// Close closes the store. What the Writer has not committed is dropped.
func (s *Store) Close() error { return s.explain(errors.Join(s.db.Close(), s.witness.Close())) }

// Head returns the log's extent, and a channel that closes when it next grows.
func (s *Store) Head() (Head, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.head, s.grown
}

func (s *Store) get(key []byte) ([]byte, error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, s.explain(err)
	}
	return append([]byte{}, value...), closer.Close()
}

func idKey(kind byte, id uint32) []byte { return binary.BigEndian.AppendUint32([]byte{kind}, id) }

// Shape returns the shape with this ID. Equal IDs give the same pointer.
func (s *Store) Shape(id uint32) (*event.Shape, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if shape := s.shapes[id]; shape != nil {
		return shape, nil
	}
	value, err := s.get(idKey('s', id))
	if err != nil {
		return nil, err
	}
	shape := new(event.Shape)
	if err := json.Unmarshal(value, shape); err != nil {
		return nil, s.explain(fmt.Errorf("shape %d: %w", id, err))
	}
	s.shapes[id] = shape
	return shape, nil
}

// Shapes returns every committed shape, oldest first.
func (s *Store) Shapes() ([]*event.Shape, error) {
	return decodeAll[event.Shape](s, []byte{'s'}, []byte{'s' + 1})
}

// LastTable returns the highest table ID that may be in the log. It rises before
// the commit that adds a table's first shape.
func (s *Store) LastTable() uint32 { return s.raiseLastTable(0) }

func (s *Store) raiseLastTable(table uint32) uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if table < Scratch {
		s.lastTable = max(s.lastTable, table)
	}
	return s.lastTable
}

func (s *Store) loadLastTable() error {
	value, err := s.get(lastTableKey)
	if err != nil {
		return err
	}
	if len(value) == 4 {
		s.lastTable = binary.BigEndian.Uint32(value)
		return nil
	}
	shapes, err := s.Shapes() // earlier formats lack the key
	for _, shape := range shapes {
		s.raiseLastTable(shape.Table)
	}
	return err
}

// encode returns the bytes of a struct of fixed size.
func encode[T header | Head | stashed | PrivateChunk](value T) []byte {
	encoded, _ := binary.Append(nil, binary.BigEndian, value) // fails only for other types
	return encoded
}
