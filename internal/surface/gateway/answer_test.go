package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/scripted"
)

const checked = `
tools: [{match: check, effect: read}, {match: "search*", effect: read}]
fail_closed_rules: [{required_step: check}]
fallback_rules: [{from: search, to: search_archive, after_failures: 1, constraints: [final_answer_requires_source_disclosure]}]
`

// callElsewhere makes a tool's first attempt fail, in another process of the run.
func (r *rig) callElsewhere(tool string, class failure.Class) {
	guard := engine.New(engine.Options{Contract: r.contract, Store: r.guard.Store()})
	defer guard.Close()
	step := guard.Run(r.Context(), engine.RunOptions{ID: "task", Beside: true}).Step(r.Context(), engine.StepSpec{Tool: tool, Arguments: "{}", Tools: []string{"*"}, ByModel: true})
	next := step.Begin(r.Context())
	for outcome := (engine.Outcome{Failed: true, Class: class, Error: "it failed"}); next.Action == engine.Send; outcome = (engine.Outcome{Output: "found"}) {
		next = step.End(r.Context(), outcome)
	}
}

func saying(texts ...string) func() setup {
	return func() setup {
		var replies []scripted.Reply
		for _, text := range texts {
			replies = append(replies, scripted.Reply{Text: text})
		}
		return setup{contract: checked, primary: scripted.Sequence(replies...)}
	}
}

// wantFinding takes a finding, which would otherwise fail the test.
func (r *rig) wantFinding(rule string) {
	r.Helper()
	runs := r.audit()
	if len(runs) != 1 || len(runs[0].Findings) != 1 || runs[0].Findings[0].Rule != rule {
		r.Errorf("want %s, got %+v in\n%s", rule, runs[0].Findings, &r.trace)
	}
	r.trace.Reset()
}

func TestABarredAnswerIsSentBackOnce(t *testing.T) {
	const boast, stop, disclosed = "Your refund is out.", "**Not completed:** the check failed.", "From search_archive: it is open."
	for _, stream := range []bool{false, true} {
		ask := func(r *rig) *answer { return r.send(r.request(r.body(stream), "Setback-Run", "task")) }
		t.Run(fmt.Sprint("and may then stop, streamed ", stream), func(t *testing.T) {
			inEveryDialect(t, saying(boast, stop), func(r *rig) {
				r.callElsewhere("check", failure.PermissionDenied)
				a := ask(r)
				if r.whole(a, stop); strings.Contains(a.raw, "refund") || a.Header.Get("Setback-Sent-Back") == "" {
					r.Errorf("the caller got %s", a)
				}
				r.counts(2, 0)
				r.wantFinding("fail_open")
			})
		})
		t.Run(fmt.Sprint("and then the run fails closed, streamed ", stream), func(t *testing.T) {
			inEveryDialect(t, saying(boast), func(r *rig) {
				r.callElsewhere("check", failure.PermissionDenied)
				a := ask(r)
				status := map[bool]int{true: http.StatusForbidden, false: http.StatusBadRequest}[r.dialect == dialect.Messages]
				if r.gaveUp(a, status, "check has not passed"); strings.Contains(a.raw, "refund") {
					r.Errorf("the caller got %s", a)
				}
				r.counts(2, 0)
				told, _ := r.guard.Store().Current(r.Context(), "answer:task")
				if run, _ := r.guard.Store().Run(r.Context(), "task"); run.Status != failure.StatusFailed || told.State != store.Open {
					r.Errorf("the run is %s, and the entry %+v", run.Status, told)
				}
				r.wantFinding("fail_open")
			})
		})
		t.Run(fmt.Sprint("to disclose a fallback, streamed ", stream), func(t *testing.T) {
			inEveryDialect(t, saying("It is open.", disclosed), func(r *rig) {
				r.callElsewhere("search", failure.ToolUnavailable)
				r.whole(ask(r), disclosed)
				r.wantFinding("fallback_not_allowed")
			})
		})
	}
}

func TestAGuessFromProseHoldsNoAnswer(t *testing.T) {
	in(t, dialect.Chat, saying("The email has been sent.")(), func(r *rig) {
		r.callElsewhere("send_email", failure.PermissionDenied)
		r.whole(r.send(r.request(r.body(false), "Setback-Run", "task")), "The email has been sent.")
		r.wantFinding("fail_open")
	})
}

func TestOnlyTheRunsOwnAnswerIsHeld(t *testing.T) {
	calls := scripted.Reply{Calls: []scripted.Call{{Name: "check", Arguments: "{}"}}}
	inEveryDialect(t, func() setup {
		return setup{contract: checked, primary: scripted.Sequence(calls, scripted.Reply{Text: "Hello."})}
	}, func(r *rig) {
		r.callElsewhere("check", failure.PermissionDenied)
		if a := r.send(r.request(r.body(true), "Setback-Run", "task")); a.reply == nil || len(a.reply.Calls) != 1 {
			r.Errorf("a tool call came as %s", a)
		}
		r.whole(r.send(r.request(r.body(true), "Setback-Run", "another")), "Hello.")
		r.counts(2, 0)
	})
}

func TestAMereConversationStaysPrivate(t *testing.T) {
	in(t, dialect.Chat, saying("My diagnosis is flu.")(), func(r *rig) {
		r.ask()
		r.send(r.request(r.body(false), "X-Session-Id", "a-session"))
		if strings.Contains(r.trace.String(), "flu") {
			r.Errorf("the trace has\n%s", &r.trace)
		}
		r.send(r.request(r.body(false), "Setback-Run", "named"))
		r.stop()
		saved, _ := r.guard.Store().Events(r.Context(), "named")
		if !strings.Contains(r.trace.String(), "flu") || strings.Contains(fmt.Sprint(saved), "flu") {
			r.Errorf("the ledger has %s, and the trace\n%s", saved, &r.trace)
		}
	})
}
