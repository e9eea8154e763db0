package drill

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"
)

// target is a sequence of calls that is counted by itself. So neither the order in which an agent gets to its
// tools, nor the status checks that enforcement adds, can move a fault.
type target struct {
	name string
	// A preview is a read, though other calls to its tool write.
	model, check, preview bool
}

// onset is a fault that has begun on a target.
type onset struct {
	fault *Fault
	first *seenCall
	began time.Time
}

// schedule decides which calls of one trial fail. It is not safe for concurrent use.
type schedule struct {
	faults []Fault
	seed   uint64
	speed  float64
	now    func() time.Time

	places map[target]int
	onsets map[target][]*onset
}

func newSchedule(faults []Fault, seed uint64, speed float64) *schedule {
	return &schedule{faults: faults, seed: seed, speed: speed, now: time.Now, places: map[target]int{}, onsets: map[target][]*onset{}}
}

// derive makes a number from its parts alone, where a generator's would depend on who drew before.
func derive(parts ...any) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return binary.BigEndian.Uint64(sum[:])
}

// meet gives a call its place, and returns the onset that it falls under, or nil. The first fault listed wins.
func (s *schedule) meet(c *seenCall) *onset {
	s.places[c.target]++
	c.place = s.places[c.target]
	var hit *onset
	for i := range s.faults {
		f := &s.faults[i]
		if !f.aimsAt(c) {
			continue
		}
		onsets := s.onsets[c.target]
		at := slices.IndexFunc(onsets, func(o *onset) bool { return o.fault == f && s.covers(o, c) })
		if at < 0 && s.begins(f, c) {
			at = len(onsets)
			onsets = append(onsets, &onset{f, c, s.now()})
			s.onsets[c.target] = onsets
		}
		if at >= 0 && hit == nil {
			hit = onsets[at]
		}
	}
	return hit
}

func (s *schedule) begins(f *Fault, c *seenCall) bool {
	if f.Probability == nil {
		return c.place == valueOr(f.Call, 1)
	}
	const bits = 53
	draw := float64(derive(s.seed, f.Name, c.name, c.model, c.check, c.place)>>(64-bits)) / (1 << bits)
	return c.place == valueOr(f.Call, c.place) && draw < *f.Probability
}

func (s *schedule) covers(o *onset, c *seenCall) bool {
	switch p := o.fault.lasts(); {
	case p.unchanged && o.fault.Kind == overflow:
		return c.size >= o.first.size
	case p.unchanged:
		return c.request == o.first.request
	case p.time > 0:
		return s.now().Sub(o.began) < time.Duration(float64(p.time)/s.speed)
	default:
		return p.trial || c.place-o.first.place < p.calls
	}
}
