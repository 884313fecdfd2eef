package detect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
)

// Unreadable returns why no mode can capture the table, or nil. excluded holds
// the attnums of columns that need not be read.
func Unreadable(t *catalog.Table, role string, excluded []int16) *Blocker {
	if b := foreign(t); b != nil {
		return b
	}

	if t.Garbled {
		return &Blocker{Why: fmt.Sprintf("a name, enum label, default or expression in %s has a character with no UTF-8 form", t),
			Fix: fmt.Sprintf("change that, or leave %s out with Selection.ExcludeTables", t)}
	}
	if t.Keeper != "" {
		return &Blocker{Why: fmt.Sprintf("the extension %s keeps the rows of %s in other tables, where pgwake would not see them change", t.Keeper, t),
			Fix: fmt.Sprintf("leave %s out with Selection.ExcludeTables", t)}
	}
	// All that is missing is named at once, so that one round of fixes is enough.
	var causes, statements []string
	if !t.Usable {
		causes = append(causes, fmt.Sprintf("role %s may not use schema %s", role, t.Schema))
		statements = append(statements, grant("USAGE", "SCHEMA "+pg.Ident(t.Schema), role))
	}
	if !t.Selectable {
		if cause, statement := missingSelect(t, role, excluded); cause != "" {
			causes = append(causes, cause)
			statements = append(statements, statement)
		}
	}
	if t.RowSecurity {
		causes = append(causes, fmt.Sprintf("row-level security may hide rows of %s from role %s", t, role))
		statements = append(statements, fmt.Sprintf("ALTER ROLE %s BYPASSRLS;", pg.Ident(role)))
	}
	if t.Kind == "m" && !t.Populated {
		causes = append(causes, fmt.Sprintf("materialized view %s has never been refreshed", t))
		statements = append(statements, fmt.Sprintf("REFRESH MATERIALIZED VIEW %s;", t.Ident()))
	}
	if len(causes) == 0 {
		return nil
	}
	return mend(strings.Join(causes, ", and "), statements...)
}

// missingSelect says what a role without SELECT on the whole table lacks, if anything.
func missingSelect(t *catalog.Table, role string, excluded []int16) (cause, statement string) {
	if !slices.ContainsFunc(t.Columns, func(c catalog.Column) bool { return c.Readable }) {
		return fmt.Sprintf("role %s may not read %s", role, t), grant("SELECT", t.Ident(), role)
	}
	var closed, quoted []string
	for _, c := range t.Columns {
		if !c.Readable && !slices.Contains(excluded, c.Attnum) {
			closed = append(closed, c.Name)
			quoted = append(quoted, pg.Ident(c.Name))
		}
	}
	var lacks []string
	if len(closed) > 0 {
		lacks = append(lacks, some(closed)+" (which Selection.ExcludeColumns or Selection.Columns can leave out)")
	}
	if !t.SystemReadable {
		lacks = append(lacks, "xmin, ctid and tableoid")
		quoted = append(quoted, "xmin, ctid, tableoid")
	}
	if len(lacks) == 0 {
		return "", ""
	}
	return fmt.Sprintf("role %s has only column grants on %s, and none on %s", role, t, strings.Join(lacks, ", nor on ")),
		grant("SELECT ("+strings.Join(quoted, ", ")+")", t.Ident(), role)
}

func foreign(t *catalog.Table) *Blocker {
	return eachLeaf(t, func(l *catalog.Leaf) *Blocker {
		if l.Kind != "f" {
			return nil
		}
		return &Blocker{Why: leafName(t, l) + " is a foreign table, whose changes this server does not see",
			Fix: fmt.Sprintf("leave %s out with Selection.ExcludeTables, and capture the rows on their own server", t)}
	})
}

// Carries returns why the table must be polled in this mode, or nil if the mode
// carries it. The table need not be one of those probed for.
func (f *Facts) Carries(mode event.Mode, t *catalog.Table) *Blocker {
	if b := f.unfit(mode, t); b != nil {
		return b
	}
	return f.denied(mode, t)
}

