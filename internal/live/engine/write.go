package engine

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// writing is a step's dealings with the ledger.
type writing struct {
	// entry is the step's effect as the ledger last gave it, at readAt.
	entry  *store.Effect
	readAt time.Time
	// replays is the effect that an earlier attempt of a parent made for this step, or "".
	replays string
	// doubted means that an attempt before the current one may have taken effect.
	doubted bool
	// foreign means that the entry is another call's, which holds this one up.
	foreign bool
	// resendRefused means that the ledger does not take the key as protection any more.
	resendRefused bool
	// lost is the entry as it was granted for the latest attempt whose outcome was unknown, or nil.
	lost *store.Effect
	// checks counts the status checks since the latest attempt, and polls the waits for another caller's.
	checks, polls int
	// checkIsDue means that the step was taken over during a status check, or in the pause before one.
	checkIsDue bool
	// undecided means that the step was taken over with no attempt decided on, whatever this process last saw of it.
	undecided bool
	// admissions counts the times that the step has started over because the ledger had moved on.
	admissions int
	// checkNote says why the status check settled nothing.
	checkNote string
	stopRenew func() bool
	repeat    *repeat
	// adopted is the ticket of a status check that another process asked for, or nil.
	adopted *ticket
}

func (s *Step) isDeclaredWrite() bool { return s.effect() != "" && s.effect() != trace.Read }

func (s *Step) ledgered() bool {
	return !s.isCheck && (s.isDeclaredWrite() || s.mayWriteUndescribed() || s.needsApproval())
}

// mayWriteUndescribed reports whether a model is calling a tool that nobody described, and that is not plainly a read.
func (s *Step) mayWriteUndescribed() bool {
	readsOnly := s.call.Keep || (s.spec.plainlyReads && !s.call.MayWrite)
	return s.call.ByModel && s.effect() == "" && !readsOnly
}

// provisional reports whether the step's entry is kept only if its reply is lost.
func (s *Step) provisional() bool { return s.mayWriteUndescribed() && !s.needsApproval() }

func (s *Step) repeatable() bool { return s.effect() != "" && !s.effect().Accumulates() }

// atRisk reports whether the step's write may have taken effect, and would do so again if it were sent.
func (s *Step) atRisk() bool {
	if s.entry == nil {
		return false
	}
	harmless := s.entry.Repeatable && s.repeatable()
	return s.entryEffect().Unsettled() && !harmless
}

func (s *Step) entryEffect() failure.Effect {
	switch {
	case s.entry.State != store.Pending:
		return s.entry.State
	case s.doubted:
		return failure.EffectUnknown
	}
	return failure.EffectNotOccurred
}

// keyHolds reports whether the provider would know a resend at that time by its key.
func (s *Step) keyHolds(at time.Time) bool {
	e := s.entry
	if e == nil || s.resendRefused || s.foreign || s.awaitsCheck() {
		return false
	}
	unchanged := e.Via == s.tool && e.Exact == s.Exact && s.canSend()
	// A tenth of the retention is left for the request to travel in.
	return unchanged && e.KeyAge+at.Sub(s.readAt) < e.Retention-e.Retention/10
}

// awaitsCheck reports whether a function was refused, and its status check has yet to show what it had done before that.
func (s *Step) awaitsCheck() bool {
	refused := s.entry.State.Unsettled() && s.entry.Ending == contract.Refused
	return refused && s.checks == 0 && s.hasCheck()
}

// canSend is false while the step looks into an attempt that another caller made by a tool which this one lacks.
func (s *Step) canSend() bool { return s.tool == s.call.Tool || s.call.Model || s.canCall(s.tool) }

func (s *Step) hold(e store.Effect) {
	s.entry, s.readAt = &e, s.run.guard.clock.Now()
	if _, own := s.run.effectAt[e.ID]; !own && (s.foreign || s.provisional()) {
		return
	}
	s.run.noteEffect(s.entry)
	for above := s.parent; above != nil; above = above.parent {
		if !slices.Contains(above.inherited, e.ID) {
			above.inherited = append(above.inherited, e.ID)
		}
	}
}

// action is what the ledger stores of the next attempt.
func (s *Step) action() store.Action {
	r, tool, identity := s.run, &s.spec.tool, s.primary.tool.Identity
	a := store.Action{
		Run: r.header.ID, Step: s.name(), Scope: r.scope, Caller: r.caller, Tool: s.call.Tool, Via: s.tool,
		Arguments: s.arguments, Exact: s.Exact, Fingerprint: s.Fingerprint, Identity: s.Identity,
		Key: rand.Text(), Cleanup: tool.Cleanup, Repeatable: s.repeatable(),
		Exclusive: s.call.ByModel && s.effect() == trace.Irreversible && identity == nil,
	}
	if s.call.Numbered {
		a.Parent = store.Numbered
	} else if s.call.ID == "" && s.parent != nil {
		a.Parent = s.parent.path
	}
	if s.tool == s.call.Tool {
		a.Key = cmp.Or(s.call.Key, s.Key, a.Key)
	}
	if identity != nil {
		a.Window = time.Duration(identity.Window)
	}
	if tool.Idempotency != nil && (tool.Idempotency.Argument == "" || WithKey(s.arguments, "", "") != "") {
		a.Retention = time.Duration(tool.Idempotency.Retention)
	}
	return a
}

func (s *Step) intent() *store.Intent {
	g := s.run.guard
	in := &store.Intent{
		Action: s.action(), Equal: s.Equal, Identifying: s.Identifying, Vaguer: s.Vaguer, Kin: s.primary.kin,
		Effect: s.replays, NewCall: s.call.Earlier+s.attempts == 0, Approval: s.approval(), Lease: g.opts.Lease, Cooldown: g.timing.Cooldown,
		Remote: s.call.Remote, Distinct: s.call.ID != "" && !s.call.ByModel,
	}
	if s.provisional() {
		// Nobody has agreed to the ledger holding this tool's secrets.
		in.Arguments, in.Alongside = maskedJSON(s.arguments), !s.call.AfterDesertion
	} else {
		in.Life = cmp.Or(s.call.Life, s.run.life)
	}
	if s.entry != nil && !s.foreign {
		in.Effect = s.entry.ID
	}
	in.Resend = in.Repeatable || (s.atRisk() && s.keyHolds(g.clock.Now()))
	return in
}

// primaryName is the tool from which the step's action is named.
func (s *Step) primaryName() string { return cmp.Or(s.primary.tool.Primary, s.call.Tool) }

// CallName is equal for two steps that the ledger would take as equal calls. It is "" for a step that the ledger will not see.
func (s *Step) CallName() (name string) {
	if !s.Stored() && !s.mayWriteUndescribed() {
		return ""
	}
	s.locked(func() { name = s.primaryName() + "\x00" + s.asked })
	return name
}
