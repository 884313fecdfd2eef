package store

import (
	"encoding/json"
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
	return c.batch.Set(idKey(shapeKind, shape.ID), value, nil)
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

// LastTable returns the highest table ID in the log. It waits for a commit that is
// being written, whose seqs may lie below those of a later Reserve.
func (s *Store) LastTable() (last uint32, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	shapes, err := s.Shapes()
	for _, shape := range shapes {
		last = max(last, shape.Table)
	}
	return last, err
}
