package detect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// blockers returns all that rules the mode out, in the order to mend it.
func (f *Facts) blockers(mode event.Mode) []Blocker {
	var checks []*Blocker
	switch mode {
	case event.Logical:
		checks = []*Blocker{f.checkWAL(), f.checkSlot(), f.checkReplication(), f.checkSenders(),
			f.checkSynchronous(), f.checkDecoding(), f.checkPublication()}
	case event.Trigger:
		if f.Standby {
			return []Blocker{{Why: "the server is a standby, where no trigger fires", Fix: "connect to the primary"}}
		}
		checks = []*Blocker{f.checkWritable(), f.checkLanguage(), f.checkSchema(), f.checkRights(mode)}
	}
	blockers := []Blocker{}
	for _, b := range checks {
		if b != nil {
			blockers = append(blockers, *b)
		}
	}
	return blockers
}

func (f *Facts) checkWAL() *Blocker {
	switch {
	case f.oldStandby():
		return &Blocker{Why: "the server is a standby, and those can decode only from version 16", Fix: "connect to the primary"}
	case f.WALLevel != "logical":
		return f.provider().enableLogical(fmt.Sprintf("wal_level is %s, not logical", f.WALLevel))
	}
	return nil
}

func (f *Facts) checkSlot() *Blocker {
	switch {
	case f.SlotTaken:
		return &Blocker{Why: fmt.Sprintf("the slot name %s is in use outside this database", f.Names.Slot), Fix: "choose another Options.Name"}
	case f.SlotPlugin == "" && f.Slots >= f.MaxSlots:
		return f.provider().set(fmt.Sprintf("no replication slot is free (%d of %d in use)", f.Slots, f.MaxSlots),
			"max_replication_slots", raised(f.MaxSlots), restart)
	}
	return nil
}

// raised returns a limit with room to spare.
func raised(limit int) string { return strconv.Itoa(limit + 10) }

func (f *Facts) checkReplication() *Blocker {
	p, r := f.provider(), f.Replication
	direct := cmp.Or(p.direct, "connect straight to Postgres, not through a pooler or proxy")
	switch {
	case f.WALLevel != "logical" && !f.MayReplicate:
		return p.grantReplication(f.Role)
	case r == nil, r.Code == codeTooManyConnections:
		return nil
	case r.Code == pg.InsufficientPrivilege:
		return p.grantReplication(f.Role)
	case r.Code == codeNotAuthorized && !f.Pooled:
		return &Blocker{Why: "the server refuses a replication connection: " + r.Message,
			Fix: fmt.Sprintf("allow replication connections to database %s for role %s, in pg_hba.conf or the provider's access rules", f.Database, f.Role)}
	case f.Pooled:
		return &Blocker{Why: "a pooler does not pass replication connections on: " + r.Message, Fix: direct}
	}
	return &Blocker{Why: "a replication connection failed: " + r.Message, Fix: direct}
}

func (f *Facts) checkSenders() *Blocker {
	// With its slot active, the stream itself holds one.
	exhausted := f.Replication != nil && f.Replication.Code == codeTooManyConnections && !f.SlotActive
	if f.MaxSenders > 0 && !exhausted {
		return nil
	}
	return f.provider().set(fmt.Sprintf("no WAL sender is free (max_wal_senders is %d)", f.MaxSenders),
		"max_wal_senders", raised(f.MaxSenders), restart)
}

func (f *Facts) checkSynchronous() *Blocker {
	names := strings.FieldsFunc(f.SynchronousStandbys, func(r rune) bool { return strings.ContainsRune(" \t\n,()\"", r) })
	if !slices.Contains(names, "*") {
		return nil
	}
	return &Blocker{Why: "synchronous_standby_names has *, so pgwake would count as a synchronous standby",
		Fix: "list the real standbys by name in synchronous_standby_names"}
}

func (f *Facts) checkDecoding() *Blocker {
	r := f.Decoding
	if r == nil {
		return nil
	}
	b := &Blocker{Why: fmt.Sprintf("a slot with the plugin %s cannot be made: %s", f.Plugin, r.Message), Fix: "use Options.Plugin pgoutput"}
	switch {
	case r.Code == codeWrongState && f.Standby:
		b.Fix = "set wal_level = logical on the primary too, then restart it"
	case r.Code == pg.InsufficientPrivilege:
		b.Fix = fmt.Sprintf("install %s, add it to output_plugin_libraries and %s, or %s", f.Plugin, reload, b.Fix)
	case r.Code == codeNoFile:
		b.Fix = fmt.Sprintf("install %s on the server, or %s", f.Plugin, b.Fix)
	}
	return b
}

