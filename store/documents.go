package store

import (
	"bytes"
	"encoding/json"

	"github.com/cockroachdb/pebble/v2"
)

func documentKey(name string) []byte { return append([]byte{documentKind}, name...) }

// Load returns the documents whose names start with prefix, in order of name.
func Load[T any](s *Store, prefix string) ([]*T, error) { return decodeAll[T](s, documentKey(prefix)) }

func decodeAll[T any](s *Store, prefix []byte) (documents []*T, err error) {
	err = s.scan(prefix, func(key, value []byte) error {
		if !bytes.HasPrefix(key, prefix) {
			return errStop
		}
		document := new(T)
		documents = append(documents, document)
		return json.Unmarshal(value, document)
	})
	return documents, err
}

// Save writes a document at once, apart from the Writer's commit. It is on
// disk when Save returns if durable is set, and otherwise by the next commit.
func Save[T any](s *Store, name string, document *T, durable bool) error {
	value, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return s.explain(s.db.Set(documentKey(name), value, &pebble.WriteOptions{Sync: durable}))
}

// Remove deletes a document at once. durable is as for Save.
func (s *Store) Remove(name string, durable bool) error {
	return s.explain(s.db.Delete(documentKey(name), &pebble.WriteOptions{Sync: durable}))
}

// RemoveAll deletes the documents whose names start with prefix, at once and durably.
func (s *Store) RemoveAll(prefix string) error {
	return s.explain(s.db.DeleteRange(documentKey(prefix), documentKey(prefix+"\xff"), pebble.Sync))
}

// Stage makes a document part of the Writer's next commit.
func Stage[T any](w *Writer, name string, document *T) error {
	value, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return w.next.batch.Set(documentKey(name), value, nil)
}

// Unstage makes the removal of a document part of the Writer's next commit.
func (w *Writer) Unstage(name string) error { return w.next.batch.Delete(documentKey(name), nil) }
