package strategy

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/surface/scripted"
)

func TestMain(m *testing.M) {
	// -rapid.seed chooses other cases.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// strictProvider fails the test on any request that it rejects.
type strictProvider struct {
	t       *rapid.T
	dialect dialect.Dialect
	reply   scripted.Reply
}

func (p *strictProvider) post(body []byte) []byte {
	provider := &scripted.Provider{BindThinking: true, RejectPrefill: true, Script: func(r *scripted.Request) scripted.Reply {
		if strings.Contains(r.Last().Text, "JSON array of strings") {
			return scripted.Reply{Text: `["one","two"]`}
		}
		return p.reply
	}}
	recorder := httptest.NewRecorder()
	provider.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/v1"+p.dialect.Path(), bytes.NewReader(body)))
	if recorder.Code != http.StatusOK {
		p.t.Fatalf("the provider answered %s to %s", recorder.Body, body)
	}
	return recorder.Body.Bytes()
}

// converse holds a random conversation with the provider, so that its signatures are real.
func (p *strictProvider) converse() *dialect.Request {
	t, ids := p.t, 0
	text := func() string {
		return strings.Repeat(rapid.SampledFrom([]string{"orders are late ", "größe 大きさ ", "a \"quoted\"\nline "}).Draw(t, "words"), rapid.SampledFrom([]int{1, 8, 60}).Draw(t, "size"))
	}
	prompt := dialect.Prompt{Model: "m", Tools: []dialect.Tool{{Name: "look"}}, Messages: []dialect.Message{{Role: dialect.User, Text: text()}}}
	if rapid.Bool().Draw(t, "system") {
		prompt.System = text()
	}
	thinks := rapid.Bool().Draw(t, "thinks")
	if thinks && p.dialect == dialect.Messages {
		prompt.Extra = map[string]string{"thinking": rapid.SampledFrom([]string{`{"type":"enabled","budget_tokens":1024}`, `{"type":"adaptive"}`}).Draw(t, "mode")}
	}
	for rounds := rapid.IntRange(0, 7).Draw(t, "rounds"); ; rounds-- {
		request, err := dialect.Build(p.dialect, prompt)
		if err != nil {
			t.Fatal(err)
		}
		if p.reply = (scripted.Reply{Text: "Noted."}); rounds == 0 {
			return request
		}
		for range rapid.IntRange(0, 3).Draw(t, "calls") {
			ids++
			p.reply.Calls = append(p.reply.Calls, scripted.Call{ID: fmt.Sprint("call", ids), Name: "look", Arguments: "{}"})
		}
		if thinks {
			p.reply.Thinking = "Let me see."
		}
		reply, err := dialect.ParseReply(p.dialect, p.post(request.Bytes()))
		if err != nil {
			t.Fatal(err)
		}
		prompt.Messages = append(prompt.Messages, dialect.Message{Own: reply.Own})
		for _, call := range reply.Calls {
			prompt.Messages = append(prompt.Messages, dialect.Message{Role: dialect.ToolRole, CallID: call.ID, Text: text()})
		}
		if len(reply.Calls) == 0 || rapid.IntRange(0, 3).Draw(t, "interrupts") == 0 {
			prompt.Messages = append(prompt.Messages, dialect.Message{Role: dialect.User, Text: text()})
		}
	}
}

func TestNoRungYieldsARequestThatIsRejected(t *testing.T) {
	c, err := contract.Load("default")
	if err != nil {
		t.Fatal(err)
	}
	guard := engine.New(engine.Options{Contract: c})
	defer guard.Close()
	applied := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		ctx := context.Background()
		p := &strictProvider{t: t, dialect: rapid.SampledFrom([]dialect.Dialect{dialect.Chat, dialect.Responses, dialect.Messages}).Draw(t, "dialect")}
		request := p.converse()
		original := bytes.Clone(request.Bytes())
		arbitrary := Rung{"removed any turns", func(_ context.Context, d *Draft) error {
			d.Request.Remove(func(int, dialect.Turn) bool { return rapid.Bool().Draw(t, "remove") }, rapid.SampledFrom([]string{"", "Gone."}).Draw(t, "note"))
			d.Request.SetTask("Go on.")
			return nil
		}}
		keep := rapid.IntRange(0, 5).Draw(t, "keep")
		plan, err := NewPlan(Options{
			Changes: All(), Schema: []byte(`{"type":"string"}`),
			Reductions: rapid.Permutation([]Rung{Summarise(keep), DropToolResults(keep), ShortenSystem(50), DropIrrelevant(0.3), arbitrary}).Draw(t, "ladder"),
		})
		if err != nil {
			t.Fatal(err)
		}
		run := guard.Run(ctx, engine.RunOptions{Fresh: true})
		defer run.Finish(ctx, engine.Ending{})
		p.reply.Text = `"Noted."`
		step := plan.Step(run, engine.StepSpec{Tool: "m", Model: true, Effect: trace.Read}, request, func(_ context.Context, _ *engine.Next, body []byte) ([]byte, engine.Outcome) {
			return p.post(body), engine.Outcome{}
		})
		moves := rapid.SampledFrom([]failure.Decision{failure.ReduceContext, failure.ReduceContext, failure.MutatePrompt, failure.MutatePrompt, failure.EscalateModel, failure.DecomposeTask})
		for _, decision := range rapid.SliceOfN(moves, 6, 12).Draw(t, "decisions") {
			next := &engine.Next{Decision: decision, Tool: "m", Failure: &failure.Error{Class: failure.ContextOverflow}}
			if decision == failure.ReduceContext || decision == failure.DecomposeTask && rapid.Bool().Draw(t, "overflow") {
				step.Review(ctx, nil, engine.Outcome{Failed: true, Error: "prompt is too long"})
			} else {
				next.Failure.Class = failure.MalformedOutput
				step.Review(ctx, []byte(`{"choices":[{"message":{}}],"output":[],"content":[]}`), engine.Outcome{})
			}
			before := step.Body("m")
			if decision == failure.DecomposeTask {
				if out, solved := step.Solve(ctx, next); solved && !out.Failed {
					applied["solved "+string(next.Failure.Class)]++
				}
				continue
			}
			revision, changed := step.Change(ctx, next)
			after := step.Body("m")
			if !changed && !bytes.Equal(before, after) || changed && decision == failure.ReduceContext && len(after) >= len(before) {
				t.Fatalf("%s (%q) made %d bytes of %d", decision, revision.Note, len(after), len(before))
			}
			applied[revision.Note]++
			p.post(after)
		}
		if !bytes.Equal(request.Bytes(), original) {
			t.Fatal("the caller's request was edited")
		}
	})
	for _, rung := range append(append(Reductions(), Mutations()...), Rung{Note: "solved context_overflow"}, Rung{Note: "solved malformed_output"}) {
		if applied[rung.Note] == 0 {
			t.Errorf("no case reached %q", rung.Note)
		}
	}
}
