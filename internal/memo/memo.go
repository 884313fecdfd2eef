// Package memo remembers what is derived from a table's shape, so that it is not
// derived again for each event.
package memo

// limit bounds a Map as shapes come and go. A full one starts afresh.
const limit = 1 << 15

// Map holds a value for each *K. Its zero value is empty, and serves one goroutine.
type Map[K, V any] struct {
	values map[*K]V
	// Events come in runs of one table, so the last answer mostly saves a look-up.
	lastKey   *K
	lastValue V
}

// Get returns the value for key, and calls derive if there is none yet.
func (m *Map[K, V]) Get(key *K, derive func(*K) V) V {
	if key != m.lastKey {
		m.load(key, derive)
	}
	return m.lastValue
}

func (m *Map[K, V]) load(key *K, derive func(*K) V) {
	value, ok := m.values[key]
	if !ok {
		if m.values == nil || len(m.values) >= limit {
			m.values = map[*K]V{}
		}
		value = derive(key)
		m.values[key] = value
	}
	m.lastKey, m.lastValue = key, value
}
