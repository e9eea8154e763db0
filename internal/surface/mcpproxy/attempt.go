package mcpproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
)

const (
	// longSilence is how long a tool that nobody described, or a server that waits for a
	// person, may say nothing. No known client waits longer, so the proxy cuts no call short.
	longSilence = 30 * time.Minute
	// lateLimit is how long the reply to a write is still listened for, once it has been reported lost.
	lateLimit = 30 * time.Minute
	// lastTry is how long a retry may run on past the call's patience.
	lastTry = 5 * time.Second
	slow    = time.Second
)

// attempt is one request to the server. Its fields are guarded by its call's lock.
type attempt struct {
	request request
	call    *call
	// tool and arguments are what the engine asked for. arguments is "" for the client's own.
	tool, arguments string
	// answer is what a person said to the tool's question, or "".
	answer string
	// limit is the contract's on the attempt, which no progress extends, or 0.
	limit time.Duration
	// ledgered means that a reply would settle an effect, however late it came.
	ledgered bool
	// room is how many bytes are counted against the limits while it waits without a client.
	room int

	// expired runs at the deadline, unless the attempt has moved on.
	silence  time.Duration
	deadline time.Time
	timer    *time.Timer
	expired  func(*attempt)

	// parkedAs is set while the server waits for input or runs a task.
	parkedAs *parkingKey
	// hint is what a task's status has said, until its result is seen.
	hint *engine.Outcome
}

// send makes an attempt or a status check.
func (c *call) send(next *engine.Next) {
	a := &attempt{call: c, tool: next.Tool, arguments: next.Arguments, answer: next.Answer, limit: next.Timeout}
	a.request.check = next.Action == engine.Check
	a.ledgered = !a.request.check && next.Key != ""
	c.out = a
	for _, earlier := range c.overdue {
		if a.ledgered {
			c.session.link.cancel(&earlier.request, cancellation(earlier.request.id, "another attempt takes its place"))
		}
	}
	a.dispatch()
}

// dispatch sends the client's request, changed no more than it has to be.
func (a *attempt) dispatch() {
	c := a.call
	m, check := c.request, a.request.check
	renamed := a.tool != c.spec.Tool
	// What the client answered for one tool means nothing to another.
	if check || (renamed && !c.fresh) {
		m = m.with(without(m.params, "inputResponses", "requestState"), "params")
	}
	if renamed {
		m = m.with(jsontree.Quote(a.tool), "params", "name")
	}
	if a.arguments != "" {
		m = m.with(a.arguments, "params", "arguments")
	}
	if a.answer != "" {
		m = m.with(jsontree.Quote(a.answer), "params", "_meta", metaAnswer)
	}
	silence := cmp.Or(a.limit, c.silence())
	if check || !c.fresh {
		// What the proxy sends of its own accord must leave time to answer the client.
		if c.p.options.Timeout == 0 && a.limit == 0 {
			silence = min(silence, max(time.Until(c.arrived.Add(patience)), 0)+lastTry)
		}
		id := c.p.newID()
		m = m.withID(id)
		if c.progress.token != "" {
			m = m.with(id, "params", "_meta", "progressToken")
		}
		c.progress.restart()
	}
	if check {
		m = m.with(without(m.params, "task"), "params")
	} else {
		c.fresh = false
	}
	a.request = request{message: m, to: a, header: c.header, check: check, rewritten: renamed || a.arguments != ""}
	a.expectWithin(silence)
	c.session.link.request(&a.request)
}

// silence is how long the server may say nothing, or 0 for ever.
func (c *call) silence() time.Duration {
	switch {
	case c.p.options.Observe:
		return 0
	case c.p.options.Timeout > 0:
		return c.p.options.Timeout
	case c.described:
		return patience
	}
	return longSilence
}

// expectWithin sets the deadline of the attempt that is out. Starting a timer wakes another
// thread, so a distant deadline gets one only if the attempt turns out to be slow.
func (a *attempt) expectWithin(d time.Duration) {
	a.silence = d
	switch {
	case d > 2*slow && a.timer == nil:
		a.deadline, a.expired = time.Now().Add(d), (*attempt).timedOut
		p := a.call.p
		if alreadyDue := p.timing.Swap(true); !alreadyDue {
			time.AfterFunc(slow, p.timeSlowAttempts)
		}
	case d > 0:
		a.after(d, (*attempt).timedOut)
	}
}

func (p *Proxy) timeSlowAttempts() {
	p.timing.Store(false)
	for _, c := range p.callsWhere(func(*call) bool { return true }) {
		c.mu.Lock()
		if a := c.out; a != nil && a.timer == nil && a.expired != nil {
			a.after(time.Until(a.deadline), a.expired)
		}
		c.mu.Unlock()
	}
}

