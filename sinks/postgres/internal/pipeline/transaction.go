package pipeline

import (
	"context"

	"github.com/pgwake/pgwake/internal/pg"
)

// genericPlans keeps the planner from copying arrays of rows, which tell it nothing.
const genericPlans = "set local plan_cache_mode = force_generic_plan"

var settings = []string{
	// Keyed statements must probe the index: a table that was just loaded has no
	// statistics, and a scan for each batch would make the work quadratic.
	"set local enable_seqscan = off",
	"set local enable_hashjoin = off",
	"set local enable_mergejoin = off",
	genericPlans,
	"set local xmloption = content",
	// DDL that waits for a reader makes all other readers queue behind it.
	"set local lock_timeout = '10s'",
	// The stream trims its log up to the cursor, so a commit must be durable.
	"select set_config('synchronous_commit', 'local', true) where current_setting('synchronous_commit') = 'off'",
}

// Begin starts a transaction that is tuned for writing rows by their keys.
func (c *Conn) Begin(ctx context.Context) {
	c.About = ""
	if c.err == nil {
		c.err = pg.Begin(ctx, c.Raw, pg.Write, settings...)
	}
}

// AllowScans lifts that tuning for the statements that work queues.
func (c *Conn) AllowScans(work func()) {
	const planner = "select pg_catalog.set_config(name, $1, true) " +
		"from (values ('enable_seqscan'), ('enable_hashjoin'), ('enable_mergejoin')) settings(name)"
	c.Queue(planner, "on")
	c.Queue("set local plan_cache_mode = force_custom_plan")
	work()
	c.Queue(genericPlans)
	c.Queue(planner, "off")
}

// Within runs work in a plain transaction of its own, and forgets any earlier error.
func (c *Conn) Within(ctx context.Context, access pg.Access, work func()) error {
	*c = Conn{Raw: c.Raw}
	return pg.Within(ctx, c.Raw, access, func() error {
		work()
		c.Sync(ctx)
		return c.err
	})
}

// Attempt runs work under a savepoint. If that fails with one of these SQLSTATEs or
// classes, it is rolled back and its error is returned, and the Conn can go on.
// Any other error fails the Conn as usual, and is not returned.
func (c *Conn) Attempt(ctx context.Context, work func(), codes ...string) (rejection error) {
	c.Exec(ctx, "savepoint attempt")
	if c.err != nil {
		return nil
	}
	work()
	c.Sync(ctx)
	if pg.HasCode(c.err, codes...) {
		rejection, c.err = c.err, nil
		// An aborted transaction takes the rollback only as a message of its own.
		c.Exec(ctx, "rollback to attempt")
	}
	c.Queue("release attempt")
	return rejection
}

// Try is Attempt for one statement.
func (c *Conn) Try(ctx context.Context, sql string, codes ...string) (rejection error) {
	return c.Attempt(ctx, func() { c.Queue(sql) }, codes...)
}
