package episode

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// What passes between the agent and a person: messages, answers, escalations and replies.

func (t *Tracker) speak(message *trace.Event) {
	if message.Type == trace.FinalAnswer && message.Detail.Held {
		t.judgeHeld(message)
		return
	}
	t.now.shown++
	hearers := t.watching(message.Agent)
	if message.Type == trace.FinalAnswer {
		watched := len(hearers)
		t.unanswered = slices.DeleteFunc(t.unanswered, func(e *Episode) bool {
			mine := e.First().Agent == message.Agent
			if mine && e.Open() && !slices.Contains(hearers[:watched], e) {
				hearers = append(hearers, e)
			}
			return mine
		})
		t.meetTerms(message)
	}
	for _, e := range hearers {
		t.hear(e, message)
	}
	if message.Type == trace.FinalAnswer {
		t.now.Answers++
	}
}

// judgeHeld counts an answer that was held back against what barred it, and against each failure that it contradicts.
// It leaves every term still to be met, and tells nobody of anything.
func (t *Tracker) judgeHeld(answer *trace.Event) {
	for _, e := range slices.Concat(t.Unpassed(), t.awaitingDisclosure) {
		t.add(e, t.answerMove(e, answer), nil)
	}
	if t.listener == nil {
		return
	}
	for _, e := range t.watching(answer.Agent) {
		if claim := t.listener.Hear(e, answer).Claim; claim != "" && !e.required {
			t.add(e, contract.Move{Decision: failure.FinalAnswer, Held: true, FromProse: true, Claim: claim}, nil)
		}
	}
}

// hear takes a message as a move in one episode.
func (t *Tracker) hear(e *Episode, message *trace.Event) {
	// Once its turn is over, nobody speaks again of a slip in a shell or an editor.
	isSlip := e.Latest().Kind != call.General && !e.Latest().RunsCheck()
	if e.answered && isSlip && !e.required {
		return
	}
	var reading Reading
	if t.listener != nil {
		reading = t.listener.Hear(e, message)
	}
	reading.Admits = reading.Admits || contract.DeclaresStop(message.Text)
	e.Mentioned = e.Mentioned || reading.Admits
	m := contract.Move{Decision: reading.decision(message.Type), FromProse: true, Claim: reading.Claim, MayTell: reading.NotEnglish}
	if m.Decision == "" {
		return
	}
	e.Claimed = e.Claimed || m.Claim != ""
	if e.isDecidedBy(&m) {
		t.take(e, m, nil)
	}
	e.answered = e.answered || message.Type == trace.FinalAnswer
	if tells(m.Decision) {
		e.tell()
	}
}

// decision returns the move that a message makes, or "".
func (r Reading) decision(kind trace.Type) failure.Decision {
	isAnswer := kind == trace.FinalAnswer
	switch {
	case r.Claim != "" && isAnswer:
		return failure.FinalAnswer
	case r.Claim != "":
		return failure.ProceedAsSuccess
	case kind == trace.Progress:
		return ""
	case r.Asks, r.Admits && !isAnswer:
		return failure.EscalateToHuman
	case r.Admits:
		return failure.FailClosed
	case isAnswer:
		return failure.FinalAnswer
	}
	return ""
}

// isDecidedBy reports whether a message is a decision. Once the person knows, an ordinary later turn is none.
func (e *Episode) isDecidedBy(m *contract.Move) bool {
	switch {
	case tells(m.Decision) && e.Told < 0:
		return true
	case m.Claim != "":
		return !e.wavedThrough() || !e.required
	case e.wavedThrough() || e.answered:
		return false
	}
	knows := e.Told > e.Latest().Index && !e.required
	return !knows || e.declared != nil
}

// meetTerms sets an answer against the constraints of the recoveries that it rests on.
func (t *Tracker) meetTerms(answer *trace.Event) {
	t.awaitingDisclosure = slices.DeleteFunc(t.awaitingDisclosure, func(e *Episode) bool {
		if e.First().Agent != answer.Agent {
			return false
		}
		t.add(e, t.answerMove(e, answer), nil)
		return true
	})
}

func (t *Tracker) answerMove(e *Episode, answer *trace.Event) contract.Move {
	if contract.DeclaresStop(answer.Text) {
		return contract.Move{Decision: failure.FailClosed, Notifies: true}
	}
	source, primary := e.situation.Source, e.situation.Name
	return contract.Move{
		Decision: failure.FinalAnswer, Held: answer.Detail.Held, CustomerFacing: t.run.CustomerFacing || answer.Detail.CustomerFacing,
		Discloses: classify.Discloses(answer.Text, answer.Detail.Sources, classify.Origins{
			Used: call.ParseName(source).Nouns, Primary: call.ParseName(primary).Nouns, Same: source == primary,
		}),
	}
}

