package postgres

import (
	"context"
	"embed"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgwake/pgwake/internal/pg"
)

//go:embed sql
var scripts embed.FS

func script(name string) string {
	text, err := scripts.ReadFile("sql/" + name + ".sql")
	if err != nil {
		panic(err)
	}
	return string(text)
}

// SQLSTATEs and classes of them.
const (
	badData            = "22"
	brokenConstraint   = "23"
	notNullViolation   = "23502"
	uniqueViolation    = "23505"
	exclusionViolation = "23P01"
	noPrivilege        = pg.InsufficientPrivilege
	// anyFailure matches every error that the server reports.
	anyFailure = ""
)

// session is a connection that gathers statements and sends them in one round
// trip when an answer is needed. It prepares none by name, so it also works
// through a transaction pooler.
type session struct {
	conn  *pgx.Conn
	batch *pgconn.Batch
	// about names what the statements being queued concern, and subjects holds
	// that for each one in batch, so that an error can say it.
	about    string
	subjects []subject
	// running are statements whose results are yet to be read, and runningSubjects theirs.
	running         *pgconn.MultiResultReader
	runningSubjects []subject
}

func connect(ctx context.Context, url string) (*session, error) {
	conn, err := pg.Connect(ctx, url, "sink")
	if err != nil {
		return nil, err
	}
	return &session{conn: conn, batch: &pgconn.Batch{}}, nil
}

// Close ends the connection, and with it any open transaction.
func (s *session) Close() error {
	pg.Close(s.conn)
	return nil
}

// queue adds one statement, whose arguments are text.
func (s *session) queue(sql string, args ...string) {
	values := make([][]byte, len(args))
	for i, arg := range args {
		values[i] = []byte(arg)
	}
	s.queueTyped(sql, values, nil, nil, subject{name: s.about})
}

func (s *session) queueTyped(sql string, values [][]byte, types []uint32, formats []int16, about subject) {
	s.batch.ExecParams(sql, values, types, formats, nil)
	s.subjects = append(s.subjects, about)
}

// dispatch starts what is queued. The next send or dispatch reports its failure.
func (s *session) dispatch(ctx context.Context) error {
	if _, err := s.collect(); err != nil || len(s.subjects) == 0 {
		return err
	}
	s.running, s.runningSubjects = s.conn.PgConn().ExecBatch(ctx, s.batch), s.subjects
	s.batch, s.subjects = &pgconn.Batch{}, nil
	return nil
}

func (s *session) collect() (*pgconn.Result, error) {
	last, results, subjects := &pgconn.Result{}, s.running, s.runningSubjects
	if s.running = nil; results == nil {
		return last, nil
	}
	for results.NextResult() {
		if last = results.ResultReader().Read(); last.Err == nil && len(subjects) > 1 {
			subjects = subjects[1:]
		}
	}
	return last, subjects[0].wrap(results.Close())
}

// send runs what is queued and returns the last statement's result.
func (s *session) send(ctx context.Context) (*pgconn.Result, error) {
	if err := s.dispatch(ctx); err != nil {
		return nil, err
	}
	return s.collect()
}

// exec runs what is queued and one more statement.
func (s *session) exec(ctx context.Context, sql string, args ...string) error {
	s.queue(sql, args...)
	_, err := s.send(ctx)
	return err
}

// ask runs what is queued and then a query for one JSON value. No row, or
// NULL, gives the zero T.
func ask[T any](ctx context.Context, s *session, sql string, args ...string) (answer T, err error) {
	s.queue(sql, args...)
	result, err := s.send(ctx)
	if err != nil || len(result.Rows) == 0 || len(result.Rows[0][0]) == 0 {
		return answer, err
	}
	return answer, json.Unmarshal(result.Rows[0][0], &answer)
}

// attempt runs work under a savepoint. If that fails with one of the SQLSTATEs
// or classes given, the work is undone and the error is returned as failure,
// with the transaction still usable.
func (s *session) attempt(ctx context.Context, work func() error, codes ...string) (failure, err error) {
	if err := s.exec(ctx, "savepoint attempt"); err != nil {
		return nil, err
	}
	if failure = work(); failure == nil {
		_, failure = s.send(ctx)
	}
	if failure != nil {
		if !hasCode(failure, codes...) {
			return nil, failure
		}
		// A failed transaction takes the rollback only as a message of its own.
		if err := s.exec(ctx, "rollback to attempt"); err != nil {
			return nil, err
		}
	}
	s.queue("release attempt")
	return failure, nil
}

// try is attempt for one statement.
func (s *session) try(ctx context.Context, sql string, codes ...string) (failure, err error) {
	return s.attempt(ctx, func() error { return s.exec(ctx, sql) }, codes...)
}

func hasCode(err error, codes ...string) bool {
	code := pg.Code(err)
	return code != "" && slices.ContainsFunc(codes, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

func number[T uint32 | uint64](n T) string { return strconv.FormatUint(uint64(n), 10) }

// joined formats each item and joins the results.
func joined[T any](items []T, separator string, format func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return strings.Join(texts, separator)
}
