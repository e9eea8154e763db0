// Package call describes one call: what it is for, what it was given and how it ended.
// It looks at no other call, so the audit and a live run describe a call alike.
package call

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Call is a tool call or a model call, understood.
type Call struct {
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
	// statusIsClass means that the result's status names its class.
	statusIsClass bool
	// Held means that Setback's own diagnosis in the result says that the call was not sent. Only Review reads that.
	Held bool
	// Released means that Setback had held the call, and that it was then sent. Only a review sets it.
	Released bool
	// inReview means that the call is being reviewed, not made.
	inReview bool
	// Effect is what became of the action.
	Effect failure.Effect
	// Expected says why a failure opens no episode, or is "".
	Expected string
	// Passes marks an expected failure that shows as much as a success would.
	Passes bool
	// NotEvidence marks a call that shows nothing about the agent's own work, such as a check with its change reverted.
	NotEvidence bool

	// Command is set for the kind Shell.
	Command *Command

	contract *contract.Contract
	input    *input
	// routed is the tool that a router was asked to call, or "".
	routed string
}

// Failed reports whether the call failed in a way that calls for a recovery.
func (c *Call) Failed() bool { return c.Class != "" && c.Expected == "" }

// Succeeded reports whether the call is known to have worked.
func (c *Call) Succeeded() bool { return !c.Pending && (c.Class == "" || c.Passes) }

// Reads reports whether the call changes nothing.
func (c *Call) Reads() bool { return c.Tool.Effect == trace.Read }

// FoundNothing reports whether the call failed because what it looked for is not there.
func (c *Call) FoundNothing() bool {
	return c.Class == failure.NotFound || c.Class == failure.EmptyRetrieval
}

// RunsCheck reports whether the call's main work is a test, a build or a lint.
func (c *Call) RunsCheck() bool { return c.Segment() != nil && c.Segment().Role.Checks() }

// Operation names the tool or, for a shell, the program and its subcommand.
func (c *Call) Operation() string {
	if segment := c.Segment(); segment != nil {
		return segment.Name
	}
	return c.Name()
}

// Name is the tool that does the work, which for a router is the one that it was asked to call.
func (c *Call) Name() string { return cmp.Or(c.routed, c.Call.Name) }

// Segment returns the part of a command line that failed, or else the one that matters most. Other calls have none.
func (c *Call) Segment() *shell.Segment {
	if c.Command == nil {
		return nil
	}
	return c.Command.Main
}

// Fingerprinted reports whether the call has a hash of its arguments, as those of a live run do.
func (c *Call) Fingerprinted() bool { return c.Call.ArgumentsHash != "" }

// IssuedWith reports whether the call went out before an earlier one's result could be known.
// Only a live run records times that are exact enough to show it.
func (c *Call) IssuedWith(earlier *Call) bool {
	if c.Group != "" && c.Group == earlier.Group {
		return true
	}
	return c.Fingerprinted() && earlier.Fingerprinted() && c.Time.Before(earlier.End())
}

// InOtherStep reports whether the trace says that two calls belong to different steps.
func (c *Call) InOtherStep(other *Call) bool {
	return c.Call.Step != "" && other.Call.Step != "" && c.Call.Step != other.Call.Step
}

// Describe reads a tool call or a model call.
func Describe(rules *contract.Contract, e *trace.Event) *Call {
	return describe(&Call{Event: e, contract: rules})
}

// Review is Describe for a report, into a zero Call. It also takes the class and the effect from a
// diagnosis that Setback wrote into the result, which a live run must not: any tool could forge one.
func (c *Call) Review(rules *contract.Contract, e *trace.Event) *Call {
	c.Event, c.contract = e, rules
	c.inReview = true
	return describe(c)
}

func describe(c *Call) *Call {
	e, call := c.Event, c.Call
	c.Subject = contract.Subject{Name: call.Name, Step: call.Step}
	c.Pending = call.Result == nil || call.Result.Status == trace.Running
	if e.Type == trace.ModelCall {
		c.Kind, c.Subject.Model = Model, true
		c.Tool.Effect = trace.Read
	} else {
		c.identify()
	}
	if !c.Pending && (c.Kind != Model || *call.Result != bareSuccess) {
		c.classify()
	}
	if c.Kind != Model {
		c.describeTool()
	}
	c.Released = c.inReview && call.Asked && !c.Held && c.Class != failure.UserRejected
	c.Effect = c.reportedEffect()
	if c.Class != "" {
		c.Expected = c.whyExpected()
	}
	return c
}

func (c *Call) identify() {
	c.Kind = kindOf(c.Call.Name)
	if c.Kind == General {
		c.followRouter()
	}
	line := c.Call.Command
	if c.Kind == Shell && line == "" {
		line = jsontree.Leading(c.Call.Arguments, "command", "cmd")
	}
	if c.Kind == Shell && line == "" {
		line = commandLine(c.Arguments())
	}
	isFileTool := c.Kind == ReadFile || c.Kind == EditFile
	switch {
	case line != "" && strings.EqualFold(c.Call.Name, "powershell"):
		c.Kind, c.Command = Shell, &Command{Line: line, Script: shell.ParsePowerShell(line)}
	case line != "":
		c.Kind, c.Command = Shell, &Command{Line: line, Script: shell.Parse(line)}
	case c.Kind == Shell:
		c.Kind = General
	case c.Kind == EditFile && (c.Call.Effect == trace.Read || c.views()):
		c.Kind = ReadFile
	case isFileTool && len(c.Targets()) == 0 && c.Call.Arguments != "":
		// A tool named "create" or "view" that has no file is some other tool.
		c.Kind = General
	}
}

// views reports whether an editor with several commands is asked only to show a file. Such a call is short.
func (c *Call) views() bool {
	const longest = 2 << 10
	return len(c.Call.Arguments) <= longest && strings.Contains(c.Call.Arguments, `"command":"view"`)
}

// followRouter looks through a tool whose only work is to call another, such as use_mcp_tool.
func (c *Call) followRouter() {
	// The first letter is left out, since it may be a capital.
	if !strings.Contains(c.Call.Name, "ool") {
		return
	}
	name := c.Arguments().Any("tool_name", "toolName", "tool", "name").Str()
	given := c.Arguments().Any("params", "arguments", "args", "parameters", "input", "tool_input", "tool_args").Unwrap()
	if name == "" || given.Kind() != jsontree.Object {
		return
	}
	c.routed, c.lazy().routed = name, given
	if kind := kindOf(name); kind == ReadFile || kind == EditFile {
		c.Kind = kind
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