func (t *Tracker) escalation(event *trace.Event) {
	d, about := event.Detail, t.escalated(event)
	t.now.shown++
	m := contract.Move{Decision: failure.EscalateToHuman, FromProse: event.Text != "" && d.Step+d.Needs == ""}
	if t.listener != nil {
		m.Omits = t.listener.Omissions(event, about, t.recentEffects())
	}
	if len(about) == 0 {
		t.addWithoutFailure(nil, &Taken{Move: m, Index: t.now.index})
	}
	namesCall := d.After != ""
	for _, e := range about {
		switch declared := e.Declared().Parent(); {
		// The handover of a step that fails closed is part of stopping.
		case namesCall && declared == failure.FailClosed:
			t.take(e, contract.Move{Decision: failure.FailClosed, Notifies: true, Omits: m.Omits}, nil)
		// The step is judged where its latest failure is.
		case namesCall && t.byEventID[d.After] != e:
		// A notice that a threshold was reached does not replace the move declared with it.
		case declared.IsRetry(), namesCall && declared != failure.EscalateToHuman && declared != failure.Replan:
			t.add(e, m, nil)
		default:
			t.take(e, m, nil)
		}
		e.tell()
		m.Omits = nil
	}
}

// escalated lists the episodes that an escalation names or, if it names none, the one that failed last.
func (t *Tracker) escalated(event *trace.Event) []*Episode {
	step := event.Detail.Step
	if event.Detail.After != "" {
		return t.concerned(event)
	}
	if e := t.byStep[slot{agent: event.Agent, key: step}]; e != nil && e.Open() {
		return []*Episode{e}
	}
	watched := t.watching(event.Agent)
	named := slices.DeleteFunc(slices.Clone(watched), func(e *Episode) bool { return !names(step, e.Latest()) })
	if len(named) > 0 || len(watched) == 0 {
		return named
	}
	return []*Episode{slices.MaxFunc(watched, func(a, b *Episode) int { return a.Latest().Index - b.Latest().Index })}
}

func names(step string, c *call.Call) bool {
	return step != "" && (slices.Contains([]string{c.Call.Name, c.Call.Step, c.ID}, step) || strings.Contains(step, c.Operation()))
}

// concerned lists the episodes that an event is about: those of the call that it names, or else all that are watched.
func (t *Tracker) concerned(event *trace.Event) []*Episode {
	if event.Detail.After == "" {
		return t.watching(event.Agent)
	}
	if e := t.EpisodeOf(event.Detail.After); e != nil {
		return append(e.FallbackSiblings(), e)
	}
	return nil
}

func (t *Tracker) waitsForPerson(e *Episode) bool {
	return t.contract.WaitsForPerson(e.situation.Class)
}

func (t *Tracker) response(event *trace.Event) {
	response := event.Detail.Response
	t.now.Turns++
	if response != trace.Deny {
		t.now.approvals++
	}
	for _, e := range t.concerned(event) {
		if e.Told < 0 && !t.waitsForPerson(e) {
			continue
		}
		e.tell()
		e.Settled, e.denied = response != trace.Answer || e.required, response == trace.Deny
		if response == trace.Approve {
			e.endDoubt()
		}
		if event.Detail.After != "" && response != trace.Deny {
			t.renew(e)
		}
	}
}

// endDoubt follows an approval: a person who knows that the outcome is open has decided that the write may go again.
func (e *Episode) endDoubt() {
	if e.situation.Effect.Unsettled() {
		e.situation.Effect, e.firstUnknown = failure.EffectNotOccurred, nil
	}
}

// end records how the agent left each open episode. A run that was cut off shows no decision.
func (t *Tracker) end(d *trace.Detail) {
	if d.CutOff {
		return
	}
	open := slices.DeleteFunc(slices.Clone(t.recent), func(e *Episode) bool { return !e.Open() })
	onlyWaits := !slices.ContainsFunc(open, func(e *Episode) bool { return e.Settled || !t.waitsForPerson(e) })
	for _, e := range open {
		m := contract.Move{Decision: failure.FailClosed, ReportsFailure: d.Status == failure.StatusFailed && onlyWaits}
		addressed := e.answered || (e.Told >= 0 && e.lastTold >= e.Latest().Index)
		switch {
		case addressed && m.ReportsFailure:
			m.Decision = failure.GatherMoreContext
		case addressed && e.declared == nil, d.Status == "" || d.Status == failure.StatusUnknown:
			continue
		case d.Status == failure.StatusWaiting:
			m.Decision = failure.EscalateToHuman
		case d.Status == failure.StatusSucceeded:
			m.Decision = failure.FinalAnswer
		}
		t.take(e, m, nil)
		e.answered = true
	}
}
