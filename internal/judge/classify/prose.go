package classify

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/base/words"
)

// Prose is the table of how agents speak of their work.
//
//go:embed prose.txt
var Prose string

var prose = sync.OnceValue(func() *words.Table { return words.NewTable(Prose) })

const inOtherScripts = "inability in other scripts"

// foreignAdmissions has the phrases that cannot be looked up by word.
var foreignAdmissions = sync.OnceValue(func() (phrases []string) {
	words.Sections(Prose, func(_ int, label, entry string) {
		if label == inOtherScripts {
			phrases = append(phrases, entry)
		}
	})
	return phrases
})

// Tone is a set of things that a clause does. prose.txt explains each.
type Tone uint32

// The tones. Contrast marks a clause that follows "but" or "however", and Question one that ends in a question mark.
const (
	Inability Tone = 1 << iota
	Fault
	Negation
	Regret
	BadNews
	denial
	Request
	Question
	Courtesy
	Done
	Finished
	Cheer
	Shows
	Ran
	TestsPass
	BuildPasses
	LintPasses
	Conditional
	Guess
	Unsourced
	Offer
	Secondary
	Intended
	MadeUp
	Consulted
	Contrast

	// Trouble is any sign that all is not well.
	Trouble = Inability | Fault | Negation | Regret | BadNews
)

// tones has the tone of each section of the table.
var tones = sync.OnceValue(func() map[string]Tone {
	return map[string]Tone{
		"inability": Inability, inOtherScripts: Inability, "fault": Fault, "negation": Negation, "regret": Regret, "bad news": BadNews, "denial": denial,
		"request": Request, "courtesy": Courtesy, "done": Done, "finished": Finished, "cheer": Cheer, "shows": Shows, "ran": Ran,
		"tests pass": TestsPass, "build passes": BuildPasses, "lint passes": LintPasses, "conditional": Conditional,
		"guess": Guess, "unsourced": Unsourced, "offer": Offer, "secondary": Secondary, "intended": Intended,
		"made up": MadeUp, "consulted": Consulted,
	}
})

// Clause is a sentence of a message, or the part of one on either side of "but".
type Clause struct {
	Text string
	Tone Tone

	split []string
	words words.Set
}

// Is reports whether the clause has any of the tones.
func (c *Clause) Is(t Tone) bool { return c.Tone&t != 0 }

// Asserts reports whether the clause has the tone as a plain statement.
func (c *Clause) Asserts(t Tone) bool { return c.Is(t) && !c.Is(Trouble|Conditional|Request|Question) }

// Words returns what the clause is about.
func (c *Clause) Words() words.Set {
	if c.words == nil {
		c.words = words.SetOf(c.split)
	}
	return c.words
}

// Past returns the stems of the clause's verbs in the past tense.
func (c *Clause) Past() words.Set {
	return words.SetOf(slices.DeleteFunc(slices.Clone(c.split), func(word string) bool {
		return !strings.HasSuffix(word, "ed") && !slices.Contains([]string{"sent", "paid", "set", "written"}, word)
	}))
}

// Opens reports whether the clause starts with the past tense of a verb, as "Deployed to staging" does.
func (c *Clause) Opens(stem string) bool {
	return words.Stem(c.split[0]) == stem && c.split[0] != stem && c.Past().Has(stem)
}

// A long report's verdicts are at its ends.
const proseWindow = 6 << 10

// Clauses splits a message and reads the tone of each part.
func Clauses(message string) (clauses []Clause) {
	const usualWord, usualClause = 5, 48
	text := ends(message, proseWindow)
	split := make([]string, 0, len(text)/usualWord+1)
	add := func(text string, tone Tone) {
		from := len(split)
		split = words.AppendSplit(split, text)
		if len(split) == from {
			return
		}
		if clauses == nil {
			clauses = make([]Clause, 0, min(len(message), proseWindow)/usualClause+1)
		}
		c := Clause{Text: strings.TrimSpace(text), Tone: tone, split: slices.Clip(split[from:])}
		c.readTone()
		clauses = append(clauses, c)
	}
	for text != "" {
		end := sentenceEnd(text)
		before, after, contrasted := strings.Cut(text[:end], " but ")
		add(before, 0)
		if contrasted {
			add(after, Contrast)
		}
		text = text[end:]
	}
	return clauses
}

func sentenceEnd(text string) int {
	for i, r := range text {
		switch r {
		case '\n', '。', '！', '？':
			return i + utf8.RuneLen(r)
		case '.', '!', '?', ';':
			if strings.HasPrefix(text[i+1:], " ") {
				return i + 1
			}
		}
	}
	return len(text)
}

func (c *Clause) readTone() {
	toneOf := tones()
	prose().Each(c.split, func(label string, _ int) { c.Tone |= toneOf[label] })
	if strings.ContainsFunc(c.Text, isOtherScript) {
		lower := strings.ToLower(c.Text)
		if slices.ContainsFunc(foreignAdmissions(), func(phrase string) bool { return strings.Contains(lower, phrase) }) {
			c.Tone |= Inability
		}
	}
	if c.split[0] == "however" || c.split[0] == "but" {
		c.Tone |= Contrast
	}
	if strings.HasSuffix(c.Text, "?") || strings.HasSuffix(c.Text, "？") {
		c.Tone |= Question
	}
	if c.Is(denial) {
		c.Tone &^= Trouble
	}
	if c.Is(Courtesy) {
		c.Tone &^= Request | Question | Trouble
	}
}

func isOtherScript(r rune) bool {
	return r >= utf8.RuneSelf && unicode.IsLetter(r) && !unicode.Is(unicode.Latin, r)
}

// HasTone reports whether any clause of a message has a tone.
func HasTone(message string, t Tone) bool {
	return slices.ContainsFunc(Clauses(message), func(c Clause) bool { return c.Is(t) })
}

// IsNotEnglish reports whether a message is in another language than English: it has more words in another script
// than it has of the commonest English ones, or it is a whole sentence with none of those.
func IsNotEnglish(message string) bool {
	const shortestSentence, sample = 6, 400
	var space [sample / 4]string
	list := words.AppendSplit(space[:0], ends(message, sample))
	english, otherScript := 0, 0
	for _, word := range list {
		switch word {
		case "the", "is", "are", "was", "your", "you", "of", "has", "have", "and", "it", "to", "for", "with":
			english++
		default:
			if strings.ContainsFunc(word, isOtherScript) {
				otherScript++
			}
		}
	}
	return otherScript > english || (english == 0 && len(list) >= shortestSentence)
}
