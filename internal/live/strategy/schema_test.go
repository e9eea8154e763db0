package strategy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/setback-dev/setback/internal/live/dialect"
)

var exampleSchemas = map[string]string{
	`{"type":"object","properties":{"id":{"type":"string","format":"uuid"},"n":{"type":"integer","exclusiveMinimum":10},"ok":{"type":["boolean","null"]}}}`: `{"id":"00000000-0000-4000-8000-000000000000","n":11,"ok":true}`,
	`{"type":"array","minItems":2,"items":{"enum":["red","blue"]}}`:                                                                                         `["red","red"]`,
	`{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":1}`:                                                                                           `0.5`,
	`{"type":"integer","minimum":7,"multipleOf":5}`:                                                                                                         `10`,
	`{"type":"string","minLength":6}`:                                                                                                                       `"textxx"`,
	`{"allOf":[{"properties":{"a":{"const":1}}},{"$ref":"#/$defs/b"}],"$defs":{"b":{"required":["b"],"type":"object"}}}`:                                    `{"a":1,"b":"text"}`,
	`{"properties":{"a":{"type":"null"},"code":{"type":"string","pattern":"^[0-9]+$"}},"required":["a"]}`:                                                   `{"a":null}`,
	`{"properties":{"next":{"anyOf":[{"$ref":"#"},{"type":"null"}]}},"required":["next"]}`:                                                                  `{"next":{"next":{"next":null}}}`,
	// No example is better than one that the schema rejects.
	`{"type":"string","pattern":"^[0-9]+$"}`:                                  ``,
	`{"properties":{"a":{"$ref":"#"},"b":{"$ref":"#"}},"required":["a","b"]}`: ``,
}

func TestExamples(t *testing.T) {
	for source, want := range exampleSchemas {
		if s := newSchema(source); s.err != nil || s.example() != want {
			t.Errorf("%s: got %s, %v", source, s.example(), s.err)
		}
	}
}

func FuzzExample(f *testing.F) {
	for source := range exampleSchemas {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		s := newSchema(source)
		example, found := s.example(), new(fault)
		found.examine("it is", example)
		if example != "" && found.problem != "" {
			t.Errorf("%s is not JSON", example)
		}
	})
}

func TestASchemaLoadsNothing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(`{"type":"string"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema was fetched") }))
	defer server.Close()
	for _, ref := range []string{"file://" + file, file, server.URL} {
		_, err := NewPlan(Options{Schema: fmt.Appendf(nil, `{"$ref":%q}`, ref)})
		if err == nil || !strings.Contains(err.Error(), "only inside the schema") {
			t.Errorf("%s: got %v", ref, err)
		}
	}
}

func TestEnclosedJSON(t *testing.T) {
	for _, c := range []struct {
		text      string
		reasoning bool
		want      string
	}{
		{"```json\n{\"a\":1}\n```\n", false, `{"a":1}`},
		{"Here:\n```json\n{\"a\":1}\n```", false, ``},
		{"Here:\n```json\n{\"a\":1}\n```", true, `{"a":1}`},
		{"First {\"a\":0}\n{\"a\":0} is wrong.\n{\n \"a\":1\n}", true, "{\n \"a\":1\n}"},
		{"So:\n[\n  {\"a\":1}", true, ``},
		{"```json\n{\"a\":1\n```", true, ``},
	} {
		if got := enclosedJSON(c.text, c.reasoning); got != c.want {
			t.Errorf("%q: got %q", c.text, got)
		}
	}
}

func TestRoomFollowsTheProvidersFigures(t *testing.T) {
	request, _ := dialect.Parse(dialect.Responses, fmt.Appendf(nil, `{"input":%q}`, strings.Repeat("x", 40_000-12)))
	for message, want := range map[string]int{
		"prompt is too long: 20000 tokens > 5000 maximum":                                                    2500,
		"This model's maximum context length is 8,000 tokens. However, you requested 16,000 tokens (900 in…": 5000,
		`{"n_prompt_tokens":8192,"n_ctx":4096}`:                                                              4096,
		"Request too large on tokens per min (TPM): Limit 3000, Requested 12000.":                            2500,
		"maximum context length is 2048 tokens":                                                              2048,
		"Your input exceeds the context window of this model.":                                               10_000,
	} {
		if got := (&Draft{step: &Step{sent: request, refused: message}}).room(); got != want {
			t.Errorf("%s: got %d, want %d", message, got, want)
		}
	}
}

func TestCutsFitAndSplitNoCharacter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, tokens := rapid.StringN(1, 400, -1).Draw(t, "text"), rapid.IntRange(5, 60).Draw(t, "tokens")
		for _, cut := range []string{leading(text, tokens), excerpt(text, tokens)} {
			if cut == "" || !utf8.ValidString(cut) || dialect.Tokens(cut) > tokens || dialect.Tokens(text) <= tokens && cut != text {
				t.Fatalf("got %q", cut)
			}
		}
	})
}

func TestASchemaThatWouldTakeForEverIsRefused(t *testing.T) {
	definitions := `"d0":{}`
	for i := range 60 {
		definitions += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i+1, i)
	}
	if s := newSchema(`{"items":{"$ref":"#/$defs/d60"},"$defs":{` + definitions + `}}`); s.err == nil || s.violations(`[1]`) != "" {
		t.Errorf("got %v", s.err)
	}
}

func TestAbsurdNumbersAreAViolation(t *testing.T) {
	for _, source := range []string{`{"maximum":5}`, `{"type":"integer"}`, `{"enum":[1]}`, `{"multipleOf":3}`} {
		if newSchema(source).violations(`1e99999999999`) == "" {
			t.Errorf("%s passed it", source)
		}
	}
	if s := newSchema(`{"maximum":1e99999999999,"multipleOf":1e99999999999}`); s.err == nil {
		t.Error("the schema compiled")
	}
}
