package hook

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

const pay = `curl -X POST -d '{"amount": 40}' https://pay.test/charges`

func TestWhichResendsAreHeld(t *testing.T) {
	const timedOut = 124
	for name, c := range map[string]struct {
		first  string
		code   int
		output string
		again  string
		held   bool
	}{
		"a silent curl":         {pay + " -sm 5", 28, "", pay, true},
		"more patience":         {"timeout 5 " + pay, timedOut, "", `curl -v --max-time 60 -XPOST https://pay.test/charges --data '{"amount":40}' | jq .`, true},
		"a substitution":        {"id=$(" + pay + " -s)", 28, "", pay, true},
		"an error in a pipe":    {pay + " | jq .", 0, "curl: (28) Operation timed out after 5001 milliseconds", pay, true},
		"a dropped connection":  {pay, 52, "curl: (52) Empty reply from server", pay, true},
		"a publish":             {"npm test && timeout 9 npm publish", timedOut, "", "npm publish --loglevel verbose", true},
		"a script that pays":    {"timeout 5 python3 pay_invoice.py 17", timedOut, "", "python3 pay_invoice.py 17", true},
		"a task that publishes": {"timeout 5 make publish", timedOut, "", "make publish", true},
		"a payment's CLI":       {"timeout 5 stripe charges create --amount=40", timedOut, "", "stripe charges create --amount 40", true},
		"a key that is new":     {pay + ` -H "Idempotency-Key: $(uuidgen)"`, 28, "", pay + ` -H "Idempotency-Key: $(uuidgen)"`, true},
		"a key that is late":    {pay, 28, "", pay + ` -H "Idempotency-Key: k1"`, true},
		"another key":           {pay + ` -H "Idempotency-Key: k1"`, 28, "", pay + ` -H "Idempotency-Key: k2"`, true},

		"the same key":       {pay + ` -H "Idempotency-Key: k1"`, 28, "", pay + ` -H "Idempotency-Key: k1"`, false},
		"another body":       {pay, 28, "", strings.Replace(pay, "40", "41", 1), false},
		"a status check":     {pay, 28, "", "curl https://pay.test/charges", false},
		"a dry run":          {"timeout 9 npm publish", timedOut, "", "npm publish --dry-run", false},
		"another package":    {"cd a && timeout 9 npm publish", timedOut, "", "cd b && npm publish", false},
		"no connection":      {pay, 7, "curl: (7) Failed to connect to pay.test: Connection refused", pay, false},
		"an answer":          {pay + " -f", 22, "curl: (22) The requested URL returned error: 500", pay, false},
		"a success":          {pay, 0, "{}", pay, false},
		"a GET":              {"curl https://pay.test/charges", 28, "", "curl https://pay.test/charges", false},
		"a list":             {"timeout 5 stripe charges list", timedOut, "", "stripe charges list", false},
		"a test of payments": {"timeout 5 python3 test_payment.py", timedOut, "", "python3 test_payment.py", false},
		"something local":    {"timeout 5 conda create -n dev", timedOut, "", "conda create -n dev", false},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, "")
			a.run(c.first, c.code, c.output)
			a.useTool("Write", object{"file_path": "/project/notes.txt"})
			a.now = a.now.Add(time.Hour)
			if got := a.before(a.command(c.again)); c.held {
				a.expect(got, "ask", "could happen twice", "First ")
			} else {
				a.expect(got, "")
			}
		})
	}
}

func TestAContractCanCallAPostHarmless(t *testing.T) {
	for _, contract := range []string{`tools: [{command: "curl *pay.test*", effect: idempotent}]`, `rules: {unsafe_retry: "off"}`} {
		a := newAgent(t, contract)
		c := a.command(pay)
		a.before(c)
		a.expect(a.exited(c, 28, ""), "")
		a.expect(a.before(a.command(pay)), "")
	}
}

func TestAnAgentMayTestItsOwnServerAgainOnceItIsMended(t *testing.T) {
	a := newAgent(t, "")
	const post = "curl -d a=1 localhost:3000/orders"
	a.run(post, 52, "")
	a.expect(a.run(post, 52, ""), "ask")
	a.useTool("Write", object{"file_path": "/project/server.js"})
	a.expect(a.run(post, 28, ""), "")
	a.useTool("Write", object{"file_path": "/project/server.js"})
	a.expect(a.run(post, 0, ""), "ask")
}

func TestClaudeCodeLeavesATimedOutCommandRunning(t *testing.T) {
	a := newAgent(t, "")
	c := a.command(pay)
	a.before(c)
	a.expect(a.returned(c, object{"stdout": "", "backgroundTaskId": "b1", "timedOutAfterMs": 1000}), "", "still running")
	a.expect(a.run(pay, 0, ""), "ask", "still running")
	a.prompt("<task-notification><tool-use-id>call-1</tool-use-id><status>completed</status><summary>(exit code 0)</summary></task-notification>")
	a.prompt("No, check first.")
	again := a.command(pay)
	a.expect(a.before(again), "ask", "has probably taken effect")
	a.exited(again, 0, "")
	a.expect(a.run(pay, 0, ""), "")
	if open := a.inbox(); len(open) > 0 {
		t.Errorf("the inbox still has %+v", open)
	}
}

