// Package fix finds the smallest change between a failed call and a later attempt.
package fix

import (
	"fmt"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/offline/cause"
)

// Kind is a sort of change.
type Kind string

// The kinds.
const (
	// UseProgram and UseTool put To in the place of From.
	UseProgram Kind = "use_program"
	UseTool    Kind = "use_tool"
	// Replace, Add and Drop change a flag, an argument's name or a word of a command.
	Replace Kind = "replace"
	Add     Kind = "add"
	Drop    Kind = "drop"
	// Set gives Argument, which may be a flag, the value To. From is "" if the wrong values differ.
	Set Kind = "set"
	// Convert gives Argument's value another type or layout.
	Convert Kind = "convert"
	// SetVariable sets the environment variable Argument. To is "" if the values differ.
	SetVariable Kind = "set_variable"
	// RunFirst and CallFirst leave the call as it is, and put the command or the tool To before it.
	RunFirst  Kind = "run_first"
	CallFirst Kind = "call_first"
	ReadFirst Kind = "read_first"
	Retry     Kind = "retry"
)

// Fix is one change. Its text is masked and plain, and the same change in any run gives an equal Fix.
type Fix struct {
	Kind     Kind   `json:"kind"`
	Argument string `json:"argument,omitempty"`
	From     string `json:"from,omitempty"`
	To       string `json:"to,omitempty"`
}

// String is the fix as an instruction, in lower case.
func (f Fix) String() string {
	switch f.Kind {
	case UseProgram, UseTool, Replace:
		return fmt.Sprintf("use `%s` instead of `%s`", f.To, f.From)
	case Add:
		return fmt.Sprintf("add `%s`", f.To)
	case Drop:
		return fmt.Sprintf("leave out `%s`", f.From)
	case Set, SetVariable:
		return f.setting()
	case Convert:
		return fmt.Sprintf("give `%s` as %s, not as %s", f.Argument, f.To, f.From)
	case RunFirst:
		return fmt.Sprintf("first run `%s`", f.To)
	case CallFirst:
		return fmt.Sprintf("first call `%s`", f.To)
	case ReadFirst:
		return "read the file just before editing it"
	case Retry:
	}
	return "send the same call again"
}

func (f Fix) setting() string {
	switch {
	case f.To == "":
		return fmt.Sprintf("set `%s`", f.Argument)
	case f.From == "":
		return fmt.Sprintf("set `%s` to `%s`", f.Argument, f.To)
	}
	return fmt.Sprintf("set `%s` to `%s`, not `%s`", f.Argument, f.To, f.From)
}

// Detail ranks the descriptions of one change: the more that it says, the higher.
func (f Fix) Detail() int { return len(f.Argument) + len(f.From) + len(f.To) }

// Attempt is a failure and a later try at the same thing.
type Attempt struct {
	Failed, Next *call.Call
	Cause        *cause.Cause
	// Assisted means that a person helped meanwhile.
	Assisted bool
	// Between has an entry for each event between the two, which is nil unless the event is a call.
	Between []*call.Call
}

// A longer text is a piece of work, and no remedy.
const longest = 80

// Changes returns what was changed to get past the failure: nothing, if that is not plain. It may describe
// one change in several ways, such as with its value and without, since only other runs show which of them recurs.
func (a *Attempt) Changes() (fixes []Fix) {
	for _, f := range a.candidates() {
		isShort := max(len(f.Argument), len(f.From), len(f.To)) <= longest
		if isShort && !isSecretIn(a.Failed, f.From) && !isSecretIn(a.Next, f.To) {
			f.From, f.To = redact.Field(f.Argument, f.From), redact.Field(f.Argument, f.To)
			fixes = append(fixes, Fix{f.Kind, redact.Excerpt(f.Argument, longest), redact.Excerpt(f.From, longest), redact.Excerpt(f.To, longest)})
		}
	}
	return fixes
}

// isSecretIn reports whether masking takes a value out of a call. Alone, the password of "curl -u" would look harmless.
func isSecretIn(c *call.Call, value string) bool {
	switch {
	case value == "":
		return false
	case c.Command != nil:
		return strings.Contains(c.Command.Line, value) && !strings.Contains(redact.Secrets(c.Command.Line), value)
	}
	encoded := strings.Trim(jsontree.Quote(value), `"`)
	return strings.Contains(c.Call.Arguments, encoded) && !strings.Contains(c.Arguments().Rewrite(redact.Field), encoded)
}

func (a *Attempt) candidates() []Fix {
	if a.Cause.Kind == cause.UnreadFile || a.Cause.Kind == cause.StaleEdit {
		return a.reading()
	}
	// What the error itself points to is the fix, whatever else changed.
	edits := a.edits()
	for _, e := range edits {
		if e.blamed {
			return e.fixes
		}
	}
	done := a.preparation()
	for _, s := range done.steps {
		if s.answersCause {
			return s.fixes
		}
	}
	switch changes := len(edits) + len(done.steps); {
	case done.other || changes > 1:
		return nil
	case len(edits) == 1:
		return edits[0].fixes
	case len(done.steps) == 1:
		return done.steps[0].fixes
	case a.mayPassWithTime():
		return []Fix{{Kind: Retry}}
	}
	return nil
}

// mayPassWithTime leaves out any call that could do its work twice: that a resend went through does not show it safe.
func (a *Attempt) mayPassWithTime() bool {
	effect := a.Failed.Tool.Effect
	return a.Failed.Class.Family() == failure.FamilyTransient && a.Failed.HasInput() && effect != "" && !effect.Accumulates()
}

// edit is one difference between two calls.
type edit struct {
	// fixes describe it. There are none if it cannot be told in a way that would help another run.
	fixes []Fix
	// blamed means that the error names what was changed.
	blamed bool
}

func (a *Attempt) edits() []edit {
	failed, next := a.Failed, a.Next
	switch {
	case failed.Segment() != nil && next.Segment() != nil:
		return a.commandEdits()
	case failed.Name() != next.Name():
		return []edit{{[]Fix{{Kind: UseTool, From: failed.Operation(), To: next.Operation()}}, a.Cause.Kind == cause.UnknownTool}}
	}
	return a.argumentEdits(failed.Input(), next.Input())
}

// blames reports whether the error has a word, as a word of its own.
func (a *Attempt) blames(word string) bool {
	if a.Cause.Kind == cause.UnknownOption || a.Cause.Kind == cause.UnknownCommand {
		return word == a.Cause.Name
	}
	isBreak := func(r rune) bool { return strings.ContainsRune(" \t\n,:;=()[]{}<>'\"`‘’", r) }
	for said := range strings.FieldsFuncSeq(a.Failed.Message, isBreak) {
		if strings.TrimRight(said, ".!?") == word {
			return true
		}
	}
	return false
}
