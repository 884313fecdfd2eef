package pipeline

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgwake/pgwake/internal/pg"
)

// SQLSTATEs, and classes of them.
const (
	AnyCode             = ""
	FeatureNotSupported = "0A000"
	DataException       = "22"
	ConstraintViolation = "23"
	NotNullViolation    = "23502"
	UniqueViolation     = "23505"
	ExclusionViolation  = "23P01"
	DependentObjects    = "2BP01"
	ProgramLimit        = "54"
)

// subject is what a statement concerns.
type subject struct {
	name string
	// hasRows says that the statement writes rows. suspects are then the
	// columns whose types might refuse a value.
	hasRows  bool
	suspects []string
}

// wrap names the subject in an error, and takes out any value of a row.
func (s subject) wrap(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && s.mayQuoteValue(server) {
		err = &pgconn.PgError{Severity: server.Severity, Code: server.Code, Message: cause(server) + s.where()}
	}
	if err == nil || s.name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", s.name, err)
}

// raiseRoutine reports the errors of PL/pgSQL's RAISE, which can say anything.
const raiseRoutine = "exec_stmt_raise"

// mayQuoteValue goes by the kind of error, as the message may be in any language.
func (s subject) mayQuoteValue(server *pgconn.PgError) bool {
	switch {
	case server.Routine == raiseRoutine:
		return true
	case !s.hasRows: // Only casts and functions see values.
		return pg.HasCode(server, DataException, "38", "39", "P0", "XX")
	}
	// A type's input function can fail with nearly any SQLSTATE. A constraint's
	// error has the values only in its detail.
	return !pg.QuotesNoRow(server) && !pg.HasCode(server, ConstraintViolation)
}

func (s subject) where() string {
	switch len(s.suspects) {
	case 0:
		return ""
	case 1:
		return ", in column " + s.suspects[0]
	}
	return ", in one of the columns " + strings.Join(s.suspects, ", ")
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
	if server.Routine == raiseRoutine {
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
