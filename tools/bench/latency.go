package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"
)

func latency(b *bench) {
	d := b.database(b.source, "create table beats (id bigint primary key, sent text)")
	d.publish()
	baseline := d.delays(d.recvlogical(), d.path("raw"), 0)
	d.exec("truncate beats")
	s := d.stream("live", "logical")
	s.sync()
	ours := d.delays(s.command(append([]string{"run"}, s.flags...)...), s.file, 1e9)
	for _, p := range []int{50, 99} {
		at := func(delays []time.Duration) float64 { return delays[len(delays)*p/100].Seconds() * 1000 }
		report(fmt.Sprintf("commit to file at 1,000 a second, p%d", p), fmt.Sprintf("%.1f ms", at(ours)), fmt.Sprintf("%.1f ms", at(baseline)),
			fmt.Sprintf("%+.1f ms", at(ours)-at(baseline)), map[int]string{99: "≤ 10 ms"}[p], "pg_recvlogical")
	}
}

var beat = regexp.MustCompile(`sent@(\d+)@`)

// delays commits a row each millisecond, and returns how long each took to
// show in the file that the command writes, sorted.
func (d *database) delays(command *exec.Cmd, path string, firstID int) (delays []time.Duration) {
	const warmUp, beats = 500, 10_000
	reader := start(command)
	d.await("bool_or(state = 'streaming') from pg_stat_replication")
	file := must(os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600))
	defer file.Close()
	written := make(chan struct{})
	go func() {
		defer close(written)
		began := time.Now()
		for i := range warmUp + beats {
			time.Sleep(time.Until(began.Add(time.Duration(i) * time.Millisecond)))
			d.exec(fmt.Sprintf("insert into beats values (%d, 'sent@%d@')", firstID+i, time.Now().UnixNano()))
		}
	}()
	var unread []byte
	for deadline := time.Now().Add(2 * time.Minute); len(delays) < warmUp+beats; time.Sleep(200 * time.Microsecond) {
		unread = append(unread, must(io.ReadAll(file))...)
		for m := beat.FindSubmatchIndex(unread); m != nil; m = beat.FindSubmatchIndex(unread) {
			delays = append(delays, time.Since(time.Unix(0, must(strconv.ParseInt(string(unread[m[2]:m[3]]), 10, 64)))))
			unread = unread[m[1]:]
		}
		if time.Now().After(deadline) {
			panic("not every commit reached " + path)
		}
	}
	<-written
	check(reader.Signal(syscall.SIGINT))
	check(reader.Wait(time.Minute))
	d.await("count(*) = 0 from pg_stat_replication")
	return slices.Sorted(slices.Values(delays[warmUp:]))
}
