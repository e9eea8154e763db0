package strategies_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/surface/scripted"
	"github.com/setback-dev/setback/llm"
	"github.com/setback-dev/setback/setbackhttp"
)

// scenario is an agent's task, the model that it meets, and how it must end.
type scenario struct {
	prompt
	// path is the contract's escalation_path, and contract its other keys.
	path, contract string
	strategies     llm.StrategyOptions
	window         int
	// script makes the model afresh for each client.
	script func() scripted.Script

	// text and model are the answer's, and degraded is what its report discloses. With text "", the client must get an error.
	text, model string
	degraded    []string
	// reads has the arguments with which the tool ran, and last words from the last request.
	reads, last []string
	// rebinds means that an earlier turn was changed, so that Anthropic rejects its thinking in the client's history.
	rebinds bool
	// requests, if not 0, is how many the provider gets.
	requests int
}

func padding(tokens int) string { return strings.Repeat("lorem ipsum ", tokens/3) }

func plays(replies ...scripted.Reply) func() scripted.Script {
	return func() scripted.Script { return scripted.Sequence(replies...) }
}

func reads(page any) scripted.Reply {
	return scripted.Reply{Thinking: "One more.", Calls: []scripted.Call{{Name: "read", Arguments: fmt.Sprintf(`{"page":%v}`, page)}}}
}

func pages(n int) (arguments []string) {
	for page := range n {
		arguments = append(arguments, reads(page).Calls[0].Arguments)
	}
	return arguments
}

// readsPages plays a model that reads n pages and then says "Done.". A helper call, which has no tools, gets helper.
func readsPages(n int, helper scripted.Reply) func() scripted.Script {
	return func() scripted.Script {
		page := -1
		return func(r *scripted.Request) scripted.Reply {
			if len(r.Tools) == 0 {
				return helper
			}
			if page++; page < n {
				return reads(page)
			}
			return scripted.Reply{Text: "Done."}
		}
	}
}

func twelve(_ context.Context, reply *llm.Reply) error {
	if reply.Text != "12" {
		return errors.New("the sum is wrong")
	}
	return nil
}

var scenarios = map[string]scenario{
	// The client keeps its whole history, so every turn from the sixth on overflows and is reduced.
	"summary": {
		window: 1700, script: readsPages(8, scripted.Reply{Text: "The pages so far agree."}),
		text: "Done.", degraded: []string{"summarised old messages"}, reads: pages(8), rebinds: true, last: []string{"so far agree", `{"page":7}`},
	},
	"old results": {
		window: 1200, script: readsPages(4, scripted.Reply{Text: padding(600)}),
		text: "Done.", degraded: []string{"dropped old tool results"}, reads: pages(4), last: []string{"left out to save space"},
	},
	"system prompt": {
		prompt: prompt{system: padding(3000)}, window: 2500, script: readsPages(0, scripted.Reply{Text: "Fewer rules."}),
		text: "Done.", degraded: []string{"shortened the system prompt"}, last: []string{"Fewer rules."},
	},
	"relevance": {
		window: 800, script: readsPages(3, scripted.Reply{}),
		text: "Done.", degraded: []string{"dropped context of low relevance"}, reads: pages(3), last: []string{"already made"},
	},
	"mutation": {
		prompt: prompt{format: true},
		script: plays(scripted.Reply{Text: "Page 4."}, scripted.Reply{Text: `{}`}, scripted.Reply{Text: `{"page":"4"}`},
			scripted.Reply{Text: "1. Give the page."}, scripted.Reply{Text: `{"page":4.5}`}, scripted.Reply{Text: "```json\n{\"page\":4}\n```"}),
		text: `{"page":4}`, requests: 6, last: []string{`{"page":1}`, "1. Give the page.", "step by step", "got number, want integer"},
		degraded: []string{"stated the broken constraint", "added an example of the expected output", "simplified the instructions", "asked for step-by-step reasoning"},
	},
	"bad arguments never reach the tool": {
		script: plays(reads(`"one"`), reads(0), scripted.Reply{Text: "Done."}), text: "Done.", reads: pages(1), rebinds: true,
	},
	"escalation": {
		path: "small, large", strategies: llm.StrategyOptions{Validate: twelve},
		script: func() scripted.Script {
			return scripted.ByModel(map[string]scripted.Script{"small": plays(scripted.Reply{Text: "11"})(), "large": plays(scripted.Reply{Text: "12"})()})
		},
		text: "12", model: "large", last: []string{"Another model (small)", "the sum is wrong"},
		degraded: []string{"stated the broken constraint", "simplified the instructions", "asked for step-by-step reasoning", "large"},
	},
	"subtasks": {
		strategies: llm.StrategyOptions{Validate: twelve},
		script: plays(scripted.Reply{Text: "11"}, scripted.Reply{Text: "11"}, scripted.Reply{Text: "1. Add."}, scripted.Reply{Text: "11"}, scripted.Reply{Text: "11"},
			scripted.Reply{Text: `["Find x.","Find y."]`}, scripted.Reply{Text: "x is 5"}, scripted.Reply{Text: "y is 7"}, scripted.Reply{Text: "12"}),
		text: "12", requests: 9, last: []string{"x is 5", "y is 7"},
		degraded: []string{"stated the broken constraint", "simplified the instructions", "asked for step-by-step reasoning", "solved in parts"},
	},
	"pieces": {
		prompt: prompt{task: "Sum this up. " + padding(3000)}, window: 1000, script: readsPages(0, scripted.Reply{Text: "Latin."}),
		text: "Done.", degraded: []string{"solved in parts"}, last: []string{"Sum this up.", "Piece 6: Latin."},
	},
	"the budget ends it, and the client adds no retry": {
		prompt: prompt{format: true}, contract: "budget: {max_retries: 2}", script: plays(scripted.Reply{Text: "No JSON."}), requests: 3,
	},
}

