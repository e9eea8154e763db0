package store

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
)

// The shared suite, in package sqlstore, covers the rules. These tests cover what only memory does.

type inMemory struct {
	Store
	t   *testing.T
	now time.Time
}

func newInMemory(t *testing.T) (*inMemory, *memory) {
	m := &inMemory{t: t, now: time.Unix(0, 0)}
	m.Store = NewMemory(func() time.Time { return m.now })
	return m, m.Store.(*ledger).backend.(*memory)
}

func (m *inMemory) write(action Action, shows failure.Effect, status failure.Status) Verdict {
	m.t.Helper()
	c, err := m.Claim(m.t.Context(), &Intent{Action: action, Lease: time.Minute}, nil)
	if c.Verdict == Granted {
		_, err = m.Settle(m.t.Context(), &Evidence{Effect: c.Effect.ID, Fence: c.Effect.Fence, Source: FromAttempt, Shows: shows},
			&Journal{Run: Run{ID: action.Run, Status: status}, Delivered: []string{c.Effect.ID}})
	}
	if err != nil {
		m.t.Fatal(err)
	}
	return c.Verdict
}

func TestMemoryForgetsOnlyWhatIsSafe(t *testing.T) {
	m, held := newInMemory(t)
	doubted, identified := Action{Run: "a", Step: "s", Tool: "a"}, Action{Run: "b", Tool: "b", Identity: "order"}
	resumable := Action{Run: "c", Step: "s", Tool: "c"}
	m.write(doubted, failure.EffectUnknown, failure.StatusFailed)
	m.write(identified, failure.EffectOccurred, failure.StatusSucceeded)
	m.write(resumable, failure.EffectOccurred, Running)
	err := m.StopRun(t.Context(), "stopped", "operator")

	largest := 0
	for n := 0; n < 2*memoryRows && err == nil; n++ {
		m.now = m.now.Add(time.Minute)
		id := strconv.Itoa(n)
		m.write(Action{Run: id, Step: "s", Scope: RunScope(id)}, failure.EffectOccurred, failure.StatusSucceeded)
		m.write(Action{Run: "proxy", Fingerprint: id}, failure.EffectOccurred, Running)
		err = m.Record(t.Context(), &Journal{Run: Run{ID: "only reads " + id}})
		largest = max(largest, held.size())
	}
	if err != nil || largest > 2*memoryRows || len(held.names) != len(held.effects) || len(held.ties) > len(held.effects) {
		t.Errorf("up to %d rows; %d effects, %d in an index, %d tied: %v", largest, len(held.effects), len(held.names), len(held.ties), err)
	}
	for action, want := range map[Action]Verdict{doubted: Unsettled, identified: Finished, resumable: Finished} {
		if got := m.write(action, failure.EffectOccurred, Running); got != want {
			t.Errorf("%+v is %s, want %s", action, got, want)
		}
	}
}

func TestMemoryDropsTheOldestEvents(t *testing.T) {
	m, held := newInMemory(t)
	large := strings.Repeat("x", memoryEventBytes/8)
	for n := range 20 {
		if err := m.Record(t.Context(), &Journal{Run: Run{ID: strconv.Itoa(n / 10)}, Events: []string{large, strconv.Itoa(n)}}); err != nil {
			t.Fatal(err)
		}
	}
	old, _ := m.Events(t.Context(), "0")
	recent, _ := m.Events(t.Context(), "1")
	if held.eventBytes > memoryEventBytes || len(old) > 0 || recent[len(recent)-1] != "19" {
		t.Errorf("%d bytes, in %d old events and %d recent", held.eventBytes, len(old), len(recent))
	}
	if err := errors.Join(m.Close(), m.Record(t.Context(), &Journal{})); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
