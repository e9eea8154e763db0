package classify

import (
	"cmp"
	_ "embed"
	"strings"
	"sync"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/words"
)

// Phrases is the table of error phrases.
//
//go:embed phrases.txt
var Phrases string

var phrases = sync.OnceValue(func() *words.Table { return words.NewTable(Phrases) })

// class asks the model only where codes, specific phrases and the status say nothing.
func (in *Input) class(b body) (class failure.Class, learned bool) {
	stated, vague := in.statedClass(b)
	if stated != "" {
		return stated, false
	}
	return guessClass(b.message, b.prose).over(vague)
}

// statedClass reads a structured code, then the message, then the status. Failing those, it gives a vague phrase's class.
func (in *Input) statedClass(b body) (stated, vague failure.Class) {
	rank, byText := lookUp(b.prose)
	exception, _, _ := strings.Cut(in.Headers["x-amzn-errortype"], ":")
	codeRank, byCode := lookUp(b.codes + " " + exception)
	status := in.HTTPStatus
	if status < 400 {
		status = cmp.Or(b.status, statusIn(b.prose))
	}
	// These statuses say only that the request was refused; the message may say why.
	isBareRefusal := status == 403 || status == 422 || status == 405
	switch {
	// A model's provider has no business rules but its bill.
	case in.Origin == Model && byText == failure.BusinessRule && (status == 402 || speaksOfBill(b.prose)):
		return failure.QuotaExhausted, ""
	case rank == rankOverriding:
		return byText, ""
	// A code for bad input covers causes that the message tells apart.
	case byCode != "" && codeRank != rankVague && (byCode != failure.SchemaError || rank != rankSpecific):
		return byCode, ""
	case rank == rankSpecific && byText != failure.PermissionDenied:
		return byText, ""
	case (status == 403 || status == 429) && in.hasRateLimitHeader():
		return failure.RateLimited, ""
	case rank == rankSpecific && status != 401:
		return byText, ""
	case byText == failure.BusinessRule && in.Origin != Model && isBareRefusal:
		return byText, ""
	}
	return classOfStatus(status, in.Origin), cmp.Or(byText, byCode)
}

var billWords = words.List{Text: "balance funds credit billing payment"}

func speaksOfBill(text string) bool {
	return words.Of(ends(text, phraseWindow)).Shared(billWords.Set()) > 0
}

func (in *Input) hasRateLimitHeader() bool {
	return in.Headers["x-ratelimit-remaining"] == "0" || in.Headers["retry-after"] != ""
}

// rank is how much a phrase counts beside a code or a status.
type rank uint8

const (
	// rankVague is that of the table's "last" sections, and of a text with no phrase.
	rankVague rank = iota
	rankSpecific
	// rankOverriding is that of its "first" sections.
	rankOverriding
)

// An error's cause is stated at its start or its end.
const phraseWindow = 3 << 10

func lookUp(text string) (rank, failure.Class) {
	var space [64]string
	label := phrases().First(words.AppendSplit(space[:0], withoutToolName(withoutURLs(ends(text, phraseWindow)))))
	if class, found := strings.CutPrefix(label, "first "); found {
		return rankOverriding, failure.Class(class)
	}
	if class, found := strings.CutPrefix(label, "last "); found || label == "" {
		return rankVague, failure.Class(class)
	}
	return rankSpecific, failure.Class(label)
}

// withoutToolName drops, or makes one word of, a name such as check_rate_limit, whose parts say nothing of the cause.
func withoutToolName(text string) string {
	before, rest, _ := strings.Cut(text, "ool ")
	name, after, _ := strings.Cut(rest, " ")
	// A framework writes "executing tool NAME:" before the words of a tool that it did find.
	isHeading := strings.HasSuffix(name, ":") && (strings.HasSuffix(before, "ing t") || strings.HasSuffix(before, " in t"))
	switch {
	case isHeading:
		return strings.TrimSuffix(before, "t") + after
	case strings.Contains(name, "_"):
		return before + "ool x " + after
	}
	return text
}

// withoutURLs drops links, whose paths are full of words such as "rate-limits".
func withoutURLs(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "://")
		if !found {
			return out.String() + text
		}
		out.WriteString(before)
		text = ""
		if end := strings.IndexAny(after, " \n\"')"); end >= 0 {
			text = after[end:]
		}
	}
}
