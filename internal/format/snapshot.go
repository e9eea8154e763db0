package format

import (
	"cmp"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/setback-dev/setback/internal/base/trace"
)

// Snapshot identifies a session that may have been saved more than once as it grew.
type Snapshot struct {
	// Session is 0 for a run that cannot be a snapshot.
	Session uint64
	// Opening tells the parts of a session apart: a resumed session keeps its id and is not a copy.
	Opening       uint64
	Calls, Events int
	Stream        bool
}

// hashOf is the same in every process. The index stores its results, so it must not change.
func hashOf(first, second string, numbers ...int64) uint64 {
	parts := make([]byte, 0, 32)
	parts = binary.LittleEndian.AppendUint64(parts, xxhash.Sum64String(first))
	parts = binary.LittleEndian.AppendUint64(parts, xxhash.Sum64String(second))
	for _, n := range numbers {
		parts = binary.AppendVarint(parts, n)
	}
	return xxhash.Sum64(parts)
}

func snapshotOf(run *trace.Run) Snapshot {
	if !run.Session {
		return Snapshot{}
	}
	s := Snapshot{Session: hashOf(run.Format, run.ID), Events: len(run.Events), Stream: run.Lineage.Stream}
	var opening struct {
		id, arguments string
		usage         trace.Tokens
	}
	for i := range run.Events {
		if e := &run.Events[i]; e.Type == trace.ToolCall {
			s.Calls++
			if s.Calls == 1 {
				opening.id, opening.arguments = e.ID, e.Call.Arguments
			}
		}
	}
	// Two processes may both make no call or, where each numbers its calls anew, the same first call.
	if s.Stream && (s.Calls == 0 || run.Lineage.RunningTotal) {
		opening.usage = usageOf(run)
	}
	s.Opening = hashOf(opening.id, opening.arguments, opening.usage.Input, opening.usage.Output)
	return s
}

func usageOf(run *trace.Run) (sum trace.Tokens) {
	for i := range run.Events {
		sum.Add(run.Events[i].Tokens)
	}
	return sum
}

// snapshots chooses among the recordings of each session.
type snapshots struct {
	longest map[[2]uint64]candidate
	// stored has the most calls in any recording of a session that is no stream.
	stored map[uint64]int
}

type candidate struct {
	position, calls, standing, events int
	stream                            bool
}

// beats prefers more calls, then a stored session to a stream, then the better standing, then more events.
func (c candidate) beats(other candidate) bool {
	if c.calls == other.calls && c.stream != other.stream {
		return other.stream
	}
	return cmp.Or(c.calls-other.calls, c.standing-other.standing, c.events-other.events) > 0
}

func (ss *snapshots) add(s Snapshot, position, standing int) {
	if s.Session == 0 {
		return
	}
	if ss.longest == nil {
		ss.longest, ss.stored = map[[2]uint64]candidate{}, map[uint64]int{}
	}
	key, next := [2]uint64{s.Session, s.Opening}, candidate{position, s.Calls, standing, s.Events, s.Stream}
	if best, seen := ss.longest[key]; !seen || next.beats(best) {
		ss.longest[key] = next
	}
	if !s.Stream {
		ss.stored[s.Session] = max(ss.stored[s.Session], s.Calls)
	}
}

// supersede reports whether another recording has all that this one has.
func (ss *snapshots) supersede(s Snapshot, position int) bool {
	if s.Session == 0 {
		return false
	}
	if ss.longest[[2]uint64{s.Session, s.Opening}].position != position {
		return true
	}
	calls, isStored := ss.stored[s.Session]
	if s.Stream {
		return isStored && calls >= s.Calls
	}
	return s.Calls == 0 && calls > 0
}
