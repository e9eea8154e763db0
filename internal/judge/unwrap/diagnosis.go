package unwrap

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
)

// The openings of Setback's notes to a model, which package notes goes on from. A failure's is failure.Error's Diagnosis.
const (
	NoteReplayed = trace.NoteMark + "This call had already taken effect"
	NoteLost     = trace.NoteMark + "This call took effect"
	NoteDegraded = trace.NoteMark + "degraded: "
)

// Diagnosis is what Setback itself added to a result. Any tool could write the same words.
type Diagnosis struct {
	// Class is "" for a call that worked, whatever its result sounds like.
	Class  failure.Class
	Effect failure.Effect
	// Held means that the call was not sent.
	Held bool
	// Waiting means that the same call will not be sent until a person or a status check has cleared it.
	Waiting bool
}

var (
	// Clients print the diagnosis within JSON too, so a line break or a quote may be escaped.
	diagnosisText = words.Pattern(`\[setback\] error_class: (\w+); effect: (occurred|not_occurred|partial|unknown|);[\w ;:]*(?:\s|\\+n)*(This call was not sent)?`)
	diagnosisMeta = words.Pattern(`(?s)dev\.setback/diagnosis.*?error_class\W+(\w+).*?\beffect\W+(occurred|not_occurred|partial|unknown)(?:.*?refused\\*"\W+(true))?`)
)

// successNotes open the lines that the proxy adds to a call that worked.
var successNotes = []struct {
	opening   string
	diagnosis Diagnosis
}{
	{NoteReplayed, Diagnosis{Effect: failure.EffectOccurred, Held: true}},
	{NoteLost, Diagnosis{Effect: failure.EffectOccurred}},
	{NoteDegraded, Diagnosis{}},
}

// CutDiagnosis returns the tool's own words before a diagnosis, and the diagnosis, or text and nil.
func CutDiagnosis(text string) (string, *Diagnosis) {
	var match []string
	switch {
	case strings.Contains(text, trace.NoteMark+"error_class"):
		match = diagnosisText().FindStringSubmatch(text)
	case strings.Contains(text, "dev.setback/diagnosis"):
		match = diagnosisMeta().FindStringSubmatch(text)
	}
	if match == nil {
		return cutSuccessNote(text)
	}
	before, after, _ := strings.Cut(text, match[0])
	return withoutLabel(before), &Diagnosis{
		Class: failure.Class(match[1]), Effect: failure.Effect(match[2]), Held: match[3] != "",
		Waiting: strings.Contains(after, "Tell the user that this step is waiting."),
	}
}

func cutSuccessNote(text string) (string, *Diagnosis) {
	for _, note := range successNotes {
		before, _, found := strings.Cut(text, note.opening)
		own := withoutLabel(before)
		if found && (own == "" || strings.HasSuffix(own, "\n")) {
			return own, &note.diagnosis
		}
	}
	return text, nil
}

// withoutLabel takes off what an agent puts before a note on its line, such as "PreToolUse:Bash hook error: ".
func withoutLabel(before string) string {
	if !strings.HasSuffix(before, ": ") {
		return before
	}
	return before[:strings.LastIndexByte(before, '\n')+1]
}
