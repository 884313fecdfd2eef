package remote_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/format"
	"github.com/pgwake/pgwake/sinks/internal/remote"
)

// send splits count messages of ten bytes, and returns how many were in each send that answer took.
func send(splitter *remote.Splitter, count int, answer func(from, to int) error) (taken []int, acknowledged uint64, err error) {
	messages := &format.Messages{Lines: []byte(strings.Repeat("123456789\n", count))}
	for i := range count {
		messages.Ends = append(messages.Ends, 10*(i+1))
		messages.Records = append(messages.Records, &event.Record{Seq: uint64(i + 1), Op: event.Insert, Shape: &event.Shape{}})
	}
	acknowledged, err = splitter.Send(&event.Batch{Through: uint64(count)}, messages, func(from, to int) error {
		err := answer(from, to)
		if err == nil {
			taken = append(taken, to-from)
		}
		return err
	})
	return taken, acknowledged, err
}

func TestSendsShrinkAndGrowBack(t *testing.T) {
	splitter := &remote.Splitter{MaxMessages: 100, MaxBytes: 80}
	taken, acknowledged, err := send(splitter, 8, func(from, to int) error {
		if to-from > 3 {
			return &remote.PayloadError{Err: errors.New("too large")}
		}
		return nil
	})
	require.NoError(t, err)
	require.EqualValues(t, 8, acknowledged)
	require.Equal(t, []int{2, 2, 2, 2}, taken)

	taken, _, err = send(splitter, 60*2+64*4+16, func(int, int) error { return nil })
	require.NoError(t, err)
	require.Equal(t, []int{4, 8, 8}, taken[len(taken)-3:])
}

func TestTheEventAtFaultIsRejectedAlone(t *testing.T) {
	_, acknowledged, err := send(&remote.Splitter{MaxMessages: 100, MaxBytes: 80}, 8, func(from, to int) error {
		if from <= 5 && 5 < to {
			return &remote.PayloadError{Err: errors.New("invalid")}
		}
		return nil
	})
	var rejected *sinks.RejectedError
	require.ErrorAs(t, err, &rejected)
	require.EqualValues(t, 6, rejected.Seq)
	require.EqualValues(t, 5, acknowledged)
}
