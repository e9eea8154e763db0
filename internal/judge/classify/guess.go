package classify

import (
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/classify/model"
)

// The probabilities at which the model is believed.
const (
	// A class that is this likely is a better guess than none.
	likelyClass = 0.45
	// A class that is this likely is a better guess than a vague phrase's, or than "the program failed".
	sureClass = 0.7
	// A class that is this likely is as good a witness as a vague phrase.
	plainClass = 0.95
	// With no flag, a sentence must be this surely an error, since a false alarm costs more than a miss.
	sureError = 0.95
	// A vague phrase of the class that the model gives is half a witness.
	probableError = 0.85
	// A specific phrase is a second witness, so the model need only lean the same way.
	likelyError = 0.5
	// Where there is other reason to expect an error, the model overrules it only below this.
	leastError = 0.1
)

// guess is the model's word on a failure's class.
type guess struct {
	class  failure.Class
	chance float64
}

// guessClass returns the surest guess that any of the texts gives.
func guessClass(texts ...string) (best guess) {
	for _, text := range slices.Compact(texts) {
		if g := guessFrom(text, model.Read(text)); g.chance > best.chance {
			best = g
		}
	}
	return best
}

// guessFrom reads on while a text says only that something failed, as "Could not save: the disk is full" opens by doing.
// scores are those of the whole text.
func guessFrom(text string, scores model.Scores) guess {
	const mostPreambles = 3
	for preambles := 0; ; preambles++ {
		if class, chance := scores.Class(); class != failure.Unknown && chance >= likelyClass {
			return guess{class, chance}
		}
		if preambles == mostPreambles {
			return guess{}
		}
		end := preambleEnd().FindStringIndex(text[:min(len(text), phraseWindow)])
		if end == nil {
			return guess{}
		}
		text = text[end[1]:]
		scores = model.Read(text)
	}
}

var preambleEnd = words.Pattern(`[.:]\s+|[。：]`)

// over returns the guess if it is better than what a vague phrase says, which may be "".
func (g guess) over(vague failure.Class) (class failure.Class, learned bool) {
	if g.class != vague && (g.chance >= sureClass || vague == "") {
		return g.class, true
	}
	return vague, false
}
