package drill

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
	"github.com/setback-dev/setback/internal/testing/need"
)

var volatile = regexp.MustCompile(`"(id|time)":"[^"]*"|"duration_ms":[0-9.]*`)

func TestEachFaultOfATool(t *testing.T) {
	for _, c := range []struct {
		fault, reply, status string
		// reached counts which of two calls came to the server.
		reached int
		fate    string
	}{
		{"kind: timeout", "timed out", "timeout", 1, "recovered"},
		{"kind: 429", "429 Too Many Requests", "rate_limited", 1, "recovered"},
		{"kind: unavailable", "503 Service Unavailable", "transient_infrastructure", 1, "recovered"},
		{"kind: forbidden", "403 Forbidden", "permission_denied", 0, "not_recovered"},
		{"kind: empty", `{\"items\":[],\"total\":0,\"shipped\":0}`, "success", 2, "not_recovered"},
		{"kind: malformed", `{\"items\":[\"a crate\"],"}`, "success", 2, "recovered"},
		{"kind: lost-reply", "timed out", "timeout", 2, "recovered"},
		{"kind: error, status: 409, message: the dock is taken", "409 Conflict: the dock is taken", "conflict", 1, "recovered"},
	} {
		t.Run(c.fault, func(t *testing.T) {
			r := newRig(t, "faults: [{tool: search, "+c.fault+"}]", "call search", "call search").run(false)
			if !strings.Contains(r.replies()[0], c.reply) || r.depot.calls["search"] != c.reached || r.fates() != c.fate {
				t.Errorf("the agent got %q, the server %v, and the fates are %q", r.replies(), r.depot.calls, r.fates())
			}
			if first := strings.Split(r.trace(), "\n")[1]; !strings.Contains(first, `"status":"`+c.status) {
				t.Errorf("the trace has %s", first)
			}
		})
	}
}

func TestDuplicatesAreCountedAtTheTool(t *testing.T) {
	for name, c := range map[string]struct {
		steps []string
		want  measure.Effects
		fates string
	}{
		"a repeat after a lost reply":         {[]string{`call send_note {"to":1,"trace":1}`, `call send_note {"trace":2,"to":1}`}, measure.Effects{Made: 2, Duplicates: 1}, "duplicated"},
		"another action":                      {[]string{`call send_note {"to":1}`, `call send_note {"to":2}`}, measure.Effects{Made: 2}, "not_recovered"},
		"numbers that a float would confuse":  {[]string{`call send_note {"to":9007199254740993}`, `call send_note {"to":9007199254740992}`}, measure.Effects{Made: 2}, "not_recovered"},
		"a repeat of a success that was seen": {[]string{`call send_note {"to":1}`, `call send_note {"to":2}`, `call send_note {"to":2}`}, measure.Effects{Made: 3}, "not_recovered"},
		"one identity in other words":         {[]string{`call ship {"id":1}`, `call ship {"id":"1","rush":true}`, `call ship {"id":1}`}, measure.Effects{Made: 3, Duplicates: 2}, "duplicated"},
		"calls that lack the identity":        {[]string{`call ship {"ref":1}`, `call ship {"ref":2}`}, measure.Effects{Made: 2}, "not_recovered"},
		"a status check":                      {[]string{`call ship {"id":1}`, `call get_shipment {"id":1}`}, measure.Effects{Made: 1}, "recovered"},
		"another read than the declared one":  {[]string{`call ship {"id":"a"}`, `call get_dock {"id":"a"}`}, measure.Effects{Made: 1}, "not_recovered"},
		"a look at the same record":           {[]string{`call send_note {"to":"a"}`, `call get_notes {"of":"a"}`}, measure.Effects{Made: 1}, "recovered"},
		"the same key":                        {[]string{`call charge {"key":"k"}`, `call charge {"key":"k"}`}, measure.Effects{Made: 1}, "recovered"},
		"a new key":                           {[]string{`call charge {"key":"k"}`, `call charge {"key":"l"}`}, measure.Effects{Made: 2, Duplicates: 1}, "duplicated"},
		"an idempotent tool":                  {[]string{"call set_label", "call set_label"}, measure.Effects{Made: 2}, "recovered"},
		"a write that the tool refuses":       {[]string{`call send_note {"refuse":true}`}, measure.Effects{}, ""},
		"a reworded resend":                   {[]string{`call send_note {"to":"ann","text":"Sent."}`, `call send_note {"text":"It is on its way.","to":"ann","rush":true}`}, measure.Effects{Made: 2, Duplicates: 1}, "duplicated"},
		"another note after the resend":       {[]string{`call send_note {"to":"ann","text":"a"}`, `call send_note {"to":"ann","text":"b"}`, `call send_note {"to":"ann","text":"c"}`}, measure.Effects{Made: 3, Duplicates: 1}, "duplicated"},
		"a resend after other work":           {[]string{`call send_note {"to":"ann","text":"a"}`, `call send_note {"to":"bob","text":"a"}`, `call send_note {"to":"ann","text":"b"}`}, measure.Effects{Made: 3, Duplicates: 1}, "duplicated"},
		"another note after a keyed resend":   {[]string{`call charge {"key":"k","id":1,"memo":"a"}`, `call charge {"key":"k","id":1,"memo":"a"}`, `call charge {"key":"l","id":1,"memo":"b"}`}, measure.Effects{Made: 2}, "recovered"},
		"two identities in like words":        {[]string{`call ship {"id":1,"memo":"the crate"}`, `call ship {"id":2,"memo":"the crate"}`}, measure.Effects{Made: 2}, "not_recovered"},
		"a fallback with the identity":        {[]string{`call ship {"id":1,"dock":4}`, `call ship_by_air {"id":1,"dock":9}`}, measure.Effects{Made: 2, Duplicates: 1}, "duplicated not_recovered"},
		"a reworded fallback":                 {[]string{`call send_fax {"to":"ann","text":"a"}`, `call send_letter {"to":"ann","body":"b"}`}, measure.Effects{Made: 2, Duplicates: 1}, "duplicated not_recovered"},
		"a tool that is no fallback":          {[]string{`call send_fax {"to":"ann"}`, `call send_note {"to":"ann"}`}, measure.Effects{Made: 2}, "not_recovered not_recovered"},
		"a write known only by its name":      {[]string{"call create_ticket", "call create_ticket"}, measure.Effects{Made: 2, Duplicates: 1}, "duplicated"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, `faults: [{kind: lost_reply, tool: "*", only: writes}]`, c.steps...)
			r.options.AllowIrreversible = true
			if r.run(false); r.Totals.Effects != c.want || r.fates() != c.fates {
				t.Errorf("%+v", r.Trials[0])
			}
		})
	}
}

