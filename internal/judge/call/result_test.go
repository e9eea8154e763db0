package call

import (
	"testing"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
)

func writeEnding(t *testing.T, result trace.Result) (*contract.Contract, *trace.Event) {
	t.Helper()
	rules, err := contract.Load(contract.Default)
	if err != nil {
		t.Fatal(err)
	}
	return rules, &trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: "send_invoice", Effect: trace.Write, Result: &result}}
}

func TestOnlyAReviewReadsADiagnosis(t *testing.T) {
	stop := &failure.Error{Class: failure.ApprovalRequired, Refused: true, Record: failure.Record{Effect: failure.EffectNotOccurred}}
	rules, e := writeEnding(t, trace.Result{Status: trace.Error, Error: "the gateway timed out\n" + stop.Diagnosis()})
	if c := new(Call).Review(rules, e); c.Class != failure.ApprovalRequired || c.Effect != failure.EffectNotOccurred || !c.Held {
		t.Errorf("reviewed: got %s, %s, held: %v", c.Class, c.Effect, c.Held)
	}
	c := Describe(rules, e)
	if proven := rules.EffectOf(c.Evidence()).Proven(); proven != failure.EffectUnknown || c.Held {
		t.Errorf("live: got %s, held: %v", proven, c.Held)
	}
}

func TestAQuotedDiagnosisIsNoFailure(t *testing.T) {
	stop := &failure.Error{Class: failure.Timeout, Record: failure.Record{Effect: failure.EffectUnknown}}
	rules, e := writeEnding(t, trace.Result{Status: trace.Success, Output: "Sent, with the note: " + stop.Diagnosis()})
	if c := new(Call).Review(rules, e); c.Class != "" {
		t.Errorf("got %s", c.Class)
	}
}

func TestALearnedClassIsNoEvidenceInALiveRun(t *testing.T) {
	rules, e := writeEnding(t, trace.Result{Status: trace.Error, Error: "Você não tem permissão para isso."})
	c := Describe(rules, e)
	if evidence := c.Evidence(); c.Class != failure.PermissionDenied || evidence.Class != failure.Unknown {
		t.Errorf("the class is %s, and the evidence has %s", c.Class, evidence.Class)
	}
	if got := new(Call).Review(rules, e).Effect; got != failure.EffectNotOccurred {
		t.Errorf("a report has the effect as %s", got)
	}
}

func TestARuleOfBusinessIsAReadsAnswerAndAWritesRefusal(t *testing.T) {
	rules, e := writeEnding(t, trace.Result{Output: "That cabin is sold out."})
	if got := Describe(rules, e).Class; got != failure.BusinessRule {
		t.Errorf("a write: got %q", got)
	}
	e.Call.Effect = trace.Read
	if got := Describe(rules, e).Class; got != "" {
		t.Errorf("a read: got %q", got)
	}
}

func TestTheProxysNotesOnASuccess(t *testing.T) {
	for _, c := range []struct {
		result trace.Result
		held   bool
	}{
		{trace.Result{Output: "sent\n[setback] This call had already taken effect, so it was not sent again. This is its result."}, true},
		{trace.Result{Status: trace.Error, Error: "[setback] This call took effect, but its reply was lost. Do not repeat it."}, false},
		{trace.Result{Output: "4\n[setback] degraded: send_invoice failed, and this result comes from post_invoice. Say so if you rely on it."}, false},
	} {
		got := new(Call).Review(writeEnding(t, c.result))
		if got.Class != "" || got.Effect != failure.EffectOccurred || got.Held != c.held {
			t.Errorf("%s: got %q, %s, held: %v", c.result.Text(), got.Class, got.Effect, got.Held)
		}
	}
}

func TestAnEditThatMatchesNothingIsNoEmptySearch(t *testing.T) {
	rules, e := writeEnding(t, trace.Result{Status: trace.Error, Error: "No match found"})
	e.Call.Name, e.Call.Effect, e.Call.Arguments = "edit", "", `{"path":"a.go"}`
	if c := Describe(rules, e); c.Class != failure.NotFound || !c.Failed() {
		t.Errorf("got %q, expected: %q", c.Class, c.Expected)
	}
}
