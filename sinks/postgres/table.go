package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// table is a replica table that the ledger lists.
type table struct {
	OID uint32 `json:"oid"`
	// ID is nil for a table that an earlier stream left.
	ID *uint32 `json:"id"`
	// Gone says that someone dropped the table at the replica.
	Gone  bool       `json:"gone"`
	State tableState `json:"state"`

	// relation is nil until the table is described, and again after DDL.
	relation *relation
	// statements is nil until rows are written, and again after DDL.
	statements *statements
	pending    changes
	// parked says that changes wait in the table's parking table.
	parked bool
	// spatial is what spatialNeeds says of the shape.
	spatial []spatial
	// inherited says that the rows are from before this stream. A first copy
	// replaces them; a stream that starts without one builds on them.
	inherited bool
	// fresh says that the table is known to have no rows.
	fresh bool
	// wary counts down the batches to go without COPY after one met a live key.
	wary int
}

func (t *table) live() bool { return t.ID != nil && !t.State.Dropped }

// altered drops what was known of the table's definition.
func (t *table) altered() { t.relation, t.statements = nil, nil }

// relation is a table as the replica's catalog has it.
type relation struct {
	Schema      string               `json:"schema"`
	Name        string               `json:"name"`
	Partitioned bool                 `json:"partitioned"`
	Columns     map[string]attribute `json:"columns"`
	Uniques     []unique             `json:"uniques"`
	// Referenced says that a foreign key points at the table.
	Referenced bool `json:"referenced"`
	Triggers   bool `json:"triggers"`
	// Ruled says that it has a foreign key or trigger that only the replica role treats rightly.
	Ruled bool `json:"ruled"`
}

type attribute struct {
	Type string `json:"type"`
	// Bare is Type without its modifier. A cast to varchar(5) would cut a value
	// short, where assigning a varchar complains.
	Bare string `json:"bare"`
	// Underlying is the base of a domain.
	Underlying string `json:"underlying"`
	Enum       bool   `json:"enum"`
	Generated  bool   `json:"generated"`
	// Identity is "a" for GENERATED ALWAYS and "d" for BY DEFAULT.
	Identity string `json:"identity"`
}

// unique is a unique index or an exclusion constraint.
type unique struct {
	Name       string `json:"name"`
	Constraint bool   `json:"constraint"`
	Primary    bool   `json:"primary"`
	Immediate  bool   `json:"immediate"`
	// Columns gives the schema of each column's equality operator. It is empty
	// unless the index could serve as a key.
	Columns map[string]string `json:"columns"`
}

func (r *relation) ident() string { return pg.Ident(r.Schema, r.Name) }

// own names the table's rows without those of inheritance children.
func (r *relation) own() string {
	if r.Partitioned {
		return r.ident()
	}
	return "only " + r.ident()
}

// key returns the index on exactly the shape's key, or nil.
func (r *relation) key(shape *event.Shape) *unique {
	for i, index := range r.Uniques {
		lacks := func(position int) bool { return index.Columns[shape.Columns[position].Name] == "" }
		if len(shape.Key) > 0 && len(index.Columns) == len(shape.Key) && !slices.ContainsFunc(shape.Key, lacks) {
			return &r.Uniques[i]
		}
	}
	return nil
}

var relationsSQL = script("relations")

// describe reads, in one query, the definitions that are not yet known.
func (s *sink) describe(ctx context.Context, tables ...*table) error {
	unknown := slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return t.relation != nil })
	if len(unknown) == 0 {
		return nil
	}
	oids := joined(unknown, ",", func(t *table) string { return number(t.OID) })
	relations, err := ask[map[uint32]*relation](ctx, s.session, relationsSQL, "{"+oids+"}")
	if err != nil {
		return err
	}
	for _, t := range unknown {
		if t.relation = relations[t.OID]; t.relation == nil {
			return fmt.Errorf("the copy of %s was dropped at the replica", t.State.Shape)
		}
	}
	return nil
}

// alter changes the table's definition and reads it again.
func (s *sink) alter(ctx context.Context, t *table, actions ...string) error {
	if len(actions) == 0 {
		return nil
	}
	for _, action := range actions {
		s.queue("alter table " + t.relation.ident() + " " + action)
	}
	t.altered()
	return s.describe(ctx, t)
}

// empty removes every row, or with soft deletes marks it.
func (s *sink) empty(ctx context.Context, t *table) error {
	t.inherited = false
	if t.fresh && t.pending.count == 0 {
		return nil
	}
	if t.State.DeletedAt == "" {
		t.pending.reset()
		s.dropParked(t)
	} else if err := s.applyTouched(ctx, false); err != nil {
		return err
	}
	s.about = t.State.Shape.String()
	if err := s.describe(ctx, t); err != nil {
		return err
	}
	if t.State.DeletedAt == "" {
		return s.erase(ctx, t)
	}
	if t.State.Loading {
		if err := s.buildKey(ctx, t); err != nil {
			return err
		}
	}
	return s.withRules(ctx, t, func() error {
		s.queue(fmt.Sprintf("update %s set %[2]s = pg_catalog.now() where %[2]s is null", t.relation.own(), pg.Ident(t.State.DeletedAt)))
		return nil
	})
}

func (s *sink) erase(ctx context.Context, t *table) error {
	t.fresh = true
	return s.withRules(ctx, t, func() error {
		if t.relation.Referenced {
			s.queue("delete from " + t.relation.own())
		} else {
			s.queue("truncate " + t.relation.own())
		}
		return nil
	})
}

// queueScan queues statements that are meant to read a whole table.
func (s *session) queueScan(queue func()) {
	const planner = "select pg_catalog.set_config(name, $1, true) " +
		"from (values ('enable_seqscan'), ('enable_hashjoin'), ('enable_mergejoin')) settings(name)"
	s.queue(planner, "on")
	s.queue("set local plan_cache_mode = force_custom_plan")
	queue()
	s.queue(genericPlans)
	s.queue(planner, "off")
}
