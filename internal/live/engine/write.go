package engine

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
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
	// earlierAttemptUnknown means that an attempt before the current one may have taken effect.
	earlierAttemptUnknown bool
	// heldByOtherCall means that the entry is another call's, which holds this one up.
	heldByOtherCall bool
	// keyRefused means that the key is no longer taken as protection for a resend.
	keyRefused bool
	// lost is the entry as it was granted for the latest attempt whose outcome was unknown, or nil.
	lost *store.Effect
	// checks counts the status checks since the latest attempt, and polls the waits for another caller's.
	checks, polls int
	// admissions counts the times that the step has started over because the ledger had moved on.
	admissions int
	// checkNote says why the status check settled nothing.
	checkNote   string
	stopRenewal func() bool
}

func (s *Step) isDeclaredWrite() bool { return s.effect() != "" && s.effect() != trace.Read }

func (s *Step) needsLedger() bool {
	if s.isCheck {
		return false
	}
	return s.isDeclaredWrite() || s.mayWriteUndescribed() || s.needsApproval() || s.spec.Undoes != ""
}

// mayWriteUndescribed reports whether a model is calling a tool that nobody described, and that is not plainly a read.
func (s *Step) mayWriteUndescribed() bool {
	readsOnly := s.spec.Keep || s.plainlyReads()
	return s.spec.ByModel && s.effect() == "" && !readsOnly
}

func (s *Step) plainlyReads() bool { return s.profile.plainlyReads && !s.spec.MayWrite }

// provisional reports whether the step's entry is kept only if its reply is lost.
func (s *Step) provisional() bool { return s.mayWriteUndescribed() && !s.needsApproval() }

func (s *Step) repeatable() bool { return s.effect() != "" && !s.effect().Accumulates() }

// claimed reports whether the ledger has granted an attempt whose outcome it has yet to hear.
func (s *Step) claimed() bool { return s.entry != nil && s.entry.State == store.Pending }

// unsettled reports whether the step's write may have taken effect.
func (s *Step) unsettled() bool { return s.entry != nil && s.entryEffect().Unsettled() }

// inDoubt reports whether it is unsettled, and would take effect again if it were sent.
func (s *Step) inDoubt() bool {
	if !s.unsettled() {
		return false
	}
	harmless := s.entry.Repeatable && s.repeatable()
	return !harmless
}

func (s *Step) entryEffect() failure.Effect {
	switch {
	case !s.claimed():
		return s.entry.State
	case s.earlierAttemptUnknown:
		return failure.EffectUnknown
	}
	return failure.EffectNotOccurred
}

// keyLeft is for how long after a time the provider would know a resend by its key.
func (s *Step) keyLeft(at time.Time) time.Duration {
	e := s.entry
	if e == nil || s.keyRefused || s.heldByOtherCall || s.awaitsCheck() {
		return 0
	}
	if unchanged := e.Via == s.tool && e.Exact == s.Exact; !unchanged || !s.canSend() {
		return 0
	}
	return contract.KeyLeft(e.KeyAge+at.Sub(s.readAt), e.Retention)
}

// awaitsCheck reports whether a function was refused, and its status check has yet to show what it had done before that.
func (s *Step) awaitsCheck() bool {
	refused := s.entry.State.Unsettled() && s.entry.Ending == contract.Refused
	return refused && s.checks == 0 && s.canCheck()
}

// canSend is false while the step looks into an attempt that another caller made by a tool which this one lacks.
func (s *Step) canSend() bool { return !s.onFallback() || s.spec.Model || s.spec.Tools.Has(s.tool) }

// hold takes an effect as the step's entry.
func (s *Step) hold(e store.Effect) {
	s.entry, s.readAt = &e, s.now()
	notTheRuns := s.heldByOtherCall || s.provisional()
	if notTheRuns && !s.run.hasEffect(e.ID) {
		return
	}
	s.run.noteEffect(s.entry)
	for above := s.parent; above != nil; above = above.parent {
		if !slices.Contains(above.innerEffects, e.ID) {
			above.innerEffects = append(above.innerEffects, e.ID)
		}
	}
}

