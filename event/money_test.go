package event_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
)

func TestAmountsHaveTheirCurrencysDecimals(t *testing.T) {
	for _, c := range []struct {
		text     string
		decimals int
		want     string
	}{
		{"$15.00", 0, "1500"}, {"$0.00", 0, "0"}, {"-$0.07", 0, "-7"}, {"-$0.07", 3, "-0.007"}, {"$12,345.67", 3, "1234.567"},
		{"-$92,233,720,368,547,758.08", 0, "-9223372036854775808"},
	} {
		require.Equal(t, c.want, string(event.AppendAmount(nil, []byte(c.text), c.decimals)))
	}
}
