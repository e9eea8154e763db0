package source

import (
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Content returns the text of a string, a text block, or a list of them.
// Any other structure is returned as JSON.
func Content(v jsontree.Value) string {
	switch v.Kind() {
	case jsontree.Object:
		if text, ok := blockText(v); ok {
			return text
		}
	case jsontree.Array:
		var parts []string
		for block := range v.Items() {
			text, ok := blockText(block)
			if !ok {
				return v.JSON()
			}
			parts = append(parts, text)
		}
		if parts != nil {
			return strings.Join(parts, "\n")
		}
	default:
	}
	return v.Text()
}

func blockText(block jsontree.Value) (string, bool) {
	kind := block.Get("type").Str()
	switch text := block.Get("text"); {
	case text.Kind() == jsontree.String && (strings.HasSuffix(kind, "text") || onlyField(block)):
		return text.Str(), true
	case block.Get("json").Exists() && onlyField(block):
		return block.Get("json").JSON(), true
	case kind == "image" || kind == "input_image" || kind == "image_url" || kind == "document":
		return "[" + kind + "]", true
	}
	return "", false
}

func onlyField(v jsontree.Value) bool {
	n := 0
	for range v.Fields() {
		n++
	}
	return n == 1
}

// Usage reads token counts under any provider's names, or returns nil.
func Usage(v jsontree.Value) *trace.Tokens {
	if v.Kind() != jsontree.Object {
		return nil
	}
	input, output := v.Any("input_tokens", "prompt_tokens", "request_tokens"), v.Any("output_tokens", "completion_tokens", "response_tokens")
	if !input.IsSet() && !output.IsSet() {
		return nil
	}
	t := &trace.Tokens{
		Input: input.Count(), Output: output.Count(),
		Cached: v.Get("cache_read_input_tokens").Count(), CacheWrite: v.Get("cache_creation_input_tokens").Count(),
	}
	switch {
	case t.Cached+t.CacheWrite == 0:
		details := v.Any("input_tokens_details", "prompt_tokens_details", "input_token_details").Or(v)
		t.Cached = details.Any("cached_tokens", "cached_input_tokens", "cache_read", "cache_read_tokens", "input_tokens_cache_read").Count()
		t.CacheWrite = details.Any("cache_write_tokens", "cache_write_input_tokens", "cache_creation", "input_tokens_cache_write").Count()
	case !v.Has("prompt_tokens"):
		// Anthropic alone counts cached input apart.
		t.Input += t.Cached + t.CacheWrite
	}
	return t
}

// Cost reads an amount, or returns nil.
func Cost(v jsontree.Value) *float64 {
	if cost, ok := v.Float(); ok {
		return &cost
	}
	return nil
}

// Reward reads a benchmark's score as a verdict: only full marks are a success.
func Reward(v jsontree.Value) *bool {
	if reward, ok := v.Float(); ok {
		return new(reward > 1-1e-6)
	}
	return nil
}

// Flagged is the result of a format that says whether a call failed.
func Flagged(failed bool, text string) trace.Result {
	if failed {
		return trace.Result{Status: trace.Error, Error: text}
	}
	return trace.Result{Status: trace.Success, Output: text}
}

// Exited is the result of a command.
func Exited(code int, output string) trace.Result {
	if code != 0 {
		return trace.Result{Status: trace.Error, Output: output, ExitCode: &code}
	}
	return trace.Result{Status: trace.Success, Output: output, ExitCode: &code}
}

// NumberAfter reads the whole number that follows prefix at the start of text.
func NumberAfter(text, prefix string) (n int, rest string, ok bool) {
	after, ok := strings.CutPrefix(text, prefix)
	if !ok {
		return 0, text, false
	}
	rest = strings.TrimLeft(strings.TrimPrefix(after, "-"), "0123456789")
	n, err := strconv.Atoi(after[:len(after)-len(rest)])
	if err != nil {
		return 0, text, false
	}
	return n, rest, true
}

// HasAnyPrefix reports whether text starts with one of the prefixes.
func HasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

// Between returns what text has between the first open and the last closing.
func Between(text, open, closing string) (string, bool) {
	_, rest, found := strings.Cut(text, open)
	end := strings.LastIndex(rest, closing)
	if !found || end < 0 {
		return "", false
	}
	return rest[:end], true
}
