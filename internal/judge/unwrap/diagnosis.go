package unwrap

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/words"
)

// Diagnosis is what Setback itself added to a result. Any tool could write the same words.
type Diagnosis struct {
	// Class is "" for a call that worked, whatever its result sounds like.
	Class  failure.Class
	Effect failure.Effect
	// Held means that the call was not sent.
	Held bool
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
	{"[setback] This call had already taken effect", Diagnosis{Effect: failure.EffectOccurred, Held: true}},
	{"[setback] This call took effect", Diagnosis{Effect: failure.EffectOccurred}},
	{"[setback] degraded: ", Diagnosis{}},
}

// CutDiagnosis returns the tool's own words before a diagnosis, and the diagnosis, or text and nil.
func CutDiagnosis(text string) (string, *Diagnosis) {
	var match []string
	switch {
	case strings.Contains(text, "[setback] error_class"):
		match = diagnosisText().FindStringSubmatch(text)
	case strings.Contains(text, "dev.setback/diagnosis"):
		match = diagnosisMeta().FindStringSubmatch(text)
	}
	if match == nil {
		return cutSuccessNote(text)
	}
	before, _, _ := strings.Cut(text, match[0])
	return before, &Diagnosis{Class: failure.Class(match[1]), Effect: failure.Effect(match[2]), Held: match[3] != ""}
}

func cutSuccessNote(text string) (string, *Diagnosis) {
	for _, note := range successNotes {
		before, _, found := strings.Cut(text, note.opening)
		if found && (before == "" || strings.HasSuffix(before, "\n")) {
			return before, &note.diagnosis
		}
	}
	return text, nil
}
