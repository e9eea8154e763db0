package classify

import (
	"strings"
	"unicode/utf8"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/classify/model"
)

// readPlain reports whether a plain text is an error, or says that a search found nothing.
func (in *Input) readPlain(text string) (isError, isEmpty bool) {
	switch {
	case isPage(text):
		return isErrorPage(text), false
	case opensAsError(text):
		return !isListing(text) && !in.asksFor(text), false
	case in.Vouched:
		return false, false
	}
	isError, isEmpty = readSentence(text)
	if !isError {
		return false, isEmpty
	}
	if own := in.withoutArguments(text); own != text {
		return readSentence(own)
	}
	return !in.asksFor(text), false
}

// withoutArguments drops the sentences that a text only repeats from the call.
func (in *Input) withoutArguments(text string) string {
	const shortestSentence = 24
	for _, leaf := range jsontree.Parse(in.Arguments).Leaves() {
		if given := leaf.Str(); len(given) >= shortestSentence {
			text = strings.ReplaceAll(text, given, "…")
		}
	}
	return text
}

func isErrorText(text string) bool {
	isError, _ := new(Input).readPlain(text)
	return isError
}

// isErrorMessage is for a message that is all that an API returned. Few successes look like that, so the model need not be sure.
func isErrorMessage(text string) bool {
	if isErrorText(text) {
		return true
	}
	if openingSentence(text) != text || !hasTroubleWord(text) {
		return false
	}
	scores := model.Read(text)
	class, chance := scores.Class()
	return scores.ErrorChance() >= likelyError && chance >= likelyClass && class != failure.EmptyRetrieval
}

// asksFor reports whether an argument is the text's own opening, so that the tool only found or repeated it.
func (in *Input) asksFor(text string) bool {
	for _, leaf := range jsontree.Parse(in.Arguments).Leaves() {
		asked := leaf.Str()
		if asked == text || (strings.HasPrefix(text, asked) && opensAsError(asked)) {
			return true
		}
	}
	return false
}

// isListing recognises lines that all open alike, as a log search's hits do.
func isListing(text string) bool {
	const fewest, opening = 3, 5
	count := 0
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, text[:min(len(text), opening)]) {
			return false
		}
		count++
		if count == fewest {
			return true
		}
	}
	return false
}

// errorLabel is a label such as "Error:" in the main languages, or the name of an exception's type.
var errorLabel = words.Pattern(`^(?:❌|⚠️|✗|✘|[#*]+)? ?(?:` +
	`\[(?i:error|错误)|` +
	`(?i:(?:tool |api |http |mcp |fatal |execution |validation )?error|exception|failed|failure|erreur|échec|erro|falha|errore|fehler|fout|błąd|hata|lỗi|kesalahan|galat|ошибка|помилка|خطأ|त्रुटि)` +
	`(?: -?\d+)?\** ?[:：(!]|` +
	`\p{Han}{0,8}(?:错误|錯誤|失败|失敗|异常|出错) ?[:：，,(（]|エラー ?[:：]|(?:오류|에러|실패) ?:|` +
	`[\w.]*[a-zA-Z](?:Error|Exception)[:(])`)

// opensAsError recognises "Error: ...", "SomeError: ...", and the fixed openings of agent frameworks.
func opensAsError(text string) bool {
	const longestLabel = 64
	opening := text[:min(len(text), longestLabel)]
	if !mayOpenAsError(opening) {
		return false
	}
	for _, fixed := range []string{
		"Error executing", "Error calling", "Error while", "Error occurred", "Error in ", "Error running", "Error code:", "MCP error ", "API Error",
		tracebackOpening, "Tool execution failed", "Tool call failed", "Failed to ", "An error occurred", "### Error",
	} {
		if strings.HasPrefix(text, fixed) {
			return true
		}
	}
	return strings.ContainsAny(opening, "[:(!,：，（") && errorLabel().MatchString(opening)
}

