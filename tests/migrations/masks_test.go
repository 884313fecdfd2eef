package migrations_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// mask is how a column must be withheld, or "" if it must not be.
//
// Each mask is also a collation at the source. Postgres hands a column's
// collation on to partitions, children and copies of its table, so the catalog
// says where masked data is without any help from pgwake, to which a collation
// means nothing.
type mask string

const (
	excluded mask = "excluded"
	redacted mask = "redacted"
	hashed   mask = "hashed"
)

const (
	maskKey = "migrations-mask-key"
	// marker starts every masked value.
	marker = "SECRET-"
	// hiddenMarker starts those that must not even enter the trigger queue.
	hiddenMarker = marker + "HIDDEN-"
)

type rule struct {
	table, column string
	mask          mask
}

var rules = []rule{
	{"users", "email", hashed}, {"users", "ssn", redacted}, {"users", "token", excluded},
	{"visits", "ip", hashed}, {"visits", "card", redacted}, {"visits", "cookie", excluded},
}

func maskFlags() (flags []string) {
	names := map[mask]string{excluded: "--exclude-column", redacted: "--redact", hashed: "--hash"}
	for _, r := range rules {
		flags = append(flags, names[r.mask], r.table+"."+r.column)
	}
	return flags
}

func (m mask) prefix() string {
	switch m {
	case hashed:
		return marker
	case excluded, redacted:
		return hiddenMarker
	}
	return ""
}

func (m mask) clause() string {
	if m == "" {
		return ""
	}
	return " collate " + string(m)
}

func isMasked(c *column) bool { return c.Mask != "" }

// namedByRule reports whether a new column of this name would be masked too.
func namedByRule(c *column) bool { return slices.Contains(rules, rule{c.table.Name, c.Name, c.Mask}) }

// maskRow turns a row of the source into what sinks must get.
func maskRow(t *table, r row) {
	for _, c := range t.Columns {
		switch text, isText := r[c.Name].(string); {
		case c.Mask == excluded:
			delete(r, c.Name)
		case c.Mask == redacted:
			r[c.Name] = "REDACTED"
		case c.Mask == hashed && isText:
			mac := hmac.New(sha256.New, []byte(maskKey))
			mac.Write([]byte(text))
			r[c.Name] = hex.EncodeToString(mac.Sum(nil))
		}
	}
}

// sentColumns gives the names and types that a table must have at the replica.
func sentColumns(t *table) (columns []string) {
	for _, c := range t.Columns {
		switch c.Mask {
		case "":
			columns = append(columns, c.Name+" "+c.Type)
		case redacted, hashed:
			columns = append(columns, c.Name+" text")
		}
	}
	return columns
}

// unseen is what has happened to masked tables since the last checkpoint. It
// rules out sequences that would leave no trace in the catalog of where masked
// data went, such as copying a table and renaming the copy's columns.
type unseen struct {
	// reshaped says that a masked table's columns may not be those that the stream last saw.
	reshaped bool
	// pinned says that only names show some column to be masked, as in a fresh
	// copy. Masked tables then take writes alone.
	pinned bool
}

func (u *unseen) mayAlter(t *table) bool { return !u.pinned || !t.masked }

// mayReplace reports whether a copy could be told for one once t is gone.
func (u *unseen) mayReplace(t *table) bool { return !u.reshaped || !t.masked }

func (u *unseen) reshape(t *table) { u.reshaped = u.reshaped || t.masked }
func (u *unseen) pin(t *table)     { u.pinned = u.pinned || t.masked }
