package llm_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/surface/scripted"
	"github.com/setback-dev/setback/llm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a run whose model is scripted.
type fixture struct {
	*testing.T
	*scripted.Provider
	options llm.Options
	guard   *setback.Guard
	run     *setback.Run
	trace   bytes.Buffer
}

func inEachAPI(t *testing.T, contract string, test func(*fixture)) {
	for _, api := range []llm.API{llm.OpenAIChat, llm.OpenAIResponses, llm.AnthropicMessages} {
		inBubble := func(t *testing.T) {
			f, network := &fixture{T: t, Provider: &scripted.Provider{Key: "test-key", BindThinking: true}}, new(scripted.Network)
			defer network.Close()
			f.options = llm.Options{API: api, BaseURL: network.Serve("model", f.Provider) + "/v1", Key: "test-key", Model: "small", Transport: network}
			c, err := setback.ParseContract([]byte("version: 1\n" + contract))
			f.must(err)
			f.guard, err = setback.New(setback.Options{Contract: c, Trace: &f.trace})
			f.must(err)
			defer f.guard.Close()
			f.run, err = f.guard.Run(t.Context(), "run")
			f.must(err)
			test(f)
			f.resume()
		}
		t.Run(string(api), func(t *testing.T) { synctest.Test(t, inBubble) })
	}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("%v\n%s", err, &f.trace)
	}
}

// resume audits the run so far, and starts it again.
func (f *fixture) resume() {
	f.Helper()
	f.run.Finish(f.Context(), nil)
	var run trace.Run
	for line := range strings.Lines(f.trace.String()) {
		run.Append(jsontree.Parse(line))
	}
	if found := audit.Audit((*engine.Guard)(f.guard).Contract(), &run, audit.Options{}).Findings; len(found) > 0 {
		f.Errorf("the audit found %+v in\n%s", found, &f.trace)
	}
	f.trace.Reset()
	var err error
	f.run, err = f.guard.Run(f.Context(), "run")
	f.must(err)
}

func (f *fixture) use(o llm.StrategyOptions) {
	var err error
	f.options.Strategies, err = llm.NewStrategies(o)
	f.must(err)
}

func (f *fixture) try(r llm.Request) (*llm.Reply, error) {
	f.Helper()
	client, err := llm.New(f.guard, f.options)
	f.must(err)
	return client.Ask(f.Context(), f.run, "ask", r)
}

// ask expects an answer, degraded in the given ways.
func (f *fixture) ask(r llm.Request, degraded ...string) *llm.Reply {
	f.Helper()
	reply, err := f.try(r)
	f.must(err)
	var details []string
	for _, d := range reply.Degraded {
		details = append(details, d.Detail)
	}
	if !slices.Equal(details, degraded) {
		f.Fatalf("degraded by %q, want %q\n%s", details, degraded, &f.trace)
	}
	return reply
}

// fails expects a stop, and returns the nested step's that caused it, by name.
func (f *fixture) fails(r llm.Request, class failure.Class) (nested string) {
	f.Helper()
	reply, err := f.try(r)
	stopped, _ := errors.AsType[*failure.Error](err)
	if stopped == nil || stopped.Class != class {
		f.Fatalf("got %+v, %v; want %s\n%s", reply, err, class, &f.trace)
	}
	if cause, found := errors.AsType[*failure.Error](stopped.Cause); found {
		return cause.Step
	}
	return ""
}

func (f *fixture) last() *scripted.Request { return &f.Requests()[f.Count()-1] }

// sent checks what the last request holds and, for words that start with "!", does not.
func (f *fixture) sent(words ...string) {
	f.Helper()
	for _, word := range words {
		if word, absent := strings.CutPrefix(word, "!"); strings.Contains(f.last().Text(), word) == absent {
			f.Errorf("%q: absent should be %t in\n%s", word, absent, f.last().Text())
		}
	}
}

func (f *fixture) calls(want int) {
	f.Helper()
	if f.Count() != want {
		f.Errorf("the provider had %d requests, want %d\n%s", f.Count(), want, &f.trace)
	}
}

func question(text string) llm.Request { return llm.Request{Messages: []llm.Message{llm.User(text)}} }

func says(texts ...string) scripted.Script {
	var replies []scripted.Reply
	for _, text := range texts {
		replies = append(replies, scripted.Reply{Text: text})
	}
	return scripted.Sequence(replies...)
}

var (
	totalSchema = json.RawMessage(`{"type":"object","properties":{"total":{"type":"integer","minimum":10}},"required":["total"]}`)
	refundTool  = []llm.Tool{{Name: "refund", Schema: totalSchema}}
)

