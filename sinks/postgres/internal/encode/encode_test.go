package encode

import (
	"io"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks/postgres/internal/relation"
)

func FuzzIntegersAgreeWithStrconv(f *testing.F) {
	for _, text := range []string{
		"", "-", "-0", "1.5", "1 ", "32767", "32768", "-32768", "-32769", "2147483648", "-2147483648", "9223372036854775807",
		"9223372036854775808", "-9223372036854775808", "-9223372036854775809", "18446744073709551617",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, size := range []int{2, 4, 8} {
			want, err := strconv.ParseInt(text, 10, 8*size)
			packed, ok := packInt(size)(nil, []byte(text))
			if ok || err == nil && text == strconv.FormatInt(want, 10) {
				require.NoError(t, err)
				require.True(t, ok)
				require.Equal(t, bigEndian.AppendUint64(nil, uint64(want))[8-size:], packed)
			}
		}
	})
}

func rowsOf(values ...string) (rows []event.Row) {
	for _, value := range values {
		rows = append(rows, event.Row{}.Append([]byte(value)).Append(nil))
	}
	return rows
}

func TestOnlyAColumnWithAnOddValueGoesAsText(t *testing.T) {
	var arrays Arrays
	numeric := elements["numeric"]
	columns, types := arrays.Encode(rowsOf("1.5", "NaN"), []int{0, 1}, []Element{numeric, numeric})
	require.Equal(t, []uint32{pgtype.TextArrayOID, pgtype.NumericArrayOID}, types)
	var texts []string
	require.NoError(t, pgtype.NewMap().Scan(types[0], pgtype.BinaryFormatCode, columns[0], &texts))
	require.Equal(t, []string{"1.5", "NaN"}, texts)
}

func TestTextCopyGoesOnWhereBinaryEnds(t *testing.T) {
	rows := rowsOf("7", "a\tb\\\n", "8")
	binary := CopyBinary(rows, []int{0}, []relation.Column{{Bare: "smallint"}})
	data, err := io.ReadAll(binary)
	require.NoError(t, err)
	require.Equal(t, "\x00\x01"+"\x00\x00\x00\x02"+"\x00\x07"+"\xff\xff", string(data[19:]))
	data, err = io.ReadAll(CopyText(binary.Rest, []int{0, 1}))
	require.NoError(t, err)
	require.Equal(t, `a\tb\\\n`+"\t\\N\n8\t\\N\n", string(data))
	require.Nil(t, CopyBinary(rows, []int{0}, []relation.Column{{Bare: "point"}}))
}
