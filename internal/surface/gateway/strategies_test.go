package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/surface/scripted"
)

// longHistory is a conversation of about 2,500 tokens.
func (r *rig) longHistory() string {
	var turns []string
	for i := range 41 {
		turns = append(turns, fmt.Sprintf(`{"role": %q, "content": "Turn %d. %s"}`, []string{"user", "assistant"}[i%2], i, strings.Repeat("More words here. ", 14)))
	}
	if r.dialect == dialect.Responses {
		return `"input": [` + strings.Join(turns, ",") + "]"
	}
	return `"messages": [` + strings.Join(turns, ",") + "]"
}

// wantsJSON asks for an object with a number in it.
func (r *rig) wantsJSON() string {
	const format = `"schema": {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}`
	return map[dialect.Dialect]string{
		dialect.Chat:      `"response_format": {"type": "json_schema", "json_schema": {"name": "sum", ` + format + `}}`,
		dialect.Responses: `"text": {"format": {"type": "json_schema", "name": "sum", ` + format + `}}`,
		dialect.Messages:  `"output_config": {"format": {"type": "json_schema", ` + format + `}}`,
		dialect.Gemini:    `"generationConfig": {"responseMimeType": "application/json", ` + strings.Replace(format, "schema", "responseJsonSchema", 1) + `}`,
	}[r.dialect]
}

const right, wrong = `{"total": 3}`, `{"total": "three"}`

func smallWindow(r *rig) { r.primary.ContextLimits = map[string]int{"main": 1500} }

func TestNothingIsRewrittenUnlessTheContractSaysSo(t *testing.T) {
	inEveryDialect(t, func() setup {
		return setup{primary: scripted.Sequence(scripted.Reply{Text: wrong}), adjust: smallWindow}
	}, func(r *rig) {
		r.gaveUp(r.stream(r.longHistory()), http.StatusBadRequest, "1500")
		r.whole(r.ask(r.wantsJSON()), wrong)
		r.counts(2, 0)
	})
}

func TestFault12AnOverflowIsReduced(t *testing.T) {
	inEveryDialect(t, func() setup { return setup{contract: "models: {strategies: [reduce_context]}", adjust: smallWindow} }, func(r *rig) {
		a := r.stream(r.longHistory())
		r.whole(a, scripted.DefaultText)
		sent := r.primary.Requests()
		last := sent[len(sent)-1]
		if !strings.HasPrefix(a.Header.Get("Setback-Degraded"), "reduce_context; ") || !last.Stream || !strings.Contains(last.Text(), "Turn 40.") {
			r.Error(a)
		}
		for _, later := range sent[1:] {
			if later.Tokens >= sent[0].Tokens {
				r.Errorf("request %d is no smaller than the first", later.Number)
			}
		}
	})
}

func TestFault12AnOverflowGoesToALargerModel(t *testing.T) {
	inEveryDialect(t, func() setup { return setup{contract: "models: {escalation_path: [main, large]}", adjust: smallWindow} }, func(r *rig) {
		a := r.stream(r.longHistory())
		r.whole(a, scripted.DefaultText)
		if r.counts(2, 0); a.reply.Model != "large" || a.Header.Get("Setback-Degraded") != `escalate_model; detail="large"` {
			r.Error(a)
		}
	})
}

func TestInvalidOutputMutatesThePrompt(t *testing.T) {
	for _, stream := range []bool{false, true} {
		inEveryDialect(t, func() setup {
			// JSON in a fence is taken out of it once the prompt has been changed.
			script := scripted.Sequence(scripted.Reply{Text: wrong}, scripted.Reply{Text: "```json\n" + right + "\n```"})
			return setup{contract: "models: {strategies: [mutate_prompt], buffer_streams: true}", primary: script}
		}, func(r *rig) {
			a := r.send(r.request(r.body(stream, r.wantsJSON())))
			r.whole(a, right)
			if r.counts(2, 0); !strings.HasPrefix(a.Header.Get("Setback-Degraded"), "mutate_prompt; ") || !strings.Contains(r.primary.Requests()[1].Text(), "total") {
				r.Error(a)
			}
		})
	}
}

