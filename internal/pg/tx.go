package pg

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// TextSettings fix the text form of every value, as pairs of name and value.
var TextSettings = [][2]string{
	{"search_path", "pg_catalog, pg_temp"},
	{"datestyle", "ISO, YMD"},
	{"intervalstyle", "iso_8601"},
	{"timezone", "UTC"},
	{"extra_float_digits", "3"},
	{"bytea_output", "hex"},
	{"lc_monetary", "C"},
	{"quote_all_identifiers", "off"},
}

// With row_security off, a policy is an error rather than missing rows.
var pinned = slices.Concat(TextSettings, [][2]string{{"row_security", "off"}, {"statement_timeout", "0"},
	{"idle_in_transaction_session_timeout", "0"}, {"jit", "off"}, {"standard_conforming_strings", "on"}, {"array_nulls", "on"}})

// Set spells SET, or SET LOCAL, for one setting.
func Set(scope string, setting [2]string) string {
	return "set " + scope + " " + setting[0] + " = '" + strings.ReplaceAll(setting[1], ", ", "', '") + "'"
}

// localSettings takes no snapshot, so that a table can still be locked before one.
var localSettings = func() (script string) {
	for _, setting := range pinned {
		script += Set("local", setting) + ";"
	}
	return script
}()

// sessionSettings is one statement, to spare OneByOne a round trip for each.
func sessionSettings() string {
	var calls []string
	for _, setting := range pinned {
		calls = append(calls, "pg_catalog.set_config('"+setting[0]+"', '"+setting[1]+"', false)")
	}
	return "select " + strings.Join(calls, ", ")
}

// PinnedMoneyDecimals is how many decimals money has under the pinned settings.
const PinnedMoneyDecimals = 2

// MoneyDecimals returns how many it has under the database's own lc_monetary. A
// money value is only a count of the smallest unit, so that decides its amount.
// conn must be in a transaction from Begin.
func MoneyDecimals(ctx context.Context, conn *pgx.Conn) (int, error) {
	rows, err := Script(ctx, conn, "set local lc_monetary to default", "select scale('0'::money::numeric)", "set local lc_monetary = 'C'")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(rows[0][0])
}

// Access is the kind of a transaction.
type Access string

// Read sees one snapshot throughout; Write sees each statement's own.
const (
	Read  Access = "begin isolation level repeatable read read only;"
	Write Access = "begin isolation level read committed;"
)

// Begin starts a transaction under the pinned settings, which end with it, and
// runs any further statements in the same round trip.
func Begin(ctx context.Context, conn *pgx.Conn, access Access, then ...string) error {
	_, err := Script(ctx, conn, append([]string{access.SQL()}, then...)...)
	return err
}

// SQL returns the statements that Begin runs, for use in a Script.
func (a Access) SQL() string { return string(a) + localSettings }

// Script runs statements in one round trip, and returns the text of all the
// rows that they give. If one fails, any open transaction is rolled back.
func Script(ctx context.Context, conn *pgx.Conn, statements ...string) (rows [][]string, err error) {
	results, err := conn.PgConn().Exec(ctx, strings.Join(statements, ";\n")).ReadAll()
	if err != nil {
		Rollback(ctx, conn)
		return nil, err
	}
	for _, result := range results {
		for _, values := range result.Rows {
			row := make([]string, len(values))
			for i, value := range values {
				row[i] = string(value)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// OneByOne runs statements in a round trip each, as older walsenders demand.
func OneByOne(ctx context.Context, conn *pgconn.PgConn, statements ...string) error {
	for _, statement := range statements {
		if err := conn.Exec(ctx, statement).Close(); err != nil {
			return err
		}
	}
	return nil
}

// Commit ends the transaction.
func Commit(ctx context.Context, conn *pgx.Conn) error {
	tag, err := conn.Exec(ctx, "commit")
	if err == nil && tag.String() == "ROLLBACK" {
		return pgx.ErrTxCommitRollback
	}
	return err
}

// Rollback abandons the transaction, if there is one. If that fails, the
// connection is closed, which has the same effect.
func Rollback(ctx context.Context, conn *pgx.Conn) {
	if conn.IsClosed() || conn.PgConn().TxStatus() == 'I' {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if _, err := conn.Exec(ctx, "rollback"); err != nil {
		Close(conn)
	}
}

// Within runs work in a transaction, which commits if work succeeds.
func Within(ctx context.Context, conn *pgx.Conn, access Access, work func() error, then ...string) error {
	if err := Begin(ctx, conn, access, then...); err != nil {
		return err
	}
	if err := work(); err != nil {
		Rollback(ctx, conn)
		return err
	}
	return Commit(ctx, conn)
}

// Query is a statement, and what to do with each of its rows' values, which
// Each borrows. Nil is NULL. They are text, unless Binary is set.
type Query struct {
	SQL    string
	Each   func(values [][]byte) error
	Binary bool
}

// Rows runs a Query for text.
func Rows(ctx context.Context, conn *pgx.Conn, sql string, each func(values [][]byte) error) error {
	return Pipeline(ctx, conn, Query{SQL: sql, Each: each})
}

// BinaryRows runs a Query for values in their binary form.
func BinaryRows(ctx context.Context, conn *pgx.Conn, sql string, each func(values [][]byte) error) error {
	return Pipeline(ctx, conn, Query{SQL: sql, Each: each, Binary: true})
}

// Pipeline runs queries in one round trip, and stops at the first failure.
func Pipeline(ctx context.Context, conn *pgx.Conn, queries ...Query) error {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	var batch pgconn.Batch
	for _, query := range queries {
		format := int16(pgx.TextFormatCode)
		if query.Binary {
			format = pgx.BinaryFormatCode
		}
		batch.ExecParams(query.SQL, nil, nil, nil, []int16{format})
	}
	results := conn.PgConn().ExecBatch(ctx, &batch)
	for ; results.NextResult(); queries = queries[1:] {
		result := results.ResultReader()
		for result.NextRow() {
			if err := queries[0].Each(result.Values()); err != nil {
				// Reading the rest could take hours, so the connection is given up.
				abandon()
				_ = results.Close()
				return err
			}
		}
		if _, err := result.Close(); err != nil {
			break
		}
	}
	return results.Close()
}

// Number is a Query for one bigint.
func Number(sql string, number *int64) Query {
	return Query{SQL: sql, Binary: true, Each: func(values [][]byte) error {
		*number = int64(binary.BigEndian.Uint64(values[0]))
		return nil
	}}
}

// epoch is 2000-01-01, from which Postgres counts, in microseconds since 1970.
const epoch = 946_684_800_000_000

// UnixMicro reads a binary timestamp as microseconds since 1970.
func UnixMicro(timestamp []byte) int64 { return int64(binary.BigEndian.Uint64(timestamp)) + epoch }

var literalEscaper = strings.NewReplacer(`'`, `''`, `\`, `\\`)

// Literal quotes text as an SQL string, whatever the server's settings.
func Literal(text string) string { return "E'" + literalEscaper.Replace(text) + "'" }

// Ident quotes a name, or a name and its schema.
func Ident(parts ...string) string { return pgx.Identifier(parts).Sanitize() }
