package contract

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/cond"
)

func TestAKeyThatCannotWorkIsRefused(t *testing.T) {
	const pay = "tools: [{match: pay, identity: {arguments: id}, approval_when: args.amount > 5}]\n"
	for text, want := range map[string]string{
		"tools: [{match: a, effect: read, undo: {tool: b}}]":                                                        "undo is for writes",
		"tools: [{match: a, undo: {tool: 'b*'}}]":                                                                   "takes no wildcard",
		"tools: [{match: a, undo: {tool: b}}, {match: b, effect: read}]":                                            "the contract says is a read",
		"tools: [{match: a, undo: {tool: b, arguments: {n: attempts}}}]":                                            "cannot use attempts",
		"tools: [{match: a, effect: read, read_when: args.dry}]":                                                    "read_when is for writes",
		"tools: [{command: a, read_when: args.dry}]":                                                                "read_when is for tools",
		"tools: [{match: a, read_when: 'true'}]":                                                                    "does not use args",
		"tools: [{match: a, read_when: args.dry && result.ok}]":                                                     "cannot use result",
		"tools: [{match: a, backoff: {initial: 5s, max: 1s}}]":                                                      "longer than its max",
		"budget: {max_run_calls: 0}":                                                                                "at least 1",
		"eligibility: {tools: [{tool: a}]}":                                                                         "eligible is missing",
		"eligibility: {tools: [{eligible: no}]}":                                                                    "needs tool or command",
		"eligibility: {tools: [{tool: a, error_class: timout, eligible: no}]}":                                      `did you mean "timeout"`,
		"eligibility: {tools: [{tool: '*', eligible: no}, {tool: a, eligible: yes}]}":                               "never reached",
		"fail_closed_rules: [{required_step: []}]":                                                                  "requires nothing",
		"fail_closed_rules: [{required_step: a, arguments: {n: args.n}}]":                                           "they need before",
		"fail_closed_rules: [{required_step: 'a*', before: ab}]":                                                    "before itself",
		"fail_closed_rules: [{required_step: a, before: 'b, c'}]":                                                   "more than one",
		"fallback_rules: [{from: get_a, to: 'b*', arguments: {n: args.n}}]":                                         "to takes no wildcard",
		"fallback_rules: [{from: 'a*', to: b, arguments: {n: args.n}}]":                                             "from takes no wildcard",
		"fallback_rules: [{from: a, to: b, arguments: {n: result.n}}]":                                              "cannot use result",
		"fallback_rules: [{from: a, to: b, arguments: {n: args.n * 2}}]":                                            "give a an identity",
		"fallback_rules: [{from: a, to: b, arguments: {n: args.m}}, {from: c, to: b}]":                              "more than one action",
		"fallback_rules: [{from: a, to: b, arguments: {n: args.m}}, {from: b, to: c}]":                              "more than one action",
		"fallback_rules: [{from: a, to: b, arguments: {n: args.m}}]\ntools: [{match: b, identity: {arguments: n}}]": "no identity of its own",
		"fallback_rules: [{from: get_a, to: b, arguments: {n: args.m}}]\nfail_closed_rules: [{required_step: s, before: get_a, arguments: {k: args.k}}]": "pass on args.k unchanged",
		"tools: [{match: 'p*', approval_when: has(args.big)}]\nfallback_rules: [{from: pay, to: post, arguments: {}}]":                                   "an approval_when of its own",
		"tools: [{match: 'p*', read_when: '!has(args.go)'}]\nfallback_rules: [{from: pay, to: post, arguments: {run: args.go}}]":                         "an entry of its own",
		pay + "fallback_rules: [{from: pay, to: b, arguments: {n: string(args.id), sum: args.amount}}]":                                                  "pass on args.id unchanged",
		pay + "fallback_rules: [{from: pay, to: b, arguments: {n: args.id, cents: args.amount * 100}}]":                                                  "an approval_when of its own",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := Parse("c.yaml", []byte(text))
			wantError(t, err, want)
		})
	}
}

