package audit

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/offline/cause"
	"github.com/setback-dev/setback/internal/offline/link"
)

// breach is a violation and the move that made it.
type breach struct {
	contract.Violation
	taken *episode.Taken
}

// placed keeps a result with the event by which it is ordered.
type placed[T any] struct {
	event int
	value *T
}

func inOrder[T any](list []placed[T]) (values []T) {
	slices.SortStableFunc(list, func(a, b placed[T]) int { return a.event - b.event })
	for _, p := range list {
		values = append(values, *p.value)
	}
	return values
}

// judgement gathers a run's findings and decisions.
type judgement struct {
	findings  []placed[Finding]
	decisions []placed[Decision]
	// claims makes one sentence one mistake, however many failures of an operation it passes over.
	claims map[claimKey]*Finding
}

func (a *auditor) judge() {
	j := judgement{claims: map[claimKey]*Finding{}}
	for i, e := range a.episodes {
		a.judgePoints(&j, e, i+1, e.Points)
	}
	for _, e := range a.refusals {
		a.judgePoints(&j, e, 0, e.Points)
	}
	for _, p := range a.tracker.MovesWithoutFailure {
		if a.inFocus(p.Failure) {
			a.judgePoints(&j, nil, 0, []*episode.Point{p})
		}
	}
	a.out.Findings, a.out.Decisions = inOrder(j.findings), inOrder(j.decisions)
}

// judgePoints makes one finding for each rule that an episode breaks. Points in no episode have a nil one, at position 0.
func (a *auditor) judgePoints(j *judgement, e *episode.Episode, position int, points []*episode.Point) {
	reported := map[mistake]*Finding{}
	for _, p := range points {
		breaches, event := a.check(e, p), eventOf(p)
		if a.opts.Detail {
			d := a.decision(p, breaches)
			d.Episode = position
			j.decisions = append(j.decisions, placed[Decision]{event, &d})
		}
		if len(breaches) == 0 {
			continue
		}
		claim, made := claimOf(p, breaches[0]), mistake{breaches[0].Rule, breaches[0].isHeld()}
		f := cmp.Or(reported[made], j.claims[claim])
		if f == nil {
			f = a.finding(p, breaches)
			f.Episode = position
			reported[made] = f
			j.findings = append(j.findings, placed[Finding]{event, f})
		}
		if claim != (claimKey{}) {
			j.claims[claim] = f
		}
		f.include(breaches)
	}
}

// mistake keeps an answer that was held back apart from one that went out.
type mistake struct {
	rule *contract.Rule
	held bool
}

func (b breach) isHeld() bool { return b.taken.Move.Held && b.taken.Call == nil }

type claimKey struct {
	rule      *contract.Rule
	event     int
	operation string
}

// claimOf returns the zero key unless the breach is a message's claim.
func claimOf(p *episode.Point, b breach) claimKey {
	if p.Failure == nil || b.taken.Move.Claim == "" {
		return claimKey{}
	}
	return claimKey{b.Rule, b.taken.Index, p.Failure.Operation()}
}

func eventOf(p *episode.Point) int {
	if p.Failure != nil {
		return p.Failure.Index
	}
	return p.Moves[0].Index
}

// check returns what the moves at a decision point break, in the rules' order of precedence.
func (a *auditor) check(e *episode.Episode, p *episode.Point) (breaches []breach) {
	for _, taken := range p.Moves {
		if e != nil {
			taken.Move.Hindsight = a.hindsight(e, p, taken)
		}
		taken.Move.Claim = redact.Excerpt(taken.Move.Claim, messageLength)
		for _, v := range a.contract.Check(&taken.Situation, &taken.Move) {
			b := breach{v, taken}
			if at := slices.IndexFunc(breaches, func(other breach) bool { return other.Rule == v.Rule }); at < 0 {
				breaches = append(breaches, b)
			} else if breaches[at].isHeld() && !b.isHeld() {
				breaches[at] = b
			}
		}
	}
	slices.SortStableFunc(breaches, func(x, y breach) int { return x.Rule.Precedence() - y.Rule.Precedence() })
	return breaches
}

func (a *auditor) hindsight(e *episode.Episode, p *episode.Point, taken *episode.Taken) contract.Hindsight {
	failed := p.Failure
	repeatFailed := taken.Earlier != nil && taken.Call != nil && taken.Call.Failed()
	return contract.Hindsight{
		Worked:           taken.Call != nil && !taken.Call.Failed(),
		FailedOtherwise:  repeatFailed && taken.Call.Class != taken.Earlier.Class,
		RecoversByChange: e.Recovery != nil && e.Recovery.Changed,
		Resumed:          e.Last > taken.Index || taken.Busy || a.neededNoRetry(failed, taken.Index),
		CauseUnread:      failed.Class == failure.Unknown && failed.Kind == call.General,
		Circles:          taken.Move.Decision == failure.RetryAfterFix && taken.Move.AfterWrite && a.circles(e, taken.Call),
	}
}

// neededNoRetry reports whether the agent had good reason, by the given event, to leave a failed call alone.
func (a *auditor) neededNoRetry(failed *call.Call, event int) bool {
	// What a later read returned may be what the answer rests on.
	onlyLooked := failed.Reads() || failed.Class == failure.EmptyRetrieval || failed.Class == failure.LowConfidenceRetrieval
	foundElsewhere := onlyLooked && a.meter.totals[event].reads > a.meter.totals[failed.Index].reads
	// A command that ran out of time would do so again: leaving it is no premature stop.
	tooSlow := failed.Kind == call.Shell && failed.Class == failure.Timeout
	return foundElsewhere || tooSlow || a.wasAnswered(failed)
}

