package pgwake

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/delivery"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/status"
	"github.com/pgwake/pgwake/store"
)

// DefaultName is the name of a stream that was given none.
const DefaultName = "default"

// Stream is an open state folder. Its exported methods are safe for concurrent use.
type Stream struct {
	options Options
	owner   pg.Owner
	lock    *flock.Flock
	store   *store.Store
	hub     *delivery.Dispatcher

	// turn is held by whoever runs sessions. Others hand it their requests.
	turn     chan struct{}
	requests chan *request
	pending  []*request
	// asked is the --mode that has yet to be pinned.
	asked event.Mode
	// reached says that this process has had a session get under way.
	reached bool
	// sealed says that the folder, when it was taken up, was the one that the stream last left.
	sealed bool
	// unbounded names a slot that nothing on the server limits.
	unbounded string
	book
	// reading is the source as it was last identified, for the sinks.
	reading atomic.Pointer[catalog.Origin]
	kept    atomic.Pointer[keptRules]

	mu          sync.Mutex
	view        status.Stream
	liveIDs     []uint32
	publishedAt time.Time
	logged      [event.Schema + 1]uint64
}

// InUseError says that another process has the state folder.
type InUseError struct{ Dir, Holder string }

func (e *InUseError) Error() string {
	return fmt.Sprintf("the stream in %s is in use by %s; stop that first, or use another --state and --name", e.Dir, e.Holder)
}

// fatal marks an error that a running stream does not retry.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// Exists reports whether dir is a state folder.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "db"))
	return err == nil
}

// Open opens or creates the state folder. It does not touch the source.
func Open(options Options) (_ *Stream, err error) {
	if options, err = options.normalized(); err != nil {
		return nil, err
	}
	s := &Stream{options: options, owner: pg.NewOwner(), asked: options.Mode,
		turn: make(chan struct{}, 1), requests: make(chan *request)}
	if s.lock, err = lockFolder(options.StateDir); err != nil {
		return nil, err
	}
	if s.store, err = store.Open(vfs.Default, options.StateDir, options.Log); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	s.hub, err = delivery.New(s.store, delivery.Config{Dir: options.StateDir, NoSnapshot: options.NoSnapshot, Log: options.Log})
	if err == nil {
		err = s.load()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.reading.Store(new(s.origin()))
	s.publish(true)
	return s, nil
}

func lockFolder(dir string) (*flock.Flock, error) {
	// A folder that was made empty for it, as a volume is, is closed to others too.
	if entries, _ := os.ReadDir(dir); len(entries) == 0 {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("cannot create the state folder: %w; choose a writable --state", err)
		}
		_ = os.Chmod(dir, 0o700) // it may be another user's, and its subfolders are closed anyway
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, &store.Error{Dir: dir, Err: err}
	}
	if !locked {
		holder, _ := os.ReadFile(lock.Path())
		return nil, &InUseError{dir, strings.TrimSpace(string(holder))}
	}
	host, _ := os.Hostname()
	holder := fmt.Sprintf("pgwake with pid %d on %s, since %s\n", os.Getpid(), host, time.Now().UTC().Format(time.RFC3339))
	if err := os.WriteFile(lock.Path(), []byte(holder), 0o600); err != nil {
		return nil, errors.Join(&store.Error{Dir: dir, Err: err}, lock.Close())
	}
	return lock, nil
}

// Close closes the state folder, once no session is running.
func (s *Stream) Close() (err error) {
	s.turn <- struct{}{}
	if s.journal != nil {
		err = s.journal.Close()
	}
	return errors.Join(err, s.store.Close(), s.lock.Close())
}

// Source opens a new connection to the source.
func (s *Stream) Source(ctx context.Context) (*pgx.Conn, error) {
	return s.owner.Connect(ctx, s.options.Source, s.env().Name)
}

// env describes the stream to a sink, as of the last commit.
func (s *Stream) env() sinks.Env {
	s.mu.Lock()
	defer s.mu.Unlock()
	env := sinks.Env{Stream: s.view.ID, Name: s.view.Name, Database: s.view.Database, Source: s.Source, Log: s.options.Log}
	env.Rules = streamRules{s}
	env.Origin = func() catalog.Origin { return *s.reading.Load() }
	for _, target := range s.options.Sinks {
		env.Sinks = append(env.Sinks, target.ID)
	}
	return env
}

// Forget drops a sink that is not in use, so that the log is no longer kept for it.
func (s *Stream) Forget(sinkID string) error { return s.hub.Forget(sinkID) }
