package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// An attempt as an event of the trace.

// event is the current attempt, without a result.
func (s *Step) event() *trace.Event {
	sent := &trace.Call{Name: s.tool, Arguments: s.sentArguments(), ArgumentsHash: s.Fingerprint, Step: s.label}
	if len(sent.Arguments) > trace.MaxText {
		sent.Arguments = trace.ClipJSON(jsontree.Parse(sent.Arguments))
	}
	if s.entry != nil && s.entry.Retention > 0 {
		sent.IdempotencyKey = s.entry.Key
	}
	if s.spec.Model {
		return &trace.Event{Type: trace.ModelCall, Time: s.sent, Call: sent}
	}
	sent.Effect = s.effect()
	return &trace.Event{Type: trace.ToolCall, Time: s.sent, Call: sent}
}

// probe is the current attempt as the tracker would see it.
func (s *Step) probe() *call.Call { return s.run.describe(s.event()) }

func (r *Run) describe(e *trace.Event) *call.Call { return call.Describe(r.guard.contract, e) }

func (o *Outcome) reportsError() bool { return o.Failed || o.HTTPStatus >= http.StatusBadRequest }

// describe makes an outcome the step's latest, and its event say outright whatever an audit could not work out from it.
func (s *Step) describe(reported *Outcome) *call.Call {
	s.expand()
	s.latest = attempt{Outcome: *reported}
	o := &s.latest.Outcome
	s.encodeValue(o)
	s.dropInvalidWords(o)
	if inner, found := errors.AsType[*failure.Error](o.Cause); found && inner.Run == s.run.header.ID {
		s.latest.inner = inner
		o.Class = cmp.Or(o.Class, inner.Class)
	}
	classDeclared := o.Class != ""
	result := s.resultOf(o)

	e := s.event()
	e.ID, e.Duration = s.run.nextID(), s.now().Sub(s.sent)
	e.Tokens, e.Cost = o.Tokens, o.Cost
	e.Call.Result = result
	described := s.run.describe(e)
	// A program says when it has failed. Only a model is left to read that from a result.
	readFromResult := described.Class != "" && result.Status == trace.Success && !described.Ruled
	if readFromResult && !s.spec.ByModel && !s.isCheck {
		result.Fields = `{"value":` + cmp.Or(jsontree.Parse(result.Output).JSON(), jsontree.Quote(result.Output)) + `}`
		result.Output = ""
		described = s.run.describe(e)
	}
	if described.Class != "" && !described.Hidden && !described.Ruled {
		result.Status = string(described.Class)
	}
	s.latest.call = described
	s.latest.finding = s.contract().EffectOf(s.evidenceIn(described, classDeclared))
	o.Effect = s.latest.finding.Proven()
	// Doubt about a tool that nobody described is left out, so that an audit can still go by its name.
	unsaid := s.effect() == trace.Read || (s.effect() == "" && o.Effect.Unsettled())
	if described.Class != "" && !unsaid {
		result.Effect, described.Effect = o.Effect, o.Effect
	}
	return described
}

func (s *Step) encodeValue(o *Outcome) {
	if o.Output != "" || o.Value == nil {
		return
	}
	encoded, err := json.Marshal(o.Value)
	o.Output = string(encoded)
	if willBeStored := s.entry != nil || s.spec.Keep; err != nil && willBeStored {
		s.run.report(fmt.Errorf("the result of %s cannot be written as JSON, so a resumed run will not have it: %w", s.tool, err))
	}
}

// dropInvalidWords takes a class or an effect that does not exist as saying nothing for certain.
func (s *Step) dropInvalidWords(o *Outcome) {
	if o.Class != "" && !s.contract().Knows(o.Class) {
		s.run.report(fmt.Errorf("%s gave the class %q, which is neither built in nor in the contract", s.tool, masked(string(o.Class))))
		o.Failed, o.Class = true, ""
	}
	if o.Effect != "" && !slices.Contains(trace.Effects(), o.Effect) {
		s.run.report(fmt.Errorf("%s gave the effect %q, which is not occurred, not_occurred, partial or unknown, so it counts as unknown", s.tool, masked(string(o.Effect))))
		o.Effect = failure.EffectUnknown
	}
}

func (s *Step) resultOf(o *Outcome) *trace.Result {
	result := &trace.Result{Status: trace.Success, Error: trace.Clip(o.Error), Output: trace.ClipOutput(o.Output), HTTPStatus: o.HTTPStatus, ExitCode: o.ExitCode}
	if inner := s.latest.inner; inner != nil {
		result.NestedFailure = true
		// The whole of its text would grow with each level.
		result.Error = cmp.Or(inner.Message, inner.Reason)
	}
	if o.reportsError() {
		result.Status = trace.Error
		// The trace has no place for headers, so it gets the class that they show.
		if o.Class == "" && len(o.Headers) > 0 {
			o.Class = s.classByHeaders(o, result.Text())
		}
	}
	result.Status = cmp.Or(string(o.Class), result.Status)
	return result
}

func (s *Step) classByHeaders(o *Outcome, text string) failure.Class {
	in := classify.Input{Origin: classify.Tool, Flagged: true, HTTPStatus: o.HTTPStatus, Headers: o.Headers, Text: text}
	if s.spec.Model {
		in.Origin = classify.Model
	}
	if verdict := classify.Result(in); !verdict.Learned {
		return verdict.Class
	}
	return ""
}

// evidenceIn adds what only the live run saw to what the latest attempt's record shows.
func (s *Step) evidenceIn(described *call.Call, classDeclared bool) contract.Evidence {
	e, o := described.Evidence(), &s.latest.Outcome
	e.Tool, e.Fate = s.effect(), o.Fate
	e.Stated = cmp.Or(o.Effect, e.Stated)
	if !classDeclared && !described.Ruled {
		e.ClassBasis = contract.Inferred
	}
	e.InnerStepFailed, e.ByFunction = s.latest.inner != nil, s.spec.ByFunction
	e.HasCheck, e.CanCheck = s.profile.tool.Verify != nil, s.canCheck() && !o.Final
	return e
}
