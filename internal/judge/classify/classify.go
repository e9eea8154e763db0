// Package classify decides whether a result is a failure, and of which class.
package classify

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/unwrap"
)

// Origin is what produced a result.
type Origin string

// The origins.
const (
	Tool  Origin = "tool"
	Model Origin = "model"
	Shell Origin = "shell"
)

// Input is a result. Zero values mean "not recorded".
type Input struct {
	Origin Origin
	// Flagged means that the harness marked it as an error.
	Flagged    bool
	HTTPStatus int
	ExitCode   *int
	// Headers has lower-case names.
	Headers map[string]string
	Text    string
	// Arguments is the call's, as JSON. It tells an error from one that the call asked to see.
	Arguments string
	// Vouched means that the harness, which ran the tool itself, calls it a success. Only a label such as "Error:" overrules that.
	Vouched bool
	// ReadsDiagnosis lets Setback's own diagnosis in Text give the class. Any tool could forge one, so a live run leaves it off.
	ReadsDiagnosis bool
}

// Verdict is a result's class, or the zero value for a success.
type Verdict struct {
	Class failure.Class
	// Message is the innermost line that says what went wrong.
	Message string
	// Hidden means that only the content shows the failure.
	Hidden bool
	// Unlabelled means that the content is a sentence with not so much as "Error:" before it.
	Unlabelled bool
	// Learned means that the class is the model's guess, and not a table's.
	Learned bool
	// Diagnosis is what Setback's proxy wrote into the result, or nil.
	Diagnosis *unwrap.Diagnosis
}

func (in *Input) declaresFailure() bool {
	return in.Flagged || in.HTTPStatus >= 400 || isFailingExit(in.ExitCode)
}

func isFailingExit(code *int) bool { return code != nil && *code != 0 }

// Result classifies what a tool or a model returned. Without a flag or a failing
// status it is a failure only if it is an error, not if it merely mentions one.
func Result(in Input) Verdict {
	var v Verdict
	if in.Origin == Model {
		v = in.verdictOn(readReply(in.Text, in.declaresFailure()), in.declaresFailure())
	} else {
		v = in.toolVerdict()
	}
	v.Hidden = v.Class != "" && !in.declaresFailure()
	return v
}

func (in *Input) toolVerdict() Verdict {
	if !in.declaresFailure() && isPlainRecord(in.Text) {
		return Verdict{}
	}
	content := unwrap.Open(in.Text)
	return in.verdictOnContent(&content)
}

func (in *Input) verdictOnContent(content *unwrap.Content) Verdict {
	failed := in.declaresFailure() || content.Failed || isFailingExit(content.ExitCode)
	if v, found := in.diagnosed(content, failed); found {
		return v
	}
	if content.Program || in.ranCode(content) {
		return in.programVerdict(content, failed)
	}
	v := in.verdictOn(in.readContent(content, failed), failed)
	if v.Class != "" && !failed && !content.Data.Exists() {
		v.Unlabelled = !opensAsError(content.Text)
	}
	return v
}

func (in *Input) verdictOn(b body, failed bool) Verdict {
	switch {
	case failed || b.isError:
		class, learned := in.class(b)
		return Verdict{Class: cmp.Or(class, failure.Unknown), Message: b.message, Learned: learned}
	case b.isEmpty:
		return Verdict{Class: failure.EmptyRetrieval, Message: b.message}
	}
	return Verdict{}
}

// diagnosed reads Setback's own diagnosis. Where no flag is recorded, it must be a line of its own near the end, and not a quotation.
func (in *Input) diagnosed(content *unwrap.Content, failed bool) (Verdict, bool) {
	const window = 2 << 10
	text := content.Text
	if !in.ReadsDiagnosis || (!failed && !hasLineOpening(text[max(0, len(text)-window):], trace.NoteMark)) {
		return Verdict{}, false
	}
	own, diagnosis := unwrap.CutDiagnosis(text)
	switch {
	case diagnosis == nil:
		return Verdict{}, false
	case diagnosis.Class == "":
		return Verdict{Diagnosis: diagnosis}, true
	}
	// A class of the proxy's own contract is unknown here, but its word on the effect still holds.
	class := diagnosis.Class
	if class.Family() == "" {
		class = failure.Unknown
	}
	return Verdict{Class: class, Message: cmp.Or(firstLine(own), string(diagnosis.Class)), Diagnosis: diagnosis}, true
}

// Withheld reads the note with which Setback turned a command away. One that has an exit code ran, and may print anything.
func Withheld(in Input) (Verdict, bool) {
	if !in.Flagged || in.ExitCode != nil {
		return Verdict{}, false
	}
	v, found := in.diagnosed(&unwrap.Content{Text: in.Text}, true)
	return v, found && v.Diagnosis.Held
}

// ranCode recognises the bare output of a tool that was given a program, when that program crashed.
func (in *Input) ranCode(content *unwrap.Content) bool {
	const opening = 400
	if content.Data.Exists() || !strings.Contains(in.Arguments[:min(len(in.Arguments), opening)], `code":`) {
		return false
	}
	return Scan(content.Text+"\n"+content.Error).Crashed != ""
}

// programVerdict classifies what a sandbox or a code runner printed.
func (in *Input) programVerdict(content *unwrap.Content, failed bool) Verdict {
	run := Input{ExitCode: cmp.Or(content.ExitCode, in.ExitCode), Text: strings.TrimSpace(content.Text + "\n" + content.Error)}
	signs := Scan(run.Text)
	// A program can print its child's crash and exit with 0.
	crashed := signs.Crashed != "" && signs.Passed == ""
	if !failed && !crashed {
		return Verdict{}
	}
	return commandVerdict(run, signs, "")
}

// Fragment classifies a text that may have been cut from its flag and status, as in a
// log or a bug report. Unlike Result, it takes a text that reads as an error for one, however long it is.
func Fragment(in Input) Verdict {
	judge := Result
	if in.Origin == Shell {
		judge = commandWithoutLine
	}
	if v := judge(in); v.Class != "" || in.HTTPStatus != 0 || in.ExitCode != nil {
		return v
	}
	content := unwrap.Open(in.Text)
	if content.Data.Exists() || !soundsLikeError(content.Text) {
		return Verdict{}
	}
	in.Flagged = true
	return judge(in)
}
