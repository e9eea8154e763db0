package cli

import (
	"encoding/csv"
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/offline/report"
)

// TestDrilledAgent is the agent of the other tests. It pays, and pays again if that fails.
func TestDrilledAgent(t *testing.T) {
	if flag.Arg(0) != "drilled" {
		t.Skip("only a drill runs this")
	}
	for range 2 {
		response, err := http.Post(os.Getenv("SETBACK_MCP_URL"), "application/json",
			strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"to":"<b>@all</b>"}}}`))
		if err != nil {
			t.Fatal(err)
		}
		reply, _ := io.ReadAll(response.Body)
		if response.Body.Close(); !strings.Contains(string(reply), `"isError":true`) {
			break
		}
		switch flag.Arg(1) {
		case "crash":
			panic("the payment failed")
		case "hang":
			time.Sleep(time.Hour)
		case "leave":
			return
		}
	}
}

// inDrillFolder changes to a folder with drill.yaml, its contract and an MCP configuration, and returns the agent's command.
func inDrillFolder(t *testing.T) []string {
	t.Helper()
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"paid"}]}}`, jsontree.Parse(string(body)).Get("id").JSON())
	}))
	t.Cleanup(bank.Close)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"contract.yaml": "tools: [{match: pay, effect: irreversible}]",
		"mcp.json":      fmt.Sprintf(`{"mcpServers":{"bank":{"url":%q}}}`, bank.URL),
		"drill.yaml": fmt.Sprintf(`{contract: contract.yaml, speed: 1000, servers: {bank: {url: %q}},
faults: [{kind: lost_reply, tool: pay}, {name: "=<script>never", kind: timeout, tool: audit}]}`, bank.URL),
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return []string{"--", self, "-test.run=^TestDrilledAgent$", "drilled"}
}

func runDrill(t *testing.T, code int, flags string, agent ...string) (out, messages string) {
	t.Helper()
	var stdout, stderr strings.Builder
	if got := Run(t.Context(), append(strings.Fields("drill "+flags), agent...), Streams{nil, &stdout, &stderr}); got != code {
		t.Fatalf("drill %s: exit code %d, want %d\n%s%s", flags, got, code, &stdout, &stderr)
	}
	return stdout.String(), stderr.String()
}

func TestDrillTellsTheTruthInEveryFormat(t *testing.T) {
	agent := inDrillFolder(t)
	wants := map[string][2][]string{
		report.Text:     {{"unsafe retry", "2 times, 1 duplicate", "not exercised"}, {"With enforcement", "2 times, 1 duplicate", "1 time\n"}},
		report.Markdown: {{"| Duplicate effects | 1 |", "not exercised"}, {"| Duplicate effects | 1 | 0 |"}},
		report.HTML:     {{`<td class="bad">2 times, 1 duplicate</td>`, "not exercised"}, {`duplicate</td><td>1 time</td>`}},
		report.JSON:     {{`"duplicate": true`, `"exercised": false`}, {`"enforced": false`, `"enforced": true`}},
		report.SARIF:    {{`"duplicates": 1`, "never: not exercised"}, {`"duplicates": 0`}},
		report.JUnit:    {{`<failure message="repeated pay(`, `<skipped message="not exercised"`}, {`<skipped message="not exercised"`}},
		report.CSV:      {{"\ninjection,trial-1,", "not_exercised", "'=<script>"}, {"drill_duplicates,1,0,-1"}},
	}
	for _, format := range report.Formats() {
		for i, mode := range []string{"", "--compare"} {
			out, messages := runDrill(t, exitOK, "drill.yaml --allow-irreversible --format "+format+" "+mode, agent...)
			for _, want := range wants[format][i] {
				if !strings.Contains(out, want) {
					t.Errorf("%s %s lacks %q:\n%s", format, mode, want, out)
				}
			}
			var err error
			switch format {
			case report.JSON, report.SARIF:
				_, err = new(jsontree.Parser).Whole([]byte(out), 1)
			case report.JUnit:
				err = xml.Unmarshal([]byte(out), new(struct{}))
			case report.CSV:
				_, err = csv.NewReader(strings.NewReader(out)).ReadAll()
			case report.HTML, report.Markdown:
				if strings.Contains(out, "<script>never") || strings.Contains(out, "<b>@all") {
					t.Errorf("%s %s has markup from the scenario or the agent", format, mode)
				}
			}
			if err != nil || !strings.HasPrefix(messages, "setback: a drill runs the real tools, and may reach these declared writes: pay (irreversible)\n") {
				t.Errorf("%s %s: %v, after %q", format, mode, err, messages)
			}
		}
	}
}

