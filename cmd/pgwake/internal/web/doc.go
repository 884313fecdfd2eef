// Package web shows a stream to people and to monitoring: the status page,
// /metrics, /healthz and /readyz, and for runs that end, a metrics file and a ping.
//
// Everything is read-only and comes from one Monitor. No request reaches the
// source: the Monitor probes it at its own pace, and for a scheduled stream only
// at the end of a run, so that a database that sleeps between runs is not woken.
package web
