package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/live/store"
)

// What a person is told.

// topic is equal for every request about one matter.
func (s *Step) topic(kind store.Kind) string {
	about := s.spec.Tool + "\x00" + s.firstFingerprint
	switch {
	case kind == store.KindUnknownEffect:
		return effectTopic(s.entry.ID)
	case kind == store.KindApproval:
		about = s.primaryName() + "\x00" + s.Exact
	// Requests to a model are never the same twice, and their outage is one matter.
	case s.spec.Model && s.spec.ID == "":
		about = s.spec.Tool
	}
	if s.spec.ID != "" && !s.spec.ByModel {
		about += "\x00" + s.path
	}
	if s.isInOwnTask() {
		about += "\x00" + s.run.header.ID
	}
	return string(kind) + ":" + contract.Digest([]byte(string(s.scope())+"\x00"+about))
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

// title is what a person knows the step by. A shell's name would not tell two commands apart.
func (s *Step) title() string {
	const longest = 80
	if described := s.probe(); described.Command != nil {
		return redact.Excerpt(cmp.Or(described.Subject.Command, described.Operation()), longest)
	}
	return masked(s.tool)
}

// escalation describes the step to a person.
func (s *Step) escalation(kind store.Kind, f *failure.Error) *store.Escalation {
	g := s.run.guard
	e := &store.Escalation{
		Topic: s.topic(kind), Kind: kind, Run: s.run.header.ID, Step: s.name(), Tool: s.tool, Class: f.Class, FailedAt: cmp.Or(s.failedAt, g.clock.Now()),
		Brief: store.Brief{Arguments: redact.Arguments(s.arguments), Message: f.Message, Record: f.Record, Tried: s.tried(), Effects: s.run.effectSummaries()},
	}
	const mostEffects = 100
	b, tool := &e.Brief, s.title()
	b.Effects = b.Effects[max(len(b.Effects)-mostEffects, 0):]
	switch kind {
	case store.KindApproval:
		b.Summary, b.Needs = tool+" needs approval before it is sent.", "Approve or deny this call, with exactly these arguments."
		b.Silence, e.Lifetime = "The request expires, and the call is not sent.", g.timing.ExpiresAfter
	case store.KindQuestion:
		b.Summary, b.Needs = tool+" needs an answer before it can go on.", "Give the information or the approval that the tool asks for."
		b.Silence, e.Lifetime = "The request expires, and the step fails.", g.timing.ExpiresAfter
	case store.KindUnknownEffect:
		e.Effect = s.entry.ID
		b.Arguments, b.Check = redact.Arguments(s.entry.Arguments), whereToCheck(&s.profile.tool, s.entry)
		b.Summary = strings.TrimSpace(tool + " may or may not have taken effect. " + s.checkNote)
		b.Needs, b.Silence = needsSettling+s.voucher(), silenceOnDoubt
	case store.KindNotice:
		b.Summary, b.Needs = fmt.Sprintf("%s keeps failing with %s.", tool, f.Class), "Look into it, or stop the run."
		b.Silence = "It is tried until its budget is spent."
	default:
		b.Summary, b.Needs = fmt.Sprintf("%s stopped with %s. %s", tool, f.Class, f.Reason), "Resolve the cause and retry, or stop the run."
		b.Silence = "The step stays failed."
		if strings.Contains(f.Reason, string(f.Class)) {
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
		Effect: s.entry.ID, Class: failure.Conflict, Routes: s.contract().Routes(contract.Subject{Name: s.tool}, failure.Conflict, true), FailedAt: s.sent,
		Brief: store.Brief{
			Summary: s.title() + " " + summary, Arguments: redact.Arguments(s.arguments), Check: whereToCheck(&s.profile.tool, s.entry),
			Needs: strings.TrimSpace(needs + " " + s.entry.Cleanup), Silence: "Nothing is undone.",
			Record: failure.Record{Location: failure.LocationExternalDependency, Effect: shows, Retry: failure.RetryNever, Next: failure.NextVerify},
		},
	}
}
