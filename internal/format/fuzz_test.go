package format_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
)

func FuzzATIF(f *testing.F)         { fuzzReader(f, "atif", "atif/*") }
func FuzzClaudeCode(f *testing.F)   { fuzzReader(f, "claude-code", "claude-code/*") }
func FuzzCodex(f *testing.F)        { fuzzReader(f, "codex", "codex/*") }
func FuzzCopilot(f *testing.F)      { fuzzReader(f, "copilot", "copilot/*") }
func FuzzGeminiCLI(f *testing.F)    { fuzzReader(f, "gemini-cli", "gemini-cli/*") }
func FuzzInspect(f *testing.F)      { fuzzReader(f, "inspect", "inspect/*") }
func FuzzJaeger(f *testing.F)       { fuzzReader(f, "jaeger", "jaeger/*") }
func FuzzLangfuse(f *testing.F)     { fuzzReader(f, "langfuse", "langfuse/*") }
func FuzzLangSmith(f *testing.F)    { fuzzReader(f, "langsmith", "langsmith/*") }
func FuzzMiniSWE(f *testing.F)      { fuzzReader(f, "mini-swe-agent", "mini-swe-agent/*") }
func FuzzNative(f *testing.F)       { fuzzReader(f, "native", "native/*") }
func FuzzOpenAIAgents(f *testing.F) { fuzzReader(f, "openai-agents", "openai-agents/*") }
func FuzzOpenCode(f *testing.F)     { fuzzReader(f, "opencode", "opencode/*") }
func FuzzOpenHands(f *testing.F)    { fuzzReader(f, "openhands", "openhands/*") }
func FuzzOTLPJSON(f *testing.F)     { fuzzReader(f, "otlp", "otlp/*.json*") }
func FuzzOTLPProtobuf(f *testing.F) { fuzzReader(f, "otlp", "otlp/*.pb") }
func FuzzPi(f *testing.F)           { fuzzReader(f, "pi", "pi/*") }
func FuzzSWEAgent(f *testing.F)     { fuzzReader(f, "swe-agent", "swe-agent/*") }
func FuzzTauBench(f *testing.F)     { fuzzReader(f, "tau-bench", "tau-bench/*") }
func FuzzTau2Bench(f *testing.F)    { fuzzReader(f, "tau2-bench", "tau2-bench/*") }

func FuzzFlatSpans(f *testing.F) {
	for _, library := range spanLibraries {
		for _, story := range spanStories {
			f.Add(spanLines(library.record(story.steps, story.answer)), []byte{})
		}
	}
	fuzzReader(f, "otel-spans", "otel-spans/*")
}

// The four chat dialects share one reader.
func FuzzChat(f *testing.F) {
	for _, c := range conversationShapes {
		f.Add([]byte(c.json), []byte{})
	}
	fuzzReader(f, "openai-chat", "openai-chat/*", "openai-responses/*", "anthropic-messages/*", "langchain/*")
}

func fuzzReader(f *testing.F, name string, seeds ...string) {
	for fixture := range recordings {
		for _, pattern := range seeds {
			if matched, _ := filepath.Match(pattern, fixture); matched {
				f.Add(fixtureBytes(f, fixture), []byte{})
				f.Add(fixtureBytes(f, fixture), []byte{3, 1, 17, 4, 40, 9})
			}
		}
	}
	f.Fuzz(func(t *testing.T, data, swaps []byte) {
		data = withOddValues(data, swaps)
		opts := format.Options{Paths: []string{format.Stdin}, Stdin: bytes.NewReader(data), Format: name, RunKey: "session.id"}
		tally, err := format.Read(t.Context(), opts, brokenInvariant, func(err error, _ format.Place) error { return err })
		if err != nil {
			t.Fatal(err)
		}
		for _, note := range tally.Errors {
			// Read recovers from a panic and reports it in these words.
			if strings.Contains(note.Message, "internal error, please report it") {
				t.Fatal(note.Message)
			}
		}
	})
}

var (
	scalarMember = regexp.MustCompile(`": ?("(?:[^"\\]|\\.)*"|[-\w.]+)`)
	oddValues    = []string{
		`null`, `""`, `[]`, `{}`, `-1`, `0`, `true`, `1e308`, `9223372036854775807`, `[[null]]`, `"NaN"`, `"{"`, `"c1"`,
		`"00000000000000a1"`, `"tool"`, `"error"`, `"assistant"`, `"9999-12-31T23:59:59-23:00"`, `"\ud800"`, `{"type":"text"}`,
	}
)

// withOddValues reads swaps as pairs of a member and its new value. Changes to bytes
// mostly break the JSON and so never reach a reader; these keep it whole.
func withOddValues(data, swaps []byte) []byte {
	if len(swaps) < 2 {
		return data
	}
	members := scalarMember.FindAllSubmatchIndex(data, 256)
	for i, at := range slices.Backward(members) {
		for j := 0; j+1 < len(swaps); j += 2 {
			if int(swaps[j])%len(members) == i {
				data = slices.Concat(data[:at[2]], []byte(oddValues[int(swaps[j+1])%len(oddValues)]), data[at[3]:])
				break
			}
		}
	}
	return data
}

// brokenInvariant checks what the audit and the reports rely on, whatever the input was.
func brokenInvariant(run *trace.Run) error {
	if run.ID == "" || run.Format == "" || run.Source == "" {
		return fmt.Errorf("a run is unnamed: id %q, format %q, source %q", run.ID, run.Format, run.Source)
	}
	calls := 0
	for i := range run.Events {
		e := &run.Events[i]
		if err := brokenEvent(e); err != nil {
			return fmt.Errorf("event %d, %+v: %w", i, *e, err)
		}
		if e.Type == trace.ToolCall {
			calls++
		}
	}
	for line := range strings.Lines(asNative(run)) {
		if !json.Valid([]byte(line)) {
			return fmt.Errorf("converting gives invalid JSON: %s", line)
		}
	}
	a := auditByDefault(run)
	if a.ToolCalls != calls {
		return fmt.Errorf("the audit counts %d calls of %d", a.ToolCalls, calls)
	}
	_, err := json.Marshal(a)
	return err
}

func brokenEvent(e *trace.Event) error {
	isCall := e.Type == trace.ToolCall || e.Type == trace.ModelCall
	isPlain := e.Type == trace.RunStart || e.Type == trace.UserMessage || e.Type == trace.Message || e.Type == trace.Progress
	switch {
	case !e.Type.Known():
		return errors.New("its type is unknown")
	case isCall != (e.Call != nil), (!isCall && !isPlain) != (e.Detail != nil):
		return errors.New("its fields do not fit its type")
	case e.Duration < 0, e.Line < 0:
		return errors.New("its duration or line is negative")
	case e.Tokens != nil && min(e.Tokens.Input, e.Tokens.Output) < 0, e.Cost != nil && *e.Cost < 0:
		return errors.New("its usage is negative")
	case len(e.Text) > trace.MaxText:
		return errors.New("its text is not clipped")
	case isCall && e.Call.Arguments != "" && !jsontree.Parse(e.Call.Arguments).Exists():
		return fmt.Errorf("its arguments are not JSON: %s", e.Call.Arguments)
	}
	return nil
}
