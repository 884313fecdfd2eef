// Command bench times the built binary beside Postgres's own tools, on
// throwaway servers with durability on. Each figure is a ratio within one run.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"time"

	"github.com/pgwake/pgwake/tests/pgtest"
)

var cases = []struct {
	name string
	run  func(*bench)
}{
	{"copy", firstCopy}, {"backlog", backlog}, {"apply", mixedChanges}, {"triggers", triggerCost},
	{"poll", poll}, {"idle", idleTables}, {"latency", latency}, {"memory", memory},
	{"wide-tables", otherTables}, {"wide-scale", randomKeysAtScale}, {"wide-small", smallTransactions}, {"wide-repair", repairs},
	{"wide-link", slowLink}, {"wide-geometry", geometry}, {"wide-sinks", otherSinks},
}

func main() {
	rows := flag.Int("rows", 1_000_000, "rows in the orders table; other sizes follow from it")
	only := flag.String("only", "", "run just the cases that match this regular expression")
	binary := flag.String("binary", "bin/pgwake", "the program to time")
	flag.Parse()
	defer func() {
		pgtest.Shutdown()
		if failure := recover(); failure != nil {
			fmt.Fprintln(os.Stderr, "bench:", failure)
			os.Exit(1)
		}
	}()
	wanted := must(regexp.Compile(*only))
	settings := []string{"fsync=on", "max_wal_size=16GB", "checkpoint_timeout=1h", "autovacuum=off", "dynamic_shared_memory_type=posix"}
	b := &bench{rows: *rows, binary: must(filepath.Abs(*binary))}
	b.dir = must(os.MkdirTemp("", "pgwake-bench"))
	defer os.RemoveAll(b.dir)
	b.source = must(pgtest.Launch(settings...))
	b.target = must(pgtest.Launch(settings...))
	fmt.Printf("Postgres %d, %d cores, %d rows\n\n%-46s %10s %10s %8s  %-8s %s\n", b.source.Version, runtime.NumCPU(), b.rows,
		"work", "pgwake", "baseline", "ratio", "target", "baseline is")
	for _, c := range cases {
		if wanted.MatchString(c.name) {
			c.run(b)
			b.clean()
		}
	}
}

// must and check end the run: a figure after a failure would mean nothing.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func report(work, ours, theirs, ratio, target, baseline string) {
	fmt.Printf("%-46s %10s %10s %8s  %-8s %s\n", work, ours, theirs, ratio, target, baseline)
}

// speed reports rates, and how many times as fast as the baseline pgwake is.
func speed(work string, rows int, ours, theirs time.Duration, target, baseline string) {
	rate := func(d time.Duration) string { return fmt.Sprintf("%.0fk/s", float64(rows)/d.Seconds()/1000) }
	report(work, rate(ours), rate(theirs), fmt.Sprintf("%.2f×", theirs.Seconds()/ours.Seconds()), target, baseline)
}

// cost reports times, and pgwake's as a multiple of the baseline's.
func cost(work string, ours, theirs time.Duration, target, baseline string) {
	ms := func(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
	report(work, ms(ours), ms(theirs), fmt.Sprintf("%.2f", ours.Seconds()/theirs.Seconds()), target, baseline)
}
