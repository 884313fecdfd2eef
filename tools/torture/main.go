package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pgwake/pgwake/tests/pgtest"
)

// plan is what to run.
type plan struct {
	binary string
	// Round i has the seed seed+i.
	seed           uint64
	rounds, faults int
	kinds          []fault
}

func main() {
	var p plan
	flag.StringVar(&p.binary, "binary", "bin/pgwake", "the pgwake to test")
	flag.Uint64Var(&p.seed, "seed", uint64(time.Now().Unix()), "the first round's seed; each round adds one")
	flag.IntVar(&p.rounds, "rounds", 10, "how many rounds to run")
	flag.IntVar(&p.faults, "faults", 10, "how many faults a round has")
	only := flag.String("only", "", "draw only from these kinds of fault, separated by commas")
	flag.Parse()

	kinds, err := chooseFaults(*only)
	if err == nil {
		p.kinds = kinds
		err = p.run(os.Stdout)
	}
	pgtest.Shutdown()
	if err != nil {
		fmt.Fprintln(os.Stderr, "torture:", err)
		os.Exit(1)
	}
}

// run plays every round, whether or not an earlier one failed.
func (p plan) run(out io.Writer) (err error) {
	if p.binary, err = filepath.Abs(p.binary); err != nil {
		return err
	}
	if _, err := os.Stat(p.binary); err != nil {
		return fmt.Errorf("%w; run make build, or name pgwake with -binary", err)
	}
	var failures []error
	total, kinds := 0, map[string]int{}
	for i := range uint64(p.rounds) {
		began := time.Now()
		r, err := newRound(p, p.seed+i)
		if err != nil {
			return err
		}
		outcome, err := r.play()
		for _, name := range r.injected {
			kinds[name]++
		}
		total += len(r.injected)
		if err != nil {
			outcome = fmt.Sprintf("FAILED after %s\n%v\nevidence: %s", strings.Join(r.injected, ", "), err, r.dir)
			failures = append(failures, fmt.Errorf("seed %d failed; repeat it with SEED=%[1]d ROUNDS=1", r.seed))
		} else if err := os.RemoveAll(r.dir); err != nil {
			return err
		}
		fmt.Fprintf(out, "seed %d, %.0f s: %s\n", r.seed, time.Since(began).Seconds(), outcome)
	}
	fmt.Fprintf(out, "%d rounds, %d failed, %d faults:", p.rounds, len(failures), total)
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		fmt.Fprintf(out, " %s %d", name, kinds[name])
	}
	fmt.Fprintln(out)
	return errors.Join(failures...)
}
