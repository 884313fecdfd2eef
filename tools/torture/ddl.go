package main

import (
	"fmt"
	"time"

	"github.com/pgwake/pgwake/tests/pgtest"
)

// execRetrying runs statements in a transaction, again and again while they conflict with the writers.
func (r *round) execRetrying(role, statements string) (err error) {
	r.note("%.200q", statements)
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); {
		err = r.writers.transaction(statements, func(sql string) error { return r.source.exec(role, sql) })
		if !conflict(err) {
			break
		}
	}
	return err
}

// alter changes a table's definition. Only the columns that it added are changed or dropped.
func (r *round) alter() error {
	table := pick(r, tables...)
	column := fmt.Sprintf("c%d", r.writers.lastVer.Add(1))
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
		table = "accounts"
		r.columns[table] = nil
		statement = "truncate accounts; drop table accounts; call audit.make_accounts()"
	default:
		statement = fmt.Sprintf("alter table %s add %s int %s", table, column, pick(r, "", "default 5", "default random() * 1000"))
		r.columns[table] = append(r.columns[table], column)
	}
	r.gapAllowed[table] = true
	if err := r.execRetrying(database, statement); err != nil {
		return err
	}
	if len(r.columns[table]) == 0 || pick(r, true, false) {
		return nil
	}
	r.pause(pick(r, 1, 400))
	return r.alterAddedColumn(table)
}

// alterAddedColumn changes the oldest of the columns that alter has added to a table.
func (r *round) alterAddedColumn(table string) error {
	var statement string
	oldest, rest := r.columns[table][0], r.columns[table][1:]
	switch pick(r, "drop", "replace", "rename", "retype") {
	case "drop":
		statement = "drop " + oldest
		r.columns[table] = rest
	case "replace":
		statement = fmt.Sprintf("drop %s, add %[1]s int default 7", oldest)
	case "rename":
		statement = fmt.Sprintf("rename %s to %[1]s_r", oldest)
		r.columns[table] = append(rest, oldest+"_r")
	case "retype":
		statement = fmt.Sprintf("alter %s type int8 using %[1]s + id", oldest)
	}
	return r.execRetrying(database, "alter table "+table+" "+statement)
}

// truncate empties a table, which is no reason for a gap, or one partition, which is.
func (r *round) truncate() error {
	target := pick(r, "accounts", "documents", "orders", keyless, "accounts, "+keyless, "orders_0")
	if target == "orders_0" {
		r.gapAllowed["orders"] = true
	}
	return r.execRetrying(database, "truncate "+target)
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
	type damage struct {
		sql string
		// gapIn is the table that may get a gap, or anyTable.
		gapIn string
	}
	table := pick(r, "accounts", "documents", keyless)
	choice := r.random.IntN(4)
	var chosen damage
	switch r.stream.mode {
	case "logical":
		chosen = []damage{
			{dropSlot, anyTable},
			{dropSlot + "; select pg_create_logical_replication_slot('pgwake_default_shop', 'pgoutput')", anyTable},
			{"drop publication pgwake_default", anyTable},
			{"alter publication pgwake_default drop table " + table, table},
		}[choice]
	case "trigger":
		chosen = []damage{
			{"drop schema pgwake_default cascade", anyTable},
			{onTrigger(table, "UPDATE", "drop trigger %I on "+table), table},
			{onTrigger(table, "DELETE", "alter table "+table+" disable trigger %I"), table},
			{onTrigger(table, "INSERT", "alter table "+table+" disable trigger %I"), table},
		}[choice]
	default:
		return r.execRetrying(pgtest.Superuser, "select pg_terminate_backend(pid) from pg_stat_activity where application_name like 'pgwake%'")
	}
	r.gapAllowed[chosen.gapIn] = true
	// The object may be in use, or be missing still after an earlier fault.
	var err error
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if err = r.execRetrying(pgtest.Superuser, chosen.sql); err == nil {
			break
		}
	}
	return err
}
