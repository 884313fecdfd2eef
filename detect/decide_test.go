package detect

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/catalog"
	"github.com/pgwake/pgwake/event"
)

// ideal returns the facts of a server that allows every mode, with one table that the role owns.
func ideal() *Facts {
	table := &catalog.Table{OID: 1, Schema: "public", Name: "orders", Kind: "r", Key: []int16{1}, Usable: true, Selectable: true,
		Columns: []catalog.Column{{Attnum: 1, Name: "id", Type: &event.Type{Schema: "pg_catalog", Name: "int4"}}},
		Leaves: []catalog.Leaf{{OID: 1, Schema: "public", Name: "orders", Kind: "r", AccessMethod: "heap",
			Identity: []string{"id"}, Owned: true, CanTrigger: true}}}
	return &Facts{Tables: []*catalog.Table{table}, Names: catalog.NamesFor("shop", "default"), Role: "app", Database: "shop", Version: 170002,
		WALLevel: "logical", SlotBounded: true, MaxSlots: 10, MaxSenders: 10, Plugin: pgoutput, MayCreate: true, PLpgSQL: new(true)}
}

func TestFactsDecideTheMode(t *testing.T) {
	const logical, trigger, xmin = event.Logical, event.Trigger, event.Xmin
	for name, c := range map[string]struct {
		change          func(*Facts)
		mode, scheduled event.Mode
		why             string
	}{
		"ideal":                  {func(*Facts) {}, logical, logical, "allow logical decoding"},
		"unbounded slot":         {func(f *Facts) { f.SlotBounded = false }, logical, xmin, "allow logical decoding"},
		"wal_level":              {func(f *Facts) { f.WALLevel = "replica" }, trigger, xmin, "wal_level is replica"},
		"slots full":             {func(f *Facts) { f.Slots = 10 }, trigger, xmin, "no replication slot is free"},
		"the last slot is ours":  {func(f *Facts) { f.Slots, f.SlotPlugin = 10, pgoutput }, logical, logical, ""},
		"senders full":           {func(f *Facts) { f.Replication = &Refusal{Code: codeTooManyConnections} }, trigger, xmin, "no WAL sender"},
		"named standbys":         {func(f *Facts) { f.SynchronousStandbys = "a, b" }, logical, logical, ""},
		"any standby":            {func(f *Facts) { f.SynchronousStandbys = `ANY 1 (a,"*")` }, trigger, xmin, "synchronous standby"},
		"any two standbys":       {func(f *Facts) { f.SynchronousStandbys = "2(*)" }, trigger, xmin, "synchronous standby"},
		"not the owner":          {func(f *Facts) { f.Tables[0].Leaves[0].Owned = false }, trigger, xmin, "may not publish"},
		"only an unfit table":    {func(f *Facts) { f.Tables[0].Key = nil }, logical, logical, ""},
		"a filtered publication": {func(f *Facts) { f.Publication = &Publication{Owned: true} }, trigger, xmin, "would hide changes"},
		"no CREATE":              {func(f *Facts) { f.MayCreate = false }, xmin, xmin, "may not create schema"},
		"read-only":              {func(f *Facts) { f.ReadOnly = true }, xmin, xmin, "are read-only"},
		"an old standby":         {func(f *Facts) { f.Standby, f.Version = true, 150009 }, xmin, xmin, "only from version 16"},
	} {
		facts := ideal()
		c.change(facts)
		report := Decide(facts)
		require.Equal(t, c.mode, report.Mode, name)
		require.Equal(t, c.scheduled, report.ScheduledMode, name)
		require.Contains(t, report.Why, c.why, name)
	}
}

func TestWhichPluginsAreTried(t *testing.T) {
	f := ideal()
	require.Equal(t, []string{pgoutput}, f.pluginCandidates(""))
	require.False(t, f.needsTrial(pgoutput))
	require.True(t, f.needsTrial(wal2json))

	f.Standby = true
	require.True(t, f.needsTrial(pgoutput), "only a slot shows the primary's wal_level")
	f.Slots = f.MaxSlots
	require.False(t, f.needsTrial(wal2json))

	f.Tables[0].Leaves[0].AccessMethod = encryptedHeap
	require.Equal(t, []string{"pg_vault_tde", "pg_vault_tde_pgoutput", pgoutput}, f.pluginCandidates(""))
	f.SlotPlugin = wal2json
	require.Equal(t, []string{wal2json}, f.pluginCandidates(""))
	require.Equal(t, []string{"named"}, f.pluginCandidates("named"))
}

func TestTheScriptHasEachStatementOnce(t *testing.T) {
	f := ideal()
	f.ClosedSchemas = map[string]bool{"public": true}
	f.Tables[0].Usable = false
	script := Decide(f).SQL(event.Trigger)
	require.Equal(t, 1, strings.Count(script, `GRANT USAGE ON SCHEMA "public" TO "app";`), script)
}
