package llm_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/surface/scripted"
	"github.com/setback-dev/setback/llm"
)

const (
	summarised = "summarised old messages"
	constraint = "stated the broken constraint"
	example    = "added an example of the expected output"
	simplified = "simplified the instructions"
	stepByStep = "asked for step-by-step reasoning"
	inParts    = "solved in parts"
)

// padding is about so many tokens.
func padding(tokens int) string { return strings.Repeat("lorem ipsum ", tokens/3) }

// research is a task followed by rounds of tool calls, whose results have the given sizes.
func research(sizes ...int) llm.Request {
	r := question("Compare the suppliers.")
	r.Tools = []llm.Tool{{Name: "read"}}
	for i, size := range sizes {
		call := llm.ToolCall{ID: fmt.Sprint("c", i), Name: "read", Arguments: fmt.Sprintf(`{"page":%d}`, i)}
		r.Messages = append(r.Messages, llm.Message{Role: llm.RoleAssistant, Calls: []llm.ToolCall{call}}, llm.ToolResult(call, fmt.Sprintf("page-%d %s", i, padding(size))))
	}
	return r
}

// summarises answers a helper with the pages that it was shown, and anything else with "Done.".
func summarises(r *scripted.Request) scripted.Reply {
	if len(r.Tools) > 0 {
		return scripted.Reply{Text: "Done."}
	}
	text := "Saw"
	for word := range strings.FieldsSeq(r.Last().Text) {
		if page, found := strings.CutPrefix(word, "page-"); found {
			text += " note-" + page
		}
	}
	return scripted.Reply{Text: text}
}

func TestOldMessagesAreSummarisedInChunksThatFit(t *testing.T) {
	inEachAPI(t, "", func(f *fixture) {
		f.ContextLimit, f.Script = 1000, summarises
		f.ask(research(400, 400, 1200, 400, 30, 30, 30), summarised)
		f.sent("Compare the suppliers.", "note-0", "note-1", "note-2", "note-3", "!page-3", `read {"page":3}`, "page-4", "page-6")
		for _, r := range f.Requests()[1:] {
			if r.Rejected != "" {
				f.Errorf("request %d: %s", r.Number, r.Rejected)
			}
		}
		if traced := strings.Count(f.trace.String(), `"type":"model_call"`); traced != f.Count() || traced < 5 {
			f.Errorf("%d of %d calls are in the trace", traced, f.Count())
		}
	})
}

func TestChunksShrinkForASmallerHelper(t *testing.T) {
	inEachAPI(t, "", func(f *fixture) {
		f.use(llm.StrategyOptions{HelperModel: "tiny"})
		f.ContextLimit, f.ContextLimits, f.Script = 1000, map[string]int{"tiny": 350}, summarises
		f.ask(research(600, 600, 30, 30, 30), summarised)
		f.sent("note-0", "note-1")
	})
}

func TestTheLadderOfReductions(t *testing.T) {
	inEachAPI(t, "", func(f *fixture) {
		f.ContextLimit = 2600
		f.Script = func(r *scripted.Request) scripted.Reply {
			if len(r.Tools) == 0 {
				return scripted.Reply{Fault: scripted.Filtered}
			}
			return scripted.Reply{Text: "Done."}
		}
		// With no help from a model there is no summary, and the system prompt is cut.
		r := research(900, 900, 30, 30)
		r.System = "First rule. " + padding(3000) + "Last rule."
		r.Messages = append([]llm.Message{llm.User("Which suppliers shall we compare?"), {Role: llm.RoleAssistant, Text: "These suppliers: compare Acme."}}, r.Messages...)
		f.ask(r, "dropped old tool results", "shortened the system prompt", "dropped context of low relevance")
		f.sent("First rule.", "Last rule.", "Acme", "!page-1", `read {"page":1}`, "page-3")
	})
}

