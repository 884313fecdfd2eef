package postgres

import (
	"context"

	"github.com/pgwake/pgwake/internal/pg"
)

// withRules runs work that writes to a table that may have the user's
// triggers, foreign keys and expressions on it.
//
// The source has already run its triggers and checked its foreign keys, so they
// must not act again. Deferring the keys would not do: tables commit one at a
// time, and a cascade cannot be deferred. What still runs gets the search_path
// that it was written for.
func (s *sink) withRules(ctx context.Context, t *table, work func() error) (err error) {
	if !t.State.Premade && !t.relation.Triggers {
		return work()
	}
	var restore []string
	if t.relation.Ruled {
		if restore, err = s.silence(ctx, t); err != nil {
			return err
		}
	}
	s.queue("set local search_path to default")
	s.queue("set constraints all immediate")
	if err := work(); err != nil {
		return err
	}
	s.queue("set local search_path = pg_catalog, pg_temp")
	for _, statement := range restore {
		s.queue(statement)
	}
	return nil
}

// rule is a foreign key or a trigger.
type rule struct {
	Lift    string   `json:"lift"`
	Restore []string `json:"restore"`
	// Fixed says that this role could not lift it, or not restore it.
	Fixed bool `json:"fixed"`
}

// silence stops a table's rules from acting until the statements that it
// returns are run, which must be in the same transaction. Like a native
// subscription it uses the replica role. Without that right, it lifts them.
func (s *sink) silence(ctx context.Context, t *table) (restore []string, err error) {
	const enter = "set local session_replication_role = replica"
	grant := "GRANT SET ON PARAMETER session_replication_role TO " + pg.Ident(s.conn.Config().User)
	if s.replicaRole == nil {
		failure, err := s.try(ctx, enter, noPrivilege)
		if err != nil {
			return nil, err
		}
		if s.replicaRole = new(failure == nil); failure != nil {
			s.env.Log.Info("lifting the replica's foreign keys and triggers for each write, which makes readers wait " +
				"and leaves the keys NOT VALID; to avoid that, have a superuser run " + grant)
		}
	}
	if *s.replicaRole {
		s.queue(enter)
		return []string{"set local session_replication_role to default"}, nil
	}
	// Asked each time, as a key's definition changes with the table at its other end.
	rules, err := ask[[]rule](ctx, s.session, script("rules"), number(t.OID))
	for _, r := range rules {
		if r.Fixed {
			return nil, refuse("a foreign key or trigger on the replica's %s would reject or change the source's rows; run %s, or have a superuser run %s",
				t.relation.ident(), r.Lift, grant)
		}
		s.queue(r.Lift)
		restore = append(restore, r.Restore...)
	}
	return restore, err
}
