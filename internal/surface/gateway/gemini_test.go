package gateway_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/base/pause"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/surface/gateway"
	"github.com/setback-dev/setback/internal/surface/scripted"
)

// inGemini puts a body of the rig's into Gemini's form, and returns it with its path.
func inGemini(body string) (path, translated string) {
	var chat struct {
		Model    string
		Stream   bool
		Messages []struct{ Role, Content string }
	}
	var members map[string]any
	if json.Unmarshal([]byte(body), &chat) != nil || json.Unmarshal([]byte(body), &members) != nil {
		return "/v1beta/models/main:generateContent", body
	}
	var contents []any
	for _, m := range chat.Messages {
		contents = append(contents, map[string]any{"role": strings.Replace(m.Role, "assistant", "model", 1), "parts": []any{map[string]string{"text": m.Content}}})
	}
	for _, name := range []string{"model", "stream", "stream_options", "max_tokens", "messages"} {
		delete(members, name)
	}
	members["contents"] = contents
	text, _ := json.Marshal(members)
	if chat.Stream {
		return "/v1beta/models/" + chat.Model + ":streamGenerateContent?alt=sse", string(text)
	}
	return "/v1beta/models/" + chat.Model + ":generateContent", string(text)
}

// playing serves raw replies in turn, each as a status and the parts of a body. A part "cut" breaks the connection.
func playing(seen *[]string, replies ...[]string) func(*rig) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		reply := replies[min(len(*seen), len(replies)-1)]
		*seen = append(*seen, req.Host+req.URL.String()+" "+req.Header.Get("X-Goog-Api-Key"))
		w.Header().Set("Content-Type", "application/json")
		var status int
		_, _ = fmt.Sscan(reply[0], &status)
		w.WriteHeader(status)
		for _, part := range reply[1:] {
			if part == "cut" {
				panic(http.ErrAbortHandler)
			}
			_, _ = io.WriteString(w, part)
			w.(http.Flusher).Flush()
			_ = pause.For(req.Context(), time.Second)
		}
	})
	return func(r *rig) {
		r.network.Serve("primary", handler)
		r.network.Serve("backup", handler)
	}
}

func (r *rig) askAt(path string, header ...string) *answer {
	req := r.request(r.body(false), header...)
	req.URL.Path, req.URL.RawQuery, _ = strings.Cut(path, "?")
	return r.send(req)
}

const (
	arrayPath  = "/v1/projects/p/locations/l/publishers/google/models/main:streamGenerateContent"
	firstChunk = `{"candidates": [{"content": {"parts": [{"text": "a } \" ]"}]}}]}`
	lastChunk  = `{"candidates": [{"content": {"parts": [{"text": "b"}]}, "finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 7}}`
	spentQuota = `{"error": {"code": 429, "message": "Over the daily quota of ` + callerKey + `."}}`
)

func TestGeminisStreamAsAnArray(t *testing.T) {
	whole := []string{"200", "[" + firstChunk, "\n,\r\n" + lastChunk, "\n]"}
	for _, c := range []struct {
		name  string
		first []string
		// ends is what the last element holds.
		ends     string
		requests int
	}{
		{"healthy", whole, "STOP", 1},
		{"an error in it", []string{"200", `[{"error": {"code": 503, "status": "UNAVAILABLE"}}`, "]"}, "STOP", 2},
		{"cut before content", []string{"200", "[", firstChunk[:20], "cut"}, "STOP", 2},
		{"cut after content", []string{"200", "[" + firstChunk, "," + lastChunk[:20], "cut"}, "UNAVAILABLE", 1},
		{"closed too early", []string{"200", "[" + firstChunk, "]"}, "UNAVAILABLE", 1},
		{"an error after content", []string{"200", "[" + firstChunk, `,{"error": {"code": 500, "status": "INTERNAL"}}`, "]"}, "INTERNAL", 1},
		{"no closing bracket", whole[:3], "STOP", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			var seen []string
			in(t, dialect.Gemini, setup{adjust: playing(&seen, c.first, whole)}, func(r *rig) {
				a := r.askAt(arrayPath)
				var elements []json.RawMessage
				if err := json.Unmarshal([]byte(a.raw), &elements); err != nil || len(elements) != 2 || !strings.Contains(string(elements[1]), c.ends) || len(seen) != c.requests {
					r.Fatalf("after %d requests: %s", len(seen), a)
				}
				if c.name == "healthy" && (a.raw != strings.Join(whole[1:], "") || r.audit()[0].Tokens.Input != audit.Some[int64](7)) {
					r.Errorf("got %s\n%s", a, &r.trace)
				}
			})
		})
	}
}

func TestGeminisWaitIsObeyed(t *testing.T) {
	const limited = `[{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "You exceeded your current quota.",
		"details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "40s"}]}}]`
	for _, status := range []string{"429", "200"} {
		var seen []string
		in(t, dialect.Gemini, setup{adjust: playing(&seen, []string{status, limited}, []string{"200", "[" + lastChunk + "]"})}, func(r *rig) {
			if a := r.askAt(arrayPath); !strings.Contains(a.raw, "STOP") || a.took < 40*time.Second || len(seen) != 2 {
				r.Errorf("after %d requests: %s", len(seen), a)
			}
		})
	}
}

func TestGeminisFallbacksChangeThePathAndKeepTheKeysApart(t *testing.T) {
	const policy = `
fallback_rules: [{from: main, to: small}, {from: main, to: backup}]
models:
  upstreams: {backup: {url: "http://backup", api: gemini, model: spare, api_key_env: BACKUP_KEY}}
`
	var seen []string
	spent := []string{"429", spentQuota}
	s := setup{contract: policy, adjust: func(r *rig) {
		playing(&seen, spent, spent, []string{"200", lastChunk})(r)
		r.env[gateway.KeyVariable] = "for-callers-with-none"
	}}
	in(t, dialect.Gemini, s, func(r *rig) {
		r.askAt("/v1beta/models/main:streamGenerateContent?alt=sse&key="+callerKey, "Authorization", "")
		r.askAt("/v1beta/models/main:generateContent", "Authorization", "")
		want := []string{
			"primary/v1beta/models/main:streamGenerateContent?alt=sse&key=" + callerKey + " ",
			"primary/v1beta/models/small:streamGenerateContent?alt=sse&key=" + callerKey + " ",
			"backup/v1beta/models/spare:streamGenerateContent?alt=sse " + backupKey,
			"primary/v1beta/models/main:generateContent for-callers-with-none",
		}
		if !slices.Equal(seen, want) {
			r.Errorf("sent:\n%s", strings.Join(seen, "\n"))
		}
	})
}

func TestGeminisHostedTools(t *testing.T) {
	for member, requests := range map[string]int{
		`"tools": [{"googleSearch": {}, "url_context": {}}, {"functionDeclarations": [{"name": "f"}]}]`: 2,
		`"tools": [{"googleSearch": {}, "codeExecution": {}}]`:                                          1,
		`"cachedContent": "cachedContents/1"`:                                                           1,
	} {
		in(t, dialect.Gemini, setup{primary: once(scripted.Reply{Fault: scripted.ServerError})}, func(r *rig) {
			r.ask(member)
			r.counts(requests, 0)
		})
	}
}

func TestGeminisClientsAreToldOfACutOutsideAnyEvent(t *testing.T) {
	in(t, dialect.Gemini, setup{primary: always(scripted.Cut)}, func(r *rig) {
		if a := r.stream(); !strings.Contains(a.raw, "\n\n"+`{"error":{"code":502,"message":"setback: `) {
			r.Error(a)
		}
	})
}
