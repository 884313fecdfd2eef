package detect

import (
	"fmt"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// triggerBlockers checks what triggers need of the server and the role. A check that passes gives nil.
func (f *Facts) triggerBlockers() (found []*Blocker) {
	if f.Standby {
		return []*Blocker{{Why: "the server is a standby, where no trigger fires", Fix: "connect to the primary"}}
	}
	if f.ReadOnly {
		found = append(found, fixedBy(fmt.Sprintf("the transactions of role %s are read-only", f.Role),
			fmt.Sprintf("ALTER ROLE %s IN DATABASE %s SET default_transaction_read_only = off;", pg.Ident(f.Role), pg.Ident(f.Database))))
	}
	if f.PLpgSQL == nil {
		found = append(found, fixedBy("PL/pgSQL is not installed", "CREATE EXTENSION plpgsql;"))
	} else if !*f.PLpgSQL {
		found = append(found, fixedBy(fmt.Sprintf("role %s may not use PL/pgSQL", f.Role), grant("USAGE", "LANGUAGE plpgsql", f.Role)))
	}
	schema := f.Names.Schema
	if f.SchemaWritable == nil && !f.MayCreate {
		found = append(found, fixedBy(fmt.Sprintf("role %s may not create schema %s for the queue", f.Role, schema),
			fmt.Sprintf("CREATE SCHEMA %s AUTHORIZATION %s;", pg.Ident(schema), pg.Ident(f.Role))))
	} else if f.SchemaWritable != nil && !*f.SchemaWritable {
		found = append(found, fixedBy(fmt.Sprintf("role %s may not create the queue in schema %s", f.Role, schema),
			grant("USAGE, CREATE", "SCHEMA "+pg.Ident(schema), f.Role)))
	}
	return append(found, f.checkRights(event.Trigger))
}

// untriggerable returns which right the role lacks to put triggers on the leaf.
func (f *Facts) untriggerable(t *catalog.Table, l *catalog.Leaf) *Blocker {
	if l.Subscribed && !l.Owned {
		return &Blocker{Why: fmt.Sprintf("a subscription writes to %s, and only its owner can make a trigger fire for that", leafName(t, l)),
			Fix: fmt.Sprintf("connect as %s, or as a member of that role", l.Owner)}
	}
	var statements []string
	if f.ClosedSchemas[l.Schema] {
		statements = append(statements, grant("USAGE", "SCHEMA "+pg.Ident(l.Schema), f.Role))
	}
	if !l.CanTrigger {
		statements = append(statements, grant("TRIGGER", l.Ident(), f.Role))
	}
	if len(statements) == 0 {
		return nil
	}
	return fixedBy(fmt.Sprintf("role %s may not add triggers to %s", f.Role, leafName(t, l)), statements...)
}
