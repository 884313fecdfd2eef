package load

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/sinks/postgres/internal/relation"
)

func keyedTarget() Target {
	text := relation.Column{Type: "text", Bare: "text"}
	return Target{Shape: shapeOf([]int{0}, "id", "v"), Relation: &relation.Relation{
		Schema: "s", Name: "t", Columns: map[string]relation.Column{"id": text, "v": text},
		Uniques: []relation.Unique{{Immediate: true, Columns: map[string]string{"id": "pg_catalog"}}},
	}}
}

func built(t *testing.T, target Target) *statements {
	s, err := newStatements(target)
	require.NoError(t, err)
	return s
}

func TestKeyedStatements(t *testing.T) {
	s := built(t, keyedTarget())
	require.Equal(t, statement{`delete from only "s"."t" t where t."id" operator(pg_catalog.=) any($1::text[])`, []int{0}}, s.remove)
	require.Equal(t, `insert into "s"."t" as t ("id", "v") overriding system value select v.c0, v.c1 `+
		`from (select pg_catalog.unnest($1)::text c0, pg_catalog.unnest($2)::text c1) v `+
		`on conflict ("id") do update set "id" = excluded."id", "v" = excluded."v"`, s.upsert.sql)
}

func TestSoftDeletesMarkAndRevive(t *testing.T) {
	target := keyedTarget()
	target.DeletedAt = "gone"
	s := built(t, target)
	require.Regexp(t, `^update .* set "gone" = pg_catalog.now\(\) .* and t."gone" is null$`, s.remove.sql)
	require.Contains(t, s.update.sql, `"gone" = null`)
	require.Contains(t, s.upsert.sql, `"gone" = null`)
}

func TestColumnsThatTheReplicaFillsAreNotWritten(t *testing.T) {
	target := keyedTarget()
	target.Relation.Columns["id"] = relation.Column{Bare: "integer", Identity: "a"}
	target.Relation.Columns["v"] = relation.Column{Bare: "text", Generated: true}
	s := built(t, target)
	require.Equal(t, statement{`copy "s"."t" ("id") from stdin`, []int{0}}, s.copy)
	require.Regexp(t, `do nothing$`, s.upsert.sql)
	require.NotContains(t, s.update.sql, "update")
}

func TestADeferrableKeyIsNoArbiter(t *testing.T) {
	target := keyedTarget()
	target.Relation.Uniques[0].Immediate = false
	require.NotContains(t, built(t, target).upsert.sql, "on conflict")
}

func TestANarrowerColumnIsSuspectAndNotCast(t *testing.T) {
	target := keyedTarget()
	target.Relation.Columns["v"] = relation.Column{Type: "character varying(5)", Bare: "character varying"}
	s := built(t, target)
	require.Equal(t, []string{`"v"`}, s.suspects)
	require.NotContains(t, s.insert.sql, "(5)")
}

func TestATargetThatCannotTakeTheRows(t *testing.T) {
	target := keyedTarget()
	target.Relation.Uniques = nil
	_, err := newStatements(target)
	require.ErrorContains(t, err, "no index on its key")
	target.Append = true
	built(t, target)

	delete(target.Relation.Columns, "v")
	_, err = newStatements(target)
	require.ErrorContains(t, err, `lost its column "v"`)
}
