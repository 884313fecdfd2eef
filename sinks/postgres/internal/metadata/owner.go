package metadata

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// A sink must find its own among the replica's copies. The stream's name does not
// say which that is, as most streams have the default one. The stream's id does, but
// is lost with the state folder. A copy is then known by the database that it copies.

// Owner is who writes a copy.
type Owner struct {
	// Name is the stream's, and Sink the sink's ID.
	Name   string         `json:"name"`
	Sink   string         `json:"sink"`
	Origin catalog.Origin `json:"origin"`
}

// Claimant is a sink in search of its copy.
type Claimant struct {
	// Stream, Name and Sinks are as in sinks.Env, and Sink is this one's ID.
	Stream, Name, Sink string
	Sinks              []string
	// Origin is asked each time, as the stream may accept another source.
	Origin func() catalog.Origin
	// TakeOver is the id of a stream whose copy this one is to go on with.
	TakeOver string
	// SchemaFor returns the replica's schema for one of the source's.
	SchemaFor func(source string) string
}

func (c Claimant) owner() Owner { return Owner{Name: c.Name, Sink: c.Sink, Origin: c.Origin()} }

// owner also serves format 1, which kept only the name, and the source's identity in each shape.
func (c Copy) owner() Owner {
	if c.Owner != nil {
		return *c.Owner
	}
	owner := Owner{Name: c.Key}
	for _, t := range c.Tables {
		if t.Live() || owner.Origin.Identity == "" {
			owner.Origin.Identity = t.Shape.Source
		}
	}
	return owner
}

// choose returns the claimant's copy, which is a new one if it has none.
func (c Claimant) choose(copies []Copy) (Copy, error) {
	var own []Copy
	var rival *Copy
	for _, held := range copies {
		switch {
		case held.owner().Name != c.Name:
		case held.Stream == c.TakeOver, c.sameSource(held) && !c.writtenBySibling(held):
			own = append(own, held)
		case c.wouldReplace(held):
			rival = &held
		}
	}
	if len(own) > 0 {
		return slices.MaxFunc(own, func(a, b Copy) int { return cmp.Compare(c.rank(a), c.rank(b)) }), nil
	}
	if rival != nil {
		return Copy{}, c.refusal(*rival)
	}
	key := c.Name
	for n := 2; slices.ContainsFunc(copies, func(held Copy) bool { return held.Key == key }); n++ {
		key = fmt.Sprintf("%s/%d", c.Name, n)
	}
	return Copy{Inventory: Inventory{Key: key}}, nil
}

func (c Claimant) sameSource(held Copy) bool {
	switch {
	case held.Stream == c.Stream:
		return true // The stream has checked its source against its state folder.
	case held.Owner == nil:
		return held.owner().Origin.Identity == c.Origin().Identity // Format 1 recorded no more.
	}
	return held.Owner.Origin.Same(c.Origin())
}

// writtenBySibling reports whether another of the stream's present sinks writes the copy.
func (c Claimant) writtenBySibling(held Copy) bool {
	writer := held.owner().Sink
	return writer != c.Sink && slices.Contains(c.Sinks, writer)
}

// rank orders the copies of a stream that has had several sinks in one database.
// Each sign outweighs all those after it.
func (c Claimant) rank(held Copy) (rank int) {
	for _, sign := range []bool{held.Stream == c.TakeOver, held.owner().Sink == c.Sink, c.wouldReplace(held), held.Stream == c.Stream} {
		rank *= 2
		if sign {
			rank++
		}
	}
	return rank
}

// wouldReplace reports whether the claimant would put a copy's tables where
// they are. If it maps any elsewhere, the two are meant to live side by side.
func (c Claimant) wouldReplace(held Copy) (replaces bool) {
	for _, t := range held.Tables {
		switch {
		case t.Gone:
		case t.Schema == c.SchemaFor(t.Shape.Schema):
			replaces = true
		case t.Live():
			return false
		}
	}
	return replaces
}

func (c Claimant) refusal(held Copy) error {
	owner := held.owner()
	if c.sameSource(held) {
		return pipeline.Refusal("this stream's sink %s writes to the same schemas of this database; make the two one sink, or give one #schema=NAME. "+
			"If this is that sink under a new name, add #take-over=%s to its URL once", owner.Sink, held.Stream)
	}
	source := "another database"
	if owner.Origin.Address != "" {
		source += ", which was at " + owner.Origin.Address
	}
	return pipeline.Refusal("the replica holds stream %q of %s; check both URLs. To keep both copies there, add #schema=NAME to the sink's URL, "+
		"or if their tables have different names, give this stream its own Options.Name and Options.StateDir. Only if Options.Source is that very database, "+
		"moved or upgraded, add #take-over=%s once, which overwrites that copy", owner.Name, source, held.Stream)
}