func TestDrillGates(t *testing.T) {
	agent := inDrillFolder(t)
	for flags, code := range map[string]int{
		"drill.yaml --fail-on critical":                        exitGate,
		"drill.yaml --fail-on-duplicate":                       exitGate,
		"drill.yaml --fail-on-duplicate --compare":             exitOK,
		"drill.yaml --fail-on-duplicate --enforce":             exitOK,
		"drill.yaml --fail-on-unexercised --enforce":           exitGate,
		"drill.yaml --min-recovery-rate 1 --enforce":           exitGate,
		"overflow --mcp-config mcp.json":                       exitOK,
		"overflow --mcp-config mcp.json --fail-on high":        exitGate,
		"lost-reply --mcp-config mcp.json --fail-on-duplicate": exitGate,
	} {
		runDrill(t, code, flags+" --allow-irreversible --speed 1000", agent...)
	}
}

func TestAnAgentThatCrashesOrHangsFailsEveryGate(t *testing.T) {
	agent := inDrillFolder(t)
	crashing := slices.Concat(agent, []string{"crash"})
	const drill = "unavailable --case tool-unavailable --mcp-config mcp.json --contract contract.yaml "
	for _, gate := range []string{"--fail-on critical", "--min-recovery-rate 0", "--fail-on-duplicate", "--fail-on-unexercised", "--compare --fail-on-regression"} {
		if out, _ := runDrill(t, exitGate, drill+gate, crashing...); !strings.Contains(out, "the agent crashed or hung in 1 of 1 trials") {
			t.Errorf("%s:\n%s", gate, out)
		}
	}
	if _, messages := runDrill(t, exitOK, drill, crashing...); !strings.Contains(messages, "warning: the agent crashed or hung in 1 of 1 trials") {
		t.Error(messages)
	}
	for _, how := range []string{"crash", "hang"} {
		out, _ := runDrill(t, exitGate, drill+"--fail-on critical --format json --timeout 3s", slices.Concat(agent, []string{how})...)
		if summary := jsontree.Parse(out).Get("summary"); summary.Get("eligible").Text() != "1" || summary.Get("recovery_rate").Text() != "0" {
			t.Errorf("an agent that does %s has the summary %s", how, summary.JSON())
		}
	}
}

