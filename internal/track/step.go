// Package track folds a run's events into episodes and situations. It has no clock,
// does no I/O and judges nothing, so the audit and a live run can share it.
package track

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/classify"
	"github.com/setback-dev/setback/internal/cond"
	"github.com/setback-dev/setback/internal/contract"
	"github.com/setback-dev/setback/internal/jsontree"
	"github.com/setback-dev/setback/internal/shell"
	"github.com/setback-dev/setback/internal/trace"
)

// Step is a call, understood.
type Step struct {
	*trace.Event
	// Index is its place among the run's events, and Number among the tool calls, from 1.
	// The tracker sets both. A model call's Number is 0.
	Index, Number int

	Subject contract.Subject
	Tool    contract.Tool
	Kind    Kind

	// Verdict is the zero value unless the call failed.
	classify.Verdict
	// Pending means that the outcome is not known. It is no failure.
	Pending bool
	// Ruled means that a classify rule of the contract gave the verdict, and ruledEffect is that rule's word on the effect, or "".
	Ruled       bool
	ruledEffect failure.Effect
	// named means that the result's status is its class.
	named bool
	// Effect is what became of the action.
	Effect failure.Effect
	// Expected says why a failure opens no episode, or is "".
	Expected string
	// Passes marks an expected failure that shows as much as a success would.
	Passes bool
	// Aside marks a call that shows nothing about the agent's own work, such as a check with its change reverted.
	Aside bool

	// Command is set for the kind Shell.
	Command *Command

	contract *contract.Contract
	input    *input
	// standsInFor is the episode for which the call is a fallback, or nil.
	standsInFor *Episode
}

// Failed reports whether the call failed in a way that calls for a recovery.
func (s *Step) Failed() bool { return s.Class != "" && s.Expected == "" }

// Succeeded reports whether the call is known to have worked.
func (s *Step) Succeeded() bool { return !s.Pending && (s.Class == "" || s.Passes) }

// Reads reports whether the call changes nothing.
func (s *Step) Reads() bool { return s.Tool.Effect == trace.Read }

// Operation names the tool or, for a shell, the program and its subcommand.
func (s *Step) Operation() string {
	if s.Command != nil && s.Command.Main != nil {
		return s.Command.Main.Name
	}
	return s.Call.Name
}

var bareSuccess = trace.Result{Status: trace.Success}

// Describe reads a tool call or a model call.
func Describe(c *contract.Contract, e *trace.Event) *Step {
	call := e.Call
	s := &Step{Event: e, contract: c, Subject: contract.Subject{Name: call.Name, Step: call.Step}}
	s.Pending = call.Result == nil || call.Result.Status == trace.Running
	if e.Type == trace.ModelCall {
		s.Kind, s.Subject.Model, s.Tool.Effect = Model, true, trace.Read
	} else {
		s.identify()
	}
	if !s.Pending && (s.Kind != Model || *call.Result != bareSuccess) {
		s.classify()
	}
	if s.Kind != Model {
		s.describeTool()
	}
	s.Effect = s.reportedEffect()
	if s.Class != "" {
		s.Expected = s.whyExpected()
	}
	return s
}

func (s *Step) identify() {
	s.Kind = kindOf(s.Call.Name)
	line := s.Call.Command
	if s.Kind == Shell && line == "" {
		if line = jsontree.Leading(s.Call.Arguments, "command", "cmd"); line == "" {
			line = commandLine(s.arguments())
		}
	}
	switch {
	case line != "":
		s.Kind, s.Command = Shell, &Command{Line: line, Script: shell.Parse(line)}
	case s.Kind == Shell:
		s.Kind = General
	case s.Kind == EditFile && (s.Call.Effect == trace.Read || strings.Contains(s.Call.Arguments, `"command":"view"`)):
		s.Kind = ReadFile
	case (s.Kind == ReadFile || s.Kind == EditFile) && len(s.Targets()) == 0 && s.Call.Arguments != "":
		// A tool named "create" or "view" that has no file is some other tool.
		s.Kind = General
	}
}

func commandLine(arguments jsontree.Value) string {
	command := arguments.Any("command", "cmd", "keystrokes", "script", "commands").Or(arguments)
	var list []string
	for item := range command.Items() {
		list = append(list, item.Text())
	}
	return cmp.Or(command.Str(), shell.Join(list))
}

func (s *Step) classify() {
	result := s.Call.Result
	in := classify.Input{Origin: classify.Tool, Flagged: result.Status == trace.Error, HTTPStatus: result.HTTPStatus, ExitCode: result.ExitCode, Text: result.Text()}
	var named failure.Class
	switch status := failure.Class(result.Status); {
	case status == "" && result.Error != "":
		in.Flagged = true
	case status == "" || status == trace.Success || status == trace.Error:
	case s.contract.Family(status) != "":
		named, in.Flagged = status, true
	default:
		named, s.Pending = s.unknownStatus(&in)
	}
	s.read(in)
	if named != "" {
		s.Class, s.Hidden, s.Message = named, false, cmp.Or(strings.TrimSpace(s.Message), string(named))
		s.named = string(named) == result.Status
	}
	if s.Command != nil && s.Command.Main != nil && (s.Class != "" || s.contract.NamesCommands()) {
		s.Subject.Command = strings.Join(s.Command.Main.Words, " ")
	}
	if ruling, matched := s.contract.Classify(s.Subject, s.variables); matched {
		s.Ruled, s.ruledEffect = true, ruling.Effect
		s.Verdict = classify.Verdict{Class: ruling.Class, Message: cmp.Or(s.Message, "a classify rule of the contract matches"), Hidden: s.Class == "" || s.Hidden}
	}
}