func TestAnInheritedOrderOrUndoIsNotLostInSilence(t *testing.T) {
	inFolder(t, map[string]string{"base.yaml": `
tools: [{match: ship, undo: {tool: recall}}]
fallback_rules: [{from: get_a, to: get_b, arguments: {n: args.m}}]
fail_closed_rules: [{required_step: screen, before: pay, arguments: {name: args.payee}}]
`})
	for own, lost := range map[string]string{
		"tools: [{match: ship, effect: write}]":                                                                           "its undo;",
		"fallback_rules: [{from: get_a, to: get_b}]":                                                                      "its arguments;",
		"fail_closed_rules: [{required_step: screen}]":                                                                    "its before, arguments;",
		"fail_closed_rules: [{required_step: screen, before: wire}]":                                                      "its before, arguments;",
		"fail_closed_rules: [{required_step: [screen, b], before: pay}]":                                                  "its arguments;",
		"fail_closed_rules: [{required_step: screen, before: []}]":                                                        "",
		"fail_closed_rules: [{required_step: other, before: pay}]":                                                        "",
		"fail_closed_rules: [{required_step: screen, before: wire}, {required_step: screen, before: pay, arguments: {}}]": "",
	} {
		t.Run(own, func(t *testing.T) {
			c, err := Parse("c.yaml", []byte("extends: base.yaml\n"+own))
			switch {
			case lost != "":
				wantError(t, err, lost)
			case err != nil:
				t.Fatal(err)
			case parse(t, shown(t, c)).Hash() != c.Hash():
				t.Error("the printed contract is another")
			}
		})
	}
}

func TestOneRequiredStepPrintsAsNoList(t *testing.T) {
	if text := shown(t, parse(t, "fail_closed_rules: [{required_step: [make test]}]")); !strings.Contains(text, `required_step: "make test"`) {
		t.Error(text)
	}
}

func TestOnlyACertainPreviewIsARead(t *testing.T) {
	c := parse(t, `
tools:
  - {match: pay, read_when: "!has(args.confirm) || args.confirm == false", approval_when: "true"}
  - {match: wire, read_when: args.dry}
fallback_rules: [{from: pay, to: post}, {from: pay, to: wire}]`)
	for _, test := range []struct {
		tool, arguments string
		want            bool
	}{
		{"pay", `{"confirm":false}`, true},
		{"pay", `{"amount":5}`, true},
		{"pay", `{"confirm":true}`, false},
		{"pay", `{"confirm":"false"}`, false},
		{"pay", `{"confirm":0}`, false},
		{"pay", `{"confirm":null}`, false},
		{"pay", `{"Confirm":true}`, false},
		{"pay", `{"confirm":false,"CONFIRM":true}`, false},
		{"pay", `{"confirm":true,"confirm":false}`, false},
		{"pay", `"confirm"`, false},
		{"pay", ``, false},
		{"post", `{"confirm":false}`, false},
		{"wire", `{"confirm":false}`, false},
		{"wire", `{"dry":true}`, true},
	} {
		tool := c.Enforced(test.tool)
		if got := tool.Previews(test.tool, jsontree.Parse(test.arguments)); got != test.want || tool.Effect != trace.Write || !tool.MayNeedApproval() {
			t.Errorf("%s(%s): a preview: %t, of %+v", test.tool, test.arguments, got, tool)
		}
		if preview := tool.AsPreview(); preview.Effect != trace.Read || preview.MayNeedApproval() {
			t.Errorf("%s: its preview is %+v", test.tool, preview)
		}
	}
	down := Situation{Subject: Subject{Name: "pay", Preview: true}, Class: failure.ToolUnavailable, Effect: failure.EffectNotOccurred}
	if c.openFallback(&down) != nil {
		t.Error("a preview falls back to a write")
	}
	_, _, err := c.FallbackArguments("pay", "wire", `{"confirm":true,"dry":true}`)
	wantError(t, err, "only be a preview")
}

const mapped = `
tools:
  - {match: pay, identity: {arguments: invoice}, idempotency: {argument: key}, approval_when: has(args.amount) && args.amount > 500}
fallback_rules:
  - {from: pay, to: post, arguments: {reference: args.invoice, sum: "args['amount']", rail: "'ach'"}}
  - {from: get_a, to: get_b, arguments: {twice: args.n * 2}}
  - {from: get_b, to: get_c, arguments: {n: args.twice}}
  - {from: get_x, to: get_y}
`

