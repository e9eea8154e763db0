// Package store is the ledger: what was intended, what took effect, and what waits for a person.
// Each method but Prune makes its change in one transaction, and every time in it is the database's.
package store

import (
	"context"
	"errors"
	"time"
)

// Store is safe for concurrent use, and on a database by several processes.
// A Journal may be nil. It is saved in the same transaction as the rest, whatever the verdict,
// and also when the error is ErrStale or ErrNotFound.
type Store interface {
	// Claim saves the intent to send one attempt, or says why it may not be sent.
	Claim(context.Context, *Intent, *Journal) (Claim, error)
	// Renew extends a pending attempt's lease. Once that has run out, it returns ErrStale.
	Renew(ctx context.Context, effect string, fence int64, lease time.Duration) error
	// Settle applies evidence, and closes the escalations about an effect that it settles, other than contradictions.
	Settle(context.Context, *Evidence, *Journal) (Effect, error)
	Effect(ctx context.Context, id string) (Effect, error)
	// Effects lists the effects that a run's steps made or replayed, oldest first.
	Effects(ctx context.Context, run string) ([]Effect, error)
	// Orphans lists the effects that are unsettled, not Repeatable, have not changed for the
	// given time, and have no open escalation.
	Orphans(ctx context.Context, quiet time.Duration) ([]Effect, error)

	// Keep stores the result of a read, in place of any earlier one for its step.
	Keep(context.Context, *Kept, *Journal) error
	Kept(ctx context.Context, run, step string) (Kept, error)

	// Escalate opens an escalation, unless its topic has a current one, which it then returns.
	// One about an effect that is no longer unsettled is not opened: that is ErrStale.
	Escalate(context.Context, *Escalation, *Journal) (Escalation, error)
	// Current returns a topic's escalation that is not Closed. An approval or a denial lapses a Lifetime
	// after the decision. One that expired unanswered stays until a journal closes it.
	Current(ctx context.Context, topic string) (Escalation, error)
	Escalation(ctx context.Context, id string) (Escalation, error)
	// Escalations lists the newest first.
	Escalations(context.Context, Filter) ([]Escalation, error)
	// Decide records a person's decision. Of two at once, one gets ErrDecided and the escalation as it stands.
	Decide(ctx context.Context, id string, d Decision) (Escalation, error)
	// See records the first time that a person looked at an escalation.
	See(ctx context.Context, id string) error

	// Record saves a journal by itself.
	Record(context.Context, *Journal) error
	Run(ctx context.Context, id string) (Run, error)
	// Runs lists the most recently active first.
	Runs(ctx context.Context, limit int) ([]Run, error)
	// Events returns a run's native events in order.
	Events(ctx context.Context, run string) ([]string, error)
	// CatchUp returns a run with the last of its events: those of an unfinished execution that follow the number already seen.
	CatchUp(ctx context.Context, run string, seen int64) (Run, []string, error)
	// Undos lists the effects whose undo has been approved and is in nobody's hands, newest first.
	Undos(context.Context) ([]Effect, error)
	// StopRun refuses the run's later writes, decides its open approvals and questions as Stop, and opens its clean-up.
	StopRun(ctx context.Context, run, by string) error

	// Atomically calls use, perhaps more than once, with a store whose calls are all one transaction. An error from use rolls nothing back.
	Atomically(ctx context.Context, use func(Store) error) error

	// Prune removes what has been finished for the given time, and counts the runs removed. It keeps unsettled
	// effects, open escalations, their runs, runs that are running or waiting, and identities inside their windows.
	Prune(ctx context.Context, age time.Duration) (int, error)
	Close() error
}

// The errors that callers act on.
var (
	ErrNotFound = errors.New("not in the ledger")
	ErrStale    = errors.New("the ledger has moved on")
	ErrDecided  = errors.New("already decided")
	// ErrInvalid is a record that no ledger would take, however often it were offered.
	ErrInvalid = errors.New("not a valid record")
	// ErrNotYours is a journal for a run that another caller began. Nothing is saved.
	ErrNotYours = errors.New("the run belongs to another caller")
	// ErrNotOffered is a decision that does not fit the escalation's kind.
	ErrNotOffered = errors.New("not a decision that this escalation offers")
)

// Handle carries a store through the public packages, which cannot name it.
type Handle struct{ store Store }

// NewHandle wraps a store.
func NewHandle(s Store) *Handle { return &Handle{s} }

// Store returns the store inside.
func (h *Handle) Store() Store { return h.store }
