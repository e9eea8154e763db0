package format_test

import (
	"testing"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
)

func TestCachedTokensArePartOfTheInput(t *testing.T) {
	codexTotal := func(usage string) string {
		return "\n" + `{"type":"event_msg","payload":{"type":"token_count","info":{"total_token_usage":{` + usage + `}}}}`
	}
	read, both := trace.Tokens{Input: 100, Output: 5, Cached: 70}, trace.Tokens{Input: 100, Output: 5, Cached: 70, CacheWrite: 20}
	for text, want := range map[string]trace.Tokens{
		ccLine("assistant", `"message":{"content":"Hi","usage":{"input_tokens":10,"output_tokens":5,"cache_read_input_tokens":70,"cache_creation_input_tokens":20}}`): both,
		`{"type":"session_meta","payload":{"id":"s"}}` + codexTotal(`"input_tokens":50,"output_tokens":2,"cached_input_tokens":10,"cache_write_input_tokens":20`) +
			codexTotal(`"input_tokens":100,"output_tokens":5,"cached_input_tokens":70,"cache_write_input_tokens":20`): both,
		`{"info":{"id":"s"},"messages":[{"info":{"tokens":{"input":10,"output":5,"cache":{"read":70,"write":20}}},"parts":[]}]}`:                 both,
		`{"type":"message","message":{"role":"assistant","stopReason":"stop","usage":{"input":10,"output":5,"cacheRead":70,"cacheWrite":20}}}`:   both,
		`{"sessionId":"s","projectHash":"h","messages":[{"id":"1","type":"gemini","tokens":{"input":100,"output":5,"cached":70}}]}`:              read,
		`[{"role":"assistant","content":"Hi","usage":{"prompt_tokens":100,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":70}}}]`: read,
		`{"trace_id":"t","span_id":"a","name":"chat","start_time":1,"end_time":2,"attributes":{"gen_ai.operation.name":"chat",` +
			`"gen_ai.usage.input_tokens":100,"gen_ai.usage.output_tokens":5,"gen_ai.usage.cache_read.input_tokens":70}}`: read,
	} {
		var got trace.Tokens
		for _, e := range soleRun(t, format.Options{}, []byte(text)).Events {
			got.Add(e.Tokens)
		}
		if got != want {
			t.Errorf("got %+v, want %+v, from %s", got, want, text)
		}
	}
}
