package simulation

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/testing/wire"
)

// The oracle knows only what the tool did and what the caller was told. It never reads an entry of the ledger.

// result is the verdict on one schedule.
type result struct {
	// broken is the first promise that was, or "".
	broken string
	story  []line
	// transcript is "" unless one is wanted.
	transcript string
	// seen counts what happened, so that a test can tell that the schedules reach it.
	seen map[string]int
}

// line is formatted only if it is printed.
type line struct {
	at     time.Duration
	format string
	args   []any
}

func (r result) String() string {
	var out strings.Builder
	for _, l := range r.story {
		fmt.Fprintf(&out, "%12s %s\n", l.at.Round(time.Millisecond), fmt.Sprintf(l.format, l.args...))
	}
	return out.String()
}

const doubled = "an effect was doubled"

func (w *world) forbid(happened bool, what string) {
	if happened && w.broken == "" {
		w.broken = what
		w.note("BROKEN: %s", what)
	}
}

// doubt is an attempt of which Setback cannot know, by itself, whether it took effect.
type doubt struct {
	// run is the one that it arose in.
	run string
	// ended means that its reply shows the tool to have finished with it.
	ended bool
	// adrift means that its sender died, and the ledger cannot tell that from a pause.
	adrift bool
}

func (p *process) addDoubt(o *order, d doubt) {
	d.run = p.runID
	o.doubts = append(o.doubts, d)
}

func (w *world) anyDoubt() bool {
	return slices.ContainsFunc(w.orders, func(o order) bool { return len(o.doubts) > 0 })
}

func (p *process) judgeRequest(o *order, f fate) {
	p.forbid(len(o.payments) > o.asked, doubled)
	o.requests = append(o.requests, request{p.calling, f.Reply})
	vouched := p.Tool.Vouched && f.Text == vouchedWords
	switch {
	case f.Late, f.Reply == dropped:
		p.addDoubt(o, doubt{})
	case slices.Contains([]reply{refusal, declaredRefusal, unreachable, laterRefusal}, f.Reply), vouched:
		// A function's refusal may be that of a later request, so a check that is declared has the last word.
		if p.byFunction && p.Tool.Checked {
			p.addDoubt(o, doubt{ended: true})
		}
	case f.Reply == anError:
		excused := f.Status == 0 && slices.ContainsFunc(excuses, func(excuse string) bool { return strings.HasSuffix(f.Text, excuse) })
		p.addDoubt(o, doubt{ended: excused || f.Status == http.StatusInternalServerError})
	}
}

func (p *process) judgeDeath() {
	if o := &p.orders[p.calling.Order]; p.calling.nth > o.confirmed {
		p.addDoubt(o, doubt{adrift: p.remote || !p.SeesDeaths})
	}
}

func (p *process) judgeAnswer(c call, a wire.Answer) {
	o := &p.orders[c.Order]
	happened := len(o.payments) >= c.nth
	switch {
	case a.TookEffect():
		p.forbid(!happened, "a write was reported as done, and had not happened")
		p.forbid(strings.Contains(a.Text, `"receipt `) && !strings.Contains(a.Text, receiptOf(c.Order, c.nth)), "a write was given another's result")
		if c.nth > o.confirmed {
			o.confirmed, o.doubts = c.nth, nil
		}
	case a.Failure == nil:
	case a.Failure.Record.Effect == failure.EffectNotOccurred:
		p.forbid(happened, "a write was reported as not done, and had happened")
	case p.heldByAnother(o), p.sentElsewhere(o):
	default:
		p.seen["doubt left to a person"]++
		p.forbid(len(o.doubts) == 0, "a write was left in doubt, though every reply was clear")
		p.forbid(p.checkCanSettle(o, c), "a write was left in doubt, though a check could settle it")
		p.forbid(p.keyCanSettle(o, c), "a write was left in doubt, and not resent under its key")
	}
}

// heldByAnother allows for a model's rewording: one irreversible write in doubt holds up the tool's others.
func (p *process) heldByAnother(own *order) bool {
	for i := range p.orders {
		if other := &p.orders[i]; other != own && len(other.doubts) > 0 {
			return p.agent && p.Tool.Irreversible
		}
	}
	return false
}

// sentElsewhere allows for a proxy that has another server now, whose checks and keys say nothing of the earlier one.
func (p *process) sentElsewhere(o *order) bool {
	return p.agent && slices.ContainsFunc(o.doubts, func(d doubt) bool { return d.run != p.runID })
}

func (p *process) checkCanSettle(o *order, c call) bool {
	adrift := slices.ContainsFunc(o.doubts, func(d doubt) bool { return d.adrift })
	switch {
	case !p.Tool.Checked || p.Checks != "":
		return false
	case p.Tool.Settles && !adrift:
		return true
	case len(o.payments) >= c.nth:
		made := o.payments[c.nth-1]
		ranDuringTheCall := made.slow && !made.lands.Before(c.began)
		return !ranDuringTheCall
	}
	return !slices.ContainsFunc(o.doubts, func(d doubt) bool { return !d.ended })
}

// keyCanSettle looks only at an order's first request, since no budget can have been spent before that.
func (p *process) keyCanSettle(o *order, c call) bool {
	if !p.Tool.Keyed || len(o.requests) != 1 || len(o.doubts) != 1 {
		return false
	}
	first := o.requests[0]
	unchanged := first.tool == c.tool && first.arguments == c.arguments && first.nth == c.nth
	noKeyHasLapsed := time.Since(p.began) < keyRetention
	noErrorCame := first.reply == success || first.reply == dropped || first.reply == callerDies
	return unchanged && noErrorCame && noKeyHasLapsed
}

func (w *world) judgeEnd() {
	for i, o := range w.orders {
		w.forbid(o.confirmed < w.Writes[i].times(), "the task was not finished, with no fault left and every question answered")
		w.seen["effect"] += len(o.payments)
	}
}
