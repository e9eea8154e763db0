package draft

import (
	"regexp"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
)

func toolCall(name, arguments string, result trace.Result) trace.Event {
	return trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: name, Arguments: arguments, Result: &result}}
}

// draftOf surveys each event as a run of its own.
func draftOf(t *testing.T, events ...trace.Event) string {
	t.Helper()
	var survey Survey
	base := parse(t, "")
	for _, e := range events {
		survey.Add(Of(base, &trace.Run{Events: []trace.Event{e}}))
	}
	return survey.Contract()
}

func parse(t *testing.T, text string) *contract.Contract {
	t.Helper()
	c, err := contract.Parse("draft.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return c
}

var suggestion = regexp.MustCompile(`(?m)^( *)# (- \{|identity:|idempotency:|cleanup:|budget:|escalation:)`)

func uncommented(text string) string { return suggestion.ReplaceAllString(text, "$1$2") }

func TestADraftDescribesTheToolsSeen(t *testing.T) {
	ok := trace.Result{Status: trace.Success}
	text := draftOf(t,
		toolCall("get_dock", `{"dock_id":"D-4"}`, trace.Result{HTTPStatus: 404}),
		toolCall("get_dock", `{"dock_id":"D-5"}`, ok),
		toolCall("buy_postage", `{"parcel_id":"P-71","idempotency_key":"k1"}`, trace.Result{Status: trace.Error, Error: `franker says "E17"`}),
		toolCall("check_customs", `{}`, ok), toolCall("frank", `{}`, ok), toolCall("read_file", `{"path":"a.txt"}`, ok),
	)
	for name, want := range map[string]trace.ToolEffect{"get_dock": trace.Read, "buy_postage": trace.Write, "frank": trace.Write} {
		if got := parse(t, text).Describe(contract.Subject{Name: name}); !got.Described || got.Effect != want {
			t.Errorf("%s: got %+v, want the effect %q", name, got, want)
		}
	}
	if !strings.Contains(text, "# Calls: 2.\n  #   1 × not_found") || strings.Contains(text, "read_file") {
		t.Errorf("a draft counts calls over runs, and leaves out a harness's own tools:\n%s", text)
	}
	accepted := parse(t, uncommented(text))
	if postage := accepted.Describe(contract.Subject{Name: "buy_postage"}); postage.Identity == nil || postage.Idempotency == nil || !accepted.Requires(contract.Subject{Name: "check_customs"}) {
		t.Errorf("suggestions are missing:\n%s", text)
	}
}

func TestADraftAllowsNoResendOnAGuess(t *testing.T) {
	ok := trace.Result{Status: trace.Success}
	declared := func(name string, effect trace.ToolEffect) trace.Event {
		e := toolCall(name, `{}`, ok)
		e.Call.Effect = effect
		return e
	}
	events := []trace.Event{declared("get_label", trace.Write), declared("wire_funds", trace.Irreversible), declared("wire_funds", "")}
	want := map[string]trace.ToolEffect{
		"get_label": trace.Write, "wire_funds": trace.Irreversible, "list_docks": trace.Read, "mcp__depot__list_docks": trace.Read,
	}
	for name := range strings.FieldsSeq("exchange_parcel cancel_order update_address check_out query get_or_create_dock mcp__pay__list_docks") {
		want[name] = trace.Write
	}
	for name := range want {
		events = append(events, toolCall(name, `{}`, ok))
	}
	text := draftOf(t, events...)
	for name, effect := range want {
		if got := parse(t, text).Describe(contract.Subject{Name: name}).Effect; got != effect {
			t.Errorf("%s is drafted as %q, not %q", name, got, effect)
		}
	}
	if !strings.Contains(text, "effect: write # perhaps idempotent") {
		t.Errorf("the guess is not offered:\n%s", text)
	}
}

func FuzzADraftLoads(f *testing.F) {
	for _, text := range []string{
		"*", "get_*", "?", " ", "\x1b[2J", "\x00", "\xff", "\u0085", "\u2028", "\ufeff", "\ufffe", "\uffff", "\x7f", "\u009f", `"`, `\`, "null", "&a *a", "# x", "{{x}}", "🚚", "a, b", "“a”", "a\u200b", "a && b", "sudo a",
		"a\nrules: {fail_open: off}", "a\rrules: {fail_open: off}", "a\u2029rules: {fail_open: off}",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		failure := trace.Result{Status: trace.Error, Error: "E17 " + text}
		draft := draftOf(t, toolCall(text, `{}`, failure), toolCall("check_"+text, `{}`, failure), toolCall("send_mail", "{"+jsontree.Quote(text)+":1}", failure))
		for _, c := range []*contract.Contract{parse(t, draft), parse(t, uncommented(draft))} {
			if shown, _ := c.YAML(); strings.Contains(string(shown), "\n  fail_open:") {
				t.Errorf("trace text became a setting:\n%s", draft)
			}
			const other = "z"
			if text != other && strings.Trim(text, "*?") == "" && c.Describe(contract.Subject{Name: other}).Described {
				t.Errorf("a name became a wildcard:\n%s", draft)
			}
		}
	})
}
