package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks"
)

// A replica has a ledger for each copy that it holds, and a sink may touch only
// what its own ledger lists. A --name does not say which that is, as most
// streams have the default one. A stream's id does, but is lost with the state
// folder. The ledger is then known by the database that it copies.

// owner is who writes a copy.
type owner struct {
	// Name is the stream's --name, and Sink the sink's ID.
	Name   string         `json:"name"`
	Sink   string         `json:"sink"`
	Origin catalog.Origin `json:"origin"`
}

// claimant is a sink in search of its ledger.
type claimant struct {
	owner
	opts options
	env  sinks.Env
}

func newClaimant(ctx context.Context, opts options, env sinks.Env) (claimant, error) {
	c := claimant{owner: owner{Name: env.Name, Sink: opts.id}, opts: opts, env: env}
	if env.Origin != nil {
		c.Origin = env.Origin()
		return c, nil
	}
	conn, err := env.Source(ctx)
	if err != nil {
		return c, err
	}
	defer pg.Close(conn)
	server, err := catalog.DescribeServer(ctx, conn)
	c.Origin = server.Origin(conn)
	return c, err
}

// current returns the owner as of now, as the stream may have accepted another source.
func (c claimant) current() owner {
	if c.env.Origin != nil {
		c.Origin = c.env.Origin()
	}
	return c.owner
}

// choose returns the claimant's ledger, which is a new one if it has none.
func (c claimant) choose(ledgers []ledger) (ledger, error) {
	var own []ledger
	var rival *ledger
	for _, book := range ledgers {
		switch {
		case book.owner().Name != c.Name:
		case c.owns(book):
			own = append(own, book)
		case c.wouldReplace(book):
			rival = &book
		}
	}
	if len(own) > 0 {
		return slices.MaxFunc(own, func(a, b ledger) int { return cmp.Compare(c.closeness(a), c.closeness(b)) }), nil
	}
	if rival != nil {
		return ledger{}, c.refusal(*rival)
	}
	key := c.Name
	for n := 2; slices.ContainsFunc(ledgers, func(book ledger) bool { return book.Key == key }); n++ {
		key = fmt.Sprintf("%s/%d", c.Name, n)
	}
	return ledger{Key: key}, nil
}

func (c claimant) owns(book ledger) bool {
	if book.Stream == c.opts.takeOver {
		return true
	}
	return c.sameSource(book) && !c.sibling(book)
}

func (c claimant) sameSource(book ledger) bool {
	switch origin := book.owner().Origin; {
	case book.Stream == c.env.Stream:
		return true // The stream has checked its source against its state folder.
	case book.Owner == nil:
		return origin.Identity == c.Origin.Identity // Format 1 recorded no more.
	default:
		return origin.Same(c.Origin)
	}
}

// sibling reports whether another of the stream's present sinks writes the copy.
func (c claimant) sibling(book ledger) bool {
	writer := book.owner().Sink
	return writer != c.Sink && slices.Contains(c.env.Sinks, writer)
}

// closeness ranks the ledgers of a stream that has several sinks in one database.
func (c claimant) closeness(book ledger) (rank int) {
	for _, matches := range []bool{book.Stream == c.opts.takeOver, book.owner().Sink == c.Sink, c.wouldReplace(book), book.Stream == c.env.Stream} {
		rank *= 2
		if matches {
			rank++
		}
	}
	return rank
}

// wouldReplace reports whether the claimant would put a copy's tables where
// they are. If it maps any elsewhere, the two are meant to live side by side.
func (c claimant) wouldReplace(book ledger) (replaces bool) {
	for _, t := range book.Tables {
		switch {
		case t.Gone:
		case t.State.Schema == c.opts.schemaFor(t.State.Shape.Schema):
			replaces = true
		case t.live():
			return false
		}
	}
	return replaces
}

func (c claimant) refusal(book ledger) error {
	held := book.owner()
	if c.sameSource(book) {
		return refuse("this stream's sink %s writes to the same schemas of this database; make the two one sink, or give one #schema=NAME. "+
			"If this is that sink under a new name, add #take-over=%s to its URL once", held.Sink, book.Stream)
	}
	source := "another database"
	if held.Origin.Address != "" {
		source += ", which was at " + held.Origin.Address
	}
	return refuse("the replica holds stream %q of %s; check both URLs. To keep both copies there, add #schema=NAME to the sink's URL, "+
		"or if their tables have different names, give this stream its own Options.Name and Options.StateDir. Only if Options.Source is that very database, "+
		"moved or upgraded, add #take-over=%s once, which overwrites that copy", held.Name, source, book.Stream)
}

// owner returns who writes the copy. Format 1 kept only the name, and the
// source's identity in each shape.
func (book ledger) owner() owner {
	if book.Owner != nil {
		return *book.Owner
	}
	held := owner{Name: book.Key}
	for _, t := range book.Tables {
		if t.live() || held.Origin.Identity == "" {
			held.Origin.Identity = t.State.Shape.Source
		}
	}
	return held
}
