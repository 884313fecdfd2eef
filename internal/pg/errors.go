package pg

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// The SQLSTATEs that callers act on.
const (
	LockNotAvailable      = "55P03"
	ObjectInUse           = "55006"
	InsufficientPrivilege = "42501"
	QueryCanceled         = "57014"
	Deadlock              = "40P01"
)

// Code returns err's SQLSTATE, or "" if it did not come from a server.
func Code(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

// Transient reports whether err is a lost connection or a passing state of the
// server, which trying again may mend.
func Transient(err error) bool {
	if code := Code(err); code != "" {
		return strings.Contains("08 40 53 57 58", code[:2]) || code == LockNotAvailable || code == ObjectInUse
	}
	_, connecting := errors.AsType[*ConnectError](err)
	return connecting || Lost(err)
}

// Lost reports whether err is the end of an open connection, with no word from the server.
func Lost(err error) bool {
	if _, connecting := errors.AsType[*ConnectError](err); connecting {
		return false
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, errSilent) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// ConnectError is a failure to connect, worded in one line with its fix.
type ConnectError struct {
	message string
	err     error
}

func (e *ConnectError) Error() string { return e.message }
func (e *ConnectError) Unwrap() error { return e.err }

func explain(config *pgx.ConnConfig, err error) error {
	// pgx lists every address and TLS attempt, a line each.
	lines := strings.Split(err.Error(), "\n")
	cause, fix := strings.TrimSpace(lines[len(lines)-1]), "check the host, port and sslmode, and that the server is running"
	if network, ok := errors.AsType[*net.OpError](err); ok {
		cause = network.Err.Error()
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		cause, fix = dns.Err, "check the host name"
	}
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		cause = server.Message
		switch server.Code {
		case "28P01":
			fix = "check the password in the URL, PGPASSWORD or ~/.pgpass"
		case "28000":
			fix = "check the user name, and that pg_hba.conf or the provider's allow list admits this host"
		case "3D000":
			fix = "check the database name at the end of the URL"
		case InsufficientPrivilege:
			fix = "grant the role that right, or use another role"
		default:
			fix = "try again once the server takes connections"
		}
	}
	return &ConnectError{fmt.Sprintf("cannot connect to %s as %s: %s; %s", Address(config), config.User, cause, fix), err}
}