// after replaces the attempt's deadline.
func (a *attempt) after(d time.Duration, expired func(*attempt)) {
	a.deadline, a.expired = time.Now().Add(d), expired
	if a.timer != nil {
		a.timer.Reset(d)
		return
	}
	a.timer = time.AfterFunc(d, func() {
		a.call.mu.Lock()
		defer a.call.mu.Unlock()
		if expired := a.expired; expired != nil && !time.Now().Before(a.deadline) {
			a.expired = nil
			expired(a)
		}
	})
}

func (a *attempt) stopTimer() {
	a.expired = nil
	if a.timer != nil {
		a.timer.Stop()
	}
}

// timedOut leaves a write running: stopped halfway it would be harder to put right, and its reply may yet settle it.
func (a *attempt) timedOut() {
	var notice *message
	if !a.ledgered {
		notice = cancellation(a.request.id, "timed out")
	}
	a.call.session.link.cancel(&a.request, notice)
	why := "timed out: the server sent no reply and no progress for %s (--timeout sets the limit)"
	if a.limit > 0 {
		why = "timed out: the server sent no reply within %s (the tool's timeout in the contract)"
	}
	a.giveUp(failure.Timeout, fmt.Sprintf(why, a.silence.Round(time.Millisecond)))
}

// giveUp reports that the attempt has no outcome.
func (a *attempt) giveUp(class failure.Class, why string) {
	c := a.call
	a.stopTimer()
	switch hint := a.hint; {
	case a.parkedAs != nil:
		c.p.parked.leave(a)
		if hint != nil {
			c.report(*hint)
			return
		}
	case a.ledgered:
		a.awaitLateReply()
	default:
		c.session.link.forget(&a.request)
	}
	if !a.request.check {
		c.latest = &reply{lost: errors.New(why)}
	}
	c.report(engine.Outcome{Failed: true, Class: class, Fate: contract.Unanswered, Error: why})
}

// awaitLateReply goes on listening for a write's reply, if there is room for that.
func (a *attempt) awaitLateReply() {
	c := a.call
	if fits := a.makeRoom(); !fits {
		c.session.link.forget(&a.request)
		return
	}
	c.overdue = append(c.overdue, a)
	a.after(lateLimit, (*attempt).drop)
}

// drop stops waiting for a late reply.
func (a *attempt) drop() {
	c := a.call
	a.stopTimer()
	c.session.link.forget(&a.request)
	c.overdue = slices.DeleteFunc(c.overdue, func(other *attempt) bool { return other == a })
	a.freeRoom()
	c.tidy()
}

func (a *attempt) asking() {
	c := a.call
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out == a && a.parkedAs == nil && c.silence() > 0 {
		a.expectWithin(max(longSilence, c.silence()))
	}
}

func (a *attempt) heard(m *message) bool {
	c := a.call
	c.p.overhear(c.session.peer, nil, m)
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.method == methodProgress {
		if c.out != a || a.request.check || a.parkedAs != nil {
			return true
		}
		if a.limit == 0 && time.Until(a.deadline) < c.silence() {
			a.expectWithin(c.silence())
		}
		m = c.progress.relay(m)
	}
	return c.ex != nil && (m == nil || c.ex.client.notify(m))
}

func (a *attempt) replied(got *reply) {
	// The reply to a write waits for the ledger, and others must not wait behind it.
	if a.ledgered {
		go a.take(got)
	} else {
		a.take(got)
	}
}

func (a *attempt) take(got *reply) {
	c := a.call
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out != a {
		a.takeLate(got)
		return
	}
	a.stopTimer()
	if !a.request.check {
		c.latest = got
	}
	if isInterim(got) {
		a.park(got)
		return
	}
	outcome := outcomeOf(a.tool, got)
	outcome.Void = !a.request.check && c.isTurnedAway(got)
	if outcome.Void {
		outcome.Fate, outcome.Final = contract.Rejected, true
	}
	c.report(outcome)
}

func (a *attempt) takeLate(got *reply) {
	c := a.call
	if !slices.Contains(c.overdue, a) {
		return
	}
	settles := (got.lost == nil || got.unsent) && !isInterim(got)
	if settles {
		outcome := outcomeOf(a.tool, got)
		c.step.Late(context.Background(), c.concealed(outcome))
		if !outcome.Failed && c.interrupt != nil && !c.stopped {
			defer c.interrupt()
		}
	}
	a.drop()
}
