package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/live/store"
)

// Telling a person. The functions without a context need the run's lock.

// topic is equal for every request about one matter.
func (s *Step) topic(kind store.Kind) string {
	about := s.call.Tool + "\x00" + s.asked
	switch {
	case kind == store.KindUnknownEffect:
		return effectTopic(s.entry.ID)
	case kind == store.KindApproval:
		about = s.primaryName() + "\x00" + s.Exact
	// Requests to a model are never the same twice, and their outage is one matter.
	case s.call.Model && s.call.ID == "":
		about = s.call.Tool
	}
	if s.call.ID != "" && !s.call.ByModel {
		about += "\x00" + s.path
	}
	return string(kind) + ":" + contract.Digest([]byte(string(s.run.scope)+"\x00"+about))
}

func effectTopic(effect string) string { return string(store.KindUnknownEffect) + ":" + effect }

const (
	needsSettling  = "Find out whether it took effect, and mark it as done or not done."
	silenceOnDoubt = "It stays blocked, and is not sent again."
)

func whereToCheck(tool *contract.Tool, e *store.Effect) string {
	where := "Look in the system behind " + e.Via
	if tool.Verify != nil {
		where += ", for example with " + tool.Verify.Tool
	}
	if e.Retention > 0 {
		where += ", for the idempotency key " + e.Key
	}
	return masked(where + ".")
}

// escalation describes the step to a person.
func (s *Step) escalation(kind store.Kind, f *failure.Error) *store.Escalation {
	g := s.run.guard
	e := &store.Escalation{
		Topic: s.topic(kind), Kind: kind, Run: s.run.header.ID, Step: s.name(), Tool: s.tool, Class: f.Class, FailedAt: cmp.Or(s.failedAt, g.clock.Now()),
		Brief: store.Brief{Arguments: maskedJSON(s.arguments), Message: f.Message, Record: f.Record, Tried: s.tried(), Effects: s.run.made()},
	}
	const mostEffects = 100
	b, tool := &e.Brief, masked(s.tool)
	b.Effects = b.Effects[max(len(b.Effects)-mostEffects, 0):]
	switch kind {
	case store.KindApproval:
		b.Summary, b.Needs = tool+" needs approval before it is sent.", "Approve or deny this call, with exactly these arguments."
		b.Silence, e.Lifetime = "The request expires, and the call is not sent.", g.timing.ExpiresAfter
	case store.KindQuestion:
		b.Summary, b.Needs = tool+" needs an answer before it can go on.", "Give the information or the approval that the tool asks for."
		b.Silence, e.Lifetime = "The request expires, and the step fails.", g.timing.ExpiresAfter
	case store.KindUnknownEffect:
		e.Effect, b.Arguments, b.Check = s.entry.ID, maskedJSON(s.entry.Arguments), whereToCheck(&s.spec.tool, s.entry)
		b.Summary, b.Needs, b.Silence = strings.TrimSpace(tool+" may or may not have taken effect. "+s.checkNote), needsSettling+s.voucher(), silenceOnDoubt
	case store.KindNotice:
		b.Summary, b.Needs = fmt.Sprintf("%s keeps failing with %s.", tool, f.Class), "Look into it, or stop the run."
		b.Silence = "It is tried until its budget is spent."
	default:
		b.Summary, b.Needs = fmt.Sprintf("%s stopped with %s. %s", tool, f.Class, f.Reason), "Resolve the cause and retry, or stop the run."
		if b.Silence = "The step stays failed."; strings.Contains(f.Reason, string(f.Class)) {
			b.Summary = tool + " stopped. " + f.Reason
		}
	}
	return e
}

// tried lists the step's failed attempts, and what was decided after each.
func (s *Step) tried() (lines []string) {
	if s.episode == nil {
		return nil
	}
	var points []*episode.Point
	for _, e := range append(s.episode.FallbackSiblings(), s.episode) {
		points = append(points, e.Points...)
	}
	slices.SortFunc(points, func(a, b *episode.Point) int { return a.Failure.Index - b.Failure.Index })
	const most = 20
	for _, p := range points[max(len(points)-most, 0):] {
		line := fmt.Sprintf("%s %s: %s", p.Failure.Time.UTC().Format(time.TimeOnly), p.Failure.Call.Name, p.Failure.Class)
		for _, taken := range p.Moves {
			if d := string(taken.Move.Decision); !strings.HasSuffix(line, d) {
				line += ", then " + d
			}
		}
		lines = append(lines, masked(line))
	}
	return lines
}

// escalate records a handover. It goes to the inbox if someone is to be notified, or if the step waits for an answer.
func (s *Step) escalate(kind store.Kind, f *failure.Error, sit *contract.Situation, urgent, quiet bool) {
	e := s.escalation(kind, f)
	s.tell(e, s.episode.Latest().ID)
	if e.Routes = s.run.guard.contract.Routes(sit.Subject, sit.Class, urgent); (len(e.Routes) > 0 || f.Waiting) && !quiet && (!s.call.Quiet || s.atRisk()) {
		s.escalations = append(s.escalations, e)
	}
}

func (s *Step) tell(e *store.Escalation, after string) {
	record, _ := json.Marshal(struct {
		failure.Record
		Effects []store.EffectSummary `json:"effects,omitempty"`
	}{e.Brief.Record, e.Brief.Effects})
	s.run.emit(&trace.Event{Type: trace.Escalation, Text: e.Brief.Summary, Detail: &trace.Detail{
		After: after, Step: cmp.Or(s.label, s.tool), Needs: e.Brief.Needs, Record: string(record),
	}}, nil)
}

