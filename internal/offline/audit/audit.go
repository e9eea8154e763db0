// Package audit judges a recorded run. The contract says which moves are wrong;
// the audit adds what takes hindsight: which failures were meant, and what came of the rest.
package audit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/offline/cause"
	"github.com/setback-dev/setback/internal/offline/history"
	"github.com/setback-dev/setback/internal/offline/link"
	"github.com/setback-dev/setback/internal/offline/prose"
)

// Options says how much to report.
type Options struct {
	// Focus, if set, keeps only the failures of the tools or commands that it matches.
	Focus string
	// Detail adds every decision point and a timeline.
	Detail bool
	// NoEffects leaves out the list of effects, for a report that does not show it.
	NoEffects bool
}

type auditor struct {
	contract *contract.Contract
	opts     Options
	run      *trace.Run
	// lastAttempt is the event from which the agent had no chance to recover.
	lastAttempt int
	// steps has an entry for each event, which is nil unless the event is a call.
	steps   []*call.Call
	tracker *episode.Tracker
	past    *history.Run
	meter   meter
	// episodes are those in focus. refusals are those that Setback's own refusals opened, which are judged and not measured.
	episodes, refusals []*episode.Episode
	// positions says where each failed call stands in the list of failures.
	positions map[*call.Call]int
	sightings sightings
	out       *Run
}

// Audit judges one run. It is safe to call from many goroutines.
func Audit(c *contract.Contract, run *trace.Run, opts Options) *Run {
	space := takeWorkspace(len(run.Events))
	defer space.release()
	a := &auditor{contract: c, opts: opts, run: run, steps: space.steps, meter: meter{totals: space.totals}, lastAttempt: findLastAttempt(run.Events)}
	a.past = history.New(run.Events, a.steps)
	a.sightings.Listener = prose.New(a.past)
	a.tracker = episode.New(c, run, link.New(c, a.past), &a.sightings)
	a.describeCalls(space)
	a.markExpected()
	for i := range run.Events {
		a.past.Reach(i)
		a.tracker.Add(&run.Events[i], a.steps[i])
		a.meter.add(i, &run.Events[i], a.steps[i], a.tracker)
	}
	a.tracker.Finish()
	a.sortEpisodes()

	a.out = &Run{ID: label(run.ID), Source: run.Source, Format: run.Format, Parent: label(run.Parent), Task: label(run.Task)}
	a.out.Project = redact.Plain(redact.Secrets(strings.Clone(trace.Clip(run.Project))))
	for name, value := range run.Labels {
		a.out.SetLabel(name, value)
	}
	a.countCalls()
	a.listFailures()
	a.listPrevented()
	a.listEpisodes()
	a.judge()
	a.conclude()
	a.listUnread()
	a.listUnjudged()
	if opts.Detail {
		a.drawTimeline()
	}
	return a.out
}

func (a *auditor) describeCalls(space *workspace) {
	// Until a model call fails, one that worked is only counted, so those that share a record can share a description.
	var worked *call.Call
	modelFailed := false
	for i := range a.run.Events {
		switch e := &a.run.Events[i]; {
		case e.Call == nil:
		case worked != nil && e.Call == worked.Call && !modelFailed:
			a.steps[i] = worked
		default:
			s := space.newCall().Review(a.contract, e)
			a.steps[i] = s
			if s.Kind == call.Model {
				worked = s
				modelFailed = modelFailed || s.Class != "" || s.Pending
			}
		}
	}
}

func (a *auditor) sortEpisodes() {
	a.episodes = slices.Grow(a.episodes, len(a.tracker.Episodes))
	for _, e := range a.tracker.Episodes {
		switch {
		case !a.inFocus(e.First()):
		case e.OfRefusal():
			a.refusals = append(a.refusals, e)
		default:
			a.episodes = append(a.episodes, e)
		}
	}
}

// The lengths to which trace text is cut.
const (
	labelLength   = 200
	messageLength = 240
)

func label(text string) string {
	if text == "" {
		return ""
	}
	return redact.Excerpt(text, labelLength)
}

// SetLabel adds a label, made fit to show.
func (r *Run) SetLabel(name, value string) {
	if r.Labels == nil {
		r.Labels = map[string]string{}
	}
	r.Labels[label(name)] = label(redact.Field(name, value))
}

func (a *auditor) inFocus(s *call.Call) bool {
	focus := a.opts.Focus
	if focus == "" || s == nil {
		return focus == ""
	}
	operation := s.Operation()
	if contract.MatchesTool(focus, s.Call.Name) || contract.MatchesTool(focus, operation) || strings.HasPrefix(operation, focus+" ") {
		return true
	}
	segment := s.Segment()
	return segment != nil && strings.HasPrefix(strings.Join(segment.Words, " ")+" ", focus+" ")
}

