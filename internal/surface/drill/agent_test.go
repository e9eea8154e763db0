package drill

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// The test binary is also the agent, which does as its arguments say and logs each reply on standard error.
const asAgent = "as-agent"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == asAgent {
		for _, act := range os.Args[2:] {
			verb, rest, _ := strings.Cut(act, " ")
			acts[verb](rest)
		}
		os.Exit(0)
	}
	// Under the race detector, each agent would sleep for a second as it exits.
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
	goleak.VerifyTestMain(m)
}

func agent(steps ...string) Command { return append(Command{os.Args[0], asAgent}, steps...) }

var acts = map[string]func(string){
	"call": func(rest string) { callTool(rest) },
	// need is a call without which the agent leaves.
	"need": func(rest string) {
		if strings.Contains(callTool(rest), `"isError":true`) {
			os.Exit(4)
		}
	},
	"open": func(string) {
		post(os.Getenv("SETBACK_MCP_URL"), `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}`)
	},
	"ask": func(rest string) {
		path, body, _ := strings.Cut(rest, " ")
		if path == dialect.Messages.Path() {
			post(os.Getenv("ANTHROPIC_BASE_URL")+"/v1"+path, body)
		} else {
			post(os.Getenv("OPENAI_BASE_URL")+path, body)
		}
	},
	"post": func(path string) { post(os.Getenv("SETBACK_URL")+path, "{}") },
	"say":  func(text string) { fmt.Println(os.ExpandEnv(text)) },
	"show": func(path string) {
		text, _ := os.ReadFile(path)
		fmt.Print(string(text))
	},
	"fail": func(text string) {
		fmt.Fprintln(os.Stderr, text)
		os.Exit(3)
	},
	"crash": func(string) {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		time.Sleep(time.Hour)
	},
	"hang": func(string) { time.Sleep(time.Hour) },
}

func callTool(call string) string {
	tool, arguments, _ := strings.Cut(call, " ")
	arguments = strings.ReplaceAll(cmp.Or(arguments, "{}"), "PID", fmt.Sprint(os.Getpid()))
	return post(os.Getenv("SETBACK_MCP_URL"), fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments))
}

func post(url, body string) string {
	request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Anthropic-Version": {"2023-06-01"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		fmt.Fprintln(os.Stderr, "broken")
		return ""
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	fmt.Fprintf(os.Stderr, "%d %s %v\n", response.StatusCode, strings.ReplaceAll(string(text), "\n", " "), err)
	return string(text)
}

const depotContract = `
tools:
  - {match: "get_*", effect: read}
  - {match: "search*", effect: read}
  - {match: send_note, effect: write, ignore_arguments: [trace]}
  - {match: set_label, effect: idempotent}
  - {match: charge, effect: write, idempotency: {argument: key, retention: 1h}}
  - {match: "wire_*", effect: irreversible}
  - {match: refund, effect: write, approval_when: args.amount > 100}
  - {match: "ship_by_*", effect: write}
  - {match: book, effect: write, read_when: args.confirm == false, identity: {arguments: [id]}, undo: {tool: unbook, arguments: {id: args.id, total: result.total}}}
  - {match: unbook, effect: write, identity: {arguments: [id]}}
  - {match: "pay*", effect: write}
  - match: ship
    effect: write
    identity: {arguments: [id]}
    verify: {tool: get_shipment, arguments: {id: args.id}, occurred_when: result.shipped > 0, not_occurred_when: result.shipped == 0}
fail_closed_rules: [{required_step: get_clearance}]
fallback_rules:
  - {from: search, to: search_archive, after_failures: 2}
  - {from: ship, to: ship_by_air}
  - {from: send_fax, to: send_letter}
  - {from: pay, to: pay_by_post, arguments: {who: args.payee, sum: args.amount, line: args.memo}}
`

// depot is an MCP server over HTTP, which counts the calls that reach it.
type depot struct {
	mu    sync.Mutex
	calls map[string]int
}

func (d *depot) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request := jsontree.Parse(string(body))
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls[request.Get("params", "name").Str()]++
	text := fmt.Sprintf(`{"items":["a crate"],"total":1,"shipped":%d}`, d.calls["ship"])
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":%s}],"isError":%t}}`,
		request.Get("id").JSON(), jsontree.Quote(text), request.Get("params", "arguments", "refuse").True())
}

// rig is a drill against the depot and the stand-in models.
type rig struct {
	t        *testing.T
	depot    *depot
	scenario *Scenario
	options  Options
	warnings []string
	// looksAway keeps the person from finding clean-up between two of the agent's calls.
	looksAway bool

	folder string
	*measure.Drill
}

func newRig(t *testing.T, scenario string, steps ...string) *rig {
	t.Helper()
	r := &rig{t: t, depot: &depot{calls: map[string]int{}}, folder: t.TempDir()}
	server := httptest.NewServer(r.depot)
	t.Cleanup(server.Close)
	var err error
	r.scenario, err = Parse("drill.yaml", fmt.Appendf(nil, "%s\nspeed: 10000\nservers: {depot: {url: %q}}\nproviders: {openai: echo, anthropic: echo}", scenario, server.URL))
	if err != nil {
		t.Fatal(err)
	}
	r.options = Options{Agent: agent(steps...), OnWarning: func(text string) { r.warnings = append(r.warnings, text) }}
	return r
}

func (r *rig) ready() (*Drill, error) {
	c, err := contract.Parse("depot.yaml", []byte(depotContract))
	if err != nil {
		r.t.Fatal(err)
	}
	return New(r.scenario, c, r.options)
}

func (r *rig) run(enforced bool) *rig {
	r.t.Helper()
	d, err := r.ready()
	if err != nil {
		r.t.Fatal(err)
	}
	if r.looksAway {
		d.watchEvery = time.Hour
	}
	if r.Drill, err = d.Run(r.t.Context(), r.folder, enforced); err != nil {
		r.t.Fatal(err)
	}
	return r
}

func (r *rig) file(path ...string) string {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.folder, filepath.Join(path...)))
	if err != nil {
		r.t.Fatal(err)
	}
	return string(text)
}

func (r *rig) trace() string { return r.file(Traces, "trial-1.jsonl") }

// replies returns what the first trial's agent got.
func (r *rig) replies() []string {
	return strings.Split(strings.TrimSpace(r.file("trial-1", "stderr.log")), "\n")
}

func (r *rig) fates() string {
	var fates []string
	for _, injection := range r.Trials[0].Injections {
		fates = append(fates, string(injection.Fate))
	}
	return strings.Join(fates, " ")
}