func (s *Step) scope() store.Scope {
	if p := s.spec.Proxied; p != nil {
		return store.ServerScope(p.Server, p.Caller)
	}
	return s.run.scope
}

// action is what the ledger stores of the next attempt.
func (s *Step) action() store.Action {
	r, tool := s.run, &s.profile.tool
	identity := s.primary.tool.Identity
	a := store.Action{
		Run: r.header.ID, Step: s.name(), Scope: s.scope(), Caller: r.caller, Tool: s.spec.Tool, Via: s.tool,
		Arguments: s.arguments, Renamed: s.Renamed, Exact: s.Exact, Fingerprint: s.Fingerprint, Identity: s.Identity,
		Key: rand.Text(), Cleanup: tool.HowToUndo(), Repeatable: s.repeatable(), Undoes: s.spec.Undoes,
		Exclusive: s.spec.ByModel && s.effect() == trace.Irreversible && identity == nil,
	}
	if s.spec.Proxied != nil {
		a.Caller = s.spec.Proxied.Caller
	}
	switch {
	case s.spec.Numbered:
		a.Parent = store.Numbered
	case s.spec.CallID != "" && s.spec.ID == "":
		a.Step, a.Parent = s.path+"@"+pathEscaper.Replace(s.spec.CallID), store.Numbered
	case s.spec.Proxied != nil:
		a.Parent = "%at " + s.spec.Proxied.Server
	case s.spec.ID == "" && s.parent != nil:
		a.Parent = s.parent.path
	}
	if !s.onFallback() {
		a.Key = cmp.Or(s.spec.Key, s.Key, a.Key)
	}
	if identity != nil {
		a.Window = time.Duration(identity.Window)
	}
	if s.canCarryKey() {
		a.Retention = time.Duration(tool.Idempotency.Retention)
	}
	return a
}

// canCarryKey is false for a tool that honours none, and for arguments with no place for one.
func (s *Step) canCarryKey() bool {
	kept := s.profile.tool.Idempotency
	return kept != nil && !s.spec.Verbatim && (kept.Argument == "" || WithKey(s.arguments, "", "") != "")
}

func (s *Step) intent() *store.Intent {
	g := s.run.guard
	in := &store.Intent{
		Action: s.action(), Equal: s.Equal, Identifying: s.Identifying, Vaguer: s.Vaguer, SharesAction: s.primary.sharesAction,
		Effect: s.replays, NewCall: s.allAttempts() == 0, Approval: s.approval(), Lease: g.opts.Lease, Cooldown: g.timing.Cooldown,
		Remote: s.spec.Remote && !s.spec.Attached, Distinct: s.spec.ID != "" && !s.spec.ByModel, Undo: s.undoPlan(nil),
		OwnTask: s.isInOwnTask(), InSession: s.spec.Proxied != nil && s.spec.Proxied.InSession,
	}
	if s.provisional() {
		// Nobody has agreed to the ledger holding this tool's secrets.
		in.Arguments, in.Renamed = redact.Arguments(s.arguments), redact.Arguments(s.Renamed)
		in.Alongside = !s.spec.AfterDesertion
	} else if !s.spec.NoReplay {
		in.Life = cmp.Or(s.spec.Life, s.run.life)
	}
	if s.entry != nil && !s.heldByOtherCall {
		in.Effect = s.entry.ID
	}
	in.Resend = in.Repeatable || (s.inDoubt() && s.keyLeft(s.now()) > 0)
	return in
}

// isInOwnTask reports whether the step's scope is wider than its run, although its caller has said which task it is.
func (s *Step) isInOwnTask() bool { return s.spec.Proxied != nil && s.run.idWasGiven }

// primaryName is the tool from which the step's action is named.
func (s *Step) primaryName() string { return cmp.Or(s.primary.tool.Primary, s.spec.Tool) }

// CallName is equal for two steps that the ledger would take as equal calls. It is "" for a step that the ledger will not see.
func (s *Step) CallName() string {
	if !s.Stored() && !s.mayWriteUndescribed() {
		return ""
	}
	s.run.mu.Lock()
	defer s.run.unlock()
	s.expand()
	return s.callName()
}

func (s *Step) callName() string { return s.primaryName() + "\x00" + s.firstFingerprint }