// notify tells a person of a step that is still being tried.
func (s *Step) notify(sit *contract.Situation) {
	s.escalate(store.KindNotice, s.failure(sit), sit, true, false)
}

// ask puts the step's escalations in the inbox. If one has been answered already, it returns what follows from that.
func (s *Step) ask(ctx context.Context, next Next) (_ Next, changed bool) {
	wanted := s.escalations
	s.escalations = nil
	for _, e := range wanted {
		saved, err := s.open(ctx, e)
		if err == nil && (saved.Decision.Choice == store.Retry || saved.Decision.Choice == store.VerifyAgain) {
			// The step has just done what was asked.
			s.locked(func() { s.run.journal.Closed = append(s.run.journal.Closed, saved.ID) })
			saved, err = s.open(ctx, e)
		}
		switch {
		case e.Kind == store.KindNotice || next.Action != Stop:
		case errors.Is(err, store.ErrStale) && ctx.Err() == nil && !s.latest.Final:
			return s.again(ctx), true
		case err != nil:
		case saved.State == store.Open:
			next.Failure.Escalation = saved.ID
		default:
			var f *failure.Error
			if s.locked(func() { f = s.heed(&saved) }); f != nil {
				next.Failure = f
			} else if ctx.Err() == nil && !s.latest.Final {
				// The answer has to reach the ledger as used, or the next stop would find it again.
				if err := s.run.Flush(ctx); err == nil {
					return s.again(ctx), true
				}
			}
		}
	}
	return next, false
}

// open saves an escalation. If the ledger is away, the guard keeps trying.
func (s *Step) open(ctx context.Context, e *store.Escalation) (saved store.Escalation, err error) {
	r, g := s.run, s.run.guard
	ctx, cancel := detached(ctx)
	defer cancel()
	if err = g.drain(ctx); err == nil {
		err = r.transact(ctx, func(j *store.Journal) (err error) {
			saved, err = g.store.Escalate(ctx, e, j)
			return err
		})
	}
	if err != nil {
		refused := errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrNotYours)
		if !refused && e.Kind != store.KindApproval {
			g.report(fmt.Errorf("an escalation about %s could not be saved yet: %w", e.Tool, err))
			g.later(func(ctx context.Context) error {
				_, err := g.escalate(ctx, e)
				return err
			})
		}
		return saved, err
	}
	if s.stoppedAnotherRun(&saved) {
		s.locked(func() { r.journal.Closed = append(r.journal.Closed, saved.ID) })
		return s.open(ctx, e)
	}
	news := false
	s.locked(func() {
		s.follow(&saved)
		if news = saved.State == store.Open && !r.announced[saved.ID]; news {
			if r.announced == nil {
				r.announced = map[string]bool{}
			}
			r.announced[saved.ID] = true
		}
	})
	if news && g.opts.OnEscalation != nil {
		g.opts.OnEscalation(saved)
	}
	return saved, nil
}

// follow closes an inbox entry when its episode recovers. The ledger does that for one about an effect.
func (s *Step) follow(e *store.Escalation) {
	r := s.run
	if s.episode == nil || e.State != store.Open || e.Kind == store.KindApproval || e.Kind == store.KindUnknownEffect || slices.Contains(r.asked[s.episode], e.ID) {
		return
	}
	if r.asked == nil {
		r.asked = map[*episode.Episode][]string{}
	}
	r.asked[s.episode] = append(r.asked[s.episode], e.ID)
}

func (g *Guard) escalate(ctx context.Context, e *store.Escalation) (id string, _ error) {
	saved, err := g.store.Escalate(ctx, e, nil)
	if err == nil && saved.State == store.Open && g.opts.OnEscalation != nil {
		g.opts.OnEscalation(saved)
	}
	return saved.ID, err
}

// contradiction is what a person is told if an attempt's evidence turns out to go against how its effect was settled.
func (s *Step) contradiction(shows failure.Effect) *store.Escalation {
	if shows.Unsettled() {
		return nil
	}
	summary, needs := "took effect after it had been settled as not done, so it may have happened twice.", "Look for a duplicate, and undo it."
	if shows == failure.EffectNotOccurred {
		summary, needs = "was marked as done, but its only attempt was turned away.", "Find out whether it took effect, and do it by hand if not."
	}
	return &store.Escalation{
		Topic: string(store.KindContradiction) + ":" + s.entry.ID, Kind: store.KindContradiction, Run: s.run.header.ID, Step: s.name(), Tool: s.tool,
		Effect: s.entry.ID, Class: failure.Conflict, Routes: s.run.guard.contract.Routes(contract.Subject{Name: s.tool}, failure.Conflict, true), FailedAt: s.sent,
		Brief: store.Brief{
			Summary: masked(s.tool) + " " + summary, Arguments: maskedJSON(s.arguments), Check: whereToCheck(&s.spec.tool, s.entry),
			Needs: strings.TrimSpace(needs + " " + s.entry.Cleanup), Silence: "Nothing is undone.",
			Record: failure.Record{Location: failure.LocationExternalDependency, Effect: shows, Retry: failure.RetryNever, Next: failure.NextVerify},
		},
	}
}
