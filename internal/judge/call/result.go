package call

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/classify"
)

var bareSuccess = trace.Result{Status: trace.Success}

// removalNote is a whole result that only says, in brackets, that the real one was taken out.
var removalNote = words.Pattern(`(?i)^\s*[<\[][^<>\[\]{}"]*\b(omitted|redacted|withheld)\b[^<>\[\]{}"]*[>\]]\s*$`)

// ResultWasRemoved reports whether a filter replaced the result of a call that has no status, so that it may have failed.
func (c *Call) ResultWasRemoved() bool {
	result := c.Call.Result
	return result != nil && result.Status == "" && removalNote().MatchString(result.Output)
}

func (c *Call) classify() {
	result := c.Call.Result
	in := classify.Input{
		Origin: classify.Tool, Flagged: result.Status == trace.Error, HTTPStatus: result.HTTPStatus, ExitCode: result.ExitCode,
		Text: result.Text(), Arguments: c.Call.Arguments, ReadsDiagnosis: c.recorded,
	}
	var named failure.Class
	switch status := failure.Class(result.Status); {
	case status == "" && result.Error != "":
		in.Flagged = true
	case status == "" || status == trace.Success || status == trace.Error:
	case c.contract.Family(status) != "":
		named, in.Flagged = status, true
	default:
		named, c.Pending = c.unknownStatus(&in)
	}
	c.read(in)
	// An edit that finds no match has failed to find its text. It was no search.
	if c.Kind == EditFile && c.Class == failure.EmptyRetrieval && in.Flagged {
		c.Class = failure.NotFound
	}
	if named != "" {
		c.Class, c.Hidden, c.Message = named, false, cmp.Or(strings.TrimSpace(c.Message), string(named))
		c.named = string(named) == result.Status
		c.Learned = c.Learned && !c.named
	}
	if c.Command != nil && c.Command.Main != nil && (c.Class != "" || c.contract.NamesCommands()) {
		c.Subject.Command = strings.Join(c.Command.Main.Words, " ")
	}
	if ruling, matched := c.contract.Classify(c.Subject, c.Variables); matched {
		c.Ruled, c.ruledEffect = true, ruling.Effect
		c.Class, c.Hidden, c.Learned = ruling.Class, c.Class == "" || c.Hidden, false
		c.Message = cmp.Or(c.Message, "a classify rule of the contract matches")
	}
	c.Held = c.Diagnosis != nil && c.Diagnosis.Held
}

// unknownStatus reads a status of the user's own, such as "denied". One that says nothing leaves the outcome open.
func (c *Call) unknownStatus(in *classify.Input) (class failure.Class, pending bool) {
	byName := failure.Unknown
	// The model has a guess for any word, "pending" too.
	if v := classify.Result(classify.Input{Flagged: true, Text: c.Call.Result.Status}); !v.Learned {
		byName = v.Class
	}
	if in.Flagged = byName != failure.Unknown || c.Call.Result.Error != ""; !in.Flagged {
		return "", in.HTTPStatus == 0 && in.ExitCode == nil
	}
	if byText := classify.Result(*in).Class; byText != failure.Unknown {
		return byText, false
	}
	return byName, false
}

func (c *Call) read(in classify.Input) {
	result := c.Call.Result
	vouched := result.Status == trace.Success && result.Error == "" && in.HTTPStatus < 400 && (in.ExitCode == nil || *in.ExitCode == 0)
	switch {
	case c.Command != nil:
		c.Verdict = c.Command.classify(in)
	case vouched && (c.Kind == ReadFile || c.Kind == Think || c.Kind == Poll):
		// A file may hold anything, an error too.
	default:
		in.Vouched = vouched && c.Kind == EditFile
		if c.Kind == Model {
			in.Origin = classify.Model
		}
		in.Flagged = in.Flagged || result.Error != "" && result.Output == ""
		if c.Verdict = classify.Result(in); c.Kind == Handoff && c.Unlabelled {
			// A person's reply may well say no.
			c.Verdict = classify.Verdict{}
		} else if c.Class == "" && result.Fields != "" {
			// The user's own fields may be an error payload too, but an empty list among them is no empty result.
			if own := classify.Result(classify.Input{Origin: in.Origin, Text: result.Fields}); own.Class != failure.EmptyRetrieval {
				c.Verdict = own
			}
		}
	}
}

func (c *Command) classify(in classify.Input) classify.Verdict {
	in.Origin = classify.Shell
	out := classify.Command(&c.Script, in)
	c.Signs, c.Garbled, c.ran = out.Signs, out.Syntax, len(c.Segments)
	c.exitKnown, c.printed = out.ExitCode != nil, strings.TrimSpace(out.Output) != ""
	c.chooseMain()
	if out.Class != "" {
		if c.ran = 0; out.Certain && !out.Syntax {
			c.ran = out.Culprit
		}
		if out.Culprit >= 0 {
			c.Main = &c.Segments[out.Culprit]
		}
	}
	return out.Verdict
}
