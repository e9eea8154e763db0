package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// What a ledger in memory holds before it forgets what it safely can.
const (
	memoryRows       = 10_000
	memoryEventBytes = 32 << 20
	memoryAge        = 24 * time.Hour
)

// ErrClosed is the answer of a ledger that has been closed.
var ErrClosed = errors.New("the ledger is closed")

// NewMemory returns a ledger that ends with the process. A nil clock is the system's.
//
// Once it is large, it forgets the oldest events, the oldest runs that have neither written nor
// asked anything, and whatever Prune would remove after a day. Nothing else bounds it, since to
// forget a write too soon is to risk repeating it.
func NewMemory(now func() time.Time) Store { return New(NewMemoryBackend(now)) }

// NewMemoryBackend returns the rows of such a ledger.
func NewMemoryBackend(now func() time.Time) Backend {
	if now == nil {
		now = time.Now
	}
	return &memory{clock: now, limit: memoryRows, tables: newTables()}
}

type memory struct {
	clock  func() time.Time
	mu     sync.Mutex
	closed bool
	// limit is the size at which to trim. It rises if trimming fails, so the work stays in proportion.
	limit int
	*tables
}

func (m *memory) View(ctx context.Context, read func(Rows)) error { return m.Update(ctx, read) }

func (m *memory) Update(ctx context.Context, change func(Rows)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return ErrClosed
	}
	m.now = m.clock()
	change(m.tables)
	if m.size() > m.limit {
		m.trimRows()
		m.limit = max(memoryRows, 2*m.size())
	}
	if m.eventBytes > memoryEventBytes {
		m.trimEvents()
	}
	return nil
}

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	return nil
}

func (m *memory) size() int { return len(m.runs) + len(m.effects) + len(m.escalations) }

func (m *memory) oldestRuns() []*memoryRun {
	return slices.SortedFunc(maps.Values(m.runs), func(a, b *memoryRun) int { return cmp.Compare(a.row.Seq, b.row.Seq) })
}

func (m *memory) trimRows() {
	t, cutoff := &txn{Rows: m.tables, now: m.now}, m.now.Add(-memoryAge)
	for _, run := range m.oldestRuns() {
		id := run.row.ID
		blank := len(run.effects) == 0 && len(m.byRun[id]) == 0 && run.row.StoppedBy == ""
		crowdedOut := blank && len(m.runs) > memoryRows/2
		idle := !run.row.Updated.After(cutoff)
		if crowdedOut || (idle && t.finished(&run.row, cutoff)) {
			m.DeleteRun(id)
			continue
		}
		// A proxy's run never ends, and has no step to replay for.
		for effect, hasStep := range run.effects {
			if e := m.effects[effect]; !hasStep && !t.effectMatters(&e, cutoff) {
				m.untie(run, effect)
			}
		}
	}
	for _, e := range m.LooseEscalations(cutoff, "", len(m.escalations)) {
		t.pruneEscalation(e, cutoff)
	}
	for _, e := range m.LooseEffects(cutoff, "", len(m.effects)) {
		t.pruneEffect(&e, cutoff)
	}
}

func (m *memory) trimEvents() {
	for _, run := range m.oldestRuns() {
		dropped := 0
		for ; dropped < len(run.events) && m.eventBytes > memoryEventBytes/2; dropped++ {
			m.eventBytes -= len(run.events[dropped])
		}
		if dropped > 0 {
			run.events = append([]string(nil), run.events[dropped:]...)
		}
	}
}
