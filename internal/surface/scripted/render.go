package scripted

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
)

// created is fixed, so that a script gives the same bytes every time.
const created = 1_700_000_000

func render(r *Request, reply *Reply) *rendering {
	output := reply.Thinking + reply.Text
	for _, call := range reply.Calls {
		output += call.Name + call.Arguments
	}
	switch r.Dialect {
	case Chat:
		return renderChat(r, reply, max(tokens(output), 1))
	case Gemini:
		return renderGemini(r, reply, max(tokens(output), 1))
	case Responses:
		return renderResponses(r, reply, max(tokens(output), 1))
	}
	return renderMessages(r, reply, max(tokens(output), 1))
}

// pieces splits a text into deltas, a word each.
func pieces(text string) []string {
	if text == "" {
		return nil
	}
	return strings.SplitAfter(text, " ")
}

func with(base, more object) object {
	joined := maps.Clone(base)
	maps.Copy(joined, more)
	return joined
}

func (r *Reply) stopReason(ordinary, calls, truncated, filtered string) string {
	switch {
	case r.Fault == Filtered:
		return filtered
	case r.Truncated:
		return truncated
	case len(r.Calls) > 0:
		return calls
	}
	return ordinary
}

func renderChat(r *Request, reply *Reply, output int) *rendering {
	head := object{"id": r.id("chatcmpl"), "object": "chat.completion.chunk", "created": created, "model": r.Model}
	chunk := func(delta object, finish any) event {
		return event{data: string(encode(with(head, object{"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}})))}
	}
	out := &rendering{preamble: []event{chunk(object{"role": "assistant", "content": ""}, nil)}, done: []event{{data: "[DONE]"}}}
	message := object{"role": "assistant", "content": nil, "refusal": nil}
	for _, piece := range pieces(reply.Text) {
		message["content"] = reply.Text
		out.content = append(out.content, chunk(object{"content": piece}, nil))
	}
	var calls []object
	for i, call := range reply.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
		message["tool_calls"] = calls
		opening := object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}
		out.content = append(out.content, chunk(object{"tool_calls": []object{opening}}, nil))
		for _, piece := range pieces(call.Arguments) {
			out.content = append(out.content, chunk(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil))
		}
	}
	finish := reply.stopReason("stop", "tool_calls", "length", "content_filter")
	usage := object{"prompt_tokens": r.Tokens, "completion_tokens": output, "total_tokens": r.Tokens + output}
	out.closing = []event{chunk(object{}, finish)}
	if r.streamsUsage {
		out.closing = append(out.closing, event{data: string(encode(with(head, object{"choices": []object{}, "usage": usage})))})
	}
	out.whole = with(head, object{"object": "chat.completion", "usage": usage, "choices": []object{{"index": 0, "message": message, "finish_reason": finish}}})
	out.failed = overloaded.body(Chat)
	out.failure = event{data: string(encode(out.failed))}
	return out
}

func named(name string, fields object) event {
	return event{name, string(encode(with(fields, object{"type": name})))}
}

func renderMessages(r *Request, reply *Reply, output int) *rendering {
	head := object{"id": r.id("msg"), "type": "message", "role": "assistant", "model": r.Model, "stop_sequence": nil}
	opening := with(head, object{"content": []object{}, "stop_reason": nil, "usage": object{"input_tokens": r.Tokens, "output_tokens": 1}})
	out := &rendering{preamble: []event{named("message_start", object{"message": opening}), named("ping", object{})}}
	blocks := []object{}
	add := func(whole, empty object, kind, field, text string, last ...object) {
		at := object{"index": len(blocks)}
		start := named("content_block_start", with(at, object{"content_block": with(whole, empty)}))
		if len(blocks) == 0 {
			out.preamble = append(out.preamble, start)
		} else {
			out.content = append(out.content, start)
		}
		for _, piece := range pieces(text) {
			out.content = append(out.content, named("content_block_delta", with(at, object{"delta": object{"type": kind, field: piece}})))
		}
		for _, delta := range last {
			out.content = append(out.content, named("content_block_delta", with(at, object{"delta": delta})))
		}
		out.content = append(out.content, named("content_block_stop", at))
		blocks = append(blocks, whole)
	}
	if reply.Thinking != "" {
		signed := signature(r, reply.Thinking)
		add(object{"type": "thinking", "thinking": reply.Thinking, "signature": signed}, object{"thinking": "", "signature": ""},
			"thinking_delta", "thinking", reply.Thinking, object{"type": "signature_delta", "signature": signed})
	}
	if reply.Text != "" {
		add(object{"type": "text", "text": reply.Text}, object{"text": ""}, "text_delta", "text", reply.Text)
	}
	for _, call := range reply.Calls {
		add(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": json.RawMessage(call.Arguments)}, object{"input": object{}},
			"input_json_delta", "partial_json", call.Arguments)
	}
	stop := reply.stopReason("end_turn", "tool_use", "max_tokens", "refusal")
	usage := object{"input_tokens": r.Tokens, "output_tokens": output}
	out.closing = []event{named("message_delta", object{"delta": object{"stop_reason": stop, "stop_sequence": nil}, "usage": object{"output_tokens": output}})}
	out.done = []event{named("message_stop", object{})}
	out.whole = with(head, object{"content": blocks, "stop_reason": stop, "usage": usage})
	out.failed = overloaded.body(Messages)
	out.failure = named("error", out.failed)
	return out
}

func renderResponses(r *Request, reply *Reply, output int) *rendering {
	sequence := -1
	numbered := func(name string, fields object) event {
		sequence++
		return named("response."+name, with(fields, object{"sequence_number": sequence}))
	}
	head := object{
		"id": r.id("resp"), "object": "response", "created_at": created, "model": r.Model,
		"status": "in_progress", "error": nil, "incomplete_details": nil, "output": []object{}, "usage": nil,
	}
	out := &rendering{preamble: []event{numbered("created", object{"response": head}), numbered("in_progress", object{"response": head})}}
	emit := func(name string, fields object) { out.content = append(out.content, numbered(name, fields)) }
	items := []object{}
	add := func(prefix string, item, empty object, inside func(at object)) {
		item["id"] = fmt.Sprintf("%s_%d", r.id(prefix), len(items))
		emit("output_item.added", object{"output_index": len(items), "item": with(item, empty)})
		inside(object{"output_index": len(items), "item_id": item["id"]})
		emit("output_item.done", object{"output_index": len(items), "item": item})
		items = append(items, item)
	}
	if reply.Thinking != "" {
		add("rs", object{"type": "reasoning", "summary": []object{{"type": "summary_text", "text": reply.Thinking}}}, object{"summary": []object{}}, func(object) {})
	}
	if reply.Text != "" {
		part := object{"type": "output_text", "text": reply.Text, "annotations": []object{}}
		message := object{"type": "message", "role": "assistant", "status": "completed", "content": []object{part}}
		add("msg", message, object{"status": "in_progress", "content": []object{}}, func(at object) {
			at["content_index"] = 0
			emit("content_part.added", with(at, object{"part": with(part, object{"text": ""})}))
			for _, piece := range pieces(reply.Text) {
				emit("output_text.delta", with(at, object{"delta": piece}))
			}
			emit("output_text.done", with(at, object{"text": reply.Text}))
			emit("content_part.done", with(at, object{"part": part}))
		})
	}
	for _, call := range reply.Calls {
		kind, field := "function_call", "arguments"
		if call.Freeform {
			kind, field = "custom_tool_call", "input"
		}
		item := object{"type": kind, "status": "completed", "call_id": call.ID, "name": call.Name, field: call.Arguments}
		if call.Namespace != "" {
			item["namespace"] = call.Namespace
		}
		add("fc", item, object{"status": "in_progress", field: ""}, func(at object) {
			for _, piece := range pieces(call.Arguments) {
				emit(kind+"_"+field+".delta", with(at, object{"delta": piece}))
			}
			emit(kind+"_"+field+".done", with(at, object{field: call.Arguments}))
		})
	}
	out.whole = with(head, object{"status": "completed", "output": items, "usage": object{"input_tokens": r.Tokens, "output_tokens": output, "total_tokens": r.Tokens + output}})
	if reason := reply.stopReason("", "", "max_output_tokens", "content_filter"); reason != "" {
		out.whole["status"], out.whole["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	out.closing = []event{numbered(out.whole["status"].(string), object{"response": out.whole})}
	out.failed = with(head, object{"status": "failed", "error": object{"code": overloaded.code, "message": overloaded.message}})
	out.failure = numbered("failed", object{"response": out.failed})
	return out
}
