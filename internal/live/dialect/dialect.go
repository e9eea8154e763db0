// Package dialect reads and edits the bodies of the model providers' APIs. Whatever
// it does not understand, it keeps.
package dialect

import "strings"

// Dialect is a provider's API.
type Dialect string

// The dialects.
const (
	Chat      Dialect = "openai-chat"
	Responses Dialect = "openai-responses"
	Messages  Dialect = "anthropic-messages"
	Gemini    Dialect = "gemini"
)

// ForPath returns the dialect of a URL's path, if that is where a model is asked.
func ForPath(path string) (Dialect, bool) {
	path = strings.TrimSuffix(path, "/")
	for _, d := range []Dialect{Chat, Responses, Messages} {
		// OpenAI's threads have messages too.
		if strings.HasSuffix(path, d.Path()) && !strings.Contains(path, "/threads/") {
			return d, true
		}
	}
	if _, _, found := cutGeminiPath(path); found {
		return Gemini, true
	}
	return "", false
}

// Path is the dialect's endpoint under a base URL that ends in the version, or "" if it has no fixed one.
func (d Dialect) Path() string {
	switch d {
	case Gemini:
		// Its path names the model.
	case Chat:
		return "/chat/completions"
	case Responses:
		return "/responses"
	case Messages:
		return "/messages"
	}
	return ""
}

// Tokens estimates a text's tokens: four ASCII characters to one, and one for any other character.
func Tokens(text string) int {
	quarters := 0
	for i := range len(text) {
		if c := text[i]; c < 0x80 {
			quarters++
		} else if c >= 0xC0 {
			quarters += 4
		}
	}
	return (quarters + 3) / 4
}
