package mcpproxy

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/pause"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
)

// patience is the time within which any retry starts. Most clients give up after a minute.
const patience = 50 * time.Second

// UsualApprovalWait is for Options.ApprovalWait.
const UsualApprovalWait = 10 * time.Second

var anyTool = []string{"*"}

// step is the part of an engine's step that a call uses.
type step interface {
	Begin(context.Context) engine.Next
	End(context.Context, engine.Outcome) engine.Next
	Late(context.Context, engine.Outcome)
	Delivered()
	CallName() string
}

// call is a tools/call with all its attempts. Each event locks it, and takes it as far as it can go.
type call struct {
	p       *Proxy
	session *session
	// sessionEnding means that nothing more can be sent.
	sessionEnding atomic.Bool

	mu sync.Mutex
	// ex is the client's request that waits for an answer, or nil. request and header are the latest one's.
	ex      *exchange
	request *message
	header  http.Header
	// fresh means that the request's own id and progress token have not been used yet.
	fresh   bool
	arrived time.Time
	// arrival is that of the client's first request for the call.
	arrival uint64

	run  heldRun
	spec engine.StepSpec
	// effect is what the contract or the trusted annotations say, or "".
	effect    trace.ToolEffect
	described bool
	step      step

	// out is the attempt whose outcome the engine waits for, or nil. overdue were reported lost, and may yet reply.
	out     *attempt
	overdue []*attempt
	// latest is the reply to the latest attempt, status checks aside.
	latest   *reply
	progress progress
	// interrupt ends a wait between attempts, or is nil.
	interrupt func()
	// heldUntil is when the wait for an approval ends.
	heldUntil time.Time
	// asked means that the person has been asked whether to send it again, and consent is the escalation to which they said yes.
	asked   bool
	consent string
	// collected means that the client is getting the result as a task's.
	collected bool
	// stopped means that the step is over, and ended that the call is.
	stopped, ended bool
}

func (p *Proxy) startCall(ex *exchange) {
	if p.resume(ex) {
		return
	}
	name, err := p.nameOf(ex.message, ex.header)
	if err != nil {
		ex.close()
		ex.client.answer(&reply{message: errorReply(ex.id, codeInvalidParams, "the call was not sent: "+err.Error())}, nil)
		return
	}
	c := newCall(ex, engine.StepSpec{Tool: strings.Clone(ex.params.Get("name").Str()), Arguments: argumentsOf(ex.message), ByModel: true})
	if name.ID == "" {
		c.run = p.acquireOwnRun(ex.session.peer)
	} else {
		c.joinRun(name)
	}
	undos := p.undosFor(ex.session.peer)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open(ex)
	c.takeContinuation()
	if len(undos) > 0 {
		c.await(func(ctx context.Context) { p.cleanUp(ctx, ex, undos) }, c.describe)
		return
	}
	c.describe()
}

func newCall(ex *exchange, spec engine.StepSpec) *call {
	spec.Undelivered = true
	spec.Tools, spec.Patience = anyTool, patience
	return &call{p: ex.session.p, session: ex.session, spec: spec, arrival: ex.arrival}
}

// open makes the call one of those under way.
func (c *call) open(ex *exchange) {
	p := c.p
	c.adopt(ex)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls[c] = struct{}{}
	c.spec.AfterDesertion = p.hasDeserted(c.spec.Tool)
}

// describe finds out what the tool does, and begins.
func (c *call) describe() {
	p, name := c.p, c.spec.Tool
	known := p.guard.Enforced(name)
	c.effect, c.described = cmp.Or(known.Effect, c.spec.Effect), known.Described
	needsAnnotations := c.effect == "" && p.options.TrustAnnotations && !p.options.Observe
	if needsAnnotations && !p.catalog.knows(name) {
		request, header := c.request, c.header
		c.await(func(ctx context.Context) { p.catalog.fetch(ctx, c.session.link, name, request, header) }, c.begin)
		return
	}
	c.begin()
}

