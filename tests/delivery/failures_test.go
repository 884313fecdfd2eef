package delivery_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/tests/rig"
	"github.com/pgwake/pgwake/tests/sinktest"
)

func answering(status int) sinktest.Answer {
	return func(sinktest.Request, http.Header) int { return status }
}

func TestAFailingSinkHoldsBackNoOther(t *testing.T) {
	r := inMode(t, event.Logical)
	hung, broken, refusing := sinktest.NewWebhook(t), sinktest.NewWebhook(t), sinktest.NewWebhook(t)
	r.Flags = []string{"--sink", "hung=" + hung.URL, "--sink", "broken=" + broken.URL, "--sink", "refusing=" + refusing.URL}
	all := r.Seed(twoTables)
	hung.SetAnswer(answering(0))
	broken.SetAnswer(answering(http.StatusInternalServerError))
	refusing.SetAnswer(answering(http.StatusUnprocessableEntity))
	process := r.Run()
	for id := range 3 {
		r.Exec("insert into b values ($1)", 10+id)
		all = append(all, r.AwaitEvents(1)...)
	}
	rig.Until(t, "the failures to show", func() bool {
		return sinkStatus(r, "broken").State == "retrying" && sinkStatus(r, "refusing").State == "stopped"
	})
	require.Contains(t, sinkStatus(r, "refusing").Error, "public.b")
	process.AwaitLog("sink stopped")
	broken.SetAnswer(nil)
	rig.Until(t, "the mended sink", func() bool { return len(posted(t, broken)) == len(all) })
	process.Kill()

	// A sync delivers to the others, and fails for the one.
	hung.SetAnswer(nil)
	fails(r, r.Capture("sync"), "sink refusing", "422")
	require.Equal(t, all, posted(t, hung))
	refusing.SetAnswer(nil)
	r.Sync()
	require.Equal(t, all, posted(t, refusing))
}

func TestSyncRetriesAWebhookAndKeepsItsEvents(t *testing.T) {
	r := inMode(t, event.Xmin)
	hook := sinktest.NewWebhook(t)
	var tries atomic.Int32
	hook.SetAnswer(func(sinktest.Request, http.Header) int { tries.Add(1); return http.StatusServiceUnavailable })
	r.Exec(twoTables)
	r.Flags, r.Env = []string{"--sink", hook.URL, "--retain", "0s"}, []string{"PGWAKE_WEBHOOK_SECRET=whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0"}
	began := time.Now()
	fails(r, r.Capture("sync", "--retry-for", "1s"), "503", "events are kept")
	require.GreaterOrEqual(t, time.Since(began), time.Second)
	require.Greater(t, tries.Load(), int32(1))

	tries.Store(0)
	hook.SetAnswer(func(_ sinktest.Request, header http.Header) int {
		if tries.Add(1) > 1 {
			return http.StatusNoContent
		}
		header.Set("Retry-After", "1")
		return http.StatusTooManyRequests
	})
	require.Equal(t, r.Sync(), posted(t, hook))
	require.Regexp(t, "^v1,", hook.Accepted()[0].Header.Get("Webhook-Signature"))
}

