package pghash

import (
	"encoding/hex"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestHashEqualsTheServers(t *testing.T) {
	db := pgtest.New(t).Database(t)
	// Every length of the last block, after up to five whole ones, with high bytes too.
	lines := db.Strings(`select encode(convert_to(s, 'UTF8'), 'hex') || ' ' || hashtext(s collate "C")
			from generate_series(0, 64) n, unnest(array['', 'é', '🌍']) tail, concat(left(md5(n::text) || md5('x'), n), tail) s
		union all select encode(uuid_send(u), 'hex') || ' ' || uuid_hash(u) from generate_series(1, 100) n, cast(md5(n::text) as uuid) u`)
	require.Len(t, lines, 65*3+100)
	for _, line := range lines {
		input, want, _ := strings.Cut(line, " ")
		data, err := hex.DecodeString(input)
		require.NoError(t, err)
		require.Equal(t, want, strconv.Itoa(int(int32(Sum32(data)))), input)
	}
}

func TestSeededHashEqualsTheServers(t *testing.T) {
	db := pgtest.New(t).Database(t)
	lines := db.Strings(`select concat_ws(' ', s, seed, hashtextextended(s collate "C", seed))
		from generate_series(0, 30) n, unnest('{0,1,-1,4294967296,9223372036854775807}'::int8[]) seed, left(md5(n::text), n) s`)
	require.Len(t, lines, 31*5)
	for _, line := range lines {
		fields := strings.Split(line, " ")
		seed, err := strconv.ParseInt(fields[1], 10, 64)
		require.NoError(t, err)
		require.Equal(t, fields[2], strconv.FormatInt(int64(Sum64([]byte(fields[0]), uint64(seed))), 10), line)
	}
}
