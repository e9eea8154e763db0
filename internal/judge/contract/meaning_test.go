package contract

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// pay is an entry whose third line is the one given.
func pay(line string) string { return "tools:\n- match: pay\n  " + line + "\n" }

// named is an entry whose third line is the one that names it.
func named(line string) string { return "tools:\n- effect: write\n  " + line + "\n" }

// Each text would have loaded with another meaning, or is easy to type, and is wrong on its third line.
var misreadings = []struct{ text, want string }{
	{pay("approval_when: ! args.known"), "takes a leading ! for a tag"},
	{pay("approval_when: !args.known"), "takes a leading ! for a tag"},
	{pay("approval_when: !!args.known"), "takes a leading ! for a tag"},
	{pay("approval_when: ! (args.a || args.b)"), "takes a leading ! for a tag"},
	{pay("approval_when: !has(args.memo)"), "single quotes"},
	{pay("approval_when: ! 'args.known'"), "takes a leading ! for a tag"},
	{pay("approval_when: &rule ! args.known"), "takes a leading ! for a tag"},
	{pay("approval_when: !args.known && args.big"), "single quotes"},
	{pay("approval_when: && args.big"), "single quotes"},
	{pay(`approval_when: "x" in args.tags`), "single quotes"},
	{pay("verify: {tool: get, occurred_when: ! result.missing}"), "takes a leading ! for a tag"},
	{"fallback_rules:\n- {from: a, to: b, allowed_when: [\n  ! result.cached]}", "takes a leading ! for a tag"},
	{named("match: ! get_*"), "takes a leading ! for a tag"},
	{named("match: *_refund"), "single quotes"},

	{pay(`approval_when: args.room == "team #ops"`), "YAML ends the value at the #"},
	{named("command: notify #ops *"), `YAML drops "#ops *"`},
	{pay("cleanup: Ask in #billing"), `YAML drops "#billing"`},
	{pay("approval_when: >\n    args.big // large ones\n    || args.foreign"), "follows the // is a comment"},

	{pay("approval_when:"), "approval_when has no value"},
	{pay("approval_when: # args.big"), "approval_when has no value"},
	{pay("approval_when: &unused"), "approval_when has no value"},
	{pay("effect: ~"), "effect has no value"},
	{pay("identity: null"), "identity has no value"},
	{pay("verify: {tool: get, occurred_when: 'true', settle_after: }"), "settle_after has no value"},
	{"rules: &nothing\ntools:\n- {match: pay, approval_when: *nothing}", "approval_when has no value"},
	{"recovery_rules:\n- error_class: timeout\n  allowed_decisions:", "allowed_decisions has no value"},
	{"expected_failures:\n- error_class: timeout\n  tool: ''", "it is empty"},
	{"\nexpected_failures:\n- {tool: a, error_class: []}", "matches nothing"},
	{"\nfallback_rules:\n- {from: a, to: b, allowed_when: []}", "never or always"},
	{"\n\nextends:", "extends has no value"},
	{pay("<<: guards"), "<< takes a mapping"},
	{pay("<<: {effect: write, effect: read}"), "given twice"},
	{"rules:\n  blind_retry: high\n  Blind_Retry: off", "two spellings"},

	{named("match: “pay”"), `write "pay"`},
	{named("match: ‘pay’"), `write "pay"`},
	{named(`match: "'pay'"`), `write "pay"`},
	{named("match: pay”"), "only looks like"},
	{named(`match: pay"`), "write pay"},
	{named("match: pay,"), "an entry or a list item of its own"},
	{named("match: pay, refund"), "an entry or a list item of its own"},
	{named("match: pay|refund"), "an entry or a list item of its own"},
	{named("match: pay refund"), "has a space"},
	{named("match: SendMail IssueRefund"), "has a space"},
	{named("match: POST a.example/pay, PUT a.example/pay"), "of its own"},
	{named("match: 'pay '"), "write pay"},
	{named("match: pay()"), "write pay"},
	{named("match: pay\u200b"), "U+200B"},
	{named("match: \u00a0pay"), "U+00A0"},
	{named("match: |\n    pay"), "U+000A"},
	{named("match: send–mail"), "only looks like"},
	{named("match: p\u0430y"), "only looks like"},
	{named("match: pay_.*"), "regular expression"},
	{named("match: ^pay$"), "only wildcards"},
	{named("match: pay_[ab]"), "only wildcards"},
	{named("match: '!get_*'"), "cannot be negated"},
	{named("command: “git push *”"), `write "git push *"`},
	{named("command: git push –force"), "long dash"},
	{named("command: git  push"), `write "git push"`},
	{named("command: git push, git tag"), "more than one command"},
	{named("command: make && make install"), "more than one command"},
	{named("command: sudo deploy *"), `write "deploy *"`},
	{"\nfail_closed_rules:\n- required_step: “screen”", `write "screen"`},
	{"\nfallback_rules:\n- {from: 'a, b', to: c}", "of its own"},
	{pay("identity: {arguments: 'order, amount'}"), "of its own"},
	{pay("identity: {arguments: [order amount]}"), "has a space"},
	{pay("identity: {arguments: [“order”]}"), `write "order"`},
	{pay("idempotency: {argument: key\ufe0f}"), "U+FE0F"},
	{pay("ignore_arguments: ['trace_*']"), "named in full"},
	{pay("approval_when: args.to == “ann”"), "curly quotes"},
	{pay("approval_when: args.to == 'ann\u200b'"), "U+200B"},
	{"\ntools:\n- {match: pay, approval_when: attempts > 1}", "cannot use attempts"},
	{"\ntools:\n- {match: pay, approval_when: has(result.risk)}", "cannot use result"},
	{"\ntools:\n- {match: pay, verify: {tool: get, arguments: {id: result.id}, occurred_when: 'true'}}", "cannot use result"},
	{"\ntools:\n- {match: pay, verify: {tool: 'get_*', occurred_when: 'true'}}", "no wildcard"},

	{pay("identity: {arguments: id, window: 1M}"), "minutes or months; write 1m"},
	{pay("idempotency: {retention: 3 M}"), "minutes or months"},
	{pay("identity: {arguments: id, window: 1 30m}"), "space inside a number"},

	{"tools:\n- {match: pay, effect: write}\n- {match: pay, approval_when: 'true'}", "line 2 matches first, so its approval_when would be lost"},
	{"tools:\n- {match: '*', effect: read}\n- {match: pay, effect: write}", "its effect would be lost"},
	{"tools:\n- {match: '*', effect: read}\n- {command: 'git push *', effect: write}", "never reached"},
	{"tools:\n- {match: 'pay*'}\n- {match: 'pay_*_now', effect: write}", "never reached"},
	{"tools:\n- {match: pay}\n- {match: mcp__bank__pay, effect: write}", "never reached"},
	{"tools:\n- {command: 'git *', effect: read}\n- {command: 'git push *', effect: write}", "never reached"},
	{"classify:\n- {when: result.bad, error_class: none}\n- {tool: a, when: result.bad, error_class: conflict}", "its error_class would be lost"},
	{"recovery_rules:\n- {error_class: transient, severity: low}\n- {error_class: timeout, forbidden_decisions: fallback}", "its forbidden_decisions"},
	{"fallback_rules:\n- {from: a, to: b, allowed_when: timeout}\n- {from: a, to: b, allowed_when: conflict}", "its allowed_when"},
	{"fail_closed_rules:\n- {required_step: 'check_*'}\n- {required_step: check_id, severity: low}", "its severity"},
}

