package stepapi

import (
	"container/list"
	"sync"
	"time"
)

const (
	maxWeight = 256 << 20
	// entryWeight is what a step or a run is taken to cost besides its texts. It bounds their number.
	entryWeight = 8 << 10
	maxIdle     = 30 * time.Minute
)

// memory holds runs and steps, and forgets the least recently used. A client may never come back.
type memory struct {
	now   func() time.Time
	limit int

	mu      sync.Mutex
	entries map[any]*list.Element
	recent  list.List
	weight  int
}

type entry struct {
	key, value any
	weight     int
	used       time.Time
}

func newMemory(now func() time.Time) *memory {
	return &memory{now: now, limit: maxWeight, entries: map[any]*list.Element{}}
}

// recall returns the value under a key, which starts as the zero T, and adds to its weight.
func recall[T any](m *memory, key any, weight int) *T {
	m.mu.Lock()
	defer m.mu.Unlock()
	element := m.entries[key]
	if element == nil {
		element = m.recent.PushFront(&entry{key: key, value: new(T)})
		m.entries[key], weight = element, weight+entryWeight
	}
	e := element.Value.(*entry)
	e.weight, e.used, m.weight = e.weight+weight, m.now(), m.weight+weight
	m.recent.MoveToFront(element)
	for oldest := m.recent.Back(); oldest != nil; oldest = m.recent.Back() {
		old := oldest.Value.(*entry)
		if m.weight <= m.limit && e.used.Sub(old.used) < maxIdle {
			break
		}
		m.recent.Remove(oldest)
		delete(m.entries, old.key)
		m.weight -= old.weight
	}
	return e.value.(*T)
}
