package engine

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

// ticket is a step's phase, and what another process needs in order to go on from there. It holds no secret.
// Clients and workflow histories keep tickets, so the JSON is a stored format.
type ticket struct {
	Tool     string    `json:"t"`
	Attempts int       `json:"n"`
	Sent     time.Time `json:"s"`

	Effect                string `json:"e,omitempty"`
	Fence                 int64  `json:"f,omitempty"`
	EarlierAttemptUnknown bool   `json:"d,omitempty"`
	HeldByOtherCall       bool   `json:"x,omitempty"`

	// Decided means that the next attempt has been decided on.
	Decided bool `json:"m,omitempty"`
	// ChecksMade counts the status checks that have settled nothing, in a step that is paused.
	ChecksMade int `json:"k,omitempty"`
	// Polls counts the waits for another caller's attempt, which grow longer.
	Polls   int  `json:"p,omitempty"`
	Sending bool `json:"o,omitempty"`
	// CheckOut is the number of the status check that is out, or 0. It was sent when the effect had been Quiet for so long.
	CheckOut int           `json:"c,omitempty"`
	Quiet    time.Duration `json:"q,omitempty"`
}

// takeover is what a ticket says and this process's own record of the step may not.
type takeover struct {
	// undecided means that no attempt had been decided on.
	undecided bool
	// checkIsDue means that a status check was out, or the step was in the pause before one.
	checkIsDue bool
	// ticket is kept in the phase checkedElsewhere.
	ticket *ticket
}

// ErrBadTicket is a ticket that no step gave out.
var ErrBadTicket = errors.New("the ticket is not one that this step was given")

// Ticket describes the step as it stands, for Adopt and Renew.
func (s *Step) Ticket() string {
	s.run.mu.Lock()
	defer s.run.unlock()
	t := ticket{Tool: s.tool, Attempts: s.allAttempts(), Sent: s.sent, Sending: s.phase == sending}
	if s.recovery != nil {
		t.Decided, t.Polls = s.move != nil, s.polls
	}
	if s.recovery != nil && s.entry != nil {
		t.Effect, t.Fence = s.entry.ID, s.entry.Fence
		t.EarlierAttemptUnknown, t.HeldByOtherCall = s.earlierAttemptUnknown, s.heldByOtherCall
		if s.phase == verifying && s.check.phase == sending {
			t.CheckOut, t.Quiet = s.checks, s.entry.Quiet
		} else if s.phase != ended {
			t.ChecksMade = s.checks
		}
	}
	encoded, _ := json.Marshal(t)
	return base64.RawURLEncoding.EncodeToString(encoded)
}

func readTicket(text string) (*ticket, error) {
	t := &ticket{}
	decoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(decoded, t) != nil {
		return nil, ErrBadTicket
	}
	if t.Tool == "" || t.Attempts < 0 || t.Polls < 0 {
		return nil, ErrBadTicket
	}
	return t, nil
}

// effectNamedBy returns a ticket's effect, if it is the caller's.
func (g *Guard) effectNamedBy(ctx context.Context, t *ticket, caller store.Caller) (store.Effect, error) {
	effect, err := g.store.Effect(ctx, t.Effect)
	if errors.Is(err, store.ErrNotFound) || (err == nil && !effect.Caller.Admits(caller)) {
		return store.Effect{}, ErrBadTicket
	}
	return effect, err
}

// Adopt takes over a step that another process began. If an attempt or a status check was out, End
// reports it; otherwise End and Begin both begin the step again.
func (r *Run) Adopt(ctx context.Context, spec StepSpec, text string) (*Step, error) {
	t, err := readTicket(text)
	if err != nil {
		return nil, err
	}
	var effect store.Effect
	if t.Effect != "" {
		if effect, err = r.guard.effectNamedBy(ctx, t, r.caller); err != nil {
			return nil, err
		}
	}
	s := r.Step(ctx, spec)
	r.mu.Lock()
	defer r.unlock()
	s.expand()
	s.resumeFrom(t)
	if t.Effect == "" || t.HeldByOtherCall {
		return s, nil
	}
	if !s.intent().IsRepeatOf(&effect.Action) {
		return nil, ErrBadTicket
	}
	if t.Sending {
		// The evidence is this attempt's, however far the effect has moved on since.
		effect.State, effect.Fence = store.Pending, t.Fence
		s.earlierAttemptUnknown = t.EarlierAttemptUnknown
	}
	s.hold(effect)
	return s, nil
}

func (s *Step) resumeFrom(t *ticket) {
	s.spec.Earlier = max(s.spec.Earlier, t.Attempts)
	s.polls, s.checks = t.Polls, t.ChecksMade
	s.takeover.undecided = !t.Sending && !t.Decided
	switch {
	case t.Sending:
		s.phase = sending
		s.spec.Earlier, s.attempts = max(s.spec.Earlier-1, 0), 1
		s.began, s.sent = t.Sent, t.Sent
	case t.CheckOut > 0:
		s.phase = checkedElsewhere
		s.checks = t.CheckOut - 1
		s.takeover.checkIsDue, s.takeover.ticket = true, t
	default:
		s.takeover.checkIsDue = s.takeover.undecided && t.ChecksMade > 0
	}
	s.use(t.Tool)
}

// Renew extends the lease of the attempt that a ticket describes. It returns store.ErrStale once that has run out.
func (g *Guard) Renew(ctx context.Context, text string, caller store.Caller) error {
	t, err := readTicket(text)
	if err != nil || t.Effect == "" || !t.Sending {
		return err
	}
	if _, err := g.effectNamedBy(ctx, t, caller); err != nil {
		return err
	}
	return g.store.Renew(ctx, t.Effect, t.Fence, g.opts.Lease)
}

// takeCheckFromElsewhere begins the step again. If that leads to the very check that another process asked for, its result is used.
func (s *Step) takeCheckFromElsewhere(ctx context.Context, in *input) Next {
	t := s.takeover.ticket
	s.takeover.ticket = nil
	s.phase = admitting
	next := s.advance(ctx, &input{kind: begin})
	sameCheck := next.Action == Check && s.entry.ID == t.Effect && s.entry.Fence == t.Fence
	if !sameCheck || in.kind != attemptEnded {
		return next
	}
	s.entry.Quiet = t.Quiet
	// A check that fails is not retried from here, or replicas could pass it back and forth for ever.
	in.outcome.Final = true
	return s.advance(ctx, in)
}
