package schema

import (
	"context"
	_ "embed"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
	"github.com/pgwake/pgwake/sinks/postgres/internal/relation"
)

// triggers keeps the user's triggers and foreign keys from acting on the sink's writes.
//
// The source has already run its triggers and checked its foreign keys. Deferring the
// keys would not do: tables commit one at a time, and a cascade cannot be deferred.
type triggers struct {
	db  *pipeline.Conn
	log *zap.Logger
	// maySetRole is nil until that is tried.
	maySetRole *bool
}

//go:embed sql/triggers.sql
var triggersSQL string

// silence runs work. What still acts, such as a check or a default, gets the
// search_path that it was written for.
func (s *triggers) silence(ctx context.Context, rel *relation.Relation, work func()) {
	var restore []string
	if rel.NeedsReplicaRole {
		restore = s.disable(ctx, rel)
	}
	s.db.Queue("set local search_path to default")
	s.db.Queue("set constraints all immediate")
	work()
	s.db.Queue("set local search_path = pg_catalog, pg_temp")
	for _, sql := range restore {
		s.db.Queue(sql)
	}
}

// disable sets the replica role, as a subscription does. Without that right, it drops
// the keys and disables the triggers. restore must run in the same transaction.
func (s *triggers) disable(ctx context.Context, rel *relation.Relation) (restore []string) {
	const setRole = "set local session_replication_role = replica"
	grant := "GRANT SET ON PARAMETER session_replication_role TO " + pg.Ident(s.db.Raw.Config().User)
	if s.maySetRole == nil {
		s.maySetRole = new(s.db.Try(ctx, setRole, pg.InsufficientPrivilege) == nil)
		if !*s.maySetRole {
			s.log.Info("lifting the replica's foreign keys and triggers for each write, which makes readers wait " +
				"and leaves the keys NOT VALID; to avoid that, have a superuser run " + grant)
		}
	}
	if *s.maySetRole {
		s.db.Queue(setRole)
		return []string{"set local session_replication_role to default"}
	}
	type triggerOrKey struct {
		Lift    string
		Restore []string
		// Fixed says that this role could not lift it, or not restore it.
		Fixed bool
	}
	// Asked each time, as a key's definition changes with the table at its other end.
	for _, found := range pipeline.Ask[[]triggerOrKey](ctx, s.db, triggersSQL, rel.OID) {
		if found.Fixed {
			s.db.Refuse("a foreign key or trigger on the replica's %s would reject or change the source's rows; run %s, or have a superuser run %s",
				rel.Ident(), found.Lift, grant)
		}
		s.db.Queue(found.Lift)
		restore = append(restore, found.Restore...)
	}
	return restore
}