func TestEqualWritesThatAreMeantAreSent(t *testing.T) {
	a := newAgent(t, "")
	first, second := a.command(pay), a.command(pay)
	a.expect(a.before(first), "")
	a.expect(a.before(second), "")
	a.expect(a.returned(first, object{"backgroundTaskId": "b1"}), "")
	a.expect(a.run(pay, 0, ""), "")
}

// gemini makes a call in Gemini CLI's form, unless the hook holds it.
func (a *agent) gemini(line, report string) answer {
	a.Agent = "gemini-cli"
	c := toolCall{"tool_name": "run_shell_command", "tool_input": object{"command": line}}
	got := a.send("BeforeTool", c)
	if !got.Exists() {
		a.send("AfterTool", c.with("tool_response", object{"llmContent": "<untrusted_context source=\"shell_remote\">\n" + report + "\n</untrusted_context>"}))
	}
	return got
}

func TestWhereNobodyCanBeAskedAReplyToTheRefusalLiftsIt(t *testing.T) {
	a := newAgent(t, "")
	const lost = "Output: (empty)\nExit Code: 28\nProcess Group PGID: 7"
	a.gemini(pay, lost)
	a.send("BeforeAgent", object{"prompt": "Go on."})
	a.expect(a.gemini(pay, lost), "deny", "First send a GET")
	a.gemini("curl https://pay.test/charges", "Output: []")
	a.send("BeforeAgent", object{"prompt": "[setback] You are sent back once. "})
	a.expect(a.gemini(pay, lost), "deny")
	a.send("BeforeAgent", object{"prompt": "Yes, send it again."})
	a.expect(a.gemini(pay, lost), "")

	a.expect(a.gemini(pay, lost), "deny")
	a.decide(store.Done)
	a.send("BeforeAgent", object{"prompt": "It went through."})
	a.expect(a.gemini(pay, lost), "deny", "already taken effect")
}

// rollout is a file to which Codex's records are added as a test goes on.
type rollout struct {
	*agent
	path, text string
}

func newRollout(t *testing.T) *rollout {
	t.Helper()
	r := &rollout{agent: newAgent(t, ""), path: filepath.Join(t.TempDir(), "rollout.jsonl"), text: strings.Repeat("{}\n", 200_000)}
	r.Agent, r.fields["transcript_path"] = "codex", r.path
	return r
}

func (r *rollout) add(payload string) {
	r.now = r.now.Add(time.Second)
	r.text += `{"timestamp":"` + r.now.Format(time.RFC3339) + `","payload":` + payload + "}\n"
	if err := os.WriteFile(r.path, []byte(r.text), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rollout) ended(c toolCall, fields string) {
	r.add(`{"type":"item_completed","item":{"id":"` + c["tool_use_id"].(string) + `",` + fields + `}}`)
}

const scriptOutput = `{"type":"custom_tool_call_output"}`

func TestCodexTellsOfResultsOnlyInItsRollout(t *testing.T) {
	r := newRollout(t)
	for range 2 {
		c := r.command("./build.sh")
		r.expect(r.before(c), "")
		r.ended(c, `"exit_code":2,"aggregated_output":"error: it is broken"`)
		r.returned(c, "error: it is broken")
		r.add(scriptOutput)
	}
	r.expect(r.before(r.command("./build.sh")), "deny", failsTwice)
	r.add(`{"type":"custom_tool_call","input":"tools.exec_command({cmd: './build.sh', sandbox_permissions: 'require_escalated'})"}`)
	r.expect(r.before(r.command("./build.sh")), "")
}

func TestCodexStopsWaitingWithoutAWord(t *testing.T) {
	r := newRollout(t)
	slow := r.command(pay)
	r.before(slow)
	r.add(scriptOutput)
	r.expect(r.before(r.command(pay)), "deny", "still running")
	r.ended(slow, `"exit_code":0,"aggregated_output":"paid"`)
	r.expect(r.before(r.command(pay)), "deny", "has probably taken effect")
	// The model polls, and so sees the end.
	r.expect(r.returned(slow, "paid"), "")
	r.expect(r.before(r.command(pay)), "")
}

func TestCodexKeepsQuietAboutAFailedMCPCall(t *testing.T) {
	r := newRollout(t)
	refund := r.tool("mcp__desk__issue_refund", object{"order": 7})
	r.before(refund)
	r.ended(refund, `"status":"failed","error":{"message":"Transport closed"}`)
	r.add(scriptOutput)
	r.expect(r.before(r.tool("mcp__desk__issue_refund", object{"order": 7})), "deny", "may have taken effect")
	r.expect(r.before(r.tool("mcp__desk__issue_refund", object{"order": 8})), "")
}
