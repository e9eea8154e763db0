package spans

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/message"
	"github.com/setback-dev/setback/internal/format/source"
)

// LangSmith's own export has a run's inputs and outputs under these names, whatever its kind.
const langsmithInput, langsmithOutput = "gen_ai.prompt", "gen_ai.completion"

func (n *node) number(names ...string) (int64, bool) {
	text := n.Get(names...)
	if text == "" {
		return 0, false
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !(f >= 0 && f <= trace.MaxCount) {
		return 0, false
	}
	return int64(f), true
}

func (n *node) findUsage() *trace.Tokens {
	input, hasInput := n.number("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "ai.usage.inputTokens", "ai.usage.promptTokens")
	output, hasOutput := n.number("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion", "ai.usage.outputTokens", "ai.usage.completionTokens")
	if !hasInput && !hasOutput {
		return nil
	}
	cached, _ := n.number("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens", "llm.token_count.prompt_details.cache_read", "ai.usage.cachedInputTokens")
	return &trace.Tokens{Input: input, Output: output, Cached: cached}
}

func (n *node) modelName() string {
	return n.Get("gen_ai.request.model", "gen_ai.response.model", "llm.model_name", "ai.model.id")
}

func (n *node) toolName() string {
	name := cmp.Or(n.Get("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name"), n.Name)
	for _, prefix := range []string{"execute_tool ", "tools/call ", "running tool: "} {
		name = strings.TrimPrefix(name, prefix)
	}
	return name
}

// OpenLLMetry for JavaScript names every LangChain tool after its class.
func isPlaceholder(tool string) bool { return tool == "DynamicStructuredTool" || tool == "DynamicTool" }

func (n *node) failed() bool { return n.raised() && n.signal() == "" }

func (n *node) raised() bool {
	return n.Failed || n.Get("error.type") != "" || strings.EqualFold(n.Get("gen_ai.tool.status"), "error") || n.raisedInLangSmith()
}

// raisedInLangSmith knows how LangSmith's export records a run's error. The status does not show it:
// a span that is still open when its batch is taken is marked OK, and that cannot be changed.
func (n *node) raisedInLangSmith() bool {
	return n.Get("exception.type") == "Exception" && n.Get("langsmith.span.kind") != ""
}

func (n *node) failure() trace.Result {
	text, kind := cmp.Or(n.Get("exception.message", "error.message"), n.Message), n.Get("exception.type", "error.type")
	// OpenInference prints the OpenAI Agents SDK's error as a title and its data.
	if data, isTitled := strings.CutPrefix(text, "Error running tool (non-fatal): "); isTitled {
		text = cmp.Or(jsontree.Parse(data).Get("error").Str(), text)
	}
	saysNothing := kind == "" || kind == "Error" || kind == "tool_error" || kind == "_OTHER"
	if !saysNothing && !strings.Contains(text, kind) {
		text = strings.TrimSuffix(kind+": "+text, ": ")
	}
	result := source.Flagged(true, text)
	if status, _ := n.number("http.response.status_code", "http.status_code"); status >= 400 {
		result.HTTPStatus = int(status)
	}
	return result
}

// toolResult returns what a tool span says of its call. ID is the call's id, if the span has it.
func (n *node) toolResult() message.Result {
	if n.result == nil {
		n.result = new(n.findToolResult())
	}
	return *n.result
}

func (n *node) findToolResult() message.Result {
	r := message.Output(n.Get("gen_ai.tool.call.result", "ai.toolCall.result", "gcp.vertex.agent.tool_response",
		"tool_response", "output.value", "traceloop.entity.output", "gen_ai.output", langsmithOutput, eventResult))
	r.ID = cmp.Or(n.Get("gen_ai.tool.call.id", "ai.toolCall.id", "tool.id", "tool_call.id"), r.ID)
	if n.failed() {
		returned := r.Text()
		r.Result = n.failure()
		r.Error = cmp.Or(r.Error, returned)
	} else if signal := n.signal(); signal != "" {
		r.Result = trace.Result{Status: signal}
	} else if n.inner != nil && r.Text() == "" {
		r.Result = n.inner.toolResult().Result
	}
	return r
}

// toolArguments unwraps the arguments from whatever the instrumentation put around them.
func (n *node) toolArguments() string {
	if n.arguments == "" {
		n.arguments = n.findToolArguments()
	}
	return n.arguments
}

func (n *node) findToolArguments() string {
	text := n.Get("gen_ai.tool.call.arguments", "ai.toolCall.args", "ai.toolCall.input", "gcp.vertex.agent.tool_call_args", "gen_ai.tool.args",
		"tool_arguments", "input.value", "traceloop.entity.input", langsmithInput, eventArguments, "gen_ai.retrieval.query.text")
	if text == "" && n.inner != nil {
		return n.inner.toolArguments()
	}
	if text == "" {
		return ""
	}
	v := message.Lenient(text)
	switch {
	case v.Has("input_str"):
		v = v.Get("inputs").Or(message.Lenient(v.Get("input_str").Text()))
	case v.Has("kwargs") && v.Get("args").IsEmpty():
		v = v.Get("kwargs")
	case v.Get("args").Kind() == jsontree.Array && v.Get("kwargs").IsEmpty() && v.Get("args").First() == v.Get("args").Last():
		v = v.Get("args").First()
	case v.Has("input") && strings.HasPrefix(v.JSON(), `{"input":`+v.Get("input").JSON()+"}"):
		v = message.Lenient(v.Get("input").Text())
	}
	return trace.Arguments(v)
}

func (n *node) inputs(decode func(string) []message.Message) []message.Message {
	return n.messages(decode, "llm.input_messages.", "gen_ai.prompt.",
		"gen_ai.input.messages", "ai.prompt.messages", eventInput, "gcp.vertex.agent.llm_request", "input.value", "traceloop.entity.input", langsmithInput)
}

func (n *node) outputs() []message.Message {
	return n.messages(decodeMessages, "llm.output_messages.", "gen_ai.completion.",
		"gen_ai.output.messages", "ai.response.toolCalls", eventOutput, "gcp.vertex.agent.llm_response", "output.value", "traceloop.entity.output", "gen_ai.output", langsmithOutput)
}

// messages returns the fullest of the ways in which the span records a list of messages.
func (n *node) messages(decode func(string) []message.Message, openInference, openLLMetry string, lists ...string) []message.Message {
	var best []message.Message
	consider := func(list []message.Message) {
		if detail(list) > detail(best) {
			best = list
		}
	}
	for _, name := range lists {
		if text := n.Get(name); text != "" {
			consider(decode(text))
		}
	}
	consider(n.numbered(openInference))
	consider(n.numbered(openLLMetry))
	return best
}

func detail(list []message.Message) (score int) {
	for _, m := range list {
		score += 1 + min(len(m.Text), 1)
		for _, c := range m.Calls {
			score += 2 + min(len(c.ID), 1)
		}
		for _, r := range m.Results {
			score += 2 + min(len(r.ID), 1)
		}
	}
	return score
}

// plainText returns the first of the attributes that holds prose, not structure.
func (n *node) plainText(names ...string) string {
	for _, name := range names {
		text := n.Get(name)
		v := jsontree.Parse(text).Unwrap()
		if v.Kind() >= jsontree.String {
			text = v.Any("prompt", "task", "input", "output").Or(v).Str()
		}
		if text != "" {
			return text
		}
	}
	return ""
}

func (n *node) askedForTools() bool {
	return strings.Contains(strings.ToLower(n.Get("gen_ai.response.finish_reasons", "anthropic.message.stop_reason", "llm.finish_reason")), "tool")
}
