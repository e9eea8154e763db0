package spool

import (
	"encoding/binary"
	"iter"
	"slices"
	"sync"
)

// Groups gathers scattered records by key. The zero value is ready to use.
type Groups struct {
	byKey    map[string]*Group
	resident []*Group
	held     int
	file     File

	// latest is the group that last became resident.
	latest *Group
}

// Group is the records of one key, in the order added.
type Group struct {
	Key     string
	Records int
	tail    []byte
	extents []extent
}

type extent struct{ offset, length int64 }

const groupsBudget = 4 << 20

// Find returns the group for key, or nil.
func (s *Groups) Find(key string) *Group { return s.byKey[key] }

// Start returns a new group, which takes the key over from any earlier one.
func (s *Groups) Start(key string) *Group {
	if s.byKey == nil {
		s.byKey = map[string]*Group{}
	}
	s.byKey[key] = &Group{Key: key}
	return s.byKey[key]
}

// Add copies a record, with a number of the caller's choosing, into g.
func (s *Groups) Add(g *Group, tag int, record []byte) error {
	before := len(g.tail)
	if before == 0 {
		s.resident = append(s.resident, g)
		g.tail = s.newTail()
		s.latest = g
	}
	g.tail = binary.AppendUvarint(binary.AppendUvarint(g.tail, uint64(tag)), uint64(len(record)))
	g.Records++
	s.held += len(g.tail) - before + len(record)
	if s.held < groupsBudget {
		if len(record) > cap(g.tail)-len(g.tail) {
			// Records are long, and append's gentle growth would copy them many times.
			g.tail = slices.Grow(g.tail, len(record)+len(g.tail))
		}
		g.tail = append(g.tail, record...)
		return nil
	}
	for _, g := range s.resident {
		if err := s.spill(g, g.tail); err != nil {
			return err
		}
		Records(g.tail).Release()
		g.tail = nil
	}
	s.resident, s.held = nil, 0
	// The record may be huge, so it goes to the file without a copy.
	return s.spill(g, record)
}

// spareTails has memory that has been spilled or released.
var spareTails sync.Pool

// mostSpare is the largest piece that is worth keeping.
const mostSpare = 256 << 10

// newTail returns used memory, or else room for a little more than the latest group has.
// Each group sizes only the next, so the room stays in proportion to what is held.
func (s *Groups) newTail() []byte {
	if tail, found := spareTails.Get().(*Records); found {
		return (*tail)[:0]
	}
	if s.latest == nil {
		return nil
	}
	return make([]byte, 0, min(len(s.latest.tail)*5/4, mostSpare))
}

func (s *Groups) spill(g *Group, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	g.extents = append(g.extents, extent{s.file.size, int64(len(data))})
	_, err := s.file.Write(data)
	return err
}

// Held returns how many bytes are in memory.
func (s *Groups) Held() int { return s.held }

// Take removes g and returns its records.
func (s *Groups) Take(g *Group) (Records, error) {
	if s.byKey[g.Key] == g {
		delete(s.byKey, g.Key)
	}
	for len(s.resident) > 0 && (s.resident[0] == g || s.resident[0].tail == nil) {
		s.resident[0], s.resident = nil, s.resident[1:]
	}
	tail := g.tail
	s.held, g.tail = s.held-len(tail), nil
	if len(g.extents) == 0 {
		return tail, nil
	}
	size := int64(len(tail))
	for _, e := range g.extents {
		size += e.length
	}
	all := make([]byte, 0, size)
	for _, e := range g.extents {
		all = all[:len(all)+int(e.length)]
		if _, err := s.file.ReadAt(all[len(all)-int(e.length):], e.offset); err != nil {
			return nil, spillError(err)
		}
	}
	return append(all, tail...), nil
}

// Close releases the file.
func (s *Groups) Close() { s.file.Close() }

// Records is what a group held. Two may be appended to each other.
type Records []byte

// Release gives the memory to a later group. Nothing may still point into it.
func (r Records) Release() {
	if cap(r) > 0 && cap(r) <= mostSpare {
		spareTails.Put(&r)
	}
}

// All yields each record with its tag.
func (r Records) All() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for rest := r; len(rest) > 0; {
			tag, n := binary.Uvarint(rest)
			size, m := binary.Uvarint(rest[n:])
			record := rest[n+m : n+m+int(size)]
			rest = rest[n+m+int(size):]
			if !yield(int(tag), record) {
				return
			}
		}
	}
}
