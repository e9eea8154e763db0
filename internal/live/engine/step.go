package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/live/store"
)

// maxDepth is the most steps that may be nested.
const maxDepth = 32

// Step is one call with all its attempts. One goroutine drives it; Late and Delivered may come from any.
type Step struct {
	run    *Run
	parent *Step
	call   StepSpec
	depth  int

	// tool is where attempts go now, and spec what is known of it.
	tool string
	spec *profile
	// attempts counts those of all tools. out means that one has been sent and not reported.
	attempts    int
	out, ended  bool
	began, sent time.Time
	// span is that of the attempt that is out, or nil.
	span oteltrace.Span

	// A read that simply succeeds never has one of these. The run's lock guards it.
	*recovery
}

// recovery is the rest of a step's state.
type recovery struct {
	request
	// primary is what is known of the step's own tool, which names the action whichever tool does it.
	primary *profile
	// asked is the fingerprint of the arguments with which the step was begun.
	asked string
	// path names the step in the ledger, and label in the trace. Either may be "".
	path, label string
	// budget is shared with every step nested under the same root.
	budget *budget
	// failedAt is when this step's recovery began, or the zero time.
	failedAt time.Time
	// inherited lists the effects of nested steps.
	inherited []string
	nested    nestedWrites

	episode *episode.Episode
	latest  attempt
	// then is what Begin does after a pause.
	then     func(context.Context) Next
	move     *move
	used     []string
	declined []failure.Decision
	degraded []failure.Degradation
	answer   string
	// denial is a person's no to the step's question, or nil.
	denial *failure.Error
	// obstacle says why the retry that the contract offered could not be made.
	obstacle obstacle

	writing
	// check is the status check under way. isCheck marks such a step.
	check   *Step
	isCheck bool

	// These are done once the lock is released.
	evidence    *store.Evidence
	escalations []*store.Escalation
	progress    *Progress
	final       Next
}

// attempt is what came of the latest one.
type attempt struct {
	Outcome
	step    *call.Call
	finding contract.Finding
	// nested is the failure of a step inside this one, if that is what ended the attempt.
	nested *failure.Error
}

type stepKey struct{}

// Step prepares a step. If ctx comes from another step of the run, this one is nested in it.
func (r *Run) Step(ctx context.Context, call StepSpec) *Step {
	s := &Step{run: r, call: call, tool: call.Tool, spec: r.guard.profile(call.Tool, call.Model)}
	if parent, _ := ctx.Value(stepKey{}).(*Step); parent != nil && parent.run == r {
		s.parent, s.depth = parent, parent.depth+1
	}
	return s
}

// Context returns a context in which further steps are nested in this one.
func (s *Step) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, stepKey{}, s)
}

// RunOf returns the run of the step that a context comes from, or nil.
func RunOf(ctx context.Context) *Run {
	if s, _ := ctx.Value(stepKey{}).(*Step); s != nil {
		return s.run
	}
	return nil
}

// effect is the contract's word on the tool, or else the caller's. It is "" if nobody described it.
func (s *Step) effect() trace.ToolEffect {
	if s.call.Hosted {
		return trace.Write
	}
	if s.tool == s.call.Tool {
		return cmp.Or(s.spec.tool.Effect, s.call.Effect)
	}
	// What stands in for a write is one, unless the contract says otherwise.
	if primary := cmp.Or(s.run.guard.profile(s.call.Tool, s.call.Model).tool.Effect, s.call.Effect); s.spec.tool.Effect == "" && primary != "" && primary != trace.Read {
		return trace.Write
	}
	return s.spec.tool.Effect
}

// plain reports whether the step needs no ledger, and nothing can object to it.
func (s *Step) plain() bool {
	effect := s.effect()
	unrecorded := (effect == trace.Read || effect == "") && !s.call.Keep && !s.mayWriteUndescribed()
	untroubled := !s.run.wary.Load() && s.run.guard.breakers.calm()
	return s.spec.simple && unrecorded && untroubled && s.depth < maxDepth
}

// Begin returns the step's first instruction, or the one that follows a pause. Once the step has ended, it says so again.
func (s *Step) Begin(ctx context.Context) Next {
	now := s.run.guard.clock.Now()
	if s.began.IsZero() {
		if s.began = now; s.plain() && ctx.Err() == nil {
			s.attempts, s.out, s.sent = 1, true, now
			return Next{Action: Send, Tool: s.tool, Attempt: 1}
		}
	}
	s.locked(func() {})
	switch {
	case s.ended:
		return s.final
	case s.check != nil:
		return s.relay(ctx, s.check.Begin(ctx))
	case s.out:
		return s.End(ctx, Outcome{Failed: true, Class: failure.TransientInfrastructure, Fate: contract.Unanswered, Error: "the attempt was never reported"})
	case ctx.Err() != nil:
		return s.abandon(ctx)
	}
	s.sent = now
	if then := s.then; then != nil {
		s.then = nil
		return then(ctx)
	}
	return s.admit(ctx)
}

