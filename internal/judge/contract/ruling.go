package contract

import (
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
)

// What a live run tells the contract, and what it is told. The run states facts, and judges none of them.

// LiveStep is what a live run knows of a step, beyond its Situation.
type LiveStep struct {
	// Name is the tool or the model that attempts go to now, and Primary the one that the caller asked for.
	Name, Primary string
	Tool          Tool
	Model         bool
	// HasID means that the caller named the step, and ByModel that a model chose the call.
	HasID, ByModel bool
	// CallerRetries means that the caller has a retry loop of its own.
	CallerRetries bool
	// Quiet marks a helper step, whose parent deals with its failure.
	Quiet bool
	// Answered means that a person has answered the very question that the tool last asked.
	Answered bool
	// MaxAttempts is the caller's own limit, or 0.
	MaxAttempts int

	Latest LatestAttempt
	Write  WriteState
	// Siblings are the situations of the other tools that were tried for the step, earliest first.
	Siblings []Situation
}

// LatestAttempt is what came of a step's latest attempt.
type LatestAttempt struct {
	// Age is the time since it failed.
	Age time.Duration
	// Repeated means that the step's call is the very one that failed.
	Repeated bool
	// BeforeRerun means that the run's task has been started again since.
	BeforeRerun bool
	// Inferred means that it is a failure only by our own reading of its result.
	Inferred bool
	// EndedByInnerStep means that a step inside it stopped. Inner is that step's failure, if this process saw it.
	EndedByInnerStep bool
	Inner            *failure.Error
	// NoRetry bars the same call, Final bars every move, and Declines lists the moves that cannot help.
	NoRetry, Final bool
	Declines       []failure.Decision
	// Stalled means that a model kept silent for as long as the contract waits.
	Stalled bool
	// RetryAfter is the wait that the dependency asked for, or 0.
	RetryAfter time.Duration
	// Cost and Tokens are nil unless they were reported.
	Cost   *float64
	Tokens *trace.Tokens
}

// WriteState is what the ledger says of a step. It is the zero value for a plain read.
type WriteState struct {
	InLedger bool
	// Unsettled means that an attempt may have taken effect, and InDoubt that another would then do so again.
	Unsettled, InDoubt bool
	// HeldBy is the other call, in words, whose unsettled effect holds this one up, or "".
	HeldBy string
	// KeyLeft is for how long a resend would be known by its key.
	KeyLeft time.Duration
	// InnerEffect means that a step inside has taken effect or may have, and InnerDoubt that one may have.
	InnerEffect, InnerDoubt bool

	// CanCheck means that the caller can make the declared status check. Checks counts those since the latest attempt.
	CanCheck bool
	Checks   int
	// CheckNote says why no check has settled the write, or is "".
	CheckNote string
	// Voucher tells how the contract could vouch for the latest error's words, or is "".
	Voucher string
}

// Abilities is what a step's caller can do next.
type Abilities struct {
	Tools Toolbox
	// CanResend is false while the step looks into an attempt by a tool that its caller lacks.
	CanResend bool
	// Used lists the tools that the step has turned to already.
	Used []string
	// Changes lists the revisions of the request that the caller can still make.
	Changes []failure.Decision
	// TimeLeft is that within which another attempt must start.
	TimeLeft time.Duration
	// Outage is the zero value unless the tool's breaker is open.
	Outage Outage
	// Jitter returns a number in [0, 1).
	Jitter func() float64
}

// Toolbox lists the other tools that a caller can send to. "*" is any.
type Toolbox []string

// Has reports whether the caller can send to a tool.
func (t Toolbox) Has(tool string) bool { return slices.Contains(t, tool) || slices.Contains(t, "*") }

// Outage is a dependency that has failed so often in a row that it is being left alone for a time.
type Outage struct {
	Failures int
	Left     time.Duration
}

// Verdict is the kind of a Ruling.
type Verdict uint8

// The verdicts.
const (
	// MakeMove: recover by Ruling.Move.
	MakeMove Verdict = iota + 1
	// StartAgain: the step has a new budget, so its next attempt is a first one.
	StartAgain
	// HandBack: the model that made the call, or a caller that retries, gets the failure, and chooses the next move.
	HandBack
	// PassOn: as HandBack, but the model gets the result as it came.
	PassOn
	// HandOver: recovery ends, and the step goes to a person or to the caller's user.
	HandOver
)

// Ruling is what a step does after a failure.
type Ruling struct {
	Verdict Verdict
	Assessment
	// Move is the one to make or, in a handover, to record.
	Move Move
	// Reason says why, and Lifts what would let a step that ends here go on.
	Reason, Lifts string
	// CheckNote takes the place of the step's.
	CheckNote string

	// Of MakeMove. Change is the revision that the caller must make first, or "". RetriesLeft is -1 if there is no limit.
	Change      failure.Decision
	Delay       time.Duration
	RetriesLeft int

	// Of a step that ends.
	Waiting, MayReplan bool
	RetryAfter         time.Duration
	// OutOfReach lists the fallbacks that the contract allows and the caller cannot take.
	OutOfReach []string
	Notice     Notice
}

// Notice says who hears of a failure.
type Notice struct {
	// ToInbox is false if it is only written in the trace.
	ToInbox bool
	Routes  []string
}

// Assessment is what a caller is told of its latest failure.
type Assessment struct {
	Record failure.Record
	// AttemptsLeft is -1 if there is no limit.
	AttemptsLeft int
}

// Assess describes a failure without deciding anything.
func (c *Contract) Assess(s *Situation) Assessment {
	if c.needsAuthority(s.Class) {
		return Assessment{Record: c.Record(s)}
	}
	return Assessment{Record: c.Record(s), AttemptsLeft: c.retriesLeft(s, c.passesWithTime(s.Class))}
}

// passesResultOn reports whether a failure that we only read from a result is left for the model to read too.
func (l *LiveStep) passesResultOn(class failure.Class) bool {
	return l.Latest.Inferred && (l.Tool.Effect == "" || class == failure.EmptyRetrieval)
}

// isAnsweredForModel reports that the tool has not taken up a person's answer, which the model then must.
func (l *LiveStep) isAnsweredForModel(c *Contract, s *Situation) bool {
	return l.ByModel && l.Answered && c.WaitsForPerson(s.Class) && !l.Write.InDoubt
}

func (l *LiveStep) awaitsInnerStep() bool { return l.Latest.Inner != nil && l.Latest.Inner.Waiting }

// mayReachInbox keeps a helper step from troubling anyone, unless its write is in doubt.
func (l *LiveStep) mayReachInbox() bool { return !l.Quiet || l.Write.InDoubt }