func (f *Facts) checkPublication() *Blocker {
	name := f.Names.Publication
	switch {
	case f.Publication != nil && !f.Publication.Exact:
		return f.onPrimary(mend(fmt.Sprintf("publication %s would hide changes: it must list tables one by one, with all operations, rows and columns", name),
			slices.Insert(f.createPublication(), 0, fmt.Sprintf("DROP PUBLICATION %s;", pg.Ident(name)))...))
	case f.Publication != nil:
		return f.onPrimary(f.checkRights(event.Logical))
	case f.Standby || f.ReadOnly:
		return f.onPrimary(mend(fmt.Sprintf("the connection is read-only, and publication %s does not exist", name), f.createPublication()...))
	}
	if f.checkRights(event.Logical) != nil || !f.MayCreate && len(f.deniedTables(event.Logical)) > 0 {
		return mend(fmt.Sprintf("role %s may not publish the tables: that takes their ownership and CREATE on the database", f.Role), f.createPublication()...)
	}
	if !f.MayCreate {
		return mend(fmt.Sprintf("role %s may not create a publication in database %s", f.Role, f.Database),
			grant("CREATE", "DATABASE "+pg.Ident(f.Database), f.Role))
	}
	return nil
}

func (f *Facts) onPrimary(b *Blocker) *Blocker {
	if b != nil && f.Standby {
		b.Fix += " (on the primary)"
	}
	return b
}

// createPublication returns what an administrator runs to publish every table
// that can be published safely.
func (f *Facts) createPublication() []string {
	statements := []string{fmt.Sprintf("CREATE PUBLICATION %s;", pg.Ident(f.Names.Publication))}
	for _, t := range f.fitTables(event.Logical) {
		for i := range t.Leaves {
			statements = append(statements, f.publish(&t.Leaves[i]))
		}
	}
	return statements
}

func (f *Facts) checkWritable() *Blocker {
	if !f.ReadOnly {
		return nil
	}
	return mend(fmt.Sprintf("the transactions of role %s are read-only", f.Role),
		fmt.Sprintf("ALTER ROLE %s IN DATABASE %s SET default_transaction_read_only = off;", pg.Ident(f.Role), pg.Ident(f.Database)))
}

func (f *Facts) checkLanguage() *Blocker {
	switch {
	case f.PLpgSQL == nil:
		return mend("PL/pgSQL is not installed", "CREATE EXTENSION plpgsql;")
	case !*f.PLpgSQL:
		return mend(fmt.Sprintf("role %s may not use PL/pgSQL", f.Role), grant("USAGE", "LANGUAGE plpgsql", f.Role))
	}
	return nil
}

func (f *Facts) checkSchema() *Blocker {
	schema := f.Names.Schema
	switch {
	case f.SchemaWritable == nil && !f.MayCreate:
		return mend(fmt.Sprintf("role %s may not create schema %s for the queue", f.Role, schema),
			fmt.Sprintf("CREATE SCHEMA %s AUTHORIZATION %s;", pg.Ident(schema), pg.Ident(f.Role)))
	case f.SchemaWritable != nil && !*f.SchemaWritable:
		return mend(fmt.Sprintf("role %s may not create the queue in schema %s", f.Role, schema),
			grant("USAGE, CREATE", "SCHEMA "+pg.Ident(schema), f.Role))
	}
	return nil
}

// checkRights rules out a mode that could carry tables, but for lack of rights
// carries none.
func (f *Facts) checkRights(mode event.Mode) *Blocker {
	if denied := f.deniedTables(mode); len(denied) == len(f.fitTables(mode)) {
		return merge(denied)
	}
	return nil
}

// fitTables returns the tables with leaves that the mode could carry, given the rights.
func (f *Facts) fitTables(mode event.Mode) []*catalog.Table {
	return slices.DeleteFunc(slices.Clone(f.Tables), func(t *catalog.Table) bool {
		return len(t.Leaves) == 0 || f.unfit(mode, t) != nil
	})
}

// deniedTables returns a Blocker for each fit table on which a right is missing.
func (f *Facts) deniedTables(mode event.Mode) []*Blocker {
	var denied []*Blocker
	for _, t := range f.fitTables(mode) {
		if b := f.denied(mode, t); b != nil {
			denied = append(denied, b)
		}
	}
	return denied
}