// End reports the outcome of a Send or a Check, and returns the next instruction.
func (s *Step) End(ctx context.Context, o Outcome) Next {
	g := s.run.guard
	if s.out && s.attempts == 1 && !o.Failed && !o.Void && o.Class == "" && o.HTTPStatus < 400 && s.plain() && s.readsAsSuccess(&o) && s.endPlainly(&o) {
		s.endSpan(&o, "", "")
		return Next{Action: Done, Tool: s.tool, Attempt: 1}
	}
	s.locked(func() {})
	if s.check != nil {
		s.check.span, s.span = s.span, nil
		return s.relay(ctx, s.check.End(ctx, o))
	}
	if s.adopted != nil {
		return s.endAdoptedCheck(ctx, o)
	}
	if !s.out {
		return s.Begin(ctx)
	}
	s.out = false
	s.stopRenewing()
	if o.Void {
		return s.withdraw(ctx, &o)
	}
	var next Next
	s.locked(func() {
		step := s.describe(&o)
		// Whatever the caller's own context did says nothing about the dependency.
		if s.effect() != "" && ctx.Err() == nil && s.latest.nested == nil && step.Class != failure.Cancelled {
			if g.contract.OpensBreaker(step.Class) {
				g.breakers.failed(s.dependency(s.tool), step.Class, g.clock.Now())
			} else if !g.breakers.calm() {
				g.breakers.answered(s.dependency(s.tool))
			}
		}
		s.noteEvidence()
		next = s.judge(ctx)
	})
	s.endSpan(&s.latest.Outcome, s.latest.step.Class, s.latest.step.Message)
	return s.carryOut(ctx, next)
}

func (s *Step) readsAsSuccess(o *Outcome) bool {
	return !s.call.ByModel || o.Value == nil && classify.Result(classify.Input{Origin: classify.Tool, Text: o.Output}).Class == ""
}

// endPlainly ends a read that succeeded at once, unless nested steps or a check have given it more to do.
func (s *Step) endPlainly(o *Outcome) bool {
	r := s.run
	r.mu.Lock()
	defer r.unlock()
	if s.recovery != nil || len(r.stops) > 0 {
		return false
	}
	s.out, s.ended = false, true
	if o.Tokens != nil || o.Cost != nil {
		s.spend(o)
	}
	if s.effect() == "" && s.spec.looksLikeWrite && !slices.Contains(r.unledgered, s.tool) {
		r.unledgered = append(r.unledgered, s.tool)
	}
	if shown := r.watched && r.samples(s.sent); shown || r.guard.opts.Trace != nil {
		r.record(s.describe(o).Event, shown)
	}
	return true
}

// locked runs f with the run's lock held and the step's state in place.
func (s *Step) locked(f func()) {
	s.run.mu.Lock()
	defer s.run.unlock()
	s.expand()
	f()
}

// expand gives a step, and those above it, the state that recovery needs.
func (s *Step) expand() {
	if s.recovery != nil {
		return
	}
	s.recovery = &recovery{budget: &budget{}, final: Next{Action: Done, Tool: s.tool, Attempt: s.attempts}}
	var flaw error
	if s.call.Arguments == "" && s.call.Input != nil {
		encoded, err := json.Marshal(s.call.Input)
		if s.call.Arguments = string(encoded); err != nil {
			flaw = fmt.Errorf("the arguments cannot be written as JSON: %w", err)
		}
	}
	s.arguments = s.call.Arguments
	s.use(s.tool)
	s.primary, s.request = s.spec, readRequest(s.call.Arguments, s.call.Hash, &s.spec.tool)
	s.Flaw, s.asked = cmp.Or(flaw, s.Flaw), s.Fingerprint

	s.path = pathEscaper.Replace(s.call.ID)
	if s.call.ID == "" {
		s.path = s.tool + "#" + s.asked[:min(len(s.asked), 12)]
	}
	if s.parent != nil {
		s.parent.expand()
		s.path, s.budget = s.parent.path+"/"+s.path, s.parent.budget
		s.replays = s.takeEarlierWrite()
	}
	switch {
	// What a model asks for next may be its retry, whatever id it gives the call.
	case s.call.ByModel:
	// Equal requests to a model are no repeats of one another.
	case s.call.ID == "" && s.call.Model:
		s.label = s.path + "#" + s.run.nextID()
	default:
		s.label = s.path
	}
}

