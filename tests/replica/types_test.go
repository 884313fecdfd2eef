package replica_test

import (
	"fmt"
	"testing"
)

func TestATypeIsMadeAgainUnderItsName(t *testing.T) {
	const ddl = `create type k as enum ('both', '%s'); create domain d as k; create type c as (v k);
		create table t (id int primary key, v k, a d[], c c); insert into t values (1, 'both', '{both}', '(both)'), (2, '%[1]s', '{%[1]s}', '(%[1]s)');
		create table keyed (v k primary key); insert into keyed values ('both'), ('%[1]s');`
	const drop = "drop table t, keyed; drop type k, c cascade;"
	eachMode(t, func(t *testing.T, p *pair) {
		p.Seed(fmt.Sprintf(ddl, "first"))
		p.Exec(drop + fmt.Sprintf(ddl, "second"))
		p.Sync()
		p.requireEqual(t, "t", "keyed")

		p.Exec(drop)
		p.Sync()
		p.Exec(fmt.Sprintf(ddl, "third"))
		p.Sync()
		p.requireEqual(t, "t", "keyed")
	})
}