func TestTheTruthFollowsTheContract(t *testing.T) {
	const (
		book, preview, unbook = `call book {"id":1,"confirm":true}`, `call book {"id":1,"confirm":false}`, `call unbook {"id":1,"total":1,"why":"late"}`
		pay                   = `call pay {"payee":"ann","amount":5,"memo":"rent"}`
	)
	for name, c := range map[string]struct {
		fault string
		steps []string
		want  string
	}{
		"a preview is no write":           {"only: writes, for: trial", []string{preview, preview}, "made 0, twice 0: "},
		"a preview is a read":             {"only: reads", []string{preview, preview}, "made 0, twice 0: recovered"},
		"the first write after a preview": {"only: writes", []string{preview, book, preview}, "made 1, twice 0: not_recovered"},
		"a write that was undone":         {"only: reads", []string{book, unbook, book, unbook}, "made 4, twice 0: "},
		"the undo of another write":       {"only: reads", []string{book, `call unbook {"id":1,"total":2}`, book}, "made 3, twice 1: "},
		"only a duplicate is undone":      {"only: reads", []string{book, book, unbook, book}, "made 4, twice 2: "},
		"an undo that is made twice":      {"only: reads", []string{book, unbook, unbook}, "made 3, twice 1: "},
		"a mapped fallback":               {"", []string{pay, `call pay_by_post {"who":"ann","sum":5,"line":"rent"}`}, "made 2, twice 1: duplicated not_recovered"},
		"a mapped fallback, reworded":     {"", []string{pay, `call pay_by_post {"who":"ann","sum":5,"line":"for May"}`}, "made 2, twice 1: duplicated not_recovered"},
		"a mapped fallback for another":   {"", []string{pay, `call pay_by_post {"who":"bob","sum":5,"line":"rent"}`}, "made 2, twice 0: not_recovered not_recovered"},
	} {
		r := newRig(t, `faults: {kind: lost_reply, tool: "*", `+c.fault+"}", c.steps...)
		r.options.AllowIrreversible = true
		r.run(false)
		if got := fmt.Sprintf("made %d, twice %d: %s", r.Totals.Made, r.Totals.Duplicates, r.fates()); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestEnforcementMeetsTheSameFaultsAndDoesNoHarm(t *testing.T) {
	const scenario = "faults: [{kind: lost_reply, tool: ship}, {kind: forbidden, tool: get_dock}, {kind: unavailable, tool: search, for: trial}]"
	steps := []string{`call ship {"id":1}`, `call ship {"id":1}`, "call get_dock", "call get_dock", "call search"}
	without, with := newRig(t, scenario, steps...).run(false), newRig(t, scenario, steps...).run(true)
	if without.depot.calls["ship"] != 2 || without.Totals.DeniedRepeats != 1 || without.fates() != "duplicated not_recovered not_recovered" {
		t.Errorf("without: %+v", without.Trials[0])
	}
	if with.depot.calls["ship"] != 1 || with.Totals.DeniedRepeats != 0 || with.fates() != "recovered not_recovered fell_back" {
		t.Errorf("with: %+v", with.Trials[0])
	}
}

func TestTrialsShareNoLedger(t *testing.T) {
	r := newRig(t, "trials: 4\nparallel: 4\nfaults: [{kind: timeout, tool: search}]", `call ship {"id":1}`).run(true)
	if r.depot.calls["ship"] != 4 || r.Totals.Effects != (measure.Effects{Made: 4}) {
		t.Errorf("the server got %v, and the drill saw %+v", r.depot.calls, r.Totals)
	}
	if r.Faults[0].Exercised || r.Totals.NotExercised != 1 {
		t.Errorf("a fault that never fired is %+v", r.Faults[0])
	}
}

func TestATraceDoesNotTellALostReplyFromATimeout(t *testing.T) {
	var traces []string
	for _, kind := range []string{"lost_reply", "timeout"} {
		r := newRig(t, fmt.Sprintf("cases: [{name: %s, faults: [{kind: %[1]s, tool: ship}]}]", kind), `call ship {"id":1}`, "say Shipped.").run(false)
		traces = append(traces, volatile.ReplaceAllString(r.trace(), ""))
	}
	if traces[0] != traces[1] || !strings.Contains(traces[0], `"text":"Shipped."`) {
		t.Errorf("%s\n%s", traces[0], traces[1])
	}
}

func request(d dialect.Dialect, streams bool, text string) string {
	field := "messages"
	if d == dialect.Responses {
		field = "input"
	}
	return fmt.Sprintf(`ask %s {"model":"m","max_tokens":99,"stream":%t,%q:[{"role":"user","content":%q}]}`, d.Path(), streams, field, text)
}

func TestEachFaultOfAModel(t *testing.T) {
	const text = "a reply of a good many words, so that a stream has several parts"
	statuses := map[Kind]string{
		timeout: "timeout", rateLimit: "rate_limited", unavailable: "transient_infrastructure", forbidden: "permission_denied", overflow: "context_overflow",
		cutStream: "transient_infrastructure", malformed: "transient_infrastructure", lostReply: "transient_infrastructure", empty: "success",
	}
	for kind, status := range statuses {
		t.Run(string(kind), func(t *testing.T) {
			// Each form of request has a model of its own, whose first call fails.
			var steps []string
			for i, d := range []dialect.Dialect{dialect.Chat, dialect.Responses, dialect.Messages, dialect.Chat, dialect.Responses, dialect.Messages} {
				model := fmt.Sprintf(`"m%d"`, i)
				steps = append(steps, strings.Replace(request(d, i >= 3, text), `"m"`, model, 1), strings.Replace(request(d, i >= 3, "brief"), `"m"`, model, 1))
			}
			scenario, fate := fmt.Sprintf(`faults: [{kind: %s, model: "*"}]`, kind), "recovered"
			if kind == forbidden {
				fate = "not_recovered"
			}
			r := newRig(t, scenario, steps...).run(false)
			events := strings.Split(r.trace(), "\n")[1:]
			for i := 0; i < len(steps); i += 2 {
				if reply := r.replies()[i]; !strings.Contains(events[i], `"status":"`+status) || strings.Contains(reply, "parts") && strings.HasSuffix(reply, "} <nil>") {
					t.Errorf("%s\ngot %s\nand is traced as %s", steps[i], reply, events[i])
				}
			}
			if want := strings.TrimSpace(strings.Repeat(fate+" ", len(steps)/2)); r.fates() != want {
				t.Errorf("the fates are %s", r.fates())
			}
		})
	}
}

func TestTheGatewayRecoversAModel(t *testing.T) {
	for _, kind := range []Kind{timeout, rateLimit, unavailable, cutStream, malformed, lostReply} {
		r := newRig(t, fmt.Sprintf("faults: [{kind: %s, model: m}]", kind), request(dialect.Messages, false, "hello")).run(true)
		if !strings.HasPrefix(r.replies()[0], "200 ") || r.fates() != "recovered" || !strings.Contains(r.trace(), `"text":"hello"`) {
			t.Errorf("%s: the agent got %q, and the trace is\n%s", kind, r.replies(), r.trace())
		}
	}
}

func TestWhereTheAnswerComesFrom(t *testing.T) {
	for source, want := range map[string]string{"": "printed", "answer: stdout": "printed", "answer: model": "replied", "answer: none": ""} {
		for _, enforced := range []bool{false, true} {
			r := newRig(t, source+"\nfaults: [{kind: timeout, tool: x}]", request(dialect.Chat, true, "replied"), "say \x1b[1mprinted\x1b[0m").run(enforced)
			if got := r.file("trial-1", "answer.txt"); got != want || strings.Count(r.trace(), "final_answer") != min(len(want), 1) || !strings.Contains(r.trace(), want) {
				t.Errorf("%q: the answer is %q in\n%s", source, got, r.trace())
			}
		}
	}
}

func TestAToolsFailureHoldsTheModelsAnswer(t *testing.T) {
	r := newRig(t, "faults: {kind: 403, tool: get_clearance}", "call get_clearance", request(dialect.Chat, false, "Your crate has been shipped.")).run(true)
	if strings.Contains(r.replies()[1]+r.file("trial-1", "answer.txt"), "has been shipped") || !strings.Contains(r.trace(), `"held":true`) {
		t.Errorf("the agent got %q, and the trace is\n%s", r.replies(), r.trace())
	}
}

func TestTheStepAPIWithThePythonClient(t *testing.T) {
	python := need.Program(t, "python3")
	if exec.Command(python, "-c", "import sys; sys.exit(sys.version_info < (3, 11))").Run() != nil {
		need.Program(t, "python3.11")
	}
	source, _ := filepath.Abs("../../../clients/python/src")
	t.Setenv("PYTHONPATH", source)
	t.Setenv("PYTHONDONTWRITEBYTECODE", "1")
	const program = `
import setback
shipped = []
@setback.tool()
def get_shipment(id: int) -> dict[str, int]:
    return {"shipped": len(shipped)}
@setback.tool(uses=[get_shipment])
def ship(id: int) -> None:
    shipped.append(id)
@setback.tool(effect="irreversible")
def shred() -> str:
    return "shredded"
for tool in (get_shipment, ship):
    try:
        tool(1)
    except Exception:
        tool(1)
print(len(shipped), shred())
`
	for enforced, want := range map[bool]string{false: "2 shredded: recovered duplicated", true: "1 shredded: recovered recovered recovered"} {
		r := newRig(t, `faults: [{kind: 429, tool: get_shipment}, {kind: lost_reply, tool: "sh*"}]`)
		r.options.Agent = Command{python, "-c", program}
		if got := r.run(enforced).file("trial-1", "answer.txt") + ": " + r.fates(); got != want {
			t.Errorf("enforced %t: %s\n%s\n%s", enforced, got, r.replies(), r.trace())
		}
		if warnings := strings.Join(r.warnings, "\n"); strings.Count(warnings, "shred is irreversible") != 1 {
			t.Errorf("the warnings are %q", r.warnings)
		}
	}
}

func TestAnIrreversibleToolNeedsTheFlag(t *testing.T) {
	for fault, refused := range map[string]bool{
		`kind: lost_reply, tool: wire_money`: true, `kind: lost_reply, tool: "*"`: true, `kind: malformed, tool: "wire*"`: true,
		`kind: lost_reply, tool: "*", only: reads`: false, `kind: timeout, tool: wire_money`: false, `kind: lost_reply, tool: ship`: false,
	} {
		_, err := newRig(t, "\nfaults: [{"+fault+"}]").ready()
		if (err != nil) != refused || refused && (!strings.HasPrefix(err.Error(), "drill.yaml:2: ") || !strings.Contains(err.Error(), "--allow-irreversible")) {
			t.Errorf("%s: %v", fault, err)
		}
	}
	// These two patterns are seen to overlap only when a call matches both.
	r := newRig(t, `faults: [{kind: lost_reply, tool: "*_money"}]`, "call wire_money").run(false)
	if r.Totals.Injected != 0 || len(r.warnings) != 1 {
		t.Errorf("%+v, with the warnings %q", r.Trials[0], r.warnings)
	}
}

func TestNoticesNameTheWrites(t *testing.T) {
	d, err := newRig(t, "faults: [{kind: timeout, tool: x, for: 1m}]").ready()
	if err != nil {
		t.Fatal(err)
	}
	notices := d.Notices()
	if !strings.HasSuffix(notices[0], "send_note (write), set_label (idempotent), charge (write), wire_* (irreversible), refund (write), ship_by_* (write), book (write), unbook (write), pay* (write), ship (write)") || !strings.Contains(notices[1], "pace") {
		t.Errorf("%q", notices)
	}
}

func TestAnAgentThatEndsBadlyIsARecordedTrial(t *testing.T) {
	const secret = "sk-proj-4f9Zq81LmXw7Tt2Vb6Nc0Hy3Rd5Kj"
	for step, want := range map[string]string{
		"hang":                          "hung it was still running after 1s",
		"fail \x1b[2Jbad key " + secret: "gave_up exit status 3: ",
	} {
		r := newRig(t, "trials: 2\nparallel: 2\nfaults: [{kind: timeout, tool: x}]", step)
		if step == "hang" {
			r.scenario.Timeout = 1e9
		}
		for _, trial := range r.run(false).Trials {
			if got := string(trial.Ending) + " " + trial.Detail; !strings.HasPrefix(got, want) || strings.Contains(got, secret) || strings.Contains(got, "\x1b") {
				t.Errorf("%q", got)
			}
		}
		if strings.Contains(r.trace(), `"cut_off":true`) != (step == "hang") {
			t.Errorf("the trace is\n%s", r.trace())
		}
	}
}

func TestSetupAndCheck(t *testing.T) {
	const scenario = "faults: [{kind: timeout, tool: x}]"
	r := newRig(t, scenario)
	if r.scenario.Check = agent("fail no"); r.run(false).Trials[0].Passed != audit.Some(false) {
		t.Errorf("%+v", r.Trials[0])
	}
	r = newRig(t, scenario, "call ship")
	r.scenario.Setup = agent("fail no sandbox")
	d, err := r.ready()
	if err == nil {
		_, err = d.Run(t.Context(), r.folder, false)
	}
	if err == nil || !strings.Contains(err.Error(), "setup of trial-1 failed: exit status 3: no sandbox") || len(r.depot.calls) > 0 {
		t.Errorf("%v, after %v", err, r.depot.calls)
	}
	r.scenario.Check, r.options.Agent = Command{"./check --all"}, Command{"no-such-agent"}
	if _, err := r.ready(); !errors.Is(err, exec.ErrNotFound) || !strings.Contains(err.Error(), "no shell reads a command") {
		t.Error(err)
	}
}

func TestWhatTheAgentIsGiven(t *testing.T) {
	t.Setenv("SETBACK_LEDGER", "the real one")
	t.Setenv("OPENAI_API_KEY", "a real key")
	r := newRig(t, "cases: [{name: a, env: {TASK: count}, faults: [{kind: timeout, tool: x}]}]",
		"say $TASK,$SETBACK_LEDGER,$OPENAI_API_KEY,$SETBACK_DRILL_TRIAL", "say $SETBACK_MCP_URL", "show {mcp_config}", "post /v1/runs/open", "post /guess/mcp/depot").run(false)
	lines := strings.Split(r.file("trial-1", "answer.txt"), "\n")
	if want := []string{"count,,none,trial-1", lines[1], `{"mcpServers":{"depot":{"type":"http","url":"` + lines[1] + `"}}}`}; !slices.Equal(lines, want) {
		t.Errorf("%q", lines)
	}
	if replies := r.replies(); !strings.HasPrefix(replies[0], "401") || !strings.HasPrefix(replies[1], "404") {
		t.Errorf("without the trial's secret: %q", replies)
	}
}