func TestRemoteSinksResumeAfterKills(t *testing.T) {
	r := inMode(t, event.Logical)
	hook, kafka, nats := sinktest.NewWebhook(t), sinktest.NewKafka(t), sinktest.NewNATS(t)
	r.Flags = []string{"--sink", hook.URL + "#rate=1000", "--sink", kafka.URL("cdc") + "#rate=1000", "--sink", nats.URL("cdc.{table}") + "#rate=1000"}
	r.Seed("create table a (id int primary key, note text)")
	for round := range 3 {
		r.Exec(`insert into a select i, 'new' from generate_series($1 * 200 + 1, $1 * 200 + 200) i`, round)
		r.Exec("update a set note = $1 where id % 3 = 0", strconv.Itoa(round))
		r.Exec("delete from a where id % 7 = 0")
		before := len(hook.Accepted())
		process := r.Run()
		rig.Until(t, "deliveries to be under way", func() bool { return len(hook.Accepted()) > before+1 })
		process.Kill()
	}
	r.Sync()
	want := map[string]string{}
	lines := sinktest.ReadLines(t, r.File())
	for i, e := range parse(t, lines) {
		want[e.ID] = string(bytes.TrimSpace(lines[i]))
	}

	toHook, err := hook.Read()
	require.NoError(t, err)
	var toKafka, toNATS [][]byte
	records, err := kafka.Read("cdc")
	require.NoError(t, err)
	for _, record := range records {
		if record.Value != nil {
			toKafka = append(toKafka, []byte(*record.Value))
		}
	}
	messages, err := nats.Read("cdc")
	require.NoError(t, err)
	for _, message := range messages {
		toNATS = append(toNATS, message.Data())
	}
	require.Len(t, toNATS, len(want), "JetStream drops repeats")
	for name, messages := range map[string][][]byte{"webhook": toHook, "Kafka": toKafka, "NATS": toNATS} {
		got, last := map[string]string{}, map[string]uint64{}
		for i, e := range parse(t, messages) {
			require.Equal(t, want[e.ID], string(bytes.TrimSpace(messages[i])), name)
			if key := rig.JSON(e.Key); got[e.ID] == "" {
				require.Greater(t, e.Seq, last[key], "%s: a key's events are out of order", name)
				got[e.ID], last[key] = want[e.ID], e.Seq
			}
		}
		require.Len(t, got, len(want), name)
	}
}

func TestAClosedPipeEndsQuietlyAndLosesNothingUnwritten(t *testing.T) {
	r := inMode(t, event.Xmin)
	r.Exec("create table a (id int primary key, note text); insert into a select i, md5(i::text) from generate_series(1, 3000) i")
	for _, args := range [][]string{{"sync", "--mode", "xmin"}, {"run"}, {"replay", "--from", "1"}} {
		process, pipe := rig.StartPiped(t, r.Shell().Command(append(args, "--log-level", "warn")...))
		line, err := bufio.NewReader(pipe).ReadBytes('\n')
		require.NoError(t, err)
		require.True(t, json.Valid(line))
		require.NoError(t, pipe.Close())
		require.Empty(t, process.Exits(0).Stderr, args)
	}
	// What the pipe's buffer took is gone, as with any program; the rest is not.
	rest := printed(t, r.Must("sync").Stdout).Of(event.Snapshot)
	require.Greater(t, len(rest), 2000)
	require.Equal(t, []string{"snapshot a 3000"}, rest[len(rest)-1:].Brief())
}

func TestADeadSinkIsLeftBehindAFullLogAndSeededWhenItReturns(t *testing.T) {
	r := inMode(t, event.Trigger)
	hook := sinktest.NewWebhook(t)
	r.Flags = []string{"--sink", hook.URL, "--max-log", "1MiB"}
	before := len(r.Seed(twoTables))
	hook.SetAnswer(answering(http.StatusBadGateway))
	process := r.Run()
	r.Exec("insert into b select i, md5(i::text) || " + large + " from generate_series(2, 201) i")
	r.AwaitEvents(200)
	r.Exec("delete from b where id > 1; delete from a where id = 1")
	r.AwaitEvents(201)
	process.Stop() // so as not to wait out the backoff
	hook.SetAnswer(nil)
	require.Empty(t, r.Sync())
	require.Equal(t, []string{"truncate a", "snapshot a 2", "truncate b", "snapshot b 1"}, posted(t, hook)[before:].Brief())
}

func TestASeedThatIsKilledStartsOver(t *testing.T) {
	r := inMode(t, event.Logical)
	// Without a key, a row that was sent twice would count twice.
	r.Seed("create table bag as select i % 100 n, repeat('x', 20000) pad from generate_series(1, 500) i")
	second, flag := secondFile(r, "")
	process := r.Run(flag)
	second.AwaitEvents(1)
	process.Kill()
	r.Exec("delete from bag where n = 0")
	require.Len(t, r.Sync(flag), 5)
	second.RequireInSync("bag")
}
