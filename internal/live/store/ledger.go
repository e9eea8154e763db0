package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"
)

// MaxRunID keeps a run's id inside what PostgreSQL can index.
const MaxRunID = 1024

// IsStorable reports whether every ledger can hold a text as it is: PostgreSQL takes only UTF-8 without NUL.
func IsStorable(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// New returns the ledger that a backend holds. Every backend shares its rules.
func New(b Backend) Store { return &ledger{backend: b} }

type ledger struct {
	backend Backend
	seq     atomic.Int64

	mu sync.Mutex
	// unsent holds grants that may have been saved, though their callers got an error and sent nothing.
	unsent []grant
}

// txn applies the ledger's rules to one transaction's rows.
type txn struct {
	Rows
	now      time.Time
	seq      *atomic.Int64
	writable bool
}

func (l *ledger) Close() error { return l.backend.Close() }

func view[T any](ctx context.Context, l *ledger, read func(*txn) (T, error)) (T, error) {
	var result, none T
	var refusal error
	err := l.backend.View(ctx, func(rows Rows) {
		result, refusal = read(&txn{Rows: rows, now: rows.Now()})
	})
	if err != nil {
		return none, err
	}
	return result, refusal
}

// update saves a journal and a change. An error from the change is a refusal, and rolls nothing back.
func update[T any](ctx context.Context, l *ledger, j *Journal, change func(*txn) (T, error)) (T, error) {
	var result, none T
	if j != nil {
		if err := checkRunID(j.Run.ID); err != nil {
			return none, err
		}
	}
	var refusal error
	unsent := l.takeUnsent()
	err := l.backend.Update(ctx, func(rows Rows) {
		t := &txn{Rows: rows, now: rows.Now(), seq: &l.seq, writable: true}
		for _, g := range unsent {
			t.retract(g)
		}
		refusal = t.record(j)
		if refusal == nil {
			result, refusal = change(t)
		}
	})
	if err != nil {
		l.addUnsent(unsent...)
		return none, err
	}
	return result, refusal
}

// apply is update for a change that has no result.
func (l *ledger) apply(ctx context.Context, j *Journal, change func(*txn) error) error {
	_, err := update(ctx, l, j, func(t *txn) (struct{}, error) { return struct{}{}, change(t) })
	return err
}

func (l *ledger) takeUnsent() []grant {
	l.mu.Lock()
	defer l.mu.Unlock()
	unsent := l.unsent
	l.unsent = nil
	return unsent
}

func (l *ledger) addUnsent(grants ...grant) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unsent = append(l.unsent, grants...)
}

func checkRunID(id string) error {
	if len(id) > MaxRunID {
		return fmt.Errorf("%w: a run's id may have %d bytes, and this one has %d", ErrInvalid, MaxRunID, len(id))
	}
	return nil
}

// newID has 80 random bits, and is short enough to type.
func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:16]) }

func notFound(what, id string) error { return fmt.Errorf("%s %q is %w", what, id, ErrNotFound) }

func stale(why string) error { return fmt.Errorf("%w: %s", ErrStale, why) }
