package pg_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestTextIsConvertedAsTheServerWould(t *testing.T) {
	server := pgtest.New(t)
	for encoding, text := range map[string]string{"WIN1252": "a€é", "EUC_JP": "aｱ日丂b", "EUC_KR": "a한b", "EUC_CN": "a中b", "EUC_TW": "a中乂b"} {
		conn := server.Database(t, "ENCODING '"+encoding+"'").Connect()
		var raw []byte
		require.NoError(t, conn.QueryRow(t.Context(), "select convert_to($1, $2)", text, encoding).Scan(&raw))
		transcoder := pg.NewTranscoder(encoding, func() (context.Context, *pgx.Conn, error) { return t.Context(), conn, nil })
		converted, ok, err := transcoder.Convert(raw)
		require.NoError(t, err, encoding)
		require.True(t, ok, encoding)
		require.Equal(t, text, string(converted))
	}
}
