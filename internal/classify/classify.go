// Package classify decides whether a result is a failure, and of which class.
// What it knows of error texts is in the tables beside it.
package classify

import (
	"cmp"
	_ "embed"
	"strconv"
	"strings"
	"sync"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/redact"
	"github.com/setback-dev/setback/internal/words"
)

// Phrases is the table of error phrases.
//
//go:embed phrases.txt
var Phrases string

var phrases = sync.OnceValue(func() *words.Table { return words.NewTable(Phrases) })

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
}

// Verdict is a result's class, or the zero value for a success.
type Verdict struct {
	Class failure.Class
	// Message is the line that says what went wrong.
	Message string
	// Hidden means that only the content shows the failure.
	Hidden bool
}

func (in *Input) declaresFailure() bool {
	return in.Flagged || in.HTTPStatus >= 400 || in.ExitCode != nil && *in.ExitCode != 0
}

// Result classifies what a tool or a model returned. Without a flag or a failing
// status it is a failure only if it is an error, not if it merely mentions one.
func Result(in Input) Verdict {
	body := readBody(in.Text, in.Origin, in.declaresFailure())
	if !in.declaresFailure() && !body.isError {
		if body.isEmpty {
			return Verdict{failure.EmptyRetrieval, firstLine(in.Text), true}
		}
		return Verdict{}
	}
	return Verdict{cmp.Or(in.class(body), failure.Unknown), cmp.Or(body.message, firstLine(in.Text)), !in.declaresFailure()}
}

// Fragment classifies a text that may have been cut from its flag and status, as in a
// log or a bug report. Unlike Result, it takes an error phrase as a sign of failure.
func Fragment(in Input) Verdict {
	if in.Origin == Shell {
		return commandFragment(in)
	}
	if v := Result(in); v.Class != "" || in.HTTPStatus != 0 || in.ExitCode != nil {
		return v
	}
	body := readBody(in.Text, in.Origin, true)
	if body.isData || saysSuccess(in.Text) {
		return Verdict{}
	}
	in.Text = withoutPaths(in.Text)
	class := in.class(body)
	if opening := words.Split(in.Text[:min(len(in.Text), 40)]); class == "" && (in.Origin == Model && len(opening) > 0 || words.SetOf(opening).Shared(words.Of("error failed cannot unable")) > 0) {
		class = failure.Unknown
	}
	return Verdict{class, firstLine(in.Text), true}
}

func saysSuccess(text string) bool {
	const opening = 160
	clauses := Clauses(withoutURLs(text[:min(len(text), opening)]))
	if len(clauses) == 0 || opensAsError(text) {
		return false
	}
	if opening := clauses[0].split; len(opening) > 1 && (opening[0] == "no" || opening[0] == "0") && troubleWords.Has(words.Stem(opening[1])) {
		return true
	}
	if browserActions.Has(clauses[0].split[0]) || clauses[0].split[0] == "i" && len(clauses[0].split) > 1 && browserActions.Has(clauses[0].split[1]) {
		return !clauses[0].Is(Trouble) && len(clauses) == 1
	}
	said := words.Exactly(clauses[0].split)
	return said.Shared(successWords) > 0 && said.Shared(negations) == 0
}

var (
	successWords   = words.Exactly(strings.Fields("success successful successfully succeeded updated created saved applied installed added"))
	browserActions = words.Exactly(strings.Fields("clicked navigated typed scrolled hovered"))
	troubleWords   = words.Of("errors issues problems failures warnings conflicts vulnerabilities")
	negations      = words.Exactly(strings.Fields("not no cannot be failed already never hasnt wasnt isnt"))
)