func argumentsOf(m *message) string {
	if arguments := m.params.Get("arguments"); arguments.Kind() == jsontree.Object {
		return raw(arguments)
	}
	return "{}"
}

// adopt makes a client's request the one that the call answers.
func (c *call) adopt(ex *exchange) {
	c.ex = ex
	c.request, c.header = ex.message, ex.header
	c.fresh = true
	c.arrived = time.Now()
	c.progress = progress{token: ex.progressToken()}
	ex.open(c)
}

// begin starts a step.
func (c *call) begin() {
	if c.effect == "" {
		listed := c.p.catalog.tool(c.spec.Tool)
		c.spec.MayWrite = listed.mayWrite
		if c.p.options.TrustAnnotations {
			c.spec.Effect = listed.effect
			c.described = c.described || listed.effect != ""
		}
	}
	c.stopped = false
	if c.p.options.Observe {
		c.step = &observed{run: c.run.Run, call: c.spec}
		c.proceed()
		return
	}
	c.step = c.run.Step(context.Background(), c.spec)
	others := c.p.receipts.confirm(c.session.peer, c.step.CallName(), c.arrival)
	if len(others) == 0 {
		c.proceed()
		return
	}
	c.await(func(ctx context.Context) {
		for _, r := range others {
			select {
			case <-r.settled:
			case <-ctx.Done():
			}
		}
	}, c.proceed)
}

// proceed asks the engine what to do, after the start or a pause.
func (c *call) proceed() {
	if c.isUnwanted() {
		c.follow(c.step.Begin(cancelledContext))
	} else {
		c.follow(c.step.Begin(context.Background()))
	}
}

func (c *call) isUnwanted() bool { return c.ex == nil || c.sessionEnding.Load() }

// report gives the engine an outcome.
func (c *call) report(outcome engine.Outcome) {
	c.out = nil
	outcome.Final = outcome.Final || c.isUnwanted()
	c.follow(c.step.End(context.Background(), c.concealed(outcome)))
}

// concealed keeps credentials that a server echoes out of the trace.
func (c *call) concealed(outcome engine.Outcome) engine.Outcome {
	authorization := c.header.Get("Authorization")
	outcome.Error, outcome.Output = c.p.conceal(outcome.Error, authorization), c.p.conceal(outcome.Output, authorization)
	return outcome
}

// follow carries out an instruction.
func (c *call) follow(next engine.Next) {
	switch next.Action {
	case engine.Send, engine.Check:
		if c.isUnwanted() {
			c.latest = cmp.Or(c.latest, &reply{lost: errClosed, unsent: true})
			c.report(engine.Outcome{Failed: true, Class: failure.Cancelled, Fate: contract.Skipped, Error: "not sent: the client has gone"})
			return
		}
		c.announce(next.Progress)
		c.send(&next)
	case engine.Pause:
		if c.isUnwanted() {
			c.proceed()
			return
		}
		c.announce(next.Progress)
		delay := next.Delay
		c.await(func(ctx context.Context) { _ = pause.For(ctx, delay) }, c.proceed)
	case engine.Done:
		c.stopped = true
		c.deliver(c.success(&next), next.Stored)
		c.tidy()
	default:
		c.stopped = true
		c.handleStop(next.Failure)
	}
}

// handleStop answers with a failure, unless a person may lift it while the client waits.
func (c *call) handleStop(stop *failure.Error) {
	if held := c.holdForApproval(stop); held {
		return
	}
	if asked := c.askToResend(stop); !asked {
		c.fail(stop)
	}
}

// fail ends the client's request with the diagnosis.
func (c *call) fail(stop *failure.Error) {
	c.answer(c.failure(stop), nil)
	c.tidy()
}