func TestRungsThatCannotShrinkCostNoAttempt(t *testing.T) {
	inEachAPI(t, "", func(f *fixture) {
		f.ContextLimit, f.Script = 2500, says("Short rules.", "Short rules.", "Short rules.", "Done.")
		r := question("Hi")
		r.System = padding(3000)
		f.ask(r, "shortened the system prompt")
		f.sent("Short rules.", "!lorem")
		if !strings.Contains(f.trace.String(), "retrying 1 / 5") || strings.Contains(f.trace.String(), "retrying 2") {
			f.Errorf("got %s", &f.trace)
		}
	})
}

func TestADifferentFailureEndsTheLadder(t *testing.T) {
	inEachAPI(t, "", func(f *fixture) {
		f.use(llm.StrategyOptions{Reductions: []llm.Rung{llm.DropOldToolResults(1), llm.DropOldToolResults(0)}})
		f.ContextLimit, f.Script = 500, scripted.Sequence(scripted.Reply{Fault: scripted.Forbidden})
		f.fails(research(600, 100), failure.PermissionDenied)
		f.calls(2)
	})
}

func TestHelperCallsSpendTheStepsBudget(t *testing.T) {
	inEachAPI(t, "budget: {max_tokens: 800}", func(f *fixture) {
		f.ContextLimit, f.Script = 1000, summarises
		f.fails(research(3000, 3000, 30, 30, 30), failure.ContextOverflow)
		if f.Count() > 4 {
			f.Errorf("%d calls of about 500 tokens were made", f.Count()-1)
		}
	})
}

func TestTheLadderOfMutations(t *testing.T) {
	inEachAPI(t, "", func(f *fixture) {
		f.use(llm.StrategyOptions{Schema: totalSchema})
		f.Script = says("Twelve.", `{"total":"12"}`, `{"total":3}`, "1. Add them up.", `{"total":12,}`, "5 and 7 make 12.\n{\"total\":12}")
		if reply := f.ask(question("Add 5 and 7."), constraint, example, simplified, stepByStep); reply.Text != `{"total":12}` {
			f.Errorf("got %q", reply.Text)
		}
		for i, want := range map[int]string{1: "not valid JSON", 2: "'/total': got string, want integer", 4: "minimum: got 3, want 10", 5: "invalid character '}'"} {
			if text := f.Requests()[i].Text(); !strings.Contains(text, want) || strings.Count(text, "was rejected") != 1 {
				f.Errorf("request %d should tell only of %q: %s", i, want, text)
			}
		}
		f.sent("Add 5 and 7.", `{"total":10}`, "1. Add them up.", "step by step")
	})
}

func TestToolCallsAreCheckedAndNeverRepaired(t *testing.T) {
	for class, bad := range map[failure.Class]scripted.Reply{
		failure.UnknownTool:     {Calls: []scripted.Call{{Name: "refnud", Arguments: `{"total":12}`}}},
		failure.SchemaError:     {Calls: []scripted.Call{{Name: "refund", Arguments: `{"total":12}`}, {Name: "refund", Arguments: `{}`}}},
		failure.MalformedOutput: {Calls: []scripted.Call{{Name: "refund", Arguments: `{"total":12}`}}, Truncated: true},
	} {
		inEachAPI(t, "", func(f *fixture) {
			r := llm.Request{Messages: question("Refund it.").Messages, Tools: refundTool}
			f.Script = scripted.Sequence(bad, bad, scripted.Reply{Calls: []scripted.Call{{Name: "refund", Arguments: `{"total":120}`}}})
			if reply := f.ask(r, constraint, example); len(reply.Calls) != 1 || reply.Calls[0].Arguments != `{"total":120}` {
				f.Errorf("got %+v", reply)
			}
			f.sent("The JSON that refund takes", `{"total":10}`)
			f.Script = scripted.Sequence(bad)
			f.fails(r, class)
		})
	}
	inEachAPI(t, "", func(f *fixture) {
		if f.options.API == llm.AnthropicMessages {
			return // Its arguments are a JSON value, which cannot be malformed.
		}
		for _, arguments := range []string{`{"total":12`, "```json\n{\"total\":12}\n```", "{\"total\":12,\"note\":\"a\nb\"}"} {
			f.Script = scripted.Sequence(scripted.Reply{Calls: []scripted.Call{{Name: "refund", Arguments: arguments}}})
			f.fails(llm.Request{Messages: question("Refund it.").Messages, Tools: refundTool}, failure.MalformedOutput)
			f.resume()
		}
	})
}

