package benchmark

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// span is the agent's whole turn, a model call or a tool call. A model call repeats the conversation so far.
type span struct {
	trace, id, parent, name string
	kind                    spanKind
	start, end              time.Time
	turn                    int
	input, output           any
	step                    step
}

type spanKind int

const (
	agentSpan spanKind = iota
	modelSpan
	toolSpan
)

// spansOf records the story as one turn, which is all that a trace holds.
func spansOf(s *story) (spans []span) {
	for i := range s.steps {
		s.steps[i].aside = nil
	}
	add := func(one span, start, end int) {
		one.trace, one.id, one.start, one.end = fmt.Sprintf("%032x", s.id+1), fmt.Sprintf("%016x", s.id<<20+len(spans)+1), s.at(start), s.at(end)
		if len(spans) > 0 {
			one.parent = spans[0].id
		}
		spans = append(spans, one)
	}
	last := len(s.steps)
	add(span{name: "support", input: s.prompt, output: s.answer}, 0, 4*last+3)
	for i, step := range s.steps {
		reply := object{"role": "assistant", "content": step.said, "tool_calls": []object{chatCall(step)}}
		add(span{name: "chat helper", kind: modelSpan, turn: i, input: chatMessages(s, i), output: reply}, 4*i+1, 4*i+2)
		add(span{name: step.tool, kind: toolSpan, input: step.arguments, output: step.output, step: step}, 4*i+3, 4*i+4)
	}
	add(span{name: "chat helper", kind: modelSpan, turn: last, input: chatMessages(s, last), output: object{"role": "assistant", "content": s.answer}}, 4*last+1, 4*last+2)
	return spans
}

func text(v any) string {
	if plain, ok := v.(string); ok {
		return plain
	}
	return compact(v)
}

func (s span) problem() string { return s.step.status("", s.step.output) }

// genAI gives OpenTelemetry's attributes, with messages as JSON in a string.
func (s span) genAI() object {
	switch s.kind {
	case modelSpan:
		attributes := usageAt(s.turn, "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")
		maps.Copy(attributes, object{
			"gen_ai.operation.name": "chat", "gen_ai.provider.name": "acme", "gen_ai.request.model": "helper", "gen_ai.response.id": s.id, "server.address": "models.example",
			"gen_ai.input.messages": text(s.input), "gen_ai.output.messages": text([]any{s.output}), "gen_ai.tool.definitions": text(toolDefinitions()),
		})
		return attributes
	case toolSpan:
		return object{
			"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": s.name, "gen_ai.tool.call.id": s.step.id, "gen_ai.tool.type": "function",
			"gen_ai.tool.call.arguments": text(s.input), "gen_ai.tool.call.result": s.output,
		}
	default:
		return object{"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": s.name}
	}
}

// openInference also has an attribute for each field of each message.
func (s span) openInference() object {
	attributes := object{"openinference.span.kind": []string{"AGENT", "LLM", "TOOL"}[s.kind], "input.value": text(s.input), "output.value": text(s.output)}
	if s.kind != modelSpan {
		return attributes
	}
	maps.Copy(attributes, usageAt(s.turn, "llm.token_count.prompt", "llm.token_count.completion"))
	for i, tool := range toolDefinitions() {
		attributes[fmt.Sprintf("llm.tools.%d.tool.json_schema", i)] = text(tool)
	}
	for side, messages := range map[string][]object{"input": s.input.([]object), "output": {s.output.(object)}} {
		for i, m := range messages {
			prefix := fmt.Sprintf("llm.%s_messages.%d.message.", side, i)
			attributes[prefix+"role"], attributes[prefix+"content"] = m["role"], m["content"]
			if id, found := m["tool_call_id"]; found {
				attributes[prefix+"tool_call_id"] = id
			}
			if calls, found := m["tool_calls"].([]object); found {
				prefix, function := prefix+"tool_calls.0.tool_call.", calls[0]["function"].(object)
				attributes[prefix+"id"], attributes[prefix+"function.name"], attributes[prefix+"function.arguments"] = calls[0]["id"], function["name"], function["arguments"]
			}
		}
	}
	return attributes
}

func pairs(attributes object, pair func(key string, value any) object) (list []object) {
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		list = append(list, pair(key, attributes[key]))
	}
	return list
}

func eachSpan(s *story, record func(span) object) (records []object) {
	for _, one := range spansOf(s) {
		records = append(records, record(one))
	}
	return records
}