// await runs wait without the lock, and then runs then with it. An interruption only cuts the wait short.
func (c *call) await(wait func(context.Context), then func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := false
	resume := func() {
		cancel()
		if !done {
			done, c.interrupt = true, nil
			then()
		}
	}
	c.interrupt = resume
	go func() {
		wait(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		resume()
	}()
}

// holdForApproval reports whether the call waits a moment for a person, and then starts again.
func (c *call) holdForApproval(stop *failure.Error) bool {
	awaitsApproval := stop.Waiting && stop.Refused && stop.Class == failure.ApprovalRequired
	if !awaitsApproval || stop.Escalation == "" || c.isUnwanted() {
		return false
	}
	if c.heldUntil.IsZero() {
		c.heldUntil = time.Now().Add(c.p.options.ApprovalWait)
	}
	if !time.Now().Before(c.heldUntil) {
		return false
	}
	c.announce("waiting for approval (" + stop.Escalation + ")")
	var decided atomic.Bool
	deadline := c.heldUntil
	c.await(func(ctx context.Context) {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		_, err := c.p.guard.Wait(ctx, stop.Escalation)
		decided.Store(err == nil)
	}, func() {
		if decided.Load() && !c.isUnwanted() {
			c.spec.NoReplay = true
			c.begin()
			return
		}
		c.fail(stop)
	})
	return true
}

// answer ends the client's request, if there is one.
func (c *call) answer(r *reply, sent func(bool)) {
	if ex := c.ex; ex != nil {
		c.ex = nil
		ex.close()
		ex.client.answer(r, sent)
	}
}

// deliver answers with a result, and tells the engine once the client has it.
func (c *call) deliver(r *reply, stored bool) {
	step, run := c.step, c.run.entry
	if c.ex == nil && !c.collected {
		return
	}
	if !stored || c.collected {
		step.Delivered()
		c.answer(r, nil)
		return
	}
	// Over HTTP a pong could overtake a cancellation, so it would prove nothing.
	if _, ordered := c.ex.client.(*terminal); ordered && c.habits().cancelsAnswered && !c.request.isModern() {
		r.ping = c.p.markedID(pingMark)
	}
	run.Hold()
	c.answer(r, c.p.receipts.issue(c.ex.key(), step.CallName(), r.ping, func(delivered bool) {
		if delivered {
			step.Delivered()
		}
		run.Release()
	}))
}

// tidy ends a call that has nothing left to wait for.
func (c *call) tidy() {
	if c.ended || !c.stopped || c.interrupt != nil || len(c.overdue) > 0 {
		return
	}
	c.ended = true
	c.p.mu.Lock()
	delete(c.p.calls, c)
	delete(c.p.deserted, c)
	c.p.mu.Unlock()
	c.run.entry.Release()
}

// dismiss ends the client's request without an answer, and reports whether it was still open.
func (c *call) dismiss(ex *exchange) bool {
	if c.ex != ex {
		return false
	}
	c.ex = nil
	ex.close()
	ex.client.abandon()
	if c.interrupt != nil {
		c.interrupt()
	}
	return true
}

func (c *call) cancelled(ex *exchange, notice *message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.dismiss(ex) {
		return
	}
	for _, a := range c.overdue {
		c.session.link.cancel(&a.request, notice)
	}
	if a := c.out; a != nil {
		c.session.link.cancel(&a.request, notice)
		a.giveUp(failure.Cancelled, "the client cancelled the call")
	}
}

// deserted lets the attempt that is out run on, so that its outcome is known.
func (c *call) deserted(ex *exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dismiss(ex) && c.out != nil {
		c.p.mu.Lock()
		defer c.p.mu.Unlock()
		c.p.deserted[c] = struct{}{}
	}
}

// terminate ends the call now.
func (c *call) terminate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessionEnding.Store(true)
	if c.interrupt != nil {
		c.interrupt()
	}
	if c.out != nil {
		c.out.giveUp(failure.Cancelled, "the session ended before the call did")
	}
	for len(c.overdue) > 0 {
		c.overdue[0].drop()
	}
}