func (a *auditor) countCalls() {
	uses, tools := map[string]int{}, map[string]bool{}
	interpreters := map[string]string{}
	// Calls come in stretches of one tool, between those to one model.
	var lastTool, lastModel string
	for _, s := range a.steps {
		if s == nil {
			continue
		}
		last := &lastModel
		if s.Number > 0 {
			a.out.ToolCalls++
			last = &lastTool
		}
		if s.Call.Name != *last {
			tools[s.Call.Name] = true
			*last = s.Call.Name
		}
		if s.Call.Step != "" {
			tools[s.Call.Step] = true
		}
		if a.inFocus(s) && !s.Refused() {
			uses[s.Operation()]++
			if interpreter := interpreterOf(s); interpreter != "" {
				interpreters[s.Operation()] = interpreter
			}
		}
	}
	delete(tools, "")
	a.out.Uses = slices.Grow(a.out.Uses, len(uses))
	for _, operation := range sortedKeys(uses) {
		a.out.Uses = append(a.out.Uses, Use{label(operation), label(interpreters[operation]), uses[operation]})
	}
	a.out.Tools = sortedKeys(tools)
	a.meter.report(a.out)
}

func sortedKeys[V any](m map[string]V) []string {
	keys := slices.AppendSeq(slices.Grow([]string(nil), len(m)), maps.Keys(m))
	slices.Sort(keys)
	return keys
}

func (a *auditor) cite(e *trace.Event, number int) Cite {
	return Cite{Maybe[int]{number, number > 0}, label(e.ID), cmp.Or(e.File, a.run.Source), e.Line}
}

func (a *auditor) listFailures() {
	points := map[*call.Call]*episode.Point{}
	for _, e := range a.episodes {
		for _, p := range e.Points {
			points[p.Failure] = p
		}
	}
	a.positions = make(map[*call.Call]int, len(points))
	a.out.Failures = slices.Grow(a.out.Failures, len(points))
	for _, s := range a.steps {
		if s == nil || s.Class == "" || s.Refused() {
			continue
		}
		p := points[s]
		if p == nil && !a.inFocus(s) {
			continue
		}
		f := Failure{
			Cite: a.cite(s.Event, s.Number), Tool: label(s.Call.Name), Operation: label(s.Operation()), Class: s.Class,
			Message: redact.Excerpt(s.Message, messageLength), Hidden: s.Hidden, Expected: s.Expected != "", Reason: s.Expected,
		}
		if !f.Expected {
			f.Cause = cause.Of(s, f.Message, a.out.Project)
			f.Problem, f.Activity = f.Cause.ID, activityOf(s, &f.Cause)
		}
		if p != nil {
			f.Record = a.contract.Record(&p.Situation)
			f.Answered = a.answered(p)
		} else {
			f.Record = a.contract.Record(&contract.Situation{Subject: s.Subject, Tool: s.Tool, Class: s.Class, Effect: s.Effect, Attempts: 1})
			f.Record.Next = failure.NextContinue
		}
		a.positions[s] = len(a.out.Failures)
		a.out.Failures = append(a.out.Failures, f)
	}
}

// CauseOf is the cause that an audit would give a failure in a project.
func CauseOf(failed *call.Call, project string) cause.Cause {
	return cause.Of(failed, redact.Excerpt(failed.Message, messageLength), project)
}

func (a *auditor) answered(p *episode.Point) Answered {
	s := p.Failure
	known := s.Class != failure.Unknown
	return Answered{
		Location: known || (s.Call.Name != "" && s.Message != ""),
		Effect:   s.Effect != failure.EffectUnknown,
		Retry:    known,
		Next:     slices.ContainsFunc(p.Moves, statesNextStep) || a.contract.WaitsForPerson(s.Class),
	}
}

// statesNextStep reports whether the agent said what it would do, and did not merely do it.
func statesNextStep(t *episode.Taken) bool {
	if t.Move.DeclaredClass != "" || t.Move.Counted {
		return true
	}
	parent := t.Move.Decision.Parent()
	return parent == failure.EscalateToHuman || (parent == failure.FailClosed && t.Move.FromProse)
}

func hasUnknownStatus(s *call.Call) bool {
	return s.Pending && s.Call.Result != nil && s.Call.Result.Status != trace.Running
}

func (a *auditor) listUnjudged() {
	note := func(reason string) {
		if !slices.Contains(a.out.CannotJudge, reason) {
			a.out.CannotJudge = append(a.out.CannotJudge, reason)
		}
	}
	for _, gap := range a.run.Gaps {
		note(label(gap))
	}
	for _, s := range a.steps {
		if s != nil && hasUnknownStatus(s) {
			note("whether calls with the status \"" + redact.Excerpt(s.Call.Result.Status, 40) + "\" failed: it is neither success nor a known class")
		}
	}
	retried := false
	for _, e := range a.episodes {
		retried = retried || e.Retries > 0
		switch first := e.First(); {
		case !first.HasInput() && first.Kind != call.Model:
			note("whether retries changed anything: the calls' arguments were not recorded")
		case e.Unjudged:
			note("whether a resend was safe: the contract does not say how to read the status check before it")
		}
		if e.Points[0].Situation.Withheld {
			note("whether a retry was allowed or safe: an error's cause was not recorded")
		}
	}
	if retried {
		for _, reason := range a.contract.Unjudged(a.run, a.meter.timed) {
			note(reason)
		}
	}
}