// unfit returns why no right would let the mode carry the table.
func (f *Facts) unfit(mode event.Mode, t *catalog.Table) *Blocker {
	if mode == event.Xmin {
		return nil
	}
	if t.Kind == "m" {
		return &Blocker{Why: fmt.Sprintf("%s is a materialized view, which only polling can follow", t)}
	}
	if b := foreign(t); b != nil || mode == event.Trigger {
		return b
	}

	if t.KeyDeferrable {
		return &Blocker{Why: fmt.Sprintf("the key of %s is DEFERRABLE, so it cannot identify rows in the WAL", t),
			Fix: "make the key NOT DEFERRABLE, or use Options.Mode trigger"}
	}
	for _, attnum := range t.Key {
		if c := t.Column(attnum); c.Generated != "" {
			return &Blocker{Why: fmt.Sprintf("key column %s of %s is generated", c.Name, t), Fix: "use Options.Mode trigger"}
		}
	}
	if b := f.irreproducible(t); b != nil {
		return b
	}
	if f.Plugin == wal2json {
		for _, c := range t.Columns {
			if base := c.Type.Underlying(); base.Schema == "pg_catalog" && slices.Contains([]string{"float4", "float8", "numeric"}, base.Name) {
				return &Blocker{Why: fmt.Sprintf("wal2json turns NaN and Infinity into null, and column %s of %s is %s", c.Name, t, c.SQL),
					Fix: "use Options.Plugin pgoutput"}
			}
		}
	}
	return eachLeaf(t, func(l *catalog.Leaf) *Blocker { return f.undecodable(t, l) })
}

// irreproducible returns why a generated value could be neither decoded nor worked out again.
func (f *Facts) irreproducible(t *catalog.Table) *Blocker {
	i := slices.IndexFunc(t.Columns, func(c catalog.Column) bool { return c.Irreproducible })
	if i < 0 || f.Plugin == wal2json { // that plugin gives every stored column
		return nil
	}
	why := fmt.Sprintf("generated column %s of %s is not published, and cannot be computed again for certain",
		t.Columns[i].Name, t)
	switch p := f.Publication; {
	case f.Version < 180000:
		return &Blocker{Why: why, Fix: "use Options.Mode trigger, or Postgres 18"}
	case p != nil && !p.Generated: // altering it is a gap for every table, so that is left to the user
		return mend(why, fmt.Sprintf("ALTER PUBLICATION %s SET (publish_generated_columns = stored);", pg.Ident(f.Names.Publication)))
	}
	return nil
}

// undecodable returns why publishing the leaf would lose changes, garble them,
// or make the application's writes fail.
func (f *Facts) undecodable(t *catalog.Table, l *catalog.Leaf) *Blocker {
	name := leafName(t, l)
	full := fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY FULL;", l.Ident())
	switch {
	case l.Unlogged:
		return mend(name+" is unlogged", fmt.Sprintf("ALTER TABLE %s SET LOGGED;", l.Ident()))
	case l.AccessMethod == encryptedHeap:
		if b := f.undecryptable(name, l); b != nil {
			return b
		}
		if !l.IdentityFull {
			return mend(name+" is encrypted, and its old keys decode wrongly without REPLICA IDENTITY FULL", full)
		}
	case l.AccessMethod != "heap":
		return &Blocker{Why: fmt.Sprintf("%s uses the access method %s, whose changes may not be decodable", name, l.AccessMethod)}
	}
	if !l.IdentityFull {
		if len(t.Key) == 0 {
			return mend(name+" has no key and no REPLICA IDENTITY FULL", full)
		}
		for _, attnum := range t.Key {
			if !slices.Contains(l.Identity, t.Column(attnum).Name) {
				return mend(fmt.Sprintf("the replica identity of %s does not cover the key", name), full)
			}
		}
	}
	if f.Version >= 180000 {
		for _, c := range t.Columns {
			if c.Generated != "" && (l.IdentityFull || slices.Contains(l.Identity, c.Name)) {
				return &Blocker{
					Why: fmt.Sprintf("the replica identity of %s holds the generated column %s, so publishing it could make updates fail", name, c.Name),
					Fix: "give it a primary key and REPLICA IDENTITY DEFAULT, or use Options.Mode trigger"}
			}
		}
	}
	return nil
}