func TestWhatWouldBeMisreadIsRefusedByLine(t *testing.T) {
	for _, m := range misreadings {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			_, err := Parse("c.yaml", []byte(strings.ReplaceAll(m.text, "\n", lineEnd)))
			if got := fmt.Sprint(err); !strings.HasPrefix(got, "c.yaml:3: ") || !strings.Contains(got, m.want) {
				t.Errorf("%q\n got %s\nwant line 3 and %q", m.text, got, m.want)
			}
		}
	}
}

func TestWhatIsUnambiguousLoadsAndPrints(t *testing.T) {
	for _, text := range []string{
		pay("approval_when: args.big #large ones"),
		pay("approval_when: |\n    args.big // large ones\n    // || args.old\n    || args.foreign"),
		pay(`approval_when: args.url == "https://a.example" || args.memo.contains("can’t")`),
		pay("approval_when: &unused args.big"),
		pay("cleanup: Ask billing # and wait"),
		pay("cleanup: 'Ask in #billing'"),
		pay("cleanup:\n  ignore_arguments:\n  polls:"),
		pay("identity: {arguments: [order.id, 'Order Number', $filter, 注文]}"),
		named("match: !!str 123"),
		named("match: pay #money"),
		named(`match: "Read a file's content"`),
		named("match: calendar.*"),
		named("match: Search the web"),
		named("match: POST api.example/orders/{id}/$batch"),
		named("match: '* api.example/*'"),
		pay("approval_when: args.memo == '👩\u200d🔧'"),
		named("match: оплатить_order"),
		named("command: git push * # any remote"),
		named("command: ./deploy.sh --env=prod *"),
		named("command: '*deploy*'"),
		"fallback_rules: [{from: 'large[1m]', to: 'vendor/small:0@eu'}]",
		"tools:\nclassify:\nbudget:\n",
		"tools: [{match: get_secret, approval_when: 'true'}, {match: 'get_*', effect: read}, {match: get_dock, effect: read}]",
		"tools: [{match: mcp__bank__pay, effect: write}, {match: pay, effect: read}]",
		"tools: [{match: 'v?', effect: write}, {match: 'v*', effect: read}]",
		"recovery_rules: [{error_class: timeout, severity: low}, {error_class: [timeout, conflict], severity: high}, {tool: a, error_class: timeout}]",
		"extends: none\nrecovery_rules: [{error_class: terminal, severity: low}, {error_class: permission_denied, forbidden_decisions: fallback}]",
	} {
		c, err := Parse("c.yaml", []byte(text))
		if err == nil {
			_, err = Parse("shown.yaml", []byte(shown(t, c)))
		}
		if err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestTimesKeepTheirMeaning(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1m": time.Minute, "1H30M": 90 * time.Minute, "1h 30m": 90 * time.Minute, "500MS": 500 * time.Millisecond, "2 D": 48 * time.Hour,
	} {
		var got Duration
		if err := got.UnmarshalText([]byte(text)); err != nil || time.Duration(got) != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestAnInheritedGuardIsNotLostInSilence(t *testing.T) {
	inFolder(t, map[string]string{"base.yaml": `
tools:
- {match: pay, effect: irreversible, identity: {arguments: id}, approval_when: args.big}
- {match: "*_refund", effect: write, approval_when: "true"}
- {match: ship, effect: write, verify: {tool: track, occurred_when: result.sent}}
fallback_rules: [{from: live, to: cached, constraints: customer_facing_decision_forbidden}]
fail_closed_rules: [{required_step: screen, on_failure: {allowed_decisions: fail_closed}}]
`})
	for own, lost := range map[string]string{
		"tools: [{match: pay, max_attempts: 2}]":                                      "base.yaml:3, and would lose its approval_when, effect, identity;",
		"tools: [{match: pay, effect: read}]":                                         "its approval_when;",
		"tools: [{match: mcp__bank__pay, effect: write}]":                             "its approval_when, identity;",
		"tools: [{match: issue_refund, effect: write}]":                               "its approval_when;",
		"tools: [{match: 'issue_*', effect: write}]":                                  "its approval_when;",
		"tools: [{match: 'sh*', effect: read}]":                                       "its effect, verify;",
		"recovery_rules: [{error_class: permission_denied, severity: low}]":           "its forbidden_decisions;",
		"fallback_rules: [{from: live, to: cached, after_failures: 2}]":               "its constraints;",
		"fail_closed_rules: [{required_step: screen, severity: high}]":                "its allowed_decisions;",
		"tools: [{match: pay, identity: {arguments: n}, approval_when: false}]":       "",
		"tools: [{match: ship, effect: idempotent}]":                                  "",
		"tools: [{match: 'get_*', effect: read}, {match: pack, effect: write}]":       "",
		"recovery_rules: [{error_class: permission_denied, forbidden_decisions: []}]": "",
		"fallback_rules: [{from: live, to: cached, constraints: []}]":                 "",
	} {
		t.Run(own, func(t *testing.T) {
			c, err := Parse("c.yaml", []byte("extends: base.yaml\n"+own))
			if lost != "" {
				wantError(t, err, "c.yaml:2: this entry replaces")
				wantError(t, err, lost)
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			parse(t, shown(t, c))
		})
	}
}

func TestOddValuesNeverSkipAnApproval(t *testing.T) {
	for _, tc := range []struct{ condition, passes, waits string }{
		{"!args.v", `true`, `false "true" 1 null`},
		{"args.v > 500", `20 500 500.0 19.989999999999998 -3`, `900 1e309 1e400 ` + strings.Repeat("9", 400) + ` 500.00000000000000001 "900" "20" null NaN [900]`},
		{"args.v > 0", `0 0.0 -0.0 0e9`, `1e-400`},
		{"args.v >= 500", `499.5`, `500 5e2`},
		{"args.v <= 5", `6`, `5 4.5`},
		{"args.v > 1e18", `1000000000000000000`, `1000000000000000001`},
		{"args.v * 100 > 500", `5`, `92233720368547759`},
		{"double(args.v) > 500.0", `"20" 20`, `"900" "NaN" "1e400" "9,000"`},
		{"args.v > '500'", `"400"`, `"1000" 900`},
		{"args.v == 500", `20 "20" "all" null`, `500 500.0 "500" "5e2"`},
		{"args.v == '007'", `"7" 8`, `"007" 7`},
		{"args.v != 'ann'", `"ann"`, `"bob" 7`},
		{"args.v == true", `false null`, `true "true" "yes" 1`},
		{"args.v in [1, 2]", `3 "3"`, `1 2.0 "2"`},
		{"1 in args.v", `[2] {"a":1}`, `[1] ["1"] [1e400] 1`},
		{"args.v.exists(i, i.n == 5)", `[{"n":4}]`, `[{"n":"5"},{"n":4}] [{"n":1e400}]`},
		{"args.v != 12345678901234567890u", ``, `12345678901234567891`},
		{"tool == 'pay'", `1e400`, ``},
	} {
		tool := parse(t, pay("approval_when: "+jsontree.Quote(tc.condition))).Describe(Subject{Name: "pay"})
		for want, values := range map[bool]string{false: tc.passes, true: tc.waits} {
			for value := range strings.FieldsSeq(values) {
				args := jsontree.Parse(`{"v":` + value + `}`)
				if got := tool.NeedsApproval("refund", args); got != want {
					t.Errorf("%s of %.40s: needs approval is %t", tc.condition, value, got)
				}
			}
		}
	}
}

func FuzzPatternsAgreeWithMatching(f *testing.F) {
	f.Add("get_*", "*_refund", "get_refund")
	f.Add("a?", "a*", "abc")
	f.Add("pay", "mcp__*__pay", "mcp__bank__pay")
	f.Add("*b*", "a*b?", "aabb")
	f.Fuzz(func(t *testing.T, a, b, name string) {
		if a == "" || b == "" || hasWildcard(name) {
			t.Skip()
		}
		if glob(a, name) && glob(b, name) && !overlap(a, b) {
			t.Errorf("%q and %q both match %q, and are said not to overlap", a, b, name)
		}
		if overlap(a, name) != glob(a, name) {
			t.Errorf("overlap and glob differ on %q and %q", a, name)
		}
		if covers(a, b) && glob(b, name) && !MatchesTool(a, name) {
			t.Errorf("%q is said to cover %q, and misses %q", a, b, name)
		}
	})
}
