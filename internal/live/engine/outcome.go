package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Everything here needs the run's lock.

// nestedMark is the result field of an attempt that ended because a step inside it stopped.
const nestedMark = `{"nested_failure":true}`

// event is the current attempt, without a result.
func (s *Step) event() *trace.Event {
	call := &trace.Call{Name: s.tool, ArgumentsHash: s.Fingerprint, Step: s.label}
	if call.Arguments = s.arguments; len(s.arguments) > trace.MaxText {
		call.Arguments = trace.ClipJSON(jsontree.Parse(s.arguments))
	}
	if s.entry != nil && s.entry.Retention > 0 {
		call.IdempotencyKey = s.entry.Key
	}
	e := &trace.Event{Type: trace.ModelCall, Time: s.sent, Call: call}
	if !s.call.Model {
		e.Type, call.Effect = trace.ToolCall, s.effect()
	}
	return e
}

// probe is the current attempt as the tracker would see it.
func (s *Step) probe() *call.Call { return s.run.describe(s.event()) }

// describe classifies an outcome, and makes the event say outright whatever an audit could not work out from it.
func (s *Step) describe(o *Outcome) *call.Call {
	s.expand()
	c := s.run.guard.contract
	s.latest = attempt{Outcome: *o}
	o = &s.latest.Outcome
	if o.Output == "" && o.Value != nil {
		encoded, err := json.Marshal(o.Value)
		if o.Output = string(encoded); err != nil && (s.entry != nil || s.call.Keep) {
			s.run.fault = fmt.Errorf("the result of %s cannot be written as JSON, so a resumed run will not have it: %w", s.tool, err)
		}
	}
	s.dropInvalidWords(o)
	result := &trace.Result{Status: trace.Success, Error: trace.Clip(o.Error), Output: trace.ClipOutput(o.Output), HTTPStatus: o.HTTPStatus}
	if nested, found := errors.AsType[*failure.Error](o.Cause); found && nested.Run == s.run.header.ID {
		s.latest.nested, o.Class, result.Fields = nested, cmp.Or(o.Class, nested.Class), nestedMark
		// The whole of its text would grow with each level.
		result.Error = cmp.Or(nested.Message, nested.Reason)
	}
	classDeclared := o.Class != ""
	if o.Failed || o.HTTPStatus >= 400 {
		result.Status = trace.Error
		if o.Class == "" && len(o.Headers) > 0 {
			in := classify.Input{Origin: classify.Tool, Flagged: true, HTTPStatus: o.HTTPStatus, Headers: o.Headers, Text: result.Text()}
			if s.call.Model {
				in.Origin = classify.Model
			}
			if v := classify.Result(in); !v.Learned {
				o.Class = v.Class
			}
		}
	}
	result.Status = cmp.Or(string(o.Class), result.Status)

	e := s.event()
	e.ID, e.Duration, e.Tokens, e.Cost, e.Call.Result = s.run.nextID(), s.run.guard.clock.Now().Sub(s.sent), o.Tokens, o.Cost, result
	step := call.Describe(c, e)
	// A program says when it has failed. Only a model is left to read that from a result.
	readFromResult := step.Class != "" && result.Status == trace.Success && !step.Ruled
	if readFromResult && !s.call.ByModel && !s.isCheck {
		result.Fields, result.Output = `{"value":`+cmp.Or(jsontree.Parse(result.Output).JSON(), jsontree.Quote(result.Output))+`}`, ""
		step = call.Describe(c, e)
	}
	if step.Class != "" && !step.Hidden && !step.Ruled {
		result.Status = string(step.Class)
	}
	s.latest.step, s.latest.finding = step, c.EffectOf(s.evidenceIn(step, classDeclared))
	o.Effect = s.latest.finding.Proven()
	// Doubt about a tool that nobody described is left out, so that an audit can still go by its name.
	unsaid := s.effect() == trace.Read || (s.effect() == "" && o.Effect.Unsettled())
	if step.Class != "" && !unsaid {
		result.Effect, step.Effect = o.Effect, o.Effect
	}
	return step
}

// dropInvalidWords takes a class or an effect that does not exist as saying nothing for certain.
func (s *Step) dropInvalidWords(o *Outcome) {
	if o.Class != "" && s.run.guard.contract.Family(o.Class) == "" {
		s.run.fault = fmt.Errorf("%s gave the class %q, which is neither built in nor in the contract", s.tool, masked(string(o.Class)))
		o.Failed, o.Class = true, ""
	}
	if o.Effect != "" && !slices.Contains(trace.Effects(), o.Effect) {
		s.run.fault = fmt.Errorf("%s gave the effect %q, which is not occurred, not_occurred, partial or unknown, so it counts as unknown", s.tool, masked(string(o.Effect)))
		o.Effect = failure.EffectUnknown
	}
}

// evidenceIn adds what only the live run saw to what the latest attempt's record shows.
func (s *Step) evidenceIn(step *call.Call, classDeclared bool) contract.Evidence {
	e, o := step.Evidence(), &s.latest.Outcome
	e.Tool, e.Fate, e.Stated = s.effect(), o.Fate, cmp.Or(o.Effect, e.Stated)
	if !classDeclared && !step.Ruled {
		e.ClassBasis = contract.Inferred
	}
	e.InnerStepFailed, e.ByFunction = s.latest.nested != nil, s.call.ByFunction
	e.HasCheck, e.CanCheck = s.spec.tool.Verify != nil, s.hasCheck() && !o.Final
	return e
}

// soft reports whether a result is a failure only by our own reading, and so is passed on as it is.
func (s *Step) soft(step *call.Call) bool {
	return step.Hidden && !step.Ruled && (s.effect() == "" || step.Class == failure.EmptyRetrieval)
}

// judge records the latest attempt and decides what follows it.
func (s *Step) judge(ctx context.Context) Next {
	r, step := s.run, s.latest.step
	s.spend(&s.latest.Outcome)
	r.emit(step.Event, step)
	if e := r.tracker.EpisodeOf(step.ID); e != nil || step.Class == "" {
		s.episode = e
	}
	foundNothing := step.Class == failure.NotFound || step.Class == failure.EmptyRetrieval
	switch {
	case step.Class == "", s.isCheck && foundNothing:
		return Next{Action: Done}
	case step.Failed():
		s.beginRecovery()
		return s.choose(ctx)
	case s.atRisk():
		// Nobody can have expected not to know whether a write took effect.
		s.then = s.admit
		return Next{Action: Pause}
	case step.Hidden && !step.Ruled:
		return Next{Action: Done}
	}
	f := s.failure(s.bareSituation())
	f.Record.Next, f.Reason, f.Lifts = failure.NextContinue, "This failure is expected: "+step.Expected+".", "Take it as the answer."
	return Next{Action: Stop, Failure: f}
}

func (r *Run) describe(e *trace.Event) *call.Call { return call.Describe(r.guard.contract, e) }
