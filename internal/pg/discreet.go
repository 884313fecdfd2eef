package pg

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// aboutTheServer are the classes of SQLSTATE whose messages tell of connections,
// locks, resources and rights, and never of a row.
var aboutTheServer = []string{"08", "0A", "25", "28", "3D", "3F", "40", "53", "55", "57", "58", InsufficientPrivilege}

// leadingWords end where a message of Postgres's own begins to quote a value.
var leadingWords = regexp.MustCompile(`^[\pL /-]*`)

// Discreet returns err without any value of a row that the server may have quoted
// in it, since errors are logged, stored and served. The SQLSTATE stays.
func Discreet(err error) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	// A function's message, which comes with a context, can say anything under any code.
	own := server.Where == ""
	// Only an error in the statement's text has a position.
	if own && (server.Position > 0 || slices.ContainsFunc(aboutTheServer, func(class string) bool { return strings.HasPrefix(server.Code, class) })) {
		return err
	}
	message := "the server's message is left out, as it may quote a row"
	if words := strings.Fields(leadingWords.FindString(server.Message)); own && strings.HasPrefix(server.Code, "22") && len(words) > 2 {
		message = strings.Join(words, " ")
	}
	return &pgconn.PgError{Severity: server.Severity, Code: server.Code, Message: message}
}