// class reads a structured code, then the message, then the status.
func (in *Input) class(b body) failure.Class {
	rank, byText := lookUp(cmp.Or(b.prose, in.Text))
	exception, _, _ := strings.Cut(in.Headers["x-amzn-errortype"], ":")
	codeRank, byCode := lookUp(b.codes + " " + exception)
	status := in.HTTPStatus
	if status < 400 {
		status = cmp.Or(b.status, statusIn(in.Text))
	}
	switch {
	// A model's provider has no business rules but its bill.
	case in.Origin == Model && byText == failure.BusinessRule && (status == 402 || words.Of(cmp.Or(b.prose, ends(in.Text, phraseWindow))).Shared(billWords) > 0):
		return failure.QuotaExhausted
	case rank == first:
		return byText
	// A code for bad input covers causes that the message tells apart.
	case byCode != "" && codeRank != last && (byCode != failure.SchemaError || rank != specific):
		return byCode
	case rank == specific && byText != failure.PermissionDenied:
		return byText
	case (status == 403 || status == 429) && (in.Headers["x-ratelimit-remaining"] == "0" || in.Headers["retry-after"] != ""):
		return failure.RateLimited
	case rank == specific && status != 401:
		return byText
	// These statuses say only that the request was refused; the message may say why.
	case byText == failure.BusinessRule && in.Origin != Model && (status == 403 || status == 422 || status == 405):
		return byText
	}
	return cmp.Or(classOfStatus(status, in.Origin), byText, byCode)
}

var billWords = words.Of("balance funds credit billing payment")

type rank uint8

const (
	last rank = iota
	specific
	first
)

// An error's cause is stated at its start or its end.
const phraseWindow = 3 << 10

func lookUp(text string) (rank, failure.Class) {
	var space [64]string
	label := phrases().First(words.AppendSplit(space[:0], withoutURLs(ends(text, phraseWindow))))
	if class, found := strings.CutPrefix(label, "first "); found {
		return first, failure.Class(class)
	}
	if class, found := strings.CutPrefix(label, "last "); found || label == "" {
		return last, failure.Class(class)
	}
	return specific, failure.Class(label)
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

// withoutPaths drops file names, so that a listing with timeout.go in it is no timeout.
func withoutPaths(text string) string {
	var out strings.Builder
	for line := range strings.Lines(ends(text, signsWindow)) {
		for word := range strings.FieldsSeq(line) {
			if dot := strings.LastIndexByte(word, '.'); dot <= 0 || len(word)-dot > 5 || strings.Trim(word[dot+1:], "abcdefghijklmnopqrstuvwxyz") != "" || dot == len(word)-1 {
				out.WriteString(word + " ")
			} else {
				out.WriteString("file ")
			}
		}
		out.WriteString("\n")
	}
	return out.String()
}

// statusIn finds an HTTP status that a message quotes, as in "HTTP 503" or "Error code: 429".
func statusIn(text string) int {
	if !strings.Contains(text, "4") && !strings.Contains(text, "5") {
		return 0
	}
	previous := "status"
	for _, word := range words.Split(ends(text, phraseWindow)) {
		if len(word) == 3 && (word[0] == '4' || word[0] == '5') && isCount(word) {
			switch previous {
			case "status", "code", "http", "error", "returned", "response", "with":
				status, _ := strconv.Atoi(word)
				return status
			}
		}
		previous = word
	}
	return 0
}

func classOfStatus(status int, origin Origin) failure.Class {
	switch status {
	case 400, 405, 406, 411, 414, 415, 422:
		return failure.SchemaError
	case 401, 407:
		return failure.AuthenticationFailed
	case 402:
		if origin == Model {
			return failure.QuotaExhausted
		}
		return failure.BusinessRule
	case 403, 451:
		return failure.PermissionDenied
	case 404, 410:
		return failure.NotFound
	case 408, 504, 524:
		return failure.Timeout
	case 409, 412, 423, 428:
		return failure.Conflict
	case 413:
		return failure.ContextOverflow
	case 429:
		return failure.RateLimited
	case 499:
		return failure.Cancelled
	case 501:
		return failure.ToolUnavailable
	}
	if status >= 500 && status < 600 || status == 424 || status == 425 {
		return failure.TransientInfrastructure
	}
	return ""
}

func firstLine(text string) string {
	line, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if rest == "" {
		return redact.WithoutColour(line)
	}
	// A heading such as "ERROR:" says nothing without the line under it.
	if line = strings.TrimSpace(line); strings.HasSuffix(line, ":") || strings.HasSuffix(line, "[") || len(line) <= 1 {
		const context = 300
		return line + " " + strings.Join(strings.Fields(rest[:min(len(rest), context)]), " ")
	}
	return redact.WithoutColour(line)
}