func otlp(s *story) []object {
	spans := eachSpan(s, func(s span) object {
		return object{
			"traceId": s.trace, "spanId": s.id, "parentSpanId": s.parent, "name": s.name, "kind": 1,
			"startTimeUnixNano": fmt.Sprint(s.start.UnixNano()), "endTimeUnixNano": fmt.Sprint(s.end.UnixNano()),
			"status": object{"code": 2 * s.step.exitCode(), "message": s.problem()},
			"attributes": pairs(s.genAI(), func(key string, value any) object {
				if n, ok := value.(int); ok {
					return object{"key": key, "value": object{"intValue": fmt.Sprint(n)}}
				}
				return object{"key": key, "value": object{"stringValue": value}}
			}),
		}
	})
	return []object{{"resourceSpans": []object{{"resource": object{}, "scopeSpans": []object{{"scope": object{"name": "support"}, "spans": spans}}}}}}
}

func jaeger(s *story) []object {
	spans := eachSpan(s, func(s span) object {
		attributes := s.genAI()
		attributes["error"] = s.step.failed
		return object{
			"traceID": s.trace, "spanID": s.id, "operationName": s.name, "references": []object{{"refType": "CHILD_OF", "spanID": s.parent}},
			"startTime": s.start.UnixMicro(), "duration": s.end.Sub(s.start).Microseconds(), "processID": "p1", "logs": []any{},
			"tags": pairs(attributes, func(key string, value any) object {
				return object{"key": key, "type": fmt.Sprintf("%T", value), "value": value}
			}),
		}
	})
	return []object{{"data": []object{{"spans": spans}}}}
}

func flatSpans(s *story) []object {
	return eachSpan(s, func(s span) object {
		return object{
			"name": s.name, "context": object{"trace_id": s.trace, "span_id": s.id}, "parent_id": s.parent, "start_time": s.start, "end_time": s.end,
			"status": object{"status_code": s.step.status("OK", "ERROR"), "description": s.problem()}, "attributes": s.openInference(), "events": []any{},
		}
	})
}

func langfuse(s *story) []object {
	return []object{{"scores": []any{}, "observations": eachSpan(s, func(s span) object {
		record := object{
			"id": s.id, "traceId": s.trace, "parentObservationId": s.parent, "type": []string{"AGENT", "GENERATION", "TOOL"}[s.kind], "name": s.name,
			"startTime": s.start, "endTime": s.end, "input": s.input, "output": s.output, "metadata": object{"team": "support"},
			"level": s.step.status("DEFAULT", "ERROR"), "statusMessage": s.problem(),
		}
		if s.kind == modelSpan {
			record["model"], record["usageDetails"] = "helper", usageAt(s.turn, "input", "output")
			record["modelParameters"] = object{"tools": toolDefinitions()}
		}
		return record
	})}}
}

func langSmith(s *story) []object {
	return eachSpan(s, func(one span) object {
		record := object{
			"id": one.id, "trace_id": one.trace, "parent_run_id": one.parent, "name": one.name, "run_type": []string{"chain", "llm", "tool"}[one.kind],
			"start_time": one.start, "end_time": one.end, "inputs": object{"input": one.input}, "outputs": object{"output": one.output}, "error": one.problem(),
			"extra": object{"metadata": object{"ls_model_name": "helper", "langgraph_step": one.turn}, "runtime": object{"sdk": "python", "library": "langchain"}},
		}
		if one.kind == modelSpan {
			before, after := langChainMessages(s, one.turn), langChainMessages(s, one.turn+1)
			record["inputs"], record["outputs"] = object{"messages": []any{before}}, object{"generations": [][]object{{{"message": after[len(before)]}}}}
			record["extra"].(object)["invocation_params"] = object{"tools": toolDefinitions()}
		}
		return record
	})
}

// openAIAgents has generation spans, as the SDK writes for Chat Completions.
func openAIAgents(s *story) []object {
	records := terseOpenAIAgents(s)
	for i, one := range spansOf(s) {
		if one.kind == modelSpan {
			records[i]["span_data"] = object{
				"type": "generation", "model": "helper", "input": one.input, "output": []any{one.output}, "usage": usageAt(one.turn, "input_tokens", "output_tokens"),
			}
		}
	}
	return records
}

// terseOpenAIAgents has no messages, as the SDK's response spans have none.
func terseOpenAIAgents(s *story) []object {
	return eachSpan(s, func(s span) object {
		record := object{"object": "trace.span", "id": "span_" + s.id, "trace_id": "trace_" + s.trace, "parent_id": "span_" + s.parent, "started_at": s.start, "ended_at": s.end}
		record["span_data"] = []object{
			{"type": "agent", "name": s.name},
			{"type": "response", "response_id": "resp_" + s.trace, "usage": usageAt(s.turn, "input_tokens", "output_tokens")},
			{"type": "function", "name": s.name, "input": text(s.step.arguments), "output": s.step.output},
		}[s.kind]
		if s.step.failed {
			record["error"] = object{"message": s.step.output}
		}
		return record
	})
}
