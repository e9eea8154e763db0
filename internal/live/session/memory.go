package session

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// memory is all that a session's next call can depend on. Its JSON is a stored format. Its texts are masked,
// but for the arguments of a step of the engine, which the ledger has anyway.
type memory struct {
	Began   time.Time
	Project string
	Out     []pending `json:",omitempty"`
	Streaks []streak  `json:",omitempty"`
	Doubts  []doubt   `json:",omitempty"`
	// LastReported is the id of the latest call to have had its result, which a second hook may report again.
	LastReported string `json:",omitempty"`
	// Detached is when a command last left a process running.
	Detached time.Time `json:",omitzero"`
	// Checks has the latest check of each kind, if it failed in this turn. SentBack means that the agent has been sent back in it.
	Checks   []failedCheck `json:",omitempty"`
	SentBack bool          `json:",omitempty"`
	// History has the latest events of the calls that the contract names. The last Filler of them only show that something changed since.
	History []string `json:",omitempty"`
	Filler  int      `json:",omitempty"`
}

// The most that a memory holds. It forgets the oldest first.
const (
	mostOut, mostStreaks, mostDoubts = 32, 16, 32
	mostHistory, mostHistoryBytes    = 64, 128 << 10
)

// pending is a call that has been announced, and not reported.
type pending struct {
	Call
	Pairing, Key string
	Began        time.Time
	// Events counts the run's, from before the call.
	Events    int64
	MayChange bool           `json:",omitempty"`
	Outwards  []call.Outward `json:",omitempty"`
	// Overtaken means that something changed while it ran.
	Overtaken bool `json:",omitempty"`
	// Background means that the agent has gone on without its result. Recorded means that the result is known, but not to the agent.
	Background, Recorded bool `json:",omitempty"`
	// Ticket is that of the engine's step, or "".
	Ticket string `json:",omitempty"`
	// Asked is set if the call was put to the person, and is made only if they agree.
	Asked *question `json:",omitempty"`
}

// question is a bar that the person may lift at the agent's own prompt. Entry is the same matter in the inbox.
type question struct{ Diagnosis, Entry string }

// streak counts a call's equal failures since the latest change.
type streak struct {
	Key, Result        string
	Class              failure.Class
	Failures, Refusals int
	At                 time.Time
	Message            string
	IsCommand          bool
	// Event is the latest failure, and Entry the hand-over in the inbox, or "".
	Event, Entry string
}

// doubt is an outside effect whose reply was lost.
type doubt struct {
	call.Outward
	Loss contract.Loss
	At   time.Time
	// Pairing and Event are those of the call, and Entry is its place in the inbox, or "".
	Pairing, Event, Entry string
	Succeeded, Changed    bool
	// Told is what the latest refusal said of the effect, or "". Replied means that a person has spoken since.
	Told    failure.Effect
	Replied bool
}

// memoryStep is the step under which a run keeps its memory. No step's path starts with a bare percent sign.
const memoryStep = "%session"

func (m *memory) load(ctx context.Context, ledger store.Store, run string) (found bool) {
	kept, err := ledger.Kept(ctx, run, memoryStep)
	return err == nil && json.Unmarshal([]byte(kept.Result), m) == nil
}

func (m *memory) save(ctx context.Context, ledger store.Store, run string) error {
	encoded, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return ledger.Keep(ctx, &store.Kept{Run: run, Step: memoryStep, Result: string(encoded)}, nil)
}

// bearing is what some events mean for the engine's later steps. Most mean nothing, which is 0.
type bearing uint8

const (
	// passing events are a change or a person's turn, of which only the latest matters.
	passing bearing = iota + 1
	lasting
)

func (m *memory) extendHistory(lines []string, b bearing) {
	if b == passing {
		m.History = m.History[:max(len(m.History)-m.Filler, 0)]
		m.Filler = len(lines)
	} else {
		m.Filler = 0
	}
	m.History = latest(append(m.History, lines...), mostHistory)
	size := 0
	for i, line := range slices.Backward(m.History) {
		size += len(line)
		if size > mostHistoryBytes {
			m.History = m.History[i+1:]
			return
		}
	}
}

func latest[T any](list []T, most int) []T { return list[max(len(list)-most, 0):] }

// find returns the first item that fits, or nil.
func find[T any](list []T, fits func(*T) bool) *T {
	for i := range list {
		if fits(&list[i]) {
			return &list[i]
		}
	}
	return nil
}

// take removes the first item that fits, and returns it, or nil.
func take[T any](list *[]T, fits func(*T) bool) *T {
	at := slices.IndexFunc(*list, func(item T) bool { return fits(&item) })
	if at < 0 {
		return nil
	}
	item := (*list)[at]
	*list = slices.Delete(*list, at, at+1)
	return &item
}
