package pg

import (
	"context"
	"encoding/binary"
	"strconv"

	"github.com/jackc/pgx/v5"
)

// epoch is 2000-01-01, from which Postgres counts, in microseconds since 1970.
const epoch = 946_684_800_000_000

// UnixMicro reads a binary timestamp as microseconds since 1970.
func UnixMicro(timestamp []byte) int64 { return int64(binary.BigEndian.Uint64(timestamp)) + epoch }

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
