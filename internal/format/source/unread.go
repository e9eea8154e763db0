package source

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// StrayResult names a result that answers no call.
const StrayResult = "result without a call"

// Unread counts, at the current line, something that was not understood. what is a
// noun in the singular, without an article: `result of an unknown shape`.
// Reports lead with it, and the run passes no gate.
func (b *Builder) Unread(what string) {
	b.Run.Unread = trace.AddUnread(b.Run.Unread, trace.Unread{What: what, Count: 1, File: b.File, Line: b.Line})
}

// Unknown is for a record or a part whose type the reader does not know. noun says
// which: "record", "content part". It counts as unread unless it is mere bookkeeping.
func (b *Builder) Unknown(noun, kind string, v jsontree.Value) {
	if CouldHoldAction(kind, v) {
		b.Unread(OfType(noun, kind))
	}
}

// OfType names a record or a part by its type.
func OfType(noun, kind string) string {
	if kind == "" {
		return noun + " of an unknown shape"
	}
	return fmt.Sprintf("%s of type %q", noun, kind)
}

// CouldHoldAction reports whether v, of a type that no reader knows, could hold a call,
// a result or a turn. Harnesses add bookkeeping in every release, so it takes a sign:
// the name of the type, or the fields of v or of something near its top.
func CouldHoldAction(kind string, v jsontree.Value) bool {
	return namesAction(kind) || holds(v, searchedLevels, looksLikeAction)
}

// CouldBeTrace is the stricter test for a record in a file of no known format.
// A call alone is no sign there, since test cases and settings list calls too.
func CouldBeTrace(v jsontree.Value) bool { return holds(v, searchedLevels, looksLikeExchange) }

// HoldsResult reports whether v, or something near its top, looks like a tool's result.
func HoldsResult(v jsontree.Value) bool { return holds(v, searchedLevels, looksLikeResult) }

// searchedLevels reaches a call in a list in a message, and leaves deeper payloads alone.
const searchedLevels = 4

func looksLikeAction(v jsontree.Value) bool { return looksLikeCall(v) || looksLikeExchange(v) }

func looksLikeExchange(v jsontree.Value) bool {
	// A call that a test case expects has no id.
	issued := v.Any("tool_calls", "toolCalls").First().Has("id")
	return issued || looksLikeResult(v) || looksLikeTurn(v)
}

// namesAction goes by a type's last words, which say what the thing is: a
// "tool_call" is a call, and a "tool_call_summary" is a summary.
func namesAction(kind string) bool {
	words := wordsOf(kind)
	for len(words) > 1 && slices.Contains(stages, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	if len(words) == 0 {
		return false
	}
	last, before := words[len(words)-1], words[:len(words)-1]
	qualifiedBy := func(choices ...string) bool {
		return slices.ContainsFunc(before, func(word string) bool { return slices.Contains(choices, word) })
	}
	switch last {
	case "call", "calls", "invocation", "tool", "user", "assistant":
		return true
	case "use", "result", "results", "output", "response", "return", "request", "execution", "error":
		return qualifiedBy("tool", "function", "call", "command", "shell", "exec")
	case "message":
		return qualifiedBy("user", "assistant", "agent", "tool")
	}
	return false
}

// stages end the name of an event in the life of a thing, such as "tool_call_begin".
var stages = []string{"begin", "start", "started", "end", "ended", "done", "complete", "completed", "finished", "failed", "item", "event", "part"}

// wordsOf splits snake_case, kebab-case, dotted and camelCase names, into lower case.
func wordsOf(name string) []string {
	var spaced strings.Builder
	afterLower := false
	for _, r := range name {
		if afterLower && unicode.IsUpper(r) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		afterLower = unicode.IsLower(r)
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

func holds(v jsontree.Value, levels int, sign func(jsontree.Value) bool) bool {
	if levels == 0 || v.Kind() < jsontree.Array {
		return false
	}
	if sign(v) {
		return true
	}
	for item := range v.Items() {
		if holds(item, levels-1, sign) {
			return true
		}
	}
	for _, field := range v.Fields() {
		if holds(field, levels-1, sign) {
			return true
		}
	}
	return false
}

func hasCallID(v jsontree.Value) bool {
	return v.Any("call_id", "callId", "callID", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "tool_id").IsSet()
}

func looksLikeCall(v jsontree.Value) bool {
	if !v.Any("tool_calls", "toolCalls", "function_call", "functionCall").IsEmpty() {
		return true
	}
	// A tool's definition has a name and parameters too.
	if v.Has("description") && !hasCallID(v) {
		return false
	}
	named := hasCallID(v) || v.Any("name", "tool", "tool_name", "toolName").Kind() == jsontree.String
	return named && v.Any("arguments", "args", "input", "tool_input", "rawInput", "parameters", "params").IsSet()
}

func looksLikeResult(v jsontree.Value) bool {
	if v.Has("command") && v.Any("exit_code", "exitCode", "returncode").IsSet() {
		return true
	}
	ofTool := hasCallID(v) || v.Any("tool", "tool_name", "toolName").Kind() == jsontree.String
	return ofTool && v.Any("output", "result", "response", "content", "error", "errorText", "stdout", "rawOutput").IsSet()
}

func looksLikeTurn(v jsontree.Value) bool {
	switch strings.ToLower(v.Get("role").Str()) {
	case "user", "human", "assistant", "model", "ai", "tool", "function":
		return !v.Any("content", "parts", "text").IsEmpty()
	}
	return false
}