// undecryptable returns why an encrypted leaf would decode to ciphertext, or not at all.
func (f *Facts) undecryptable(name string, l *catalog.Leaf) *Blocker {
	why := name + " is encrypted, and "
	switch {
	case f.SlotPlugin != "" && !slices.Contains(vaultPlugins, f.SlotPlugin):
		return &Blocker{Why: why + "this stream's slot uses " + f.SlotPlugin + ", which would give ciphertext",
			Fix: "make the slot anew, with no Options.Plugin: Stream.Migrate to xmin, then Stream.Migrate to auto"}
	case !slices.Contains(vaultPlugins, f.Plugin):
		return &Blocker{Why: why + f.Plugin + " would give ciphertext",
			Fix: "add pg_vault_tde to shared_preload_libraries and, where that setting exists, to output_plugin_libraries, and name no other Options.Plugin"}
	case f.Preloaded != nil && !strings.Contains(*f.Preloaded, vaultLibrary):
		return &Blocker{Why: why + "pg_vault_tde is not preloaded", Fix: "add pg_vault_tde to shared_preload_libraries, then " + restart}
	case !f.VaultToast:
		return f.provider().set(why+"a large value would stop decoding while "+vaultToastSetting+" is off", vaultToastSetting, "on", restart)
	case !f.EncryptedWithPrimaryKey[l.OID]:
		return &Blocker{Why: why + "its changes decode wrongly without a primary key", Fix: "add a primary key"}
	}
	return nil
}

// denied returns which right the role lacks to have the mode carry the table.
func (f *Facts) denied(mode event.Mode, t *catalog.Table) *Blocker {
	return eachLeaf(t, func(l *catalog.Leaf) *Blocker {
		switch {
		case mode == event.Logical && !f.published(l):
			if cause := f.unpublishable(l); cause != "" {
				return mend(fmt.Sprintf("%s is not in publication %s, and %s", leafName(t, l), f.Names.Publication, cause), f.publish(l))
			}
		case mode == event.Trigger:
			return f.untriggerable(t, l)
		}
		return nil
	})
}

func (f *Facts) published(l *catalog.Leaf) bool {
	return slices.Contains(l.Publications, f.Names.Publication)
}

func (f *Facts) publish(l *catalog.Leaf) string {
	return fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE ONLY %s;", pg.Ident(f.Names.Publication), l.Ident())
}

// unpublishable says why the role cannot add the leaf to an existing
// publication, or to one that it makes.
func (f *Facts) unpublishable(l *catalog.Leaf) string {
	switch {
	case f.Standby || f.ReadOnly:
		return "the connection is read-only"
	case !l.Owned:
		return fmt.Sprintf("it belongs to %s, not to role %s", l.Owner, f.Role)
	case f.ClosedSchemas[l.Schema]:
		return fmt.Sprintf("role %s may not use schema %s", f.Role, l.Schema)
	case f.Publication != nil && !f.Publication.Owned:
		return fmt.Sprintf("role %s does not own the publication", f.Role)
	}
	return ""
}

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
	return mend(fmt.Sprintf("role %s may not add triggers to %s", f.Role, leafName(t, l)), statements...)
}

// eachLeaf returns the first leaf's Blocker, with the statements of all.
func eachLeaf(t *catalog.Table, check func(*catalog.Leaf) *Blocker) *Blocker {
	var found []*Blocker
	for i := range t.Leaves {
		if b := check(&t.Leaves[i]); b != nil {
			found = append(found, b)
		}
	}
	return merge(found)
}

func leafName(t *catalog.Table, l *catalog.Leaf) string {
	if l.OID == t.OID {
		return t.String()
	}
	return fmt.Sprintf("partition %s.%s of %s", l.Schema, l.Name, t)
}

// some lists the first few names.
func some(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
