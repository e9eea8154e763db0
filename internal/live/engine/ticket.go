package engine

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

// ticket is all that another process needs in order to end an attempt. It holds no secret.
type ticket struct {
	Tool     string    `json:"t"`
	Attempts int       `json:"n"`
	Sent     time.Time `json:"s"`
	Effect   string    `json:"e,omitempty"`
	Fence    int64     `json:"f,omitempty"`
	Doubted  bool      `json:"d,omitempty"`
	Foreign  bool      `json:"x,omitempty"`
	// Decided means that the next attempt has been decided on.
	Decided bool `json:"m,omitempty"`
	// Checked counts the status checks that have settled nothing, in a step that is paused.
	Checked int `json:"k,omitempty"`
	// Polls counts the waits for another caller's attempt, which grow longer.
	Polls int `json:"p,omitempty"`
	// Out means that an attempt is out. Checks is not 0 if a status check is, which was sent when the effect had been Quiet for so long.
	Out    bool          `json:"o,omitempty"`
	Checks int           `json:"c,omitempty"`
	Quiet  time.Duration `json:"q,omitempty"`
}

// ErrBadTicket is a ticket that no step gave out.
var ErrBadTicket = errors.New("the ticket is not one that this step was given")

// Ticket describes the step as it stands, for Adopt and Renew.
func (s *Step) Ticket() string {
	t := ticket{Tool: s.tool, Attempts: s.call.Earlier + s.attempts, Sent: s.sent, Out: s.out}
	s.run.mu.Lock()
	defer s.run.unlock()
	if s.recovery != nil {
		t.Decided, t.Polls = s.move != nil, s.polls
	}
	if s.recovery != nil && s.entry != nil {
		t.Effect, t.Fence, t.Doubted, t.Foreign = s.entry.ID, s.entry.Fence, s.doubted, s.foreign
		if s.check != nil && s.check.out {
			t.Checks, t.Quiet = s.checks, s.entry.Quiet
		} else if !s.ended {
			t.Checked = s.checks
		}
	}
	encoded, _ := json.Marshal(t)
	return base64.RawURLEncoding.EncodeToString(encoded)
}

func readTicket(text string) (t ticket, err error) {
	decoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(decoded, &t) != nil || min(t.Attempts, t.Polls) < 0 || t.Tool == "" {
		return t, ErrBadTicket
	}
	return t, nil
}

// effectOf returns the effect that a ticket names, if it is the caller's.
func (g *Guard) effectOf(ctx context.Context, t *ticket, caller store.Caller) (store.Effect, error) {
	effect, err := g.store.Effect(ctx, t.Effect)
	if errors.Is(err, store.ErrNotFound) || (err == nil && !effect.Caller.Admits(caller)) {
		return store.Effect{}, ErrBadTicket
	}
	return effect, err
}

// Adopt takes over a step that another process began. If an attempt or a status check was out, End
// reports it; otherwise End and Begin both begin the step again.
func (r *Run) Adopt(ctx context.Context, call StepSpec, text string) (*Step, error) {
	t, err := readTicket(text)
	if err != nil {
		return nil, err
	}
	var effect store.Effect
	if t.Effect != "" {
		if effect, err = r.guard.effectOf(ctx, &t, r.caller); err != nil {
			return nil, err
		}
	}
	s := r.Step(ctx, call)
	s.locked(func() {
		if s.call.Earlier = max(call.Earlier, t.Attempts); t.Out {
			s.call.Earlier, s.attempts, s.out, s.began, s.sent = max(s.call.Earlier-1, 0), 1, true, t.Sent, t.Sent
		}
		s.use(t.Tool)
		s.undecided, s.polls = !t.Out && !t.Decided, t.Polls
		s.checks, s.checkIsDue = t.Checked, s.undecided && t.Checked > 0
		if t.Checks > 0 {
			s.adopted, s.checks, s.checkIsDue = &t, t.Checks-1, true
		}
		if t.Effect == "" || t.Foreign {
			return
		}
		if !s.intent().IsRepeatOf(&effect.Action) {
			err = ErrBadTicket
			return
		}
		if t.Out {
			// The evidence is this attempt's, however far the effect has moved on since.
			effect.State, effect.Fence, s.doubted = store.Pending, t.Fence, t.Doubted
		}
		s.hold(effect)
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Renew extends the lease of the attempt that a ticket describes. It returns store.ErrStale once that has run out.
func (g *Guard) Renew(ctx context.Context, text string, caller store.Caller) error {
	t, err := readTicket(text)
	if err != nil || t.Effect == "" || !t.Out {
		return err
	}
	if _, err := g.effectOf(ctx, &t, caller); err != nil {
		return err
	}
	return g.store.Renew(ctx, t.Effect, t.Fence, g.opts.Lease)
}

// endAdoptedCheck takes the result of a status check that another process asked for, if the effect has not moved on since.
func (s *Step) endAdoptedCheck(ctx context.Context, o Outcome) Next {
	t := s.adopted
	s.adopted = nil
	next := s.Begin(ctx)
	if next.Action != Check || s.entry.ID != t.Effect || s.entry.Fence != t.Fence {
		return next
	}
	s.locked(func() { s.entry.Quiet = t.Quiet })
	// A check that fails is not retried from here, or replicas could pass it back and forth for ever.
	o.Final = true
	return s.End(ctx, o)
}
