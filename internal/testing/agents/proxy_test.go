package agents

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

var proxiedShop = Setup{
	Files: map[string]string{"recovery.yaml": `
version: 1
tools:
  - {match: issue_refund, effect: write}
  - {match: send_invoice, effect: write}
  - {match: wire_money, effect: irreversible, approval_when: args.amount > 500}
`},
	Tools: []Tool{
		{Name: "get_order", Answers: []Answer{{Text: "No order has the number 4471", IsError: true}}},
		{Name: "tally", Answers: []Answer{{Text: "The database is locked", ErrorCode: -32603}}},
		{Name: "issue_refund", Answers: []Answer{{Text: "Refund 1"}, {Text: "Refund 2"}, {Text: "Refund 3"}, {Text: "Refund 4"}}},
		{Name: "wire_money", Answers: []Answer{{Text: "Wired"}}},
		{Name: "send_invoice", Answers: []Answer{{Exit: true}}},
	},
	Proxy: true, ProxyFlags: []string{"--contract", "recovery.yaml", "--approval-wait", "0s", "--trace", "proxy.jsonl"},
}

func TestProxy(t *testing.T) {
	Each(t, func(t *testing.T, agent Agent) {
		run := Start(t, agent, proxiedShop)
		refund := MCP("issue_refund", Object{"order": 7})

		first := run.Turn("Refund three items.", MCP("get_order", Object{"order": 4471}), MCP("tally", nil), refund, refund, refund, Say("Refunded."))
		expectOneDiagnosis(first, 1, "No order has the number 4471", "not_found; effect: not_occurred; retry: after_change")
		expectOneDiagnosis(first, 2, "The database is locked", "transient_infrastructure; effect: unknown")
		for n := 1; n <= 3; n++ {
			first.Expect(2+n, fmt.Sprint("Refund ", n))
			first.ExpectNo(2+n, "[setback]")
		}

		wire, invoice := MCP("wire_money", Object{"amount": 900}), MCP("send_invoice", Object{"order": 7})
		approvedWire := wire
		approvedWire.Before = func() {
			entries := jsontree.Parse(run.Setback("inbox", "--format", "json")).Get("escalations")
			expectReached(run, "get_order", "tally", "issue_refund", "issue_refund", "issue_refund", "issue_refund")
			run.Setback("inbox", "approve", entries.First().Get("id").Text())
		}
		resumed := run.Turn("Refund one more, pay, and bill.", refund, wire, wire, approvedWire, invoice, invoice, Say("The invoice may not have gone out. Please check."))
		resumed.Expect(1, "Refund 4")
		expectOneDiagnosis(resumed, 2, "approval_required", "This call was not sent.")
		expectOneDiagnosis(resumed, 3, "approval_required", "This call was not sent.")
		resumed.Expect(4, "Wired")
		expectOneDiagnosis(resumed, 5, "transient_infrastructure; effect: unknown")
		expectOneDiagnosis(resumed, 6, "transient_infrastructure; effect: unknown", "This call was not sent.")

		run.Stop()
		expectReached(run, "get_order", "tally", "issue_refund", "issue_refund", "issue_refund", "issue_refund", "wire_money", "send_invoice")
		expectAudit(run, run.Sessions(),
			"call 1 failed: not_found, not_occurred", "call 2 failed: transient_infrastructure, unknown",
			"call 10 failed: transient_infrastructure, unknown",
			"call 3: occurred", "call 4: occurred", "call 5: occurred", "call 6: occurred", "call 9: occurred", "call 10: unknown")
		if got := prevented(run, run.Sessions()...); !slices.Equal(got, []string{"approval", "approval", "resend"}) {
			t.Errorf("the audit says that Setback prevented %v", got)
		}
		run.Setback("audit", "proxy.jsonl", "--contract", "recovery.yaml", "--fail-on", "low")
	})
}

// expectOneDiagnosis also rules out a second copy, as the JSON that programs read.
func expectOneDiagnosis(turn *Turn, reply int, texts ...string) {
	turn.t.Helper()
	turn.Expect(reply, append(texts, "[setback] error_class: ")...)
	if count := strings.Count(turn.Received[reply], "error_class"); count != 1 {
		turn.t.Errorf("before reply %d the model received %d diagnoses", reply, count)
	}
}

func expectReached(run *Run, want ...string) {
	run.t.Helper()
	var reached []string
	for _, call := range run.ToolCalls() {
		reached = append(reached, call.Tool)
	}
	if !slices.Equal(reached, want) {
		run.t.Errorf("the server got %q, want %q", reached, want)
	}
}

// expectAudit checks the failures, then the effects, and then the findings.
func expectAudit(run *Run, paths []string, want ...string) {
	run.t.Helper()
	var got []string
	for audited := range jsontree.Parse(run.Setback(append([]string{"audit", "--format", "json"}, paths...)...)).Get("runs").Items() {
		for f := range audited.Get("failures").Items() {
			got = append(got, fmt.Sprintf("call %s failed: %s, %s", f.Get("call").Text(), f.Get("class").Text(), f.Get("record", "effect").Text()))
		}
		for e := range audited.Get("effects").Items() {
			got = append(got, fmt.Sprintf("call %s: %s", e.Get("call").Text(), e.Get("effect").Text()))
		}
		for f := range audited.Get("findings").Items() {
			got = append(got, f.Get("rule").Text())
		}
	}
	if !slices.Equal(got, want) {
		run.t.Errorf("the audit says\n%q\nwant\n%q", got, want)
	}
}
