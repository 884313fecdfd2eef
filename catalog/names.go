package catalog

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
)

// Names are what a stream calls its objects on the source. They are plain
// lower-case identifiers.
type Names struct {
	// Slot includes the database's name, as slots belong to the whole server.
	Slot        string
	Publication string
	// Schema holds the trigger queue and functions.
	Schema string
}

// NamesFor returns the names for a stream on a database.
func NamesFor(database, stream string) Names {
	own := "pgwake_" + plain(stream)
	slot := own + "_" + plain(database)
	// Stream "a_b" on "c" must not share a slot with stream "a" on "b_c".
	if strings.Contains(stream, "_") {
		slot = fmt.Sprintf("%.54s_%08x", slot, crc32.ChecksumIEEE([]byte(stream+"\x00"+database)))
	}
	return Names{Slot: slot, Publication: own, Schema: own}
}

var notPlain = regexp.MustCompile(`[^a-z0-9_]`)

// plain returns name if it is short and simple, else a simplified prefix with a checksum.
func plain(name string) string {
	if len(name) <= 27 && !notPlain.MatchString(name) {
		return name
	}
	return fmt.Sprintf("%.18s_%08x", notPlain.ReplaceAllString(strings.ToLower(name), "_"), crc32.ChecksumIEEE([]byte(name)))
}