func TestNoPromptIsRewordedToGetRoundARefusal(t *testing.T) {
	inEachAPI(t, "models: {escalation_path: [small, large]}", func(f *fixture) {
		f.Script = scripted.Sequence(scripted.Reply{Fault: scripted.Filtered})
		f.fails(llm.Request{Messages: question("Hi").Messages, Schema: totalSchema}, failure.UnsafeActionBlocked)
		f.calls(1)
	})
	inEachAPI(t, "", func(f *fixture) {
		if _, err := f.try(llm.Request{Messages: append(question("Hi").Messages, llm.ToolResult(llm.ToolCall{ID: "orphan"}, "x"))}); err == nil {
			f.Error("an orphaned result was answered")
		}
		if strings.Contains(f.trace.String(), `"progress"`) {
			f.Errorf("a retry was shown and not made:\n%s", &f.trace)
		}
		f.calls(1)
	})
}

func TestAStrongerModelIsToldWhatFailed(t *testing.T) {
	inEachAPI(t, "models: {escalation_path: [small, medium, large]}", func(f *fixture) {
		f.use(llm.StrategyOptions{Mutations: []llm.Rung{llm.StateConstraint()}})
		f.Script = scripted.ByModel(map[string]scripted.Script{"small": says("10"), "medium": says("11"), "large": says("12")})
		r := question("Add 5 and 7.")
		r.Validate = wants("12")
		if reply := f.ask(r, constraint, "medium", "large"); reply.Model != "large" {
			f.Errorf("got %+v", reply)
		}
		f.sent("(medium)", "11 is wrong", "!10 is wrong")
	})
}

func TestALargerWindowGetsTheRequestAsItWas(t *testing.T) {
	inEachAPI(t, "models: {escalation_path: [small, large]}", func(f *fixture) {
		f.ContextLimits = map[string]int{"small": 100}
		if f.ask(question(padding(300)), "large"); f.last().Text() != padding(300) {
			f.Errorf("sent %s", f.last().Text())
		}
	})
}

func TestFinishedPartsAreKept(t *testing.T) {
	inEachAPI(t, "", func(f *fixture) {
		f.use(llm.StrategyOptions{Mutations: []llm.Rung{}})
		asked, down := map[string]int{}, true
		f.Script = func(r *scripted.Request) scripted.Reply {
			switch text := r.Last().Text; {
			case strings.Contains(text, "JSON array"):
				asked["split"]++
				return scripted.Reply{Text: "```json\n[\"Find x.\", \"Find y.\"]\n```"}
			case strings.HasSuffix(text, "Find x."):
				asked["x"]++
				return scripted.Reply{Text: "x is 5"}
			case strings.HasSuffix(text, "Find y.") && down:
				asked["y"]++
				return scripted.Reply{Fault: scripted.ServerError}
			case strings.HasSuffix(text, "Find y.") && strings.Contains(text, "x is 5"):
				return scripted.Reply{Text: "y is 7"}
			case strings.Contains(text, "x is 5") && strings.Contains(text, "y is 7"):
				return scripted.Reply{Text: "12"}
			}
			return scripted.Reply{Text: "11"}
		}
		r := question("Add x and y.")
		r.Validate = wants("12")
		if part := f.fails(r, failure.ReasoningError); !strings.HasPrefix(part, "ask/part-2") {
			f.Errorf("the part that stopped is given as %v", part)
		}
		f.resume()
		down = false
		if reply := f.ask(r, inParts); reply.Text != "12" || asked["split"] != 1 || asked["x"] != 1 || asked["y"] != 3 {
			f.Errorf("got %q after %v", reply.Text, asked)
		}
	})
}