func TestFallbackArguments(t *testing.T) {
	c := parse(t, mapped)
	for _, test := range []struct{ from, to, arguments, want, problem string }{
		{"pay", "post", `{"invoice":123456789012345678901234,"amount":2.5,"memo":"x"}`, `{"rail":"ach","reference":123456789012345678901234,"sum":2.5}`, ""},
		{"mcp__bank__pay", "mcp__mail__post", `{"invoice":1}`, `{"rail":"ach","reference":1}`, ""},
		{"get_a", "get_c", `{"n":4}`, `{"n":8}`, ""},
		{"get_x", "get_y", `{"n": 4}`, `{"n": 4}`, ""},
		{"post", "post", `{"sum":4}`, `{"sum":4}`, ""},
		{"get_a", "get_b", `{}`, "", "get_b's argument twice could not be worked out"},
		{"post", "pay", `{"sum":4}`, "", "does not map"},
	} {
		got, changed, err := c.FallbackArguments(test.from, test.to, test.arguments)
		if test.problem != "" {
			wantError(t, err, test.problem)
		} else if got != test.want || changed != (got != test.arguments) || err != nil {
			t.Errorf("%+v: got %s, %t, %v", test, got, changed, err)
		}
	}
	lacking := Situation{Subject: Subject{Name: "get_a"}, Class: failure.Timeout, Variables: func() cond.Variables { return cond.Variables{} }}
	if c.openFallback(&lacking) != nil {
		t.Error("a fallback is offered whose arguments cannot be worked out")
	}
}

func TestAMappedFallbackIsNamedAndGuardedAsItsPrimary(t *testing.T) {
	c := parse(t, mapped)
	pay, post := c.Enforced("pay"), c.Enforced("post")
	rapid.Check(t, func(t *rapid.T) {
		invoice, amount := jsontree.Quote(rapid.String().Draw(t, "invoice")), rapid.StringMatching(`[1-9]\d{0,24}`).Draw(t, "amount")
		arguments := `{"key":"k","amount":` + amount + `,"invoice":` + invoice + `}`
		sent, _, err := c.FallbackArguments("pay", "post", arguments)
		if rapid.Bool().Draw(t, "shouted") {
			sent = strings.Replace(sent, `"sum":`, `"SUM":`, 1)
		}
		want, got := pay.Name(arguments, ""), post.Name(sent, "")
		if err != nil || got.Identity != want.Identity || got.Fingerprint != want.Fingerprint || got.Exact != want.Exact {
			t.Errorf("%s is named %+v, and %s %+v: %v", arguments, want, sent, got, err)
		}
		if post.NeedsApproval("post", jsontree.Parse(sent)) != pay.NeedsApproval("pay", jsontree.Parse(arguments)) {
			t.Errorf("%s and %s differ on approval", arguments, sent)
		}
	})
	const decoy = `{"reference":1,"sum":900,"amount":1}`
	if post.Name(decoy, "").Flaw == nil || !post.NeedsApproval("post", jsontree.Parse(decoy)) {
		t.Error("an argument under the primary's name hides the one that the fallback reads")
	}
	if post.Name(`{"reference":1,"rail":"ach"}`, "").Exact == post.Name(`{"reference":1,"rail":"swift"}`, "").Exact {
		t.Error("calls that differ are one")
	}
}

func TestAToolHasItsOwnWaits(t *testing.T) {
	c := parse(t, "tools: [{match: slow, timeout: 90s, backoff: {initial: 1m}}, {match: quick, backoff: {max: 1s}}, {match: plain, effect: read}]")
	for tool, want := range map[string]time.Duration{"slow": time.Minute, "quick": time.Second, "plain": 2 * time.Second, "other": 2 * time.Second} {
		for _, speed := range []time.Duration{10, 1} {
			faster := c.WithFasterBackoff(float64(speed))
			if got := faster.delay(&Situation{Tool: faster.Enforced(tool), UnchangedRetries: 2}, 0, 0); got != want/speed {
				t.Errorf("%s waits %s at speed %d", tool, got, speed)
			}
		}
	}
	if got := c.WithFasterBackoff(10).Enforced("slow").Timeout; got != 90*time.Second {
		t.Errorf("the timeout is %s", got)
	}
}

func TestTheLimitOnCallsBarsToolsAndNoModel(t *testing.T) {
	c := parse(t, "budget: {max_run_calls: 2}")
	tool, model := Subject{Name: "a"}, Subject{Name: "a", Model: true}
	if !c.CapsRuns() || c.OverRun(tool, Spent{RunCalls: 1}) != "" || c.OverRun(tool, Spent{RunCalls: 2}) == "" || c.OverRun(model, Spent{RunCalls: 2}) != "" {
		t.Error("only a tool's third call should be barred")
	}
}
