package main

import (
	"fmt"
	"time"

	"github.com/pgwake/pgwake/tests/pgtest"
)

// administer runs DDL among the writers, giving way to them until it gets through.
func (r *round) administer(role, statements string) (err error) {
	r.note("%.200q", statements)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		err = r.writers.transaction(statements, func(sql string) error { return r.source.exec(role, sql) })
		if !conflict(err) {
			break
		}
	}
	return err
}

// alter changes a table's definition. Only the columns that it added are changed or dropped.
func (r *round) alter() error {
	table, fresh := pick(r, tables...), fmt.Sprintf("c%d", r.writers.lastVer.Add(1))
	added := r.columns[table]
	var statement string
	switch r.random.IntN(8) {
	case 0:
		r.note("vacuum full %s", table)
		if err := r.source.exec(database, "vacuum full "+table); !conflict(err) {
			return err
		}
		return nil
	case 1:
		table = "orders"
		statement = "alter table orders detach partition orders_1; alter table orders attach partition orders_1 for values with (modulus 2, remainder 1)"
	case 2:
		table, r.columns["accounts"] = "accounts", nil
		statement = "truncate accounts; drop table accounts; call audit.make_accounts()"
	default:
		statement = fmt.Sprintf("alter table %s add %s int %s", table, fresh, pick(r, "", "default 5", "default random() * 1000"))
		r.columns[table] = append(added, fresh)
	}
	r.excused[table] = true
	if err := r.administer(database, statement); err != nil || len(r.columns[table]) == 0 || pick(r, true, false) {
		return err
	}

	r.pause(pick(r, 1, 400))
	oldest, rest := r.columns[table][0], r.columns[table][1:]
	switch pick(r, "drop", "replace", "rename", "retype") {
	case "drop":
		statement, r.columns[table] = "drop "+oldest, rest
	case "replace":
		statement = fmt.Sprintf("drop %s, add %[1]s int default 7", oldest)
	case "rename":
		statement, r.columns[table] = fmt.Sprintf("rename %s to %[1]s_r", oldest), append(rest, oldest+"_r")
	case "retype":
		statement = fmt.Sprintf("alter %s type int8 using %[1]s + id", oldest)
	}
	return r.administer(database, "alter table "+table+" "+statement)
}

// truncate empties a table, which is no reason for a gap, or one partition, which is.
func (r *round) truncate() error {
	target := pick(r, "accounts", "documents", "orders", keyless, "accounts, "+keyless, "orders_0")
	r.excused["orders"] = r.excused["orders"] || target == "orders_0"
	return r.administer(database, "truncate "+target)
}

const dropSlot = `select pg_terminate_backend(active_pid) from pg_replication_slots;
	select pg_drop_replication_slot(slot_name) from pg_replication_slots`

// onTrigger runs a statement with the name of pgwake's trigger for an
// operation, which depends on the server's version.
func onTrigger(table, operation, statement string) string {
	return "do $$ begin execute format('" + statement + "', (select trigger_name from information_schema.triggers " +
		"where event_object_table = '" + table + "' and event_manipulation = '" + operation + "' and trigger_name like 'pgwake%')); end $$"
}

// sabotage does to the stream's objects what a careless administrator might.
// In xmin mode there are none, so it ends the stream's sessions.
func (r *round) sabotage() error {
	table, choice := pick(r, "accounts", "documents", keyless), r.random.IntN(4)
	statement, excused := "select pg_terminate_backend(pid) from pg_stat_activity where application_name like 'pgwake%'", "none"
	switch r.stream.mode {
	case "logical":
		statement, excused = []string{
			dropSlot,
			dropSlot + "; select pg_create_logical_replication_slot('pgwake_default_shop', 'pgoutput')",
			"drop publication pgwake_default",
			"alter publication pgwake_default drop table " + table,
		}[choice], []string{"", "", "", table}[choice]
	case "trigger":
		statement, excused = []string{
			"drop schema pgwake_default cascade",
			onTrigger(table, "UPDATE", "drop trigger %I on "+table),
			onTrigger(table, "DELETE", "alter table "+table+" disable trigger %I"),
			onTrigger(table, "INSERT", "alter table "+table+" disable trigger %I"),
		}[choice], []string{"", table, table, table}[choice]
	}
	r.excused[excused] = true
	// The object may be in use, or be missing still after an earlier fault.
	var err error
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if err = r.administer(pgtest.Superuser, statement); err == nil {
			break
		}
	}
	return err
}
