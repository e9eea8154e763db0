package main

import (
	"bytes"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/surface/scripted"
)

// play serves the task, audits its trace, and returns what was printed.
func play(t *testing.T, model *scripted.Provider, store *shop) string {
	server := httptest.NewServer(model)
	defer server.Close()
	var out, events bytes.Buffer
	if err := serve(t.Context(), settings{url: server.URL, model: "scripted", task: "Refund it.", trace: &events}, store, &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	c, err := contract.Parse("contract.yaml", contractText)
	if err != nil {
		t.Fatal(err)
	}
	var run trace.Run
	for line := range strings.Lines(events.String()) {
		run.Append(jsontree.Parse(line))
	}
	if result := audit.Audit(c, &run, audit.Options{}); len(result.Findings) > 0 || len(run.Events) == 0 {
		t.Errorf("the audit found %+v in\n%s", result.Findings, &events)
	}
	return out.String()
}

func TestTheOrderIsRefundedOnce(t *testing.T) {
	model, store := story(), newShop()
	out := play(t, model, store)
	if store.refunds != 1 || store.orders["A-17"].Refunded != 40 || !strings.Contains(out, "run succeeded") || strings.Count(out, "retrying") < 3 {
		t.Errorf("%d refunds after\n%s", store.refunds, out)
	}
	if told := model.Requests()[2].Last().Results[0].Text; !strings.Contains(told, "ids look like A-12") || !strings.Contains(told, "not_found") {
		t.Errorf("the model was told %q", told)
	}
}

func TestALargeRefundWaitsForAPerson(t *testing.T) {
	model := &scripted.Provider{Script: scripted.Sequence(calls("issue_refund", `{"order_id":"A-18","amount":900}`), scripted.Reply{Text: "The refund is waiting for approval."})}
	store := newShop()
	if out := play(t, model, store); store.refunds != 0 || !strings.Contains(out, "run waiting") {
		t.Errorf("%d refunds after\n%s", store.refunds, out)
	}
}
