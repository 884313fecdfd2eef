package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks"
)

// subject is what a statement concerns, so that its error can say.
type subject struct {
	name string
	// values says that the statement carries rows. suspects are then the
	// columns whose types might refuse one.
	values   bool
	suspects []string
}

// valuesOf is the subject of a statement that writes rows to t.
func (s *session) valuesOf(t *table) subject {
	return subject{name: s.about, values: true, suspects: t.statements.suspects}
}

// wrap names the subject in an error, and takes out any value of a row.
func (about subject) wrap(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && about.mayQuote(server) {
		err = &pgconn.PgError{Severity: server.Severity, Code: server.Code, Message: cause(server) + about.where()}
	}
	if err == nil || about.name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", about.name, err)
}

// mayQuote goes by the kind of error, as the message may be in any language.
// A type's input function can fail with nearly any SQLSTATE, so for a statement
// with rows only the kinds that are known to be safe keep their message.
func (about subject) mayQuote(server *pgconn.PgError) bool {
	switch {
	case server.Routine == "exec_stmt_raise":
		return true
	case about.values:
		return !pg.QuotesNoRow(server) && !hasCode(server, brokenConstraint)
	}
	return hasCode(server, badData, "38", "39", "P0", "XX")
}

func (about subject) where() string {
	switch len(about.suspects) {
	case 0:
		return ""
	case 1:
		return ", in column " + about.suspects[0]
	}
	return ", in one of the columns " + strings.Join(about.suspects, ", ")
}

// plainCause matches the start of those of Postgres's messages that name no more than a type.
var plainCause = regexp.MustCompile(`^(invalid input (syntax for type|value for enum) [\w. ]+|value too long for type [\w ]+\(\d+\)|` +
	`Geometry (type|SRID) \(\w+\) does not match column (type|SRID) \(\w+\)|Cannot find SRID \(\d+\) in spatial_ref_sys|` +
	`index row (size|requires) \d+[\w ,]+)`)

// causes word the SQLSTATEs whose messages have the value in their midst.
var causes = map[string]string{
	"22001": "a value is too long",
	"22003": "a number is out of range",
	"22007": "a value is not a date or time",
	"22008": "a date or time is out of range",
	"22012": "division by zero",
	"22021": "a value has bytes that are invalid in the replica's encoding",
	"22P02": "invalid input syntax",
	"22P05": "a value has a character that the replica's encoding lacks",
}

func cause(server *pgconn.PgError) string {
	if server.Routine == "exec_stmt_raise" {
		return "a trigger or function at the replica raised an error, which its server's log has"
	}
	if plain := plainCause.FindString(server.Message); plain != "" {
		return strings.TrimSpace(plain)
	}
	if known, ok := causes[server.Code]; ok {
		return known
	}
	return "the replica refused a value, for a reason that its server's log has"
}

// suspects returns the columns that the replica types otherwise than the source,
// or if there are none, those whose types may be defined otherwise.
func (b *builder) suspects() (names []string) {
	differs := func(position int) bool { return b.attribute(position).Type != b.shape.Columns[position].SQL }
	certain := slices.ContainsFunc(b.stored, differs)
	for _, position := range b.stored {
		if differs(position) || !certain && !builtIn(b.shape.Columns[position].Type) {
			names = append(names, b.name(position))
		}
	}
	return names
}

func refuse(format string, args ...any) error {
	return &sinks.RefusedError{Err: fmt.Errorf(format, args...)}
}

// explain marks the errors that a new attempt would only meet again, and adds
// their fix. It leaves out the server's detail where that quotes a row.
func explain(err error) error {
	var server *pgconn.PgError
	var refused *sinks.RefusedError
	if errors.As(err, &refused) || !errors.As(err, &server) {
		return err
	}
	switch {
	case server.SchemaName == "pg_catalog":
		return err // Another stream created the same object just now.
	case server.SchemaName == "pgwake" && server.Code == notNullViolation && server.ColumnName == "stream":
		return refuse("%w; stop one of the two, or give each its own Options.Name", sinks.ErrOusted)
	case server.SchemaName == "pgwake" && server.Code == notNullViolation:
		return errors.New("the replica's cursor has moved; is another pgwake writing to it from a copy of this state folder?")
	case hasCode(err, brokenConstraint):
		return refuse("%w; the source's rows do not fit that constraint, so drop it at the replica", err)
	case hasCode(err, "22021", "22P05"):
		return refuse("%w; create the replica database with the source's encoding", err)
	case hasCode(err, badData):
		return refuse("%w; give the replica's column the source's type", err)
	case hasCode(err, noPrivilege):
		return refuse("%w; the sink's role must own the replica's tables and have CREATE on its database and schemas", err)
	case hasCode(err, "25006"):
		return fmt.Errorf("%w; point the sink at a primary that it may write to", err)
	case hasCode(err, "2BP01", "0A000", "42701", "54"):
		if server.Detail != "" {
			err = fmt.Errorf("%w: %s", err, strings.ReplaceAll(server.Detail, "\n", ", "))
		}
		return refuse("%w; remove what is in the way at the replica, and start again", err)
	}
	return err
}
