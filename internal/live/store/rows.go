package store

import (
	"context"
	"errors"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Backend holds the ledger's rows and knows nothing of what they mean.
// Its transactions are serializable. It may run a function more than once, and keeps only the last run.
type Backend interface {
	View(context.Context, func(Rows)) error
	Update(context.Context, func(Rows)) error
	Close() error
}

// ErrUnconfirmed is a backend's answer when it cannot tell whether a transaction was saved.
var ErrUnconfirmed = errors.New("the ledger did not confirm the write")

// Rows is one transaction. After a fault its methods find nothing and change nothing,
// and the backend returns the fault. Rows pass by value, and their slices are never changed in place.
type Rows interface {
	// Now is the database's time, the same throughout.
	Now() time.Time
	// Owner names this process so that others can ask whether it is Dead, or is "" if they cannot.
	Owner() string
	// Dead reports that an owner is known to have gone.
	Dead(owner string) bool

	Effect(id string) (EffectRow, bool)
	PutEffect(EffectRow)
	// Unfinished lists such effects of a tool, and AllUnfinished every one, oldest first.
	Unfinished(tool string) []EffectRow
	AllUnfinished() []EffectRow
	// ToolEffects lists a tool's effects in order of id, from after the given one.
	ToolEffects(tool, after string, limit int) []EffectRow

	// File adds to a stored effect's names, and Unfile removes them all.
	File(*EffectRow, []Name)
	Unfile(effect string)
	// Named lists, oldest first, the effects of a name that are Outstanding, and the latest of each other standing.
	Named(Name) []EffectRow
	// NextNamed returns the oldest effect of a series that is newer than the given one, if there is one.
	NextNamed(name Name, after *EffectRow) (EffectRow, bool)
	// Tools lists the tools that have had effects.
	Tools() []string
	Views(tool string) []ViewRow
	PutView(ViewRow)

	// Bind ties an effect to a run and, unless step is "", makes it that step's. The step's earlier effect stays with the run.
	Bind(run, step, effect string)
	Bound(run, step string) (EffectRow, bool)
	// RunEffects lists the effects tied to a run, oldest first.
	RunEffects(run string) []EffectRow

	Kept(run, step string) (Kept, bool)
	PutKept(Kept)

	Escalation(id string) (EscalationRow, bool)
	PutEscalation(EscalationRow)
	// OnTopic and About find, by topic and by effect, escalations that are not stored as Closed.
	OnTopic(topic string) (EscalationRow, bool)
	About(effect string) []EscalationRow
	// Escalations lists the newest first. OnlyOpen leaves out those whose deadline has passed.
	Escalations(Filter) []EscalationRow

	Run(id string) (RunRow, bool)
	PutRun(RunRow)
	Runs(limit int) []RunRow
	// AddEvents appends to the given number of earlier events.
	AddEvents(run string, earlier int64, events []string)
	// Events leaves out the given number of earlier ones, which is where some call of AddEvents ended.
	Events(run string, earlier int64) []string

	// IdleRuns lists, in order of id from after the given one, runs last updated no later than the cutoff.
	IdleRuns(cutoff time.Time, after string, limit int) []RunRow
	// LooseEffects and LooseEscalations do the same for rows that belong to no stored run.
	LooseEffects(cutoff time.Time, after string, limit int) []EffectRow
	LooseEscalations(cutoff time.Time, after string, limit int) []EscalationRow
	// DeleteRun also removes the run's events, kept reads and ties to effects.
	DeleteRun(id string)
	// DeleteEffect also removes the effect's names, and Untie its ties to a run.
	DeleteEffect(id string)
	Untie(run, effect string)
	DeleteEscalation(id string)
}

// EffectRow is an effect as it is stored. Its Adrift, Ending, KeyAge and Quiet are worked out when it is read.
type EffectRow struct {
	Effect
	// Seq orders rows that were made at the same instant.
	Seq   int64
	Tries []Try
	// Refuted is the fence at which the effect was last settled as not occurred, or 0.
	Refuted int64
	// Told has the time at which each other audience first heard that the effect had occurred.
	Told map[string]time.Time
	// ApprovedAt is when a person approved this Exact, or the zero time.
	ApprovedAt, KeySaved, QuietSince, Settled time.Time
}

// Standing is how an effect bears on later calls. It is stored with its names.
type Standing int

// The standings.
const (
	// Void: it did not occur.
	Void Standing = iota
	// Closed: it occurred, and its result was delivered.
	Closed
	// Outstanding: an equal call would be a repeat of it.
	Outstanding
)

// Standing returns the effect's.
func (e *EffectRow) Standing() Standing {
	switch {
	case e.State == failure.EffectNotOccurred:
		return Void
	case e.State == failure.EffectOccurred && e.Delivered:
		return Closed
	}
	return Outstanding
}

// ViewRow is a view in which a tool's effects are named. Until it is Complete, it covers the older ones only up to the id in Reached.
type ViewRow struct {
	Tool     string
	View     contract.View
	Reached  string
	Complete bool
}

// Try is one attempt. It is stored as this JSON.
type Try struct {
	Fence int64 `json:"fence"`
	// Shows is what is known of this attempt alone.
	Shows  failure.Effect  `json:"shows"`
	Ending contract.Ending `json:"ending,omitempty"`
	// Out means that it has not been reported, and its owner is not known to be dead.
	Out   bool      `json:"out,omitempty"`
	Owner string    `json:"owner,omitempty"`
	Lease time.Time `json:"lease"`
	// Token tells this grant from another that was given the same fence after this one was rolled back.
	Token string `json:"token"`
}

// EscalationRow is an escalation as it is stored: time alone never changes its State or Closed.
type EscalationRow struct {
	Escalation
	Seq     int64
	Updated time.Time
}

// RunRow is a run as it is stored.
type RunRow struct {
	Run
	Seq, Restarts int64
}
