package call

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
)

// KnownTools is the table of well-known tools and verbs.
//
//go:embed tools.txt
var KnownTools string

// Kind is the sort of tool that a call uses.
type Kind string

// The kinds. General is any tool that is not in the table.
const (
	General    Kind = ""
	Shell      Kind = "shell"
	ReadFile   Kind = "read file"
	EditFile   Kind = "edit file"
	SearchCode Kind = "search code"
	Think      Kind = "think"
	Poll       Kind = "poll"
	Handoff    Kind = "handoff"
	Model      Kind = "model"
)

type toolTable struct {
	kinds map[string]Kind
	verbs map[string]string
	parts []namePart
}

// namePart is an entry such as "ask_user*" or "*clarif*".
type namePart struct {
	text     string
	anywhere bool
	kind     Kind
}

func (p *namePart) isIn(name string) bool {
	if p.anywhere {
		return strings.Contains(name, p.text)
	}
	return strings.HasPrefix(name, p.text)
}

var tools = sync.OnceValue(func() *toolTable {
	t := &toolTable{kinds: make(map[string]Kind, 256), verbs: make(map[string]string, 128)}
	words.Sections(KnownTools, func(_ int, label, entry string) {
		switch {
		case effectOfSense(label) != "":
			t.verbs[entry] = label
		case strings.HasSuffix(entry, "*"):
			t.parts = append(t.parts, namePart{text: strings.Trim(entry, "*"), anywhere: entry[0] == '*', kind: Kind(label)})
		default:
			t.kinds[entry] = Kind(label)
			t.kinds[strings.ToUpper(entry[:1])+entry[1:]] = Kind(label)
		}
	})
	return t
})

// The senses of a verb that callers tell apart.
const (
	Looks  = "reads"
	Undoes = "undoes"
)

// effectOfSense is "" for a section of the table that has no verbs.
func effectOfSense(sense string) trace.ToolEffect {
	switch sense {
	case Looks:
		return trace.Read
	case "repeatable", Undoes:
		return trace.Idempotent
	case "accumulates":
		return trace.Write
	}
	return ""
}

// kindOf finds the usual spellings, such as "bash" and "Bash", without making a lower-case copy.
func kindOf(tool string) Kind {
	if kind, found := tools().kinds[tool]; found {
		return kind
	}
	return readName(tool).kind
}

func findKind(tool string, phrase *Phrase) Kind {
	name := strings.ToLower(BareName(tool))
	for _, part := range tools().parts {
		if part.isIn(name) && !phrase.Acts() {
			return part.kind
		}
	}
	return tools().kinds[name]
}

// BareName drops the server from an MCP tool's name.
func BareName(tool string) string {
	if at := strings.LastIndex(tool, "__"); at >= 0 {
		return tool[at+2:]
	}
	return tool
}

// Phrase is a tool's name, read as a phrase.
type Phrase struct {
	// Verb is the stem of the first known verb, and Sense its section of the table.
	Verb, Sense string
	Nouns       words.Set
	// Head is the last of the nouns, which says what kind of thing the name is about.
	Head string
}

// Acts reports whether the name has a verb that is known to change something.
func (n *Phrase) Acts() bool { return n.Verb != "" && n.Sense != Looks }

// knownNames keeps what was read from the names of the tools met lately, by a hash of the name. A run calls a few tools many times.
var knownNames [256]atomic.Pointer[knownName]

type knownName struct {
	tool   string
	phrase Phrase
	kind   Kind
}

// ParseName reads a tool's name. The result is shared, and must not be changed.
func ParseName(tool string) *Phrase { return &readName(tool).phrase }

func readName(tool string) *knownName {
	slot := &knownNames[byte(xxhash.Sum64String(tool))]
	known := slot.Load()
	if known == nil || known.tool != tool {
		// The name must not keep its trace in memory.
		tool = strings.Clone(tool)
		known = &knownName{tool: tool, phrase: parseName(tool)}
		known.kind = findKind(tool, &known.phrase)
		slot.Store(known)
	}
	return known
}

func parseName(tool string) (n Phrase) {
	var space [8]string
	parts := words.AppendSplit(space[:0], BareName(tool))
	at := -1
	for i, word := range parts {
		sense := tools().verbs[word]
		// In issue_create, refund_status and comment_list the first word is a noun.
		followsNoun := at >= 0 && i == len(parts)-1 && isAlsoNoun(parts[at])
		overrides := followsNoun && (sense != n.Sense || !isAlsoNoun(word))
		if sense != "" && (at < 0 || overrides) {
			at = i
			n.Verb, n.Sense = words.Stem(word), sense
		}
	}
	if at >= 0 && len(parts) > 1 {
		parts = append(parts[:at], parts[at+1:]...)
	}
	n.Nouns = slices.DeleteFunc(words.SetOf(parts), genericNouns.Set().Has)
	for _, word := range parts {
		if n.Nouns.Has(words.Stem(word)) {
			n.Head = words.Stem(word)
		}
	}
	return n
}

func isAlsoNoun(verb string) bool {
	switch verb {
	case "issue", "refund", "post", "comment", "email", "charge", "transfer", "book", "schedule", "purchase", "invite", "reply",
		"deploy", "upload", "build", "sync", "merge":
		return true
	}
	return false
}

var genericNouns = words.List{Text: "details info data tool api id all new"}
