package trace

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
)

// A fixed seed makes every run try the same cases; -rapid.seed chooses others.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func unmasked(_, text string) string { return text }

func decodeLines(text string) (run *Run, complaints []string) {
	run = &Run{}
	for line := range strings.Lines(text) {
		complaints = append(complaints, run.Append(jsontree.Parse(line))...)
	}
	return run, complaints
}

// drawer makes the values that a reader can produce.
type drawer struct{ *rapid.T }

func (d drawer) text() string { return rapid.StringN(0, 12, -1).Draw(d.T, "text") }
func (d drawer) name() string { return rapid.StringN(1, 12, -1).Draw(d.T, "name") }
func (d drawer) count() int   { return rapid.IntRange(0, 1<<30).Draw(d.T, "count") }
func (d drawer) flag() bool   { return rapid.Bool().Draw(d.T, "flag") }

func pick[T any](d drawer, from ...T) T { return rapid.SampledFrom(from).Draw(d.T, "choice") }

func maybe[T any](d drawer, value T) *T { return pick(d, nil, &value) }

func (d drawer) time() time.Time {
	return pick(d, time.Time{}, time.Unix(int64(d.count()), int64(d.count())).UTC())
}

func (d drawer) object() string {
	return pick(d, "", `{"own":[`+jsontree.Quote(d.text())+`,1.50,null,{"n":12345678901234567890}]}`)
}

func (d drawer) effect() failure.Effect {
	return pick(d, "", failure.EffectOccurred, failure.EffectNotOccurred, failure.EffectPartial, failure.EffectUnknown)
}

func (d drawer) event() Event {
	e := Event{
		Type: pick(d, Types()...), ID: d.text(), Agent: d.text(), Group: d.text(), Text: d.text(), Time: d.time(), Duration: time.Duration(d.count()),
		Tokens: maybe(d, Tokens{int64(d.count()), int64(d.count()), int64(d.count()), int64(d.count())}), Cost: maybe(d, float64(d.count())/1e7),
	}
	switch e.Type {
	case RunStart, UserMessage, Message, Progress:
	case ToolCall, ModelCall:
		e.Call = &Call{
			Name: d.text(), Arguments: d.object(), ArgumentsHash: d.text(), IdempotencyKey: d.text(), Step: d.text(),
			Effect: pick(d, append(ToolEffects(), "")...), Target: d.text(), Command: d.text(),
			Result: maybe(d, Result{
				Status: pick(d, "", Success, Error, Running, string(failure.Timeout)), Error: d.name() + ".", Output: d.text(),
				HTTPStatus: pick(d, 0, 200, 503), ExitCode: maybe(d, pick(d, 0, -1, 137)), Effect: d.effect(), Fields: d.object(),
			}),
		}
	default:
		e.Detail = d.detail(e.Type)
		e.Detail.After = d.text()
	}
	return e
}

func (d drawer) detail(t Type) *Detail {
	switch t {
	case RecoveryDecision:
		return &Detail{
			Class: pick(d, "", failure.Timeout), Decision: pick(d, "", failure.RetrySameCall), Reason: d.text(),
			Attempt: d.count(), MaxAttempts: d.count(), BudgetRemaining: maybe(d, d.count()), NextStep: d.object(),
		}
	case Verification:
		return &Detail{Passed: maybe(d, d.flag()), Effect: d.effect()}
	case Escalation:
		return &Detail{Step: d.text(), Needs: d.text(), Record: d.object(), SeenAt: d.time()}
	case HumanResponse:
		return &Detail{Response: pick(d, "", Approve, Deny, Answer)}
	case Note:
		return &Detail{Renews: d.flag()}
	case FinalAnswer:
		return &Detail{Sources: pick(d, nil, []string{d.text(), d.text()}), CustomerFacing: d.flag()}
	default:
		status := pick(d, "", failure.StatusSucceeded, failure.StatusPartial, failure.StatusWaiting, failure.StatusFailed, failure.StatusUnknown)
		return &Detail{Status: status, TaskSuccess: maybe(d, d.flag()), CutOff: d.flag()}
	}
}

func TestDecodingUndoesEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		want := &Run{
			Task: d.text(), Parent: d.text(), Project: d.text(), CustomerFacing: d.flag(), EstimatedCost: float64(d.count()) / 1e4, Timeout: time.Duration(d.count()),
			Labels: pick(d, nil, map[string]string{d.name(): d.name()}), Gaps: pick(d, nil, []string{d.name()}), Events: []Event{{Type: RunStart}},
		}
		want.Events = append(want.Events, rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Event { return drawer{t}.event() }), 1, 12).Draw(t, "events")...)
		got, complaints := decodeLines(string(want.AppendNative(nil, unmasked)))
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Event{}, "Line")); diff != "" || complaints != nil {
			t.Fatalf("complaints %q, and (-written +read):\n%s", complaints, diff)
		}
	})
}

func TestEveryFreeTextIsMasked(t *testing.T) {
	run, _ := decodeLines(`{"type":"run_start","project":"SECRET","labels":{"a":"SECRET"},"gaps":["SECRET"]}
{"type":"tool_call","arguments":{"a":["SECRET"]},"target":"SECRET","command":"SECRET","result":{"error":"SECRET","output":"SECRET","own":"SECRET"}}
{"type":"recovery_decision","reason":"SECRET","next_step":"SECRET"}
{"type":"escalation","needs":"SECRET","record":{"a":"SECRET"}}
{"type":"final_answer","text":"SECRET","sources":["SECRET"]}`)
	out := string(run.AppendNative(nil, func(_, text string) string { return strings.ReplaceAll(text, "SECRET", "masked") }))
	if strings.Contains(out, "SECRET") || strings.Count(out, "masked") != 15 {
		t.Errorf("want 15 masked texts, got:\n%s", out)
	}
}

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	for given, same := range map[string]string{
		`{"type":"Tool Call","arguments":"{\"a\": 1}"}`:           `{"type":"tool_call","arguments":{"a":1}}`,
		`{"type":"tool_call","result":{"status":"OK"}}`:           `{"type":"tool_call","result":{"status":"success"}}`,
		`{"type":"tool_call","result":{"status":"Rate-Limited"}}`: `{"type":"tool_call","result":{"status":"rate_limited"}}`,
		`{"type":"tool_call","result":{"status":"pending"}}`:      `{"type":"tool_call","result":{"status":"running"}}`,
		`{"type":"tool_call","result":{"status":503}}`:            `{"type":"tool_call","result":{"http_status":503}}`,
		`{"type":"tool_call","result":{"error":false}}`:           `{"type":"tool_call","result":{}}`,
		`{"type":"tool_call","result":"done"}`:                    `{"type":"tool_call","result":{"output":"done"}}`,
		`{"type":"final_answer","sources":"a"}`:                   `{"type":"final_answer","sources":["a"]}`,
		`{"type":"run_end","status":"error","task_success":"no"}`: `{"type":"run_end","status":"failed","task_success":false}`,
	} {
		got, complaints := decodeLines(given)
		want, _ := decodeLines(same)
		if diff := cmp.Diff(want, got); diff != "" || complaints != nil || len(got.Events) != 1 {
			t.Errorf("%s: complaints %q, and (-want +got):\n%s", given, complaints, diff)
		}
	}
}

func TestAnUnreadableValueIsLeftOutAndNamed(t *testing.T) {
	for field, member := range map[string]string{
		"time":         `"time":"03/02/2026"`,
		"duration_ms":  `"duration_ms":"slow"`,
		"cost_usd":     `"cost_usd":1e308`,
		"tokens.input": `"tokens":{"input":-5}`,
		"tool_effect":  `"tool_effect":"mild"`,
		"exit_code":    `"result":{"exit_code":"one"}`,
		"tool":         `"tool":"get_order"`,
	} {
		want, _ := decodeLines(`{"type":"tool_call","tokens":{},"result":{}}`)
		got, complaints := decodeLines(`{"type":"tool_call",` + member + `,"tokens":{},"result":{}}`)
		if len(complaints) != 1 || !strings.HasPrefix(complaints[0], field+" ") {
			t.Errorf("%s gives the complaints %q", member, complaints)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", member, diff)
		}
	}
}
