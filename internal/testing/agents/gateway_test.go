package agents

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

const countRun = "echo ran >>runs.txt; echo all is well"

// behindGateway starts an agent whose gateway writes a trace, under a contract unless that is "".
func behindGateway(t *testing.T, agent Agent, contract string, setup Setup) *Run {
	setup.Gateway, setup.GatewayFlags = true, []string{"--trace", "models.jsonl"}
	if contract != "" {
		setup.Files = map[string]string{"contract.yaml": contract}
		setup.GatewayFlags = append(setup.GatewayFlags, "--contract", "contract.yaml")
	}
	return Start(t, agent, setup)
}

// cutAfterContent paces its events, so that the first have reached the agent by the time of the cut.
func cutAfterContent() Reply {
	reply := Cut(6, Say("These words will never be followed by the rest."))
	reply.Interval = 100 * time.Millisecond
	return reply
}

// gatewayRecord is what the gateway leaves behind.
type gatewayRecord struct {
	// inbox has the kinds of the open entries, and outcomes those of the episodes.
	inbox, outcomes []string
	runs            []jsontree.Value
}

// stopGateway requires a trace that has no finding and no key.
func stopGateway(t *testing.T, run *Run) (record gatewayRecord) {
	t.Helper()
	run.Stop()
	for entry := range jsontree.Parse(run.Setback("inbox", "list", "--format", "json")).Get("escalations").Items() {
		record.inbox = append(record.inbox, entry.Get("kind").Str())
	}
	for audited := range jsontree.Parse(run.Setback("audit", "models.jsonl", "--format", "json")).Get("runs").Items() {
		record.runs = append(record.runs, audited)
		for episode := range audited.Get("episodes").Items() {
			record.outcomes = append(record.outcomes, episode.Get("outcome").Str())
		}
		if findings := audited.Get("findings"); !findings.IsEmpty() {
			t.Errorf("the audit finds %s", findings.JSON())
		}
	}
	if strings.Contains(run.File("models.jsonl")+run.GatewayLog(), dummyKey) {
		t.Error("the key is in the trace or the log")
	}
	return record
}

func TestGatewayOutage(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) {
		run := behindGateway(t, agent, "", Setup{})
		// One more failure than the gateway retries, so that the agent must too.
		turn := run.Turn("Check the project.",
			Status(http.StatusInternalServerError, nil), Status(http.StatusTooManyRequests, nil), Status(529, nil), Status(http.StatusInternalServerError, nil),
			Shell(countRun), cutAfterContent(), Say("All is well."))
		turn.Expect(4, "Check the project.")
		turn.Expect(6, "all is well")
		if got := run.File("runs.txt"); got != "ran\n" || len(turn.Requests) != 7 || !strings.Contains(turn.Stdout, "well.") {
			t.Errorf("the command left %q, after %d requests, and the agent printed %s", got, len(turn.Requests), turn.Stdout)
		}
		record := stopGateway(t, run)
		if len(record.inbox) > 0 || !slices.Equal(record.outcomes, []string{"recovered", "recovered"}) {
			t.Errorf("the inbox has %v, and the episodes are %v", record.inbox, record.outcomes)
		}
		// Gemini CLI does not name its session.
		if agent != GeminiCLI && len(record.runs) != 1 {
			t.Errorf("the session is %d runs", len(record.runs))
		}
		for _, audited := range record.runs {
			if audited.Get("tokens", "input").Count() == 0 {
				t.Errorf("the run %s has no tokens", audited.Get("id").Str())
			}
		}
	})
}

func TestGatewayValidationKnowsTheAgentsTools(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) {
		setup := Setup{Tools: []Tool{{Name: "get_stock", Answers: []Answer{{Text: "12 in stock"}}}}}
		run := behindGateway(t, agent, "models: {strategies: [mutate_prompt], buffer_streams: true}", setup)
		turn := run.Turn("Check the stock.", Shell(countRun), MCP("get_stock", Object{"item": "bolt"}), Say("There are 12."))
		turn.Expect(1, "all is well")
		turn.Expect(2, "12 in stock")
		if record := stopGateway(t, run); len(record.outcomes) > 0 || len(run.ToolCalls()) != 1 {
			t.Errorf("the episodes are %v, and the server got %v", record.outcomes, run.ToolCalls())
		}
	}, ClaudeCode, Codex)
}

func TestGatewayHostedTools(t *testing.T) {
	t.Parallel()
	searching := Setup{Model: DirectTools, Settings: Object{"web_search": "live"}}
	t.Run("a search is a read", func(t *testing.T) {
		t.Parallel()
		run := behindGateway(t, Codex, "", searching)
		turn := run.Turn("Look it up.", Status(http.StatusInternalServerError, nil), Say("Found."))
		if record := stopGateway(t, run); !strings.Contains(string(turn.Requests[0].Body), `"web_search"`) || len(record.inbox) > 0 {
			t.Errorf("no search was offered, or the inbox has %v", record.inbox)
		}
	})
	t.Run("a write is not sent again", func(t *testing.T) {
		t.Parallel()
		run := behindGateway(t, Codex, "tools: [{match: web_search, effect: write}]", searching)
		turn := run.TryTurn("Look it up.", cutAfterContent(), Say("Found."))
		record := stopGateway(t, run)
		if turn.Exit == 0 || len(turn.Requests) != 1 || !slices.Equal(record.inbox, []string{"unknown_effect"}) {
			t.Errorf("exit %d after %d requests, and the inbox has %v", turn.Exit, len(turn.Requests), record.inbox)
		}
		if !strings.Contains(run.GatewayLog(), "not sent again") {
			t.Errorf("the log has %s", run.GatewayLog())
		}
	})
}

func TestGatewayLimitsASessionsCost(t *testing.T) {
	t.Parallel()
	const contract = "budget: {max_run_cost_usd: 1}\nmodels: {prices: {dear: {input: 1000000, output: 0}}}"
	run := behindGateway(t, ClaudeCode, contract, Setup{Model: "dear"})
	turn := run.TryTurn("Check the project.", Shell(countRun), Shell(countRun))
	if turn.Exit == 0 || run.File("runs.txt") != "ran\n" || !strings.Contains(turn.Stdout, "the limit is $1") {
		t.Errorf("exit %d, with %q in the file: %s", turn.Exit, run.File("runs.txt"), turn.Stdout)
	}
	if record := stopGateway(t, run); len(record.inbox) != 1 || len(record.runs) != 1 || record.runs[0].Get("cost_usd").Count() < 1 {
		t.Errorf("the inbox has %v, and there are %d runs", record.inbox, len(record.runs))
	}
}
