package migrations_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
)

var errLeak = errors.New("a masked value")

// searchTables looks for text in the tables of pg_class that meet a condition.
func (c *checker) searchTables(conn *pgx.Conn, condition, text string) error {
	rows, _ := conn.Query(c.rig.T.Context(), `
		with tables as materialized (select oid::regclass::text as name from pg_class where relkind = 'r' and oid >= 16384 and `+condition+`)
		select name from tables where strpos(query_to_xml(format('select (x.*)::text from %s x', name), false, false, '')::text, $1) > 0`, text)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if len(names) > 0 {
		return fmt.Errorf("%w is in %s", errLeak, names[0])
	}
	return err
}

// searchOutput looks for masked values in the log, the events and the state folder.
func (c *checker) searchOutput() error {
	if err := search("the log", []byte(c.stream.log())); err != nil {
		return err
	}
	return filepath.WalkDir(c.rig.Dir, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(path)
		}
		if err != nil && !os.IsNotExist(err) { // a running stream removes files
			return err
		}
		return search(strings.TrimPrefix(path, c.rig.Dir+"/"), content)
	})
}

func search(place string, content []byte) error {
	at := bytes.Index(content, []byte(marker))
	if at < 0 {
		return nil
	}
	start := max(at-300, bytes.LastIndexByte(content[:at], '\n')+1)
	return fmt.Errorf("%w is in %s\n%q", errLeak, place, content[start:min(at+30, len(content))])
}