func TestValidationPassesWhatAnAgentWouldRun(t *testing.T) {
	const (
		run   = `{"type": "function", "name": "run", "parameters": {"type": "object", "required": ["cmd"]}}`
		other = `{"type": "function", "name": "other", "parameters": {"type": "object"}}`
		task  = `{"role": "user", "content": "Go."}`
	)
	inSpace := func(name, tool string) string {
		return `{"type": "namespace", "name": "` + name + `", "tools": [` + tool + `]}`
	}
	inInput := func(tools ...string) string {
		return `"input": [{"type": "additional_tools", "tools": [` + strings.Join(tools, ",") + `]}, ` + task + `]`
	}
	for offered, want := range map[string]int{
		inInput(inSpace("a", run)): http.StatusOK,
		inInput(inSpace("a", strings.Replace(run, "cmd", "path", 1)), inSpace("b", run)): http.StatusOK,
		`"tools": [{"type": "function", "name": "later", "defer_loading": true}]`:        http.StatusOK,
		inInput(other, `{"type": "tool_search", "execution": "client"}`):                 http.StatusOK,
		inInput(inSpace("a", other)):                    http.StatusUnprocessableEntity,
		inInput(strings.Replace(run, "cmd", "path", 1)): http.StatusUnprocessableEntity,
	} {
		script := scripted.Sequence(scripted.Reply{Calls: []scripted.Call{{Name: "run", Arguments: `{"cmd": "ls"}`}}})
		in(t, dialect.Responses, setup{contract: "models: {strategies: [mutate_prompt]}", primary: script}, func(r *rig) {
			if a := r.ask(offered); a.StatusCode != want {
				r.Errorf("with %s: %s", offered, a)
			}
		})
	}
}

func TestOutputThatNeverValidatesIsAnError(t *testing.T) {
	s := setup{contract: "models: {strategies: [mutate_prompt]}", primary: scripted.Sequence(scripted.Reply{Text: wrong})}
	in(t, dialect.Chat, s, func(r *rig) { r.gaveUp(r.ask(r.wantsJSON()), http.StatusUnprocessableEntity, "schema") })
}

func TestAStrongerModelAtAnotherUpstreamIsToldWhatFailed(t *testing.T) {
	inEveryDialect(t, func() setup {
		return setup{
			contract: strings.Replace(withBackup, "fallback_rules", "#", 1) + "  strategies: [mutate_prompt]\n  escalation_path: [main, backup]\n",
			primary:  scripted.Sequence(scripted.Reply{Text: wrong}),
			adjust:   func(r *rig) { r.backup.Script = scripted.Sequence(scripted.Reply{Text: right}) },
		}
	}, func(r *rig) {
		a := r.ask(r.wantsJSON())
		r.whole(a, right)
		if got := r.backup.Requests()[0]; got.Model != "spare" || !strings.Contains(got.Text(), "total") || a.Header.Get("Setback-Model") != "backup" {
			r.Errorf("%s\nThe backup was sent %s", a, got.Body)
		}
	})
}

func TestADecomposedAnswerIsStreamedIfAStreamWasAskedFor(t *testing.T) {
	inEveryDialect(t, func() setup { return setup{contract: "models: {strategies: [decompose_task]}", adjust: smallWindow} }, func(r *rig) {
		list, _, _ := strings.Cut(r.longHistory(), ":")
		a := r.stream(list + `: [{"role": "user", "content": "Count the words.\n\n` + strings.Repeat(`More words stand here.\n\n`, 400) + `"}]`)
		if r.whole(a, scripted.DefaultText); !strings.HasPrefix(a.Header.Get("Setback-Degraded"), "decompose_task") || !strings.Contains(a.raw, "data: ") {
			r.Error(a)
		}
	})
}
