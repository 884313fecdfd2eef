// Package pg is how pgwake talks to any Postgres: connections that work through
// a transaction pooler and notice a silent link, transactions under the pinned
// settings that make a value's text the same in every mode, DDL that gives way to
// the application, and what the server's errors mean.
package pg
