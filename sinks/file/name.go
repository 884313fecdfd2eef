package file

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A reader goes by these endings, and would find something else in the file.
var (
	otherFormats = []string{".parquet", ".parq", ".pq", ".avro", ".orc", ".arrow", ".feather", ".csv", ".tsv", ".xls", ".xlsx", ".xml",
		".sql", ".db", ".sqlite", ".sqlite3", ".duckdb", ".msgpack", ".bson", ".cbor", ".geojson", ".gpkg", ".shp", ".fgb"}
	otherCompressions = []string{".xz", ".bz2", ".lz4", ".lz", ".lzma", ".lzo", ".br", ".snappy", ".sz", ".zip", ".7z", ".rar", ".tar", ".tgz"}
)

// checkName refuses a path that promises what the sink does not write.
func checkName(path string) error {
	switch {
	case path == "" || strings.HasSuffix(path, "/"):
		return errors.New("names no file; write it as file:events.jsonl")
	case strings.HasPrefix(path, "~/"):
		return errors.New("has a ~, which a shell does not expand there; write $HOME instead")
	case strings.Contains(path, "://"):
		return errors.New("has a URL for its path, but writes only to a local file; write it as file:events.jsonl")
	}
	name := strings.ToLower(path)
	if compressionOf(name) != plain {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	switch ending := filepath.Ext(name); {
	case slices.Contains(otherFormats, ending):
		return fmt.Errorf("writes JSON lines, not %s; end its name in .jsonl", ending)
	case slices.Contains(otherCompressions, ending):
		return fmt.Errorf("compresses with gzip or zstd, not as %s; end its name in .gz or .zst", ending)
	}
	return nil
}

// beside names one of the sink's own files. They are hidden so that a
// consumer's wildcard does not match them.
func beside(path, suffix string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+suffix)
}

// rotatedName turns events.jsonl.gz into events-20270102T064819.123Z.jsonl.gz.
func rotatedName(path string, began time.Time) string {
	folder, name := filepath.Split(path)
	stem := len(name)
	if dot := strings.IndexByte(name[1:], '.'); dot >= 0 {
		stem = dot + 1
	}
	return folder + name[:stem] + began.Format("-20060102T150405.000Z") + name[stem:]
}
