package hook

import (
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

const (
	guardedPublish  = `tools: [{command: "git status*", effect: read}, {command: "npm publish*", effect: irreversible, approval_when: "true"}]`
	declaredRelease = `tools: [{command: "./release*", effect: write}]`
)

func (a *agent) expectEffects(want ...failure.Effect) {
	a.t.Helper()
	effects, err := a.ledger.Effects(a.t.Context(), a.session)
	if err != nil || len(effects) != len(want) {
		a.t.Fatalf("the ledger has %+v, %v", effects, err)
	}
	for i, e := range effects {
		if e.State != want[i] {
			a.t.Errorf("effect %d is %s, want %s", i+1, e.State, want[i])
		}
	}
}

func TestAnApprovalIsForOneCall(t *testing.T) {
	a := newAgent(t, guardedPublish)
	a.expect(a.run("npm publish", 0, ""), "ask", "approval_required")
	a.expect(a.run("npm publish", 0, ""), "ask")
	a.decide(store.Approve)
	a.fields["cwd"] = "/other"
	a.expect(a.run("npm publish", 0, ""), "ask")
	a.decide(store.Deny)
	a.expect(a.run("npm publish", 0, ""), "deny", "operator has denied")
	a.fields["cwd"], a.session = "/project", "session-2"
	a.expect(a.run("npm publish", 0, ""), "")
	a.expect(a.run("npm publish", 0, ""), "ask")
	a.expectEffects(failure.EffectOccurred)
}

func TestNoPartOfALineEscapesApproval(t *testing.T) {
	for _, line := range []string{"git status && npm publish", "echo $(npm publish)", "sh -c 'CI=1 npm publish --tag next'", "(cd a; npm publish) | tee log"} {
		a := newAgent(t, guardedPublish)
		a.expect(a.before(a.command(line)), "ask", "approval_required")
	}
	a := newAgent(t, `tools: [{match: Bash, approval_when: "args.command.contains('--force')"}]`)
	a.expect(a.run("git push", 1, "timed out"), "")
	a.expect(a.run("git push", 0, ""), "")
	a.expect(a.run("git push --force", 0, ""), "ask")
}

func TestAnApprovalNamesItsCommand(t *testing.T) {
	a := newAgent(t, guardedPublish)
	a.expect(a.before(a.command("rm -r dist && npm publish --tag next")), "ask")
	const want = "npm publish --tag next needs approval before it is sent."
	if open := a.inbox(); len(open) != 1 || open[0].Brief.Summary != want {
		t.Errorf("the inbox has %+v, want %q", open, want)
	}
}

func TestAYesAtThePromptIsAnApproval(t *testing.T) {
	a := newAgent(t, guardedPublish)
	c := a.command("npm publish")
	a.expect(a.before(c), "ask")
	a.expect(a.exited(c, 0, "published"), "")
	a.expectEffects(failure.EffectOccurred)
	if open := a.inbox(); len(open) > 0 {
		t.Errorf("the inbox still has %+v", open)
	}
	a.expect(a.before(a.command("npm publish")), "ask")
}

func TestADeclaredWriteInDoubtWaitsForAPerson(t *testing.T) {
	a := newAgent(t, declaredRelease)
	a.expect(a.run("./release 1", 0, "done"), "")
	a.expect(a.run("./release 1", 0, "done"), "")
	c := a.command("./release 2")
	a.before(c)
	a.expect(a.exited(c, 1, "upload failed"), "", "may have taken effect")
	a.expect(a.run("timeout 600 ./release 2", 0, ""), "ask")
	a.prompt("Go on.")
	a.expect(a.run("./release 2", 0, ""), "ask")
	a.session = "session-2"
	a.expect(a.run("./release 2", 0, ""), "ask")
	a.session = "session-1"
	a.decide(store.NotDone)
	a.expect(a.run("./release 2", 0, "done"), "")
	a.expectEffects(failure.EffectOccurred, failure.EffectOccurred, failure.EffectOccurred)
}

func TestADeclaredWriteThatIsNeverReported(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*agent, toolCall)
		want string
	}{
		"the person said no": {(*agent).denied, ""},
		"its report was lost": {func(a *agent, c toolCall) {
			a.send("PostToolBatch", object{"tool_calls": []object{c.with("tool_response", "done")}})
		}, "ask"},
		"it was interrupted": {func(a *agent, _ toolCall) { a.prompt("Go on.") }, "ask"},
		"the agent exited":   {func(a *agent, _ toolCall) { a.send("SessionEnd", nil) }, "ask"},
		"it is still out":    {func(*agent, toolCall) {}, "deny"},
		"the agent died":     {func(a *agent, _ toolCall) { a.session, a.now = "session-2", a.now.Add(time.Hour) }, "ask"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, declaredRelease)
			first := a.command("./release")
			a.before(first)
			c.then(a, first)
			a.expect(a.before(a.command("./release")), c.want)
		})
	}
}

func TestAKeyThatWasNeverSentLicensesNoResend(t *testing.T) {
	a := newAgent(t, `tools: [{match: refund, idempotency: {argument: key, retention: 24h}}]`)
	first := a.tool("mcp__desk__refund", object{"order": 7})
	a.before(first)
	a.failed(first, "Request timed out")
	a.session = "session-2"
	a.expect(a.before(a.tool("mcp__desk__refund", object{"order": 7})), "ask")
}

func TestAnIdentityHoldsAcrossSessions(t *testing.T) {
	a := newAgent(t, `tools: [{match: refund, identity: {arguments: [order]}}]`)
	a.useTool("mcp__desk__refund", object{"order": 7})
	a.session = "session-2"
	a.expect(a.before(a.tool("mcp__desk__refund", object{"order": 7})), "deny", "already taken effect", "Its result was")
}

func TestARequiredStepComesFirst(t *testing.T) {
	a := newAgent(t, `fail_closed_rules: [{required_step: "pytest*", before: ["git push*"]}]`)
	a.expect(a.run("git push", 0, ""), "deny", "needs pytest* to have passed")
	a.run(suite, 1, redSuite)
	a.expect(a.run("git push", 0, ""), "deny")
	a.expect(a.run("sed -i s/-/+/ sum.py", 0, ""), "")
	a.expect(a.stop("I have changed the sum."), "block", "sent back once")
	a.run(suite, 0, "1 passed")
	for range 200 {
		a.run("touch file", 0, "")
	}
	a.expect(a.run("git push", 0, ""), "")
}

func TestARunsCallsAreLimited(t *testing.T) {
	a := newAgent(t, "budget: {max_run_calls: 2}")
	a.expect(a.run("ls", 0, ""), "")
	a.expect(a.run("pwd", 0, ""), "")
	a.expect(a.run("ls", 0, ""), "deny", "quota_exhausted")
	a.decide(store.Retry)
	a.expect(a.run("ls", 0, ""), "")
}