func TestMaterialThatDoesNotFitIsReadInPieces(t *testing.T) {
	inEachAPI(t, "", func(f *fixture) {
		f.ContextLimit, f.Script = 1000, summarises
		r := question("List the pages. " + padding(900) + "page-1 " + padding(900) + "page-2 " + padding(900) + "Sort them.")
		r.System, r.Tools = "Be brief.", refundTool
		f.ask(r, inParts)
		f.sent("Be brief.", "List the pages.", "Sort them.", "note-1", "note-2")
	})
}

func TestDecompositionIsBounded(t *testing.T) {
	inEachAPI(t, "budget: {max_retries: 100}", func(f *fixture) {
		f.Script = scripted.Sequence(scripted.Reply{Fault: scripted.Overflow})
		f.fails(question(padding(4000)), failure.ContextOverflow)
		f.calls(3)
	})
}

func TestEveryRungCanBeReplaced(t *testing.T) {
	inEachAPI(t, "models: {escalation_path: [small, large]}\nbudget: {max_retries: 9}", func(f *fixture) {
		advise := func(text string) func(context.Context, *llm.Draft) error {
			return func(_ context.Context, d *llm.Draft) error { d.Advise(text + d.Problem()); return nil }
		}
		f.use(llm.StrategyOptions{
			Validate: wants("12"),
			Reductions: []llm.Rung{
				{Note: "grew", Apply: advise("more")},
				{Note: "failed", Apply: func(_ context.Context, d *llm.Draft) error { d.SetTask("spoilt"); return errors.New("no") }},
				{Note: "cut", Apply: func(ctx context.Context, d *llm.Draft) error {
					note, err := d.Ask(ctx, "Name it.", d.ToolResults()[0][:6])
					d.RemoveTurns(func(int, llm.Turn) bool { return true }, note)
					d.SetToolResult(0, fmt.Sprint(len(d.Turns()), " turns after ", d.Failure().Class))
					d.SetSystem("Rules: " + d.System() + d.Task()[:7])
					return err
				}},
			},
			Mutations: []llm.Rung{{Note: "nudged", Apply: advise("nudge: ")}},
			Brief:     advise("brief: "),
			Split:     func(context.Context, *llm.Draft) ([]string, error) { return []string{"own part"}, nil },
			Synthesise: func(_ context.Context, d *llm.Draft, parts []llm.Part) error {
				d.Advise("joined " + parts[0].Instruction + " " + parts[0].Answer)
				return nil
			},
		})
		f.ContextLimit, f.Script = 500, says("named", "9", "10", "11", "piece", "12")
		f.ask(research(600, 600), "cut", "nudged", "large", inParts)
		f.sent("Rules: Compare", "named", "2 turns after context_overflow", "nudge: 9 is wrong", "brief: 10 is wrong", "joined own part piece", "!spoilt", "!more")
	})
}

func TestThinkingFromAChangedRequestDoesNotBreakTheNextTurn(t *testing.T) {
	inEachAPI(t, "", func(f *fixture) {
		f.Script = scripted.Sequence(
			scripted.Reply{Calls: []scripted.Call{{Name: "refund", Arguments: `{}`}}},
			scripted.Reply{Thinking: "Hm.", Calls: []scripted.Call{{Name: "refund", Arguments: `{"total":12}`}}},
			scripted.Reply{Text: "Done."},
		)
		r := llm.Request{Messages: question("Refund it.").Messages, Tools: refundTool}
		reply := f.ask(r, constraint)
		r.Messages = append(r.Messages, reply.Message, llm.ToolResult(reply.Calls[0], "ok"))
		if f.options.API == llm.AnthropicMessages {
			f.ask(r, "dropped thinking that belongs to another history")
		} else {
			f.ask(r)
		}
	})
}