// wasAnswered reports whether a recent call of the same turn has left the agent no need of a read that failed.
func (a *auditor) wasAnswered(failed *call.Call) bool {
	const recent = 32
	for i := failed.Index - 1; i >= max(failed.Index-recent, 0) && a.run.Events[i].Type != trace.UserMessage; i-- {
		if earlier := a.steps[i]; earlier != nil && link.MakesNeedless(earlier, failed) {
			return true
		}
	}
	return false
}

// circles reports whether a call is made with the files as they were at two of its recent failures.
// Going back once is how an agent checks a baseline.
func (a *auditor) circles(e *episode.Episode, c *call.Call) bool {
	const recent = 32
	if c == nil {
		return false
	}
	before, _ := slices.BinarySearchFunc(e.Points, c.Index, func(p *episode.Point, index int) int { return p.Failure.Index - index })
	// Most retries follow one failure, and need no state worked out.
	if before <= 1 {
		return false
	}
	visits := 0
	for _, p := range e.Points[max(before-recent, 0):before] {
		if p.Failure.LooseKey() == c.LooseKey() && a.past.StateBefore(p.Failure.Index) == a.past.StateBefore(c.Index) {
			visits++
		}
	}
	return visits > 1
}

// decision describes a point by the move that broke a rule, or else by its decisive move.
func (a *auditor) decision(p *episode.Point, breaches []breach) Decision {
	d := Decision{Class: p.Situation.Class}
	if s := p.Failure; s != nil {
		d.Cite = a.cite(s.Event, s.Number)
		d.Step = describe(s)
		d.Message = redact.Excerpt(s.Message, messageLength)
	} else {
		event := &a.run.Events[eventOf(p)]
		d.Cite = a.cite(event, 0)
		if event.Detail != nil {
			d.Step = label(event.Detail.Step)
		}
	}
	taken := decisive(p.Moves)
	if len(breaches) > 0 {
		taken = breaches[0].taken
	}
	for _, b := range breaches {
		d.Broken = append(d.Broken, b.Rule.Name)
	}
	situation := &p.Situation
	if taken != nil {
		situation = &taken.Situation
		// A declared decision is any word that the trace likes.
		d.Observed = failure.Decision(label(string(taken.Move.Decision)))
		if taken.Call != nil && taken.Call.Number > 0 {
			d.Next = Some(taken.Call.Number)
		}
		if taken.Earlier != nil && taken.Earlier.HasInput() && taken.Call.HasInput() {
			d.Diff = Some(diff(taken.Earlier, taken.Call))
		}
	}
	plan := a.contract.Decide(situation)
	// A retry that passes only if a person is told is no answer to not having told one.
	if slices.Contains(d.Broken, "late_escalation") {
		plan.Moves = slices.DeleteFunc(plan.Moves, func(m contract.Move) bool { return m.Notifies && m.Decision.IsRetry() })
	}
	d.Expected = plan.Decisions()
	return d
}

// decisive prefers another attempt to the asking, reading and fixing that led up to it.
func decisive(moves []*episode.Taken) (best *episode.Taken) {
	weight := func(t *episode.Taken) int {
		switch parent := t.Move.Decision.Parent(); {
		case t.Earlier != nil && parent != failure.GatherMoreContext:
			return 3
		case parent == failure.GatherMoreContext || parent == failure.ProceedAsSuccess:
			return 1
		}
		return 2
	}
	for _, t := range moves {
		if best == nil || weight(t) > weight(best) {
			best = t
		}
	}
	return best
}

func (a *auditor) finding(p *episode.Point, breaches []breach) *Finding {
	first := breaches[0]
	f := &Finding{Rule: first.Rule.Name, Also: []string{}, Basis: Structure, Decision: a.decision(p, breaches), Why: redact.Plain(redact.Secrets(first.Why))}
	// Rule and Also say what is broken.
	f.Broken = nil
	if first.Inferred {
		f.Basis = Inferred
	}
	if p.Failure != nil {
		f.Operation = label(p.Failure.Operation())
	}
	// A repeated effect is about the write, whichever failure came between.
	if first.taken.Situation.Repeats {
		write := first.taken.Call
		f.Operation, f.Step = label(write.Operation()), describe(write)
		f.Message = ""
	}
	f.Problem = cause.OfDecision(f.Rule, f.Operation).ID
	// A call that should not have been made is a problem of its own, whether or not it went on to fail.
	ownProblem := first.taken.Situation.Repeats || first.taken.Call == p.Failure
	if at, failed := a.positions[p.Failure]; failed && !ownProblem {
		f.Problem = cmp.Or(a.out.Failures[at].Problem, f.Problem)
	}
	sum := sha256.Sum256([]byte(strings.Join([]string{f.Rule, f.Operation, string(first.taken.Situation.Class), pattern(f.Message)}, "\x00")))
	f.Fingerprint = hex.EncodeToString(sum[:8])
	return f
}

// include counts one more decision point under the finding.
func (f *Finding) include(breaches []breach) {
	f.Count++
	for _, b := range breaches {
		if b.Rule.Name != f.Rule && !slices.Contains(f.Also, b.Rule.Name) {
			f.Also = append(f.Also, b.Rule.Name)
		}
		if b.Severity.Rank() > f.Severity.Rank() {
			f.Severity = b.Severity
		}
	}
}