func wants(text string) func(context.Context, *llm.Reply) error {
	return func(_ context.Context, r *llm.Reply) error {
		if r.Text != text {
			return fmt.Errorf("%s is wrong", r.Text)
		}
		return nil
	}
}

func TestAToolLoopKeepsItsReasoning(t *testing.T) {
	inEachAPI(t, "", func(f *fixture) {
		f.Script = scripted.Sequence(
			scripted.Reply{Fault: scripted.RateLimit},
			scripted.Reply{Thinking: "a < b", Calls: []scripted.Call{{Name: "refund", Arguments: `{"total":12}`}, {Name: "refund", Arguments: `{"total":13}`}}},
			scripted.Reply{Text: "Done."},
		)
		r := llm.Request{System: "Be brief.", Messages: []llm.Message{llm.User("Refund both.")}, Tools: refundTool, Extra: map[string]any{"temperature": 0}}
		reply := f.ask(r)
		if reply.Stop != llm.StopToolCalls || len(reply.Calls) != 2 || reply.Calls[1].Arguments != `{"total":13}` || reply.InputTokens == 0 || reply.Model != "small" {
			f.Fatalf("got %+v", reply)
		}
		stored, err := json.Marshal(append(r.Messages, reply.Message, llm.ToolResult(reply.Calls[0], "ok"), llm.ToolResult(reply.Calls[1], "")))
		f.must(errors.Join(err, json.Unmarshal(stored, &r.Messages)))
		if reply = f.ask(r); reply.Text != "Done." || reply.Stop != llm.StopEnd {
			f.Errorf("got %+v", reply)
		}
		mark := map[llm.API]string{llm.OpenAIChat: `"tool_calls"`, llm.OpenAIResponses: `"reasoning"`, llm.AnthropicMessages: `"signature"`}[f.options.API]
		if body := string(f.last().Body); !strings.Contains(body, mark) || !strings.Contains(body, `"temperature":0`) || f.last().System != "Be brief." {
			f.Errorf("sent %s", body)
		}
		f.calls(3)
	})
}

func TestTerminalFailuresGetOneAttempt(t *testing.T) {
	inEachAPI(t, "", func(f *fixture) {
		f.options.Key = "wrong"
		f.fails(question("Hi"), failure.AuthenticationFailed)
		f.calls(1)
	})
}

func TestBadInputIsNamedAndNothingIsSent(t *testing.T) {
	inEachAPI(t, "", func(f *fixture) {
		hi := question("Hi").Messages
		for want, r := range map[string]llm.Request{
			"no messages":            {},
			"message 1: it has no":   question(" "),
			`role "system"`:          {Messages: []llm.Message{{Role: "system", Text: "x"}}},
			"must name its call":     {Messages: []llm.Message{{Role: llm.RoleTool}}},
			"Native is not":          {Messages: []llm.Message{{Role: llm.RoleAssistant, Native: llm.Native("x")}}},
			"schema is not JSON":     {Messages: hi, Schema: []byte(`{`)},
			"Schema cannot be used":  {Messages: hi, Schema: []byte(`{"type":"text"}`)},
			`tool "t"`:               {Messages: hi, Tools: []llm.Tool{{Name: "t", Schema: []byte(`{`)}}},
			"whole replies":          {Messages: hi, Extra: map[string]any{"stream": true}},
			`the extra field "seed"`: {Messages: hi, Extra: map[string]any{"seed": func() {}}},
		} {
			if _, err := f.try(r); err == nil || !strings.Contains(err.Error(), want) {
				f.Errorf("want %q, got %v", want, err)
			}
		}
		for want, o := range map[string]llm.Options{
			"BaseURL": {}, `API "gemini"`: {API: "gemini"}, "header cannot carry": {BaseURL: f.options.BaseURL, Key: "a\nb"},
		} {
			if _, err := llm.New(f.guard, o); err == nil || !strings.Contains(err.Error(), want) {
				f.Errorf("want %q, got %v", want, err)
			}
		}
		for want, o := range map[string]llm.StrategyOptions{
			"not a model strategy": {Only: []failure.Decision{failure.Replan}}, "lacks one": {Mutations: []llm.Rung{{Note: "empty"}}},
		} {
			if _, err := llm.NewStrategies(o); err == nil || !strings.Contains(err.Error(), want) {
				f.Errorf("want %q, got %v", want, err)
			}
		}
		f.calls(0)
	})
}
