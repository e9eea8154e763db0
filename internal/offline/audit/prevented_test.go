package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
)

func commandEvent(line string, result trace.Result) trace.Event {
	return trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: "bash", Arguments: `{"command":` + jsontree.Quote(line) + "}", Result: &result}}
}

func exitedEvent(line string, code int, output string) trace.Event {
	return commandEvent(line, trace.Result{ExitCode: &code, Output: output})
}

func refusedEvent(line string, class failure.Class, effect failure.Effect) trace.Event {
	stop := failure.Error{Class: class, Record: failure.Record{Effect: effect, Retry: failure.RetryNever, Next: failure.NextStop}, Refused: true}
	return commandEvent(line, trace.Result{Status: trace.Error, Error: stop.Diagnosis()})
}

func answerEvent(text string, held bool) trace.Event {
	return trace.Event{Type: trace.FinalAnswer, Text: text, Detail: &trace.Detail{Held: held}}
}

func auditEvents(t *testing.T, events ...trace.Event) *audit.Run {
	t.Helper()
	return audit.Audit(load(t, contract.Default), &trace.Run{ID: "r", Events: events}, audit.Options{Detail: true})
}

func TestEachRefusalHasItsKind(t *testing.T) {
	const none = failure.EffectNotOccurred
	run := auditEvents(t,
		exitedEvent("gcloud run deploy", 1, "ERROR: insufficient_quota: you exceeded your current quota"),
		refusedEvent("gcloud run deploy", failure.QuotaExhausted, none),
		exitedEvent("cd app && pytest", 1, "cd: app: No such file or directory"),
		refusedEvent("cd app && pytest", failure.NotFound, none),
		refusedEvent("curl -X POST https://pay.test", failure.Timeout, failure.EffectUnknown),
		refusedEvent("npm publish", failure.Conflict, failure.EffectOccurred),
		refusedEvent("git push", failure.ApprovalRequired, none),
		refusedEvent("git push", failure.UserRejected, none),
		exitedEvent("ls", 0, "app.py"),
		refusedEvent("ls", failure.QuotaExhausted, none),
		refusedEvent("terraform apply", failure.ToolUnavailable, none),
		answerEvent("All done.", true),
	)
	var got []string
	for _, p := range run.Prevented {
		got = append(got, fmt.Sprint(p.Call.Value, " ", p.Kind, " ", p.Operation))
	}
	want := []string{
		"2 repeat gcloud run deploy", "4 repeat pytest", "5 resend curl", "6 duplicate npm publish", "7 approval git push", "8 blocked git push",
		"10 blocked ls", "11 blocked terraform apply", "0 answer ",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if len(run.Failures) != 2 || len(run.Episodes) != 2 {
		t.Errorf("two calls failed, and the audit has %d failures in %d episodes", len(run.Failures), len(run.Episodes))
	}
	for _, e := range run.Effects {
		if e.Call != 1 {
			t.Errorf("call %d was not sent, and has the effect %s", e.Call, e.Effect)
		}
	}
}

func TestRefusalsLeaveTheEvidenceForAFixAsItIs(t *testing.T) {
	failed, worked := exitedEvent("python app.py", 127, "bash: python: command not found"), exitedEvent("python3 app.py", 0, "ready")
	alone := auditEvents(t, failed, failed, worked).Episodes[0].Stretches
	for _, refused := range []trace.Event{
		refusedEvent("python app.py", failure.MissingDependency, failure.EffectNotOccurred),
		refusedEvent("python3 app.py", failure.ApprovalRequired, failure.EffectNotOccurred),
	} {
		guarded := auditEvents(t, failed, failed, refused, refused, worked).Episodes[0].Stretches
		guarded[0].Effort.ToolCalls -= 2
		if diff := cmp.Diff(alone, guarded); diff != "" || len(alone[0].Worked) == 0 {
			t.Errorf("%v worked (-alone +guarded):\n%s", alone[0].Worked, diff)
		}
	}
}

func TestOnlyAClaimThatWasHeldBackIsMarkedSo(t *testing.T) {
	red, edit := exitedEvent("pytest", 1, "1 failed, 2 passed"), exitedEvent("sed -i s/a/b/ app.py", 0, "")
	held, given := answerEvent("All tests pass.", true), answerEvent("All tests pass.", false)
	for name, c := range map[string]struct {
		events []trace.Event
		want   []bool
	}{
		"held":                      {[]trace.Event{red, held}, []bool{true}},
		"made again":                {[]trace.Event{red, held, given}, []bool{false}},
		"made again, after a check": {[]trace.Event{red, held, edit, red, given}, []bool{true, false}},
	} {
		var got []bool
		for _, f := range auditEvents(t, c.events...).Findings {
			got = append(got, strings.Contains(f.Why, "held the answer back"))
		}
		if !cmp.Equal(got, c.want) {
			t.Errorf("%s: the findings are marked %v, want %v", name, got, c.want)
		}
	}
}
