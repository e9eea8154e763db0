package gateway_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/surface/scripted"
	"github.com/setback-dev/setback/setbackhttp"
)

// The provider rejects orphaned results and edited thinking, so every turn after the window fills tests the reduction.
func TestAToolLoopOutgrowsItsWindowAndCarriesOn(t *testing.T) {
	const turns = 14
	calls := 0
	provider := &scripted.Provider{ContextLimit: 2000, BindThinking: true, RejectPrefill: true, Script: func(r *scripted.Request) scripted.Reply {
		if len(r.Tools) == 0 {
			return scripted.Reply{Text: "Pages were read."}
		} else if calls++; calls == turns {
			return scripted.Reply{Text: "Done."}
		}
		return scripted.Reply{Thinking: fmt.Sprint("On to page ", calls), Calls: []scripted.Call{{Name: "read"}}}
	}}
	upstream := httptest.NewServer(provider)
	defer upstream.Close()
	var trace bytes.Buffer
	guard := newGuard(t, "", setback.Options{Trace: &trace})
	run, err := guard.Run(t.Context(), "reading")
	if err != nil {
		t.Fatal(err)
	}
	client := anthropicClient(upstream.URL, newTransport(t, guard))
	params := anthropic.MessageNewParams{
		Model: "m", MaxTokens: 99, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Read every page."))},
		Tools: []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: "read", InputSchema: anthropic.ToolInputSchemaParam{Properties: map[string]any{}}}}},
	}
	var response *http.Response
	for range turns {
		reply, err := client.Messages.New(setback.WithRun(t.Context(), run), params, anthropicoption.WithResponseInto(&response))
		if err != nil {
			t.Fatalf("after %d turns: %v", calls, err)
		}
		last := reply.Content[len(reply.Content)-1]
		params.Messages = append(params.Messages, reply.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(last.ID, strings.Repeat("A line of the page. ", 50), false)))
	}
	if report := setbackhttp.ReportOf(response); calls != turns || !strings.Contains(fmt.Sprint(report.Degraded), string(failure.ReduceContext)) {
		t.Errorf("after %d turns the report is %+v", calls, report)
	}
	if lines := strings.Count(trace.String(), "\n"); strings.Count(trace.String(), `"run_id":"reading"`) != lines || strings.Contains(trace.String(), "A line of the page") {
		t.Errorf("the trace has other runs, or a prompt:\n%s", &trace)
	}
}

func TestBadArgumentsAreMutatedAndThenEscalated(t *testing.T) {
	upstream := httptest.NewServer(&scripted.Provider{Script: scripted.ByModel(map[string]scripted.Script{
		"small": scripted.Sequence(scripted.Reply{Calls: []scripted.Call{{Name: "refund", Arguments: `{"amount":"ten"}`}}}),
		"large": scripted.Sequence(scripted.Reply{Calls: []scripted.Call{{Name: "refund", Arguments: `{"amount":10}`}}}),
	})})
	defer upstream.Close()
	client := openAIClient(upstream.URL, newTransport(t, newGuard(t, "models: {escalation_path: [small, large]}", setback.Options{})))
	var response *http.Response
	reply, err := client.Chat.Completions.New(t.Context(), openai.ChatCompletionNewParams{
		Model: "small", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Refund ten dollars.")},
		Tools: []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: "refund", Parameters: openai.FunctionParameters{"type": "object", "properties": map[string]any{"amount": map[string]any{"type": "number"}}},
		})},
	}, openaioption.WithResponseInto(&response))
	if err != nil {
		t.Fatal(err)
	}
	report := setbackhttp.ReportOf(response)
	if got := reply.Choices[0].Message.ToolCalls[0].Function.Arguments; got != `{"amount":10}` || report.Model != "large" || report.Degraded[0].Decision != failure.MutatePrompt {
		t.Errorf("got %s, and the report %+v", got, report)
	}
}

func TestAClientsErrorLeadsToTheFailure(t *testing.T) {
	upstream := httptest.NewServer(&scripted.Provider{Script: scripted.Sequence(scripted.Reply{Fault: scripted.QuotaSpent})})
	defer upstream.Close()
	_, err := chat(t.Context(), openAIClient(upstream.URL, newTransport(t, newGuard(t, "", setback.Options{}))), call{Model: "m"})
	refused, ok := errors.AsType[*openai.Error](err)
	if !ok {
		t.Fatal(err)
	}
	if f := setbackhttp.ReportOf(refused.Response).Failure; f == nil || f.Class != failure.QuotaExhausted || f.Record.Retry != failure.RetryNever {
		t.Errorf("the failure is %+v", f)
	}
}
