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
		Text: result.Text(), Arguments: c.Call.Arguments, ReadsDiagnosis: c.inReview,
	}
	var named failure.Class
	switch status := failure.Class(result.Status); {
	case status == "" && result.Error != "":
		in.Flagged = true
	case status == "" || status == trace.Success || status == trace.Error:
	case c.contract.Knows(status):
		named, in.Flagged = status, true
	default:
		named, c.Pending = c.unknownStatus(&in)
	}
	c.Verdict = c.verdictOn(in)
	// No status or rule overrules a refusal: Claude Code files a question that nobody was there to answer as a person's denial.
	if c.Diagnosis != nil && c.Diagnosis.Held {
		c.Held = true
		return
	}
	// An edit that finds no match has failed to find its text. It was no search.
	if c.Kind == EditFile && c.Class == failure.EmptyRetrieval && in.Flagged {
		c.Class = failure.NotFound
	}
	if named != "" {
		c.Class, c.Hidden = named, false
		c.Message = cmp.Or(strings.TrimSpace(c.Message), string(named))
		c.statusIsClass = string(named) == result.Status
		c.Learned = c.Learned && !c.statusIsClass
	}
	if c.Command != nil && c.Command.Main != nil && (c.Class != "" || c.contract.NamesCommands()) {
		c.Subject.Command = strings.Join(c.Command.Main.Words, " ")
	}
	if ruling, matched := c.contract.Classify(c.Subject, c.Variables); matched {
		c.Ruled, c.ruledEffect = true, ruling.Effect
		c.Hidden = c.Hidden || c.Class == ""
		c.Class, c.Learned = ruling.Class, false
		c.Message = cmp.Or(c.Message, "a classify rule of the contract matches")
	}
}

// unknownStatus reads a status of the user's own, such as "denied". One that says nothing leaves the outcome open.
func (c *Call) unknownStatus(in *classify.Input) (class failure.Class, pending bool) {
	byName := failure.Unknown
	// The model has a guess for any word, "pending" too.
	if v := classify.Result(classify.Input{Flagged: true, Text: c.Call.Result.Status}); !v.Learned {
		byName = v.Class
	}
	in.Flagged = byName != failure.Unknown || c.Call.Result.Error != ""
	if !in.Flagged {
		return "", in.HTTPStatus == 0 && in.ExitCode == nil
	}
	if byText := classify.Result(*in).Class; byText != failure.Unknown {
		return byText, false
	}
	return byName, false
}

// isVouchedFor reports whether the harness calls a result a success, and no status or code says otherwise.
func isVouchedFor(r *trace.Result) bool {
	exitedWell := r.ExitCode == nil || *r.ExitCode == 0
	return r.Status == trace.Success && r.Error == "" && r.HTTPStatus < 400 && exitedWell
}

func (c *Call) verdictOn(in classify.Input) classify.Verdict {
	if c.Command != nil {
		return c.Command.classify(in)
	}
	result := c.Call.Result
	vouched := isVouchedFor(result)
	// A file may hold anything, an error too.
	if vouched && (c.Kind == ReadFile || c.Kind == Think || c.Kind == Poll) {
		return classify.Verdict{}
	}
	in.Vouched = vouched && c.Kind == EditFile
	if c.Kind == Model {
		in.Origin = classify.Model
	}
	if result.Error != "" && result.Output == "" {
		in.Flagged = true
	}
	v := classify.Result(in)
	switch {
	// A person's reply may well say no.
	case c.Kind == Handoff && v.Unlabelled:
		return classify.Verdict{}
	// The user's own fields may be an error payload too, but an empty list among them is no empty result.
	case v.Class == "" && result.Fields != "":
		if own := classify.Result(classify.Input{Origin: in.Origin, Text: result.Fields}); own.Class != failure.EmptyRetrieval {
			return own
		}
	}
	return v
}

func (c *Command) classify(in classify.Input) classify.Verdict {
	if v, withheld := classify.Withheld(in); withheld {
		c.ran = 0
		c.chooseMain()
		return v
	}
	in.Origin = classify.Shell
	out := classify.Command(&c.Script, in)
	c.Signs, c.Garbled = out.Signs, out.Syntax
	c.ran = len(c.Segments)
	c.exitKnown, c.printed = out.ExitCode != nil, strings.TrimSpace(out.Output) != ""
	c.chooseMain()
	if out.Class != "" {
		c.ran = 0
		if out.Certain && !out.Syntax {
			c.ran = out.Culprit
		}
		if out.Culprit >= 0 {
			c.Main = &c.Segments[out.Culprit]
		}
	}
	return out.Verdict
}
