package classify

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/judge/unwrap"
)

// body is what a result's content says of itself.
type body struct {
	// isError means that the content is an error; isEmpty, that it is a search result with nothing in it.
	isError, isEmpty bool

	// These describe a failure: its structured codes, all its words, its message, and a status within it.
	codes, prose, message string
	status                int
}

// readContent reads a tool's unwrapped result. It describes it only if it has failed or is an error.
func (in *Input) readContent(content *unwrap.Content, failed bool) body {
	text, data := content.Text, content.Data
	var isError, isEmpty bool
	switch {
	case failed && content.Error == "":
		// The content is the only account of the failure, whatever it reads like.
	case data.Exists():
		isError, isEmpty = isErrorPayload(data), holdsNothing(data)
	default:
		isError, isEmpty = in.readPlain(text)
	}
	switch {
	case !isError && !failed && isEmpty:
		return body{isEmpty: true, message: firstLine(text)}
	case !isError && !failed:
		return body{}
	case !isError && content.Error != "":
		// The wrapping has the error, and the content is whatever came before it.
		inner := unwrap.Open(content.Error)
		text, data = inner.Text, inner.Data
	}
	b := describe(text, data)
	b.isError, b.status = isError, cmp.Or(b.status, content.Status)
	return b
}

// describe reads a failure's text, and data if the text is that.
func describe(text string, data jsontree.Value) body {
	if data.Exists() {
		b := describeData(data)
		b.message = cmp.Or(messageOf(b.message), firstLine(text))
		return b
	}
	if isPage(text) {
		text = pageText(text)
	}
	var b body
	// Clients put their own words before the provider's body.
	if at := strings.IndexByte(text, '{'); at >= 0 {
		b = describeData(unwrap.Leading(text[at:]))
	}
	b.prose, b.message = withoutEchoes(withoutFrames(text)), cmp.Or(messageOf(b.message), messageOf(text))
	return b
}

func describeData(data jsontree.Value) body {
	var b body
	var codes, prose strings.Builder
	var lesserMessage string
	for key, leaf := range data.Leaves() {
		text := leaf.Text()
		if text == "" || leaf.False() || (key == "type" && text == "error") {
			continue
		}
		switch key {
		case "failed_generation", "arguments", "input", "request", "query", "link", "url", "param":
			continue
		case "message", "Message", "detail", "error_description", "msg", "errmsg", "errorMessages", "errorMessage", "error_message", "ErrorMessage", "Error Message", "text":
			b.message = cmp.Or(b.message, text)
		case "errors", "description", "snippet", "exception", "Error":
			lesserMessage = cmp.Or(lesserMessage, text)
		case "code", "type", "status", "reason", "error", "error_code", "errorCode", "error_type", "status_code", "statusCode", "__type":
			status, _ := leaf.Int()
			isWord := !strings.Contains(text, " ")
			switch {
			case isFailingStatus(int(status)):
				b.status = int(status)
			case isWord:
				codes.WriteString(text + " . ")
			}
			if key == "error" || key == "reason" {
				lesserMessage = text
			}
		}
		prose.WriteString(key + " " + withoutFrames(text) + "\n")
	}
	b.codes, b.prose = codes.String(), prose.String()
	b.message = cmp.Or(b.message, lesserMessage, data.Get("title").Str())
	return b
}

const tracebackOpening = "Traceback (most recent call last)"

// messageOf is a traceback's last line, and any other text's first.
func messageOf(text string) string {
	if strings.Contains(text, tracebackOpening) {
		return exceptionLine(text, firstLine(text))
	}
	return firstLine(text)
}

// withoutFrames drops a traceback's frames, whose source lines say nothing of the cause.
func withoutFrames(text string) string {
	before, _, found := strings.Cut(text, tracebackOpening)
	if !found {
		return text
	}
	return before + exceptionLine(text, tracebackOpening)
}

// withoutEchoes drops what an error quotes in backticks over several lines: the caller's own code, which says nothing of the cause.
func withoutEchoes(text string) string {
	before, rest, _ := strings.Cut(text, " `")
	end := strings.LastIndexByte(rest, '`')
	first, _, _ := strings.Cut(rest, "`")
	if end < 0 || !strings.Contains(first, "\n") {
		return text
	}
	return before + rest[end+1:]
}