// reporter remembers the report of the latest reply.
type reporter struct {
	http.RoundTripper
	report setbackhttp.ModelReport
}

func (r *reporter) RoundTrip(req *http.Request) (*http.Response, error) {
	reply, err := r.RoundTripper.RoundTrip(req)
	r.report = setbackhttp.ReportOf(reply)
	return reply, err
}

func TestStrategies(t *testing.T) {
	for name, s := range scenarios {
		for api := range clients {
			for _, s.stream = range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%s/stream=%t", name, api, s.stream), func(t *testing.T) { s.run(t, api) })
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s scenario) run(t *testing.T, api string) {
	provider := &scripted.Provider{Script: s.script(), ContextLimit: s.window, BindThinking: true}
	server := httptest.NewServer(provider)
	defer server.Close()
	// Only a stream that is held can be validated. An overflow comes before any content, so it needs no holding.
	contract, err := setback.ParseContract(fmt.Appendf(nil, "version: 1\nmodels: {buffer_streams: %t, escalation_path: [%s]}\n%s", s.window == 0, s.path, s.contract))
	must(t, err)
	var events bytes.Buffer
	guard, err := setback.New(setback.Options{Contract: contract, Trace: &events})
	must(t, err)
	defer guard.Close()
	strategies, err := llm.NewStrategies(s.strategies)
	must(t, err)
	transport, err := setbackhttp.NewModelTransport(guard, setbackhttp.ModelOptions{Base: server.Client().Transport, Strategies: strategies})
	must(t, err)
	run, err := guard.Run(t.Context(), "task")
	must(t, err)

	s.system, s.task = "Be brief. "+s.system, "Compare the suppliers. "+s.task
	seen := &reporter{RoundTripper: transport}
	ask := clients[api](server.URL, &http.Client{Transport: seen}, s.prompt)
	var read []string
	got := answer{calls: []string{""}}
	for turns := 0; err == nil && len(got.calls) > 0 && turns < 20; turns++ {
		got, err = ask(setback.WithRun(t.Context(), run), func(arguments string) string {
			read = append(read, arguments)
			return padding(300)
		})
	}
	run.Finish(t.Context(), err)

	var degraded []string
	for _, d := range seen.report.Degraded {
		degraded = append(degraded, d.Detail)
	}
	if got.text != s.text || (err == nil) != (s.text != "") || s.model != "" && got.model != s.model || !slices.Equal(read, s.reads) {
		t.Fatalf("got %+v, %v, after reading %q\n%s", got, err, read, &events)
	}
	if s.rebinds && api == "messages" {
		s.degraded = append([]string{"dropped thinking that belongs to another history"}, s.degraded...)
	}
	if err == nil && !slices.Equal(degraded, s.degraded) {
		t.Errorf("degraded by %q, want %q", degraded, s.degraded)
	}
	requests := provider.Requests()
	if traced := strings.Count(events.String(), `"type":"model_call"`); traced != len(requests) || s.requests != 0 && len(requests) != s.requests {
		t.Errorf("the provider had %d requests and the trace has %d; want %d", len(requests), traced, s.requests)
	}
	for _, want := range s.last {
		if text := requests[len(requests)-1].Text(); !strings.Contains(text, want) {
			t.Errorf("%q is not in %s", want, text)
		}
	}
	var recorded trace.Run
	for line := range strings.Lines(events.String()) {
		recorded.Append(jsontree.Parse(line))
	}
	if result := audit.Audit((*engine.Guard)(guard).Contract(), &recorded, audit.Options{}); len(result.Findings) > 0 || len(result.Episodes) == 0 {
		t.Errorf("the audit found %+v in %d episodes of\n%s", result.Findings, len(result.Episodes), &events)
	}
}
