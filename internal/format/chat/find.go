package chat

import (
	"bytes"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/message"
)

// asMessage returns v if it is a message, or the message that it wraps, or a missing value.
func asMessage(v jsontree.Value) jsontree.Value {
	if message.Is(v) {
		return v
	}
	if inner := v.Any("message", "content"); message.Is(inner) {
		return inner
	}
	return jsontree.Value{}
}

// unwrapList decodes a list of objects that was saved as a string, as data sets do.
func unwrapList(v jsontree.Value) jsontree.Value {
	if bytes.HasPrefix(v.Raw(), []byte(`"[{`)) {
		return v.Unwrap()
	}
	return v
}

func hasMessage(list jsontree.Value) bool {
	for item := range unwrapList(list).Items() {
		if asMessage(item).IsSet() {
			return true
		}
	}
	return false
}

// hasReply is the stricter test for a list under an unusual name: one without a reply is a prompt or a template.
func hasReply(list jsontree.Value) bool {
	for item := range unwrapList(list).Items() {
		if inner := asMessage(item); inner.IsSet() && message.RoleOf(inner) == message.Assistant {
			return true
		}
	}
	return false
}

// usualLists returns the request's and the response's list, under the names that the APIs use.
func usualLists(v jsontree.Value) (request, response jsontree.Value) {
	if v.Kind() == jsontree.Array {
		return v, response
	}
	request = v.Any("responses_create_params", "request").Or(v).Any("messages", "input", "contents")
	if completion := v.Get("completion"); completion.Kind() == jsontree.Array {
		return request.Or(v.Get("prompt")), completion
	}
	return request, v.Get("response").Or(v).Get("output")
}

// listsOf returns the lists of the conversation that v holds directly, in order.
// Of several candidates it takes the longest, since the others are its prompt or its digest.
func listsOf(v jsontree.Value) (first, second jsontree.Value) {
	request, response := usualLists(v)
	if hasReply(request) || hasMessage(response) {
		return request, response
	}
	for _, field := range v.Fields() {
		if len(field.Raw()) > len(first.Raw()) && hasReply(field) {
			first = field
		}
	}
	if !first.IsSet() && hasMessage(request) {
		return request, response
	}
	return first, second
}

// searchDepth reaches a list of conversations in a field of a benchmark's result.
const searchDepth = 4

// conversations returns the values at or under v that each stand for one conversation.
func conversations(v jsontree.Value) []jsontree.Value {
	request, response := usualLists(v)
	// A record with a type belongs to some harness's own log, where a list under another name is a copy.
	if !v.Has("type") {
		if found := search(v, searchDepth); len(found) > 0 {
			return found
		}
	}
	if hasMessage(request) || hasMessage(response) {
		return []jsontree.Value{v}
	}
	return nil
}

func search(v jsontree.Value, depth int) (found []jsontree.Value) {
	if request, response := usualLists(v); hasReply(request) || hasReply(response) {
		return []jsontree.Value{v}
	}
	if depth == 0 {
		return nil
	}
	for item := range v.Items() {
		if item.Kind() >= jsontree.Array {
			found = appendNew(found, search(item, depth-1)...)
		}
	}
	var own, wraps bool
	for _, field := range v.Fields() {
		if hasReply(field) {
			own = true
		} else if field.Kind() >= jsontree.Array {
			inner := search(field, depth-1)
			found, wraps = appendNew(found, inner...), wraps || slices.Contains(inner, field)
		}
	}
	switch {
	case own:
		return appendNew(found, v)
	// What wraps a single conversation has its id, its verdict, and perhaps its calls.
	case wraps && len(found) == 1:
		return []jsontree.Value{v}
	}
	return found
}

// holderOf returns the value that has the lists of a conversation which search found.
func holderOf(v jsontree.Value) jsontree.Value {
	if first, second := listsOf(v); hasReply(first) || hasReply(second) {
		return v
	}
	for _, field := range v.Fields() {
		if len(search(field, searchDepth)) > 0 {
			return holderOf(field)
		}
	}
	return v
}

// appendNew lets a conversation replace the one before if it grew from that, as in a log of every request.
func appendNew(found []jsontree.Value, more ...jsontree.Value) []jsontree.Value {
	for _, v := range more {
		if len(found) > 0 && grewInto(found[len(found)-1], v) {
			found = found[:len(found)-1]
		}
		found = append(found, v)
	}
	return found
}

func grewInto(earlier, later jsontree.Value) bool {
	before, _ := listsOf(holderOf(earlier))
	after, _ := listsOf(holderOf(later))
	if before.Kind() != jsontree.Array || before.IsEmpty() || before.First().JSON() != after.First().JSON() {
		return false
	}
	return strings.HasPrefix(after.JSON(), strings.TrimSuffix(before.JSON(), "]")+",")
}