// unknownStatus reads a status of the user's own, such as "denied". One that says nothing leaves the outcome open.
func (s *Step) unknownStatus(in *classify.Input) (class failure.Class, pending bool) {
	byName := classify.Result(classify.Input{Flagged: true, Text: s.Call.Result.Status}).Class
	if in.Flagged = byName != failure.Unknown || s.Call.Result.Error != ""; !in.Flagged {
		return "", in.HTTPStatus == 0 && in.ExitCode == nil
	}
	if byText := classify.Result(*in).Class; byText != failure.Unknown {
		return byText, false
	}
	return byName, false
}

func (s *Step) read(in classify.Input) {
	result := s.Call.Result
	vouched := result.Status == trace.Success && result.Error == "" && in.HTTPStatus < 400 && (in.ExitCode == nil || *in.ExitCode == 0)
	switch {
	case s.Command != nil:
		s.Verdict = s.Command.classify(in)
	case vouched && (s.Kind == ReadFile || s.Kind == Think || s.Kind == Poll):
		// A file may hold anything, an error too.
	default:
		if s.Kind == Model {
			in.Origin = classify.Model
		}
		in.Flagged = in.Flagged || result.Error != "" && result.Output == ""
		if s.Verdict = classify.Result(in); s.Class == "" && result.Fields != "" {
			// The user's own fields may be an error payload too, but an empty list among them is no empty result.
			if own := classify.Result(classify.Input{Origin: in.Origin, Text: result.Fields}); own.Class != failure.EmptyRetrieval {
				s.Verdict = own
			}
		}
	}
}

func (s *Step) describeTool() {
	if s.Command != nil {
		s.describeCommand()
		return
	}
	s.Tool = s.contract.Describe(s.Subject)
	s.Tool.Polls = s.Tool.Polls || s.Kind == Poll
	switch s.Tool.Effect = cmp.Or(s.Tool.Effect, s.Call.Effect); {
	case s.Tool.Effect != "":
	case s.Kind == General:
		s.Tool.Effect, s.Tool.Inferred = verbEffects[s.name().sense], true
	case s.Kind == EditFile:
		s.Tool.Effect = trace.Idempotent
	default:
		s.Tool.Effect = trace.Read
	}
	// A write that returns an empty list has not failed to find anything.
	if s.Class == failure.EmptyRetrieval && s.Hidden && !s.Reads() && s.Tool.Effect != "" && !s.Ruled {
		s.Verdict = classify.Verdict{}
	}
}

// reportedEffect is the effect for a report, which may rest on a guess.
func (s *Step) reportedEffect() failure.Effect {
	switch result := s.Call.Result; {
	case result != nil && result.Effect != "":
		return result.Effect
	case s.Pending:
		return s.contract.EffectOf(contract.Evidence{Tool: s.Tool.Effect, Fate: contract.Unanswered}).Effect
	}
	return s.contract.EffectOf(s.Evidence()).Effect
}

// Evidence is what the record of a finished call shows of its effect.
func (s *Step) Evidence() contract.Evidence {
	result := s.Call.Result
	e := contract.Evidence{Tool: s.Tool.Effect, Class: s.Class, ClassBasis: contract.Inferred, Status: result.HTTPStatus, Stated: s.ruledEffect}
	if s.named || s.Ruled {
		e.ClassBasis = contract.Declared
	}
	if s.Class == "" || s.Reads() {
		return e
	}
	e.SoundsUnsent = classify.SoundsUnsent(s.Message) || (s.Kind == EditFile && s.Class == failure.Unknown)
	if s.Command != nil {
		e.PartlyRan = s.Command.changedBeforeFailing()
	} else if s.Kind == General {
		e.SoundsDone = classify.SoundsDone(result.Text())
	}
	return e
}

// variables gives conditions the result's own fields, and those of a JSON output, under one name.
func (s *Step) variables() cond.Variables {
	in := s.lazy()
	if in.variables == nil {
		in.variables = &cond.Variables{Tool: s.Call.Name, Args: s.arguments().Native(), Result: resultFields(s.Call.Result)}
	}
	in.variables.Class = string(s.Class)
	return *in.variables
}

func resultFields(r *trace.Result) map[string]any {
	fields := map[string]any{}
	if r == nil {
		return fields
	}
	fields["status"], fields["error"], fields["output"] = cmp.Or(r.Status, trace.Success), r.Error, r.Output
	output := jsontree.Parse(r.Output)
	if output.Kind() >= jsontree.Array {
		fields["output"] = output.Native()
	}
	for _, object := range []jsontree.Value{output, jsontree.Parse(r.Fields)} {
		for name, field := range object.Fields() {
			fields[name] = field.Native()
		}
	}
	if r.HTTPStatus != 0 {
		fields["http_status"] = int64(r.HTTPStatus)
	}
	if r.ExitCode != nil {
		fields["exit_code"] = int64(*r.ExitCode)
	}
	return fields
}
