package pg

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// untranslatable is the SQLSTATE of a character that the client's encoding lacks.
const untranslatable = "22P05"

// Encoding returns the server's.
func Encoding(conn *pgx.Conn) string { return conn.PgConn().ParameterStatus("server_encoding") }

// Unconverted has the server send text in its own encoding, for the rest of the
// transaction or, unless local, of the session.
func Unconverted(local bool) string {
	return fmt.Sprintf("select pg_catalog.set_config('client_encoding', pg_catalog.current_setting('server_encoding'), %t)", local)
}

// Transcoder turns text in the server's encoding into UTF-8.
//
// Having the server send UTF-8 would be simpler, but it then fails a whole slot
// or queue over one byte that has no such form, as 0x81 has none in WIN1252. So
// the server is asked for each character once, and its own tables still decide.
type Transcoder struct {
	encoding string
	connect  func() (context.Context, *pgx.Conn, error)
	// known has "" for a character that cannot be converted.
	known map[string]string
}

// NewTranscoder returns nil if text in this encoding is used as it is. connect
// returns a connection to the same database.
func NewTranscoder(encoding string, connect func() (context.Context, *pgx.Conn, error)) *Transcoder {
	if encoding == "UTF8" || encoding == "SQL_ASCII" {
		return nil
	}
	return &Transcoder{encoding: encoding, connect: connect, known: map[string]string{}}
}

// Convert returns text itself if it is ASCII, or t is nil. ok is false if a character
// has no UTF-8 form, and U+FFFD then stands for it.
func (t *Transcoder) Convert(text []byte) (converted []byte, ok bool, err error) {
	if t == nil || !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf }) {
		return text, true, nil
	}
	ok = true
	for len(text) > 0 {
		if text[0] < utf8.RuneSelf {
			converted = append(converted, text[0])
			text = text[1:]
			continue
		}
		size := min(len(text), t.size(text[0]))
		character, err := t.character(text[:size])
		if err != nil {
			return nil, false, err
		}
		if character == "" {
			character, ok = string(utf8.RuneError), false
		}
		converted = append(converted, character...)
		text = text[size:]
	}
	return converted, ok, nil
}

// size is the length of the character that starts with a byte beyond ASCII. Of a
// server's encodings, only UTF-8 and the EUC family have longer ones.
func (t *Transcoder) size(first byte) int {
	const shift2, shift3 = 0x8e, 0x8f
	switch {
	case t.encoding[:3] != "EUC":
		return 1
	case t.encoding == "EUC_TW" && first == shift2:
		return 4
	case t.encoding != "EUC_CN" && first == shift3:
		return 3
	}
	return 2
}

func (t *Transcoder) character(raw []byte) (string, error) {
	character, known := t.known[string(raw)]
	if known {
		return character, nil
	}
	ctx, conn, err := t.connect()
	if err != nil {
		return "", err
	}
	query := fmt.Sprintf("select pg_catalog.convert_from(pg_catalog.decode('%x', 'hex'), %s)", raw, Literal(t.encoding))
	nested := conn.PgConn().TxStatus() != 'I'
	if nested {
		query = "savepoint transcoding; " + query
	}
	results, err := conn.PgConn().Exec(ctx, query).ReadAll()
	if err == nil {
		character = string(results[len(results)-1].Rows[0][0])
	} else if Code(err) != untranslatable {
		return "", err
	}
	if nested {
		if err := conn.PgConn().Exec(ctx, "rollback to transcoding; release transcoding").Close(); err != nil {
			return "", err
		}
	}
	t.known[string(raw)] = character
	return character, nil
}

var hexByte = regexp.MustCompile(`0x([0-9a-f]{2})`)

// Untranslatable returns, in hex, the character that err says has no UTF-8 form, or "".
func Untranslatable(err error) (hex string) {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == untranslatable {
		for _, match := range hexByte.FindAllStringSubmatch(server.Message, -1) {
			hex += match[1]
		}
	}
	return hex
}
