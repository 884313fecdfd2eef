package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/pgwake/pgwake/event"
)

// AddShape stores a new shape, which must not change afterwards.
func (w *Writer) AddShape(shape *event.Shape) error {
	value, err := json.Marshal(shape)
	if err != nil {
		return err
	}
	c := w.next
	c.shapes = append(c.shapes, shape)
	c.urgent = true
	lastTable := binary.BigEndian.AppendUint32(nil, w.store.raiseLastTable(shape.Table))
	return errors.Join(c.batch.Set(idKey(shapeKind, shape.ID), value, nil), c.batch.Set(lastTableKey, lastTable, nil))
}

// Shape is Store.Shape, with the shapes that are not yet committed.
func (w *Writer) Shape(id uint32) (*event.Shape, error) {
	for _, shape := range w.next.shapes {
		if shape.ID == id {
			return shape, nil
		}
	}
	return w.store.Shape(id)
}

// Shape returns the shape with this ID. Equal IDs give the same pointer.
func (s *Store) Shape(id uint32) (*event.Shape, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if shape := s.shapes[id]; shape != nil {
		return shape, nil
	}
	value, err := s.get(idKey(shapeKind, id))
	if err != nil {
		return nil, err
	}
	shape := new(event.Shape)
	if err := json.Unmarshal(value, shape); err != nil {
		return nil, s.explain(fmt.Errorf("shape %d: %w", id, err))
	}
	s.shapes[id] = shape
	return shape, nil
}

// Shapes returns every committed shape, oldest first.
func (s *Store) Shapes() ([]*event.Shape, error) { return decodeAll[event.Shape](s, []byte{shapeKind}) }

// LastTable returns the highest table ID that may be in the log. It rises before
// the commit that adds a table's first shape.
func (s *Store) LastTable() uint32 { return s.raiseLastTable(0) }

func (s *Store) raiseLastTable(table uint32) uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if table < Scratch {
		s.lastTable = max(s.lastTable, table)
	}
	return s.lastTable
}

func (s *Store) loadLastTable() error {
	value, err := s.get(lastTableKey)
	if err != nil {
		return err
	}
	if len(value) == 4 {
		s.lastTable = binary.BigEndian.Uint32(value)
		return nil
	}
	shapes, err := s.Shapes() // earlier formats lack the key
	for _, shape := range shapes {
		s.raiseLastTable(shape.Table)
	}
	return err
}
