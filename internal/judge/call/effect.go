package call

import (
	"cmp"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/contract"
)

func (c *Call) describeTool() {
	if c.Command != nil {
		c.describeCommand()
		c.notePreview()
		return
	}
	c.Tool = c.contract.Describe(c.Subject)
	c.Tool.Polls = c.Tool.Polls || c.Kind == Poll
	c.Tool.Effect = cmp.Or(c.Tool.Effect, c.Call.Effect)
	switch {
	case c.Tool.Effect != "":
	case c.Kind == General:
		c.Tool.Effect, c.Tool.Inferred = effectOfSense(c.Phrase().Sense), true
	case c.Kind == EditFile:
		c.Tool.Effect = trace.Idempotent
	default:
		c.Tool.Effect = trace.Read
	}
	// A write that returns an empty list has not failed to find anything.
	looksEmpty := c.Class == failure.EmptyRetrieval && c.Hidden && !c.Ruled
	if looksEmpty && c.Tool.Effect != "" && !c.Reads() {
		c.Verdict = classify.Verdict{}
	}
	c.notePreview()
	// "Sold out" refuses an order, but answers a question.
	statesFact := c.Class == failure.BusinessRule && c.Unlabelled && !c.Ruled
	if statesFact && c.Reads() {
		c.Verdict = classify.Verdict{}
	}
}

func (c *Call) notePreview() {
	if c.Tool.MayPreview() && c.Tool.Previews(c.Call.Name, c.Arguments()) {
		c.Tool, c.Subject.Preview = c.Tool.AsPreview(), true
	}
}

// InOrder reports whether a call to a tool can be required before another, or have one required before it. Any call to a shell can.
func InOrder(rules *contract.Contract, tool string) bool {
	return rules.HasOrder() && (kindOf(tool) == Shell || rules.InOrder(contract.Subject{Name: tool}))
}

// describeCommand takes the contract's word on any segment, and otherwise the table's.
func (c *Call) describeCommand() {
	cmd := c.Command
	if cmd.Main == nil {
		cmd.chooseMain()
	}
	if c.contract.NamesCommands() {
		c.findDescribedSegment()
	}
	if !c.Tool.Described {
		c.Tool = c.contract.Describe(c.Subject)
	}
	c.Tool.Effect = cmp.Or(c.Tool.Effect, c.Call.Effect)
	if c.Tool.Effect == "" {
		c.Tool.Effect, c.Tool.Inferred = cmd.inferEffect(), true
	}
}

// findDescribedSegment makes the gravest command that the contract describes the call's operation, and of equals the first.
func (c *Call) findDescribedSegment() {
	cmd := c.Command
	// After a certain failure, only the segment that failed is the operation.
	culpritKnown := c.Class != "" && cmd.ran != 0
	culprit, gravest := cmd.Main, 0
	for _, segment := range cmd.everySegment() {
		if culpritKnown && segment != culprit {
			continue
		}
		subject := c.Subject
		subject.Name, subject.Command = "", strings.Join(segment.Words, " ")
		tool := c.contract.Describe(subject)
		if gravity := tool.Gravity(c.Call.Name, c.Arguments); gravity > gravest {
			gravest = gravity
			c.Tool, c.Subject.Command = tool, subject.Command
			cmd.Main = segment
		}
	}
}

func (c *Command) inferEffect() trace.ToolEffect {
	effect := trace.Read
	for i := range c.Segments {
		segment := &c.Segments[i]
		if segment == c.Main && sends(segment) {
			return trace.Write
		}
		onlyBuilds := segment.Role == shell.Build && len(segment.Writes) == 0
		if segment.Changes() && segment.Role != shell.Setting && !onlyBuilds {
			effect = trace.Idempotent
		}
	}
	return effect
}

// sends reports whether the table of programs, or else the subcommand's name, says that a segment makes a write that accumulates.
func sends(s *shell.Segment) bool {
	if s.Role != shell.Other || s.Task {
		return s.Role == shell.Send
	}
	_, subcommand, _ := strings.Cut(s.Name, " ")
	return subcommand != "" && subcommand != "add" && effectOfSense(ParseName(subcommand).Sense) == trace.Write
}

// Declared is the effect that the contract gives the call, or "".
func (c *Call) Declared() trace.ToolEffect {
	if c.Tool.Inferred || !c.Tool.Described {
		return ""
	}
	return c.Tool.Effect
}

// NeedsApproval reports whether the contract holds the call for a person, as itself or as the write that it stands in for.
func (c *Call) NeedsApproval() bool {
	enforced := c.contract.Enforced(c.Call.Name)
	return c.Tool.NeedsApproval(c.Call.Name, c.Arguments()) || enforced.NeedsApproval(c.Call.Name, c.Arguments())
}

// IsKnownWrite reports whether the call is known to act on the world, and does not merely run something.
func (c *Call) IsKnownWrite() bool {
	if c.Reads() || c.Tool.Effect == "" {
		return c.Call.Result != nil && c.Call.Result.Effect != ""
	}
	if c.Command == nil || c.Tool.Described || c.Tool.Effect.Accumulates() {
		return true
	}
	return slices.ContainsFunc(c.Command.Segments, func(g shell.Segment) bool {
		return g.Role == shell.Edit || g.Role == shell.Write || g.Role == shell.Revert
	})
}

// Changed reports whether the call did something that could alter another's result.
func (c *Call) Changed() bool {
	if c.Class != "" {
		return !c.Reads() && !c.Held && (c.Effect == failure.EffectOccurred || c.Effect == failure.EffectPartial)
	}
	if !c.Reads() || c.Command == nil {
		return !c.Reads()
	}
	// A cd in front of a command lasts only for that command.
	segments := c.Command.Segments
	return slices.ContainsFunc(segments, func(g shell.Segment) bool { return g.Changes() && (g.Name != "cd" || len(segments) == 1) })
}

// reportedEffect is the effect for a report, which may rest on a guess.
func (c *Call) reportedEffect() failure.Effect {
	switch result := c.Call.Result; {
	case result != nil && result.Effect != "":
		return result.Effect
	case c.Pending:
		return c.contract.EffectOf(contract.Evidence{Tool: c.Tool.Effect, Fate: contract.Unanswered}).Effect
	}
	return c.contract.EffectOf(c.Evidence()).Effect
}

// Evidence is what the record of a finished call shows of its effect.
func (c *Call) Evidence() contract.Evidence {
	result := c.Call.Result
	e := contract.Evidence{Tool: c.Tool.Effect, Class: c.Class, ClassBasis: contract.Inferred, Status: result.HTTPStatus, Stated: c.ruledEffect}
	// What is done about a write never turns on the model: to a live run its guess is an error like any other.
	if c.Learned && !c.inReview {
		e.Class = failure.Unknown
	}
	if c.Diagnosis != nil {
		e.Stated = cmp.Or(e.Stated, c.Diagnosis.Effect)
	}
	if c.statusIsClass || c.Ruled {
		e.ClassBasis = contract.Declared
	}
	if c.Class == "" || c.Reads() {
		return e
	}
	e.SoundsUnsent = classify.SoundsUnsent(c.Message) || (c.Kind == EditFile && c.Class == failure.Unknown)
	if c.Command != nil {
		// A line that the shell cannot parse is not run at all.
		e.SoundsUnsent = e.SoundsUnsent || c.Command.Garbled
		e.PartlyRan = c.Command.changedBeforeFailing()
	} else if c.Kind == General {
		e.SoundsDone = classify.SoundsDone(result.Text())
	}
	return e
}
