package spans

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/message"
)

func decodeMessages(text string) []message.Message { return message.List(jsontree.Parse(text)) }

// history decodes the prompts of one agent's model calls. Each repeats the one before, and only what it adds is decoded.
type history struct {
	// opening is the latest list of objects without its closing bracket, and messages is what that holds.
	opening  string
	messages []message.Message
}

func (h *history) decode(text string) []message.Message {
	var earlier []message.Message
	unread := text
	if rest, repeats := strings.CutPrefix(text, h.opening); repeats && h.opening != "" && strings.HasPrefix(rest, ",") {
		earlier, unread = h.messages, "["+rest[len(","):]
	}
	added := jsontree.Parse(unread)
	switch {
	case added.First().Kind() == jsontree.Object:
	case unread == text:
		return message.List(added)
	default:
		return decodeMessages(text)
	}
	h.opening, h.messages = strings.TrimSuffix(text, "]"), append(slices.Clip(earlier), message.List(added)...)
	return h.messages
}