// use turns the step to a tool.
func (s *Step) use(tool string) {
	g := s.run.guard
	if tool != s.tool {
		s.tool, s.spec = tool, g.profile(tool, s.call.Model)
	}
	if !slices.Contains(s.used, tool) {
		s.used = append(s.used, tool)
	}
	if s.call.Model || !g.contract.NamesCommands() {
		return
	}
	// One harmless command on a line does not make the others so.
	if probe := s.probe(); probe.Command != nil && probe.Tool.Described && (probe.Tool.Effect.Accumulates() || len(probe.Command.Segments) == 1) {
		s.spec = &profile{tool: probe.Tool, kin: s.spec.kin}
	}
}

func (s *Step) dependency(tool string) string {
	if s.call.Dependency != nil {
		return s.call.Dependency(tool)
	}
	return tool
}

func (s *Step) canCall(tool string) bool {
	return slices.Contains(s.call.Tools, tool) || slices.Contains(s.call.Tools, "*")
}

// launch lets an attempt go.
func (s *Step) launch(ctx context.Context) Next {
	next := Next{Action: Send, Tool: s.tool, Answer: s.answer}
	s.locked(func() {
		s.announceRepeat()
		s.nested.restart()
		s.attempts++
		s.out, next.Attempt = true, s.call.Earlier+s.attempts
		s.checks, s.checkIsDue = 0, false
		if s.move != nil {
			next.Decision, next.Progress = s.move.Decision, s.move.text
		}
		if s.move = nil; s.entry != nil && s.entry.State == store.Pending {
			next.Key, next.Keyed = s.entry.Key, s.entry.Retention > 0
			if kept := s.spec.tool.Idempotency; kept != nil && kept.Argument != "" {
				next.Arguments, next.KeyArgument = WithKey(s.arguments, kept.Argument, next.Key), kept.Argument
			}
			s.keepRenewing()
		}
	})
	return s.carryOut(ctx, next)
}

// carryOut does the I/O that deciding left to do, and ends the step if that is the instruction.
func (s *Step) carryOut(ctx context.Context, next Next) Next {
	g := s.run.guard
	s.settle(ctx)
	if progress := s.progress; progress != nil {
		if s.progress = nil; g.opts.OnProgress != nil {
			g.opts.OnProgress(*progress)
		}
	}
	next, changed := s.ask(ctx, next)
	switch {
	case changed:
		return next
	case next.Action == Pause && next.Delay <= 0:
		return s.Begin(ctx)
	case next.Action == Done && !next.Replayed:
		s.keep(ctx)
	}
	if next.Action == Done || next.Action == Stop {
		s.locked(func() { next = s.end(next) })
	}
	return next
}

// degradations names the stand-in that gave the result, however the step came to it, and none that failed.
func (s *Step) degradations() []failure.Degradation {
	standsIn := func(d failure.Degradation) bool { return d.Decision.Parent() == failure.Fallback }
	list := slices.DeleteFunc(slices.Clone(s.degraded), func(d failure.Degradation) bool { return standsIn(d) && (d.Detail != s.tool || s.tool == s.call.Tool) })
	if s.tool != s.call.Tool && !slices.ContainsFunc(list, standsIn) {
		list = append(list, failure.Degradation{Decision: failure.Fallback, Detail: s.tool})
	}
	return list
}

func (s *Step) end(next Next) Next {
	r := s.run
	next.Tool, next.Attempt = s.tool, s.call.Earlier+s.attempts
	if next.Action == Done {
		next.Degraded, next.Stored = s.degradations(), s.entry != nil
		awaitsDecoding := s.call.Decodes && next.Replayed
		if !s.call.Undelivered && !awaitsDecoding {
			s.deliver(eventually)
		}
		if !s.call.Undelivered {
			s.tellParents()
		}
	}
	if !s.failedAt.IsZero() {
		s.budget.time += s.ownTime(r.guard.clock.Now())
		if s.failedAt, r.progress = (time.Time{}), ""; r.stored {
			r.save(soon)
		}
	}
	if !s.call.Quiet {
		stop := stopped{key: s.path, failure: next.Failure, handedBack: s.call.ByModel && next.Failure != nil && !next.Failure.Waiting}
		if next.Failure != nil && next.Failure.Record.Next == failure.NextContinue {
			stop.failure = nil
		} else if next.Failure != nil && s.episode != nil && s.episode.Open() {
			stop.episode = s.episode
		}
		r.noteStop(stop)
	}
	s.ended, s.final = true, next
	return next
}
