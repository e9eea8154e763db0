package benchmark

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/testing/fixtures"
)

// recorder writes one kind of story in one format, at any length. A format without one is timed on copies of its fixture.
type recorder struct {
	format string
	tell   func(id, calls int) *story
	record func(*story) []object
	// calls is the length of a run in a small file.
	calls int
	// A session has a file of its own, so it grows in a large file, where other runs multiply.
	session bool
}

var recorders = []recorder{
	{"openai-chat", serviceStory, openAIChat, 7, false},
	{"anthropic-messages", serviceStory, anthropicMessages, 7, false},
	{"openai-responses", serviceStory, openAIResponses, 7, false},
	{"langchain", serviceStory, langChain, 7, false},
	{"tau-bench", serviceStory, tauBench, 7, false},
	{"tau2-bench", serviceStory, tau2Bench, 7, false},
	{"inspect", serviceStory, inspectSample, 7, false},
	{"native", codingStory, native, 8, false},
	{"otlp", serviceStory, otlp, 4, false},
	{"jaeger", serviceStory, jaeger, 4, false},
	{"otel-spans", serviceStory, flatSpans, 4, false},
	{"langfuse", serviceStory, langfuse, 4, false},
	{"langsmith", serviceStory, langSmith, 4, false},
	{"openai-agents", serviceStory, openAIAgents, 4, false},
	{"claude-code", codingStory, claudeCode, 4, true},
	{"codex", codingStory, codex, 8, true},
	{"gemini-cli", codingStory, geminiCLI, 4, true},
	{"opencode", codingStory, openCode, 4, true},
	{"pi", codingStory, pi, 8, true},
	{"copilot", codingStory, copilot, 4, true},
	{"mini-swe-agent", codingStory, miniSWEAgent, 4, false},
	{"swe-agent", codingStory, sweAgent, 4, false},
	{"openhands", codingStory, openHands, 4, false},
	{"atif", codingStory, atif, 8, false},
}

// terseRecorders write under 2 KB a call: no prompts, no tools' definitions, and short results.
var terseRecorders = []recorder{
	{"native", serviceStory, native, 11, false},
	{"openai-agents", serviceStory, terseOpenAIAgents, 12, false},
}

// files returns about total bytes of runs: one a file, or as many as fill a large one.
func (r recorder) files(total int, large bool) (files [][]byte) {
	const largeFile, longSession = 10 << 20, 400
	calls := r.calls
	if large && r.session {
		calls = longSession
	}
	for id := 0; total > 0; id++ {
		run, last := lines(r.record(r.tell(id, calls))), len(files)-1
		if shared := large && !r.session; shared && last >= 0 && len(files[last]) < largeFile {
			files[last] = append(files[last], run...)
		} else {
			files = append(files, run)
		}
		total -= len(run)
	}
	return files
}

// jsonFixture returns a fixture that jq can read too.
func jsonFixture(t testing.TB, name string) []byte {
	t.Helper()
	for _, fixture := range fixtures.All(t) {
		if fixture.Format == name && json.NewDecoder(bytes.NewReader(fixture.Data)).Decode(new(any)) == nil {
			return fixture.Data
		}
	}
	t.Fatalf("%s is not benchmarked: it has no fixture in JSON", name)
	return nil
}

func TestEveryFormatCanBeBenchmarked(t *testing.T) {
	for _, name := range format.Names() {
		got := auditOf(t, jsonFixture(t, name))
		if len(got.Runs) != 1 || got.Runs[0].Format != name || got.Summary != (counts{Calls: 2, Failures: 1, Episodes: 1}) {
			t.Errorf("the fixture of %s is read as %+v", name, got)
		}
	}
}

// A format that was misread could be quick for that reason.
func TestEveryRecorderIsUnderstood(t *testing.T) {
	for _, r := range slices.Concat(recorders, terseRecorders) {
		t.Run(r.format, func(t *testing.T) {
			s := r.tell(1, 30)
			got := auditOf(t, lines(r.record(s)))
			if len(got.Runs) != 1 || got.Runs[0].Format != r.format {
				t.Errorf("read as %+v", got.Runs)
			}
			if got := got.Summary; got.Calls != len(s.steps) || got.Failures != s.failures() || got.Failures == 0 {
				t.Errorf("got %+v, want %d calls and %d failures", got, len(s.steps), s.failures())
			}
		})
	}
}