// mayOpenAsError spares most healthy results a pattern.
func mayOpenAsError(opening string) bool {
	for _, part := range []string{"rr", "RR", "ail", "AIL", "xcep", "XCEP", "Trace", "ehler", "alha", "Fout", "Hata", "ala"} {
		if strings.Contains(opening, part) {
			return true
		}
	}
	const labelBytes = 4
	return strings.ContainsFunc(opening[:min(len(opening), labelBytes)], func(r rune) bool { return r > 0x7f })
}

// readSentence reports whether a text is an error sentence, or one that says that a search found nothing.
func readSentence(text string) (isError, isEmpty bool) {
	opening := openingSentence(text)
	if opening == "" || !hasTroubleWord(opening) || isLogLine(opening) {
		return false, false
	}
	sentence := opening
	if strings.ContainsAny(sentence, `"'“`) {
		sentence = quotation().ReplaceAllString(sentence, " ")
	}
	rank, class := lookUp(withoutPaths(sentence))
	isStated, isWhole := rank != rankVague, len(opening) == len(text)
	// A longer text in the first person is a model's summary of what it was given.
	isSummary := strings.HasPrefix(text, "I ") || strings.HasPrefix(text, "I'")
	if !isWhole && (!isStated || isSummary) {
		return false, false
	}
	scores := model.Read(sentence)
	guessed, chance := scores.Class()
	var needed float64
	switch {
	case isStated && isWhole:
		needed = likelyError
	// A rule of business reads just like a statement of fact.
	case guessed != failure.BusinessRule && (class == guessed || chance >= plainClass):
		needed = probableError
	case isStated || chance >= sureClass:
		needed = sureError
	default:
		return false, false
	}
	if scores.ErrorChance() < needed {
		return false, false
	}
	// The table's "no * found" covers both a thing that is missing and a search that found none.
	if !isStated || (class == failure.NotFound && guessed == failure.EmptyRetrieval) {
		class = guessed
	}
	return class != failure.EmptyRetrieval, class == failure.EmptyRetrieval
}

// quotation is words in quotation marks after a sentence's own, which it only mentions.
var quotation = words.Pattern(` (?:"[^"]* [^"]*"|“[^”]*”|'[^']* [^']*'\B)`)

// The most that an error takes when nothing but its wording marks it.
const (
	// A sentence may have a second line, of advice. Its letters take up to three bytes each.
	sentenceLines, sentenceLetters = 2, 240
	// A longer error lists what would have been valid. Anything longer still is a document.
	noticeLines, noticeBytes = 8, 1000
)

// openingSentence returns a short text whole, the start of a notice, and "" for a document or a single word, which is a value.
func openingSentence(text string) string {
	if len(text) > noticeBytes {
		return ""
	}
	lines, letters := strings.Count(text, "\n")+1, utf8.RuneCountInString(text)
	if lines > noticeLines {
		return ""
	}
	if lines > sentenceLines || letters > sentenceLetters {
		line, _, _ := strings.Cut(text, "\n")
		text = line[:min(len(line), sentenceLetters/2)]
		// A line that just stops is a title, or one of a list.
		if len(text) == len(line) && !strings.ContainsAny(text[max(0, len(text)-1):], ".:!") {
			return ""
		}
	}
	isUnspacedScript := len(text) > 2*letters
	if !isUnspacedScript && !strings.Contains(text, " ") {
		return ""
	}
	return text
}

// logLine opens with a time, a commit's hash, or the place of a search's hit.
var logLine = words.Pattern(`^\[?(?:\d+[:-]\d\d|(?:\w+ )?[0-9a-f]{7,}\b|(?:\S+[:-])?\d+[:\t→])`)

func isLogLine(text string) bool { return words.HasDigit(text) && logLine().MatchString(text) }

// soundsLikeError is for a text whose flag may be lost, so it asks less than readSentence does.
func soundsLikeError(text string) bool {
	if signs := Scan(text); signs.TestsFailed != "" || signs.Passed != "" {
		return signs.TestsFailed != ""
	}
	if isLogLine(text) {
		return false
	}
	scores := model.Read(text)
	if rank, _ := lookUp(withoutPaths(text)); rank != rankVague {
		return scores.ErrorChance() >= leastError
	}
	return scores.ErrorChance() >= likelyError && hasTroubleWord(ends(text, phraseWindow))
}