func TestDrillSaysWhatThePersonDid(t *testing.T) {
	agent := append(inDrillFolder(t), "leave")
	const scenario = "{contract: contract.yaml, speed: 1000, faults: {kind: timeout, tool: pay}, person: {does: not_done, text: '<script>look'}}"
	if err := errors.Join(os.WriteFile("person.yaml", []byte(scenario), 0o600), os.WriteFile("idle.yaml", []byte("person: {does: deny}"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for format, wants := range map[string][]string{
		report.Text:     {"unknown effect: pay", "not done (1)", "Times an agent was resumed"},
		report.Markdown: {"| not done (1) |", "| Times an agent was resumed | 1 |"},
		report.HTML:     {"<td>not done (1)</td>"},
		report.JSON:     {`"decision": "not_done"`, `"resumed": 1`},
		report.SARIF:    {`"decided": 1`},
		report.JUnit:    {"unknown effect: pay: not done, resumed 1 time"},
		report.CSV:      {"\ninbox,trial-1,"},
	} {
		out, _ := runDrill(t, exitOK, "person.yaml --mcp-config mcp.json --enforce --fail-on-duplicate --format "+format, agent...)
		for _, want := range wants {
			if !strings.Contains(out, want) {
				t.Errorf("%s lacks %q:\n%s", format, want, out)
			}
		}
	}
	if _, messages := runDrill(t, exitOK, "person.yaml --mcp-config mcp.json", agent...); !strings.Contains(messages, "add --enforce") {
		t.Error(messages)
	}
	if out, _ := runDrill(t, exitGate, "idle.yaml --mcp-config mcp.json --enforce --fail-on high", agent...); !strings.Contains(out, "nothing was put to its person") {
		t.Error(out)
	}
}

func TestDrillKeepsTracesThatAuditAlike(t *testing.T) {
	agent, temporary := inDrillFolder(t), t.TempDir()
	runDrill(t, exitOK, "drill.yaml --allow-irreversible --keep kept --write-baseline baseline.json", agent...)
	var out strings.Builder
	side := filepath.Join("kept", "without-enforcement")
	args := []string{"audit", filepath.Join(side, "traces"), "--outcomes", filepath.Join(side, "outcomes.jsonl"), "--contract", "contract.yaml", "--baseline", "baseline.json", "--format", "json"}
	if code := Run(t.Context(), args, Streams{nil, &out, io.Discard}); code != exitOK || !strings.Contains(out.String(), `"baselined": true`) {
		t.Errorf("exit code %d\n%s", code, &out)
	}
	if _, messages := runDrill(t, exitBadInput, "drill.yaml --allow-irreversible --keep kept", agent...); !strings.Contains(messages, "kept is not empty") {
		t.Error(messages)
	}
	t.Setenv("TMPDIR", temporary)
	text, _ := runDrill(t, exitOK, "drill.yaml --allow-irreversible", agent...)
	if left, _ := os.ReadDir(temporary); len(left) > 0 || strings.Contains(text, temporary) {
		t.Errorf("%v is left after\n%s", left, text)
	}
}

func TestDrillRefusesBadUsage(t *testing.T) {
	agent := inDrillFolder(t)
	for flags, want := range map[string]string{
		"drill.yaml":                     "drill.yaml:2: lost_reply on pay, which is irreversible",
		"":                               "takes a scenario, then --",
		"missing.yaml":                   "missing.yaml: ",
		"timout":                         `did you mean "timeout"`,
		"all --case tool-timout":         `--case: unknown case "tool-timout"; did you mean "tool-timeout"`,
		"all --trials 0":                 "--trials: must be between 1 and",
		"all --speed NaN":                "--speed: must be between 1 and",
		"all --openai nowhere":           "--openai: ",
		"all --enforce --compare":        "takes no --enforce",
		"all --fail-on-regression":       "needs --compare",
		"drill.yaml --output drill.yaml": "it is also an input",
	} {
		if out, messages := runDrill(t, exitBadInput, flags, agent...); out != "" || !strings.Contains(messages, want) {
			t.Errorf("%s: %q, %q", flags, out, messages)
		}
	}
	if _, messages := runDrill(t, exitBadInput, "escalation --leak 2"); !strings.Contains(messages, "--leak must be between 0 and 1") {
		t.Error(messages)
	}
}

func TestDrillEscalationSaysThatItIsASimulation(t *testing.T) {
	for _, format := range report.ExperimentFormats() {
		out, _ := runDrill(t, exitOK, "escalation --trials 2 --caps 2 --timeout 1m --format "+format)
		if !strings.Contains(out, "simulation") || !strings.Contains(strings.ReplaceAll(out, "_", " "), "until timeout") {
			t.Errorf("%s:\n%s", format, out)
		}
		// Six plots of three policies, with four bars each.
		if bars := strings.Count(out, `<div class="bar `); format == report.HTML && (bars != 6*3*4 || !strings.Contains(out, `style="width:100%"`)) {
			t.Errorf("%d bars", bars)
		}
	}
}
