package benchmark

import (
	"fmt"
	"maps"
	"strings"
)

func chatCall(s step) object {
	return object{"id": s.id, "type": "function", "function": object{"name": s.tool, "arguments": compact(s.arguments)}}
}

// talk returns the step's aside, if it has one, as two messages.
func (s step) talk(agent, person func(text string) object) []object {
	if s.aside == nil {
		return nil
	}
	return []object{agent(s.aside.agent), person(s.aside.person)}
}

func (s step) chatTalk() []object {
	return s.talk(func(text string) object { return object{"role": "assistant", "content": text} }, userMessage)
}

func userMessage(text string) object { return object{"role": "user", "content": text} }

// chatMessages is the conversation before the given turn.
func chatMessages(s *story, turns int) []object {
	list := []object{{"role": "system", "content": s.system}, {"role": "user", "content": s.prompt}}
	for _, step := range s.steps[:turns] {
		list = append(append(list, step.chatTalk()...), object{"role": "assistant", "content": step.said, "tool_calls": []object{chatCall(step)}},
			object{"role": "tool", "tool_call_id": step.id, "name": step.tool, "content": step.output})
	}
	return list
}

func wholeChat(s *story) []object {
	return append(chatMessages(s, len(s.steps)), object{"role": "assistant", "content": s.answer})
}

func openAIChat(s *story) []object {
	return []object{{"messages": wholeChat(s), "tools": toolDefinitions()}}
}

// tauInfo is the task's instruction and the calls that it expects, which tau-bench records twice.
func tauInfo(s *story) object {
	var actions []object
	for _, step := range s.steps {
		actions = append(actions, object{"name": step.tool, "kwargs": step.arguments})
	}
	return object{"task": object{"instruction": strings.Repeat(s.prompt, 4), "actions": actions}, "reward_info": object{"reward": 1.0, "actions": actions}}
}

func tauBench(s *story) []object {
	return []object{{"task_id": s.id, "trial": 0, "reward": 1.0, "info": tauInfo(s), "traj": append(wholeChat(s), object{"role": "user", "content": "###STOP###"})}}
}

func anthropicMessages(s *story) []object {
	list := []object{{"role": "user", "content": s.prompt}}
	for _, step := range s.steps {
		list = append(append(list, step.chatTalk()...),
			object{"role": "assistant", "content": []object{{"type": "text", "text": step.said}, {"type": "tool_use", "id": step.id, "name": step.tool, "input": step.arguments}}},
			object{"role": "user", "content": []object{{"type": "tool_result", "tool_use_id": step.id, "content": step.output, "is_error": step.failed}}})
	}
	return []object{{"model": "helper", "system": s.system, "tools": toolDefinitions(), "messages": append(list, object{"role": "assistant", "content": s.answer})}}
}

func outputMessage(text string) object {
	return object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": text, "annotations": []any{}}}}
}

func openAIResponses(s *story) []object {
	var items []object
	for _, step := range s.steps {
		items = append(append(items, step.talk(outputMessage, userMessage)...), object{"type": "function_call", "id": "fc_" + step.id, "call_id": step.id, "name": step.tool, "arguments": compact(step.arguments), "status": "completed"},
			object{"type": "function_call_output", "call_id": step.id, "output": step.output})
	}
	return []object{{"input": chatMessages(s, 0), "tools": toolDefinitions(), "output": append(items, outputMessage(s.answer))}}
}

func langChainMessages(s *story, turns int) []object {
	message := func(kind, content string, fields object) object {
		fields["type"], fields["content"], fields["additional_kwargs"] = kind, content, object{}
		return fields
	}
	list := []object{message("system", s.system, object{}), message("human", s.prompt, object{"id": s.uuid(0)})}
	for i, step := range s.steps[:min(turns, len(s.steps))] {
		talk := step.talk(func(text string) object { return message("ai", text, object{}) }, func(text string) object { return message("human", text, object{}) })
		list = append(append(list, talk...), message("ai", step.said, object{
			"id": s.uuid(2*i + 1), "tool_calls": []object{{"id": step.id, "name": step.tool, "args": step.arguments, "type": "tool_call"}}, "invalid_tool_calls": []any{},
			"usage_metadata":    usageAt(i, "input_tokens", "output_tokens"),
			"response_metadata": object{"model_name": "helper", "finish_reason": "tool_calls", "token_usage": usageAt(i, "prompt_tokens", "completion_tokens")},
		}), message("tool", step.output, object{"id": s.uuid(2*i + 2), "tool_call_id": step.id, "name": step.tool, "status": step.status("success", "error"), "artifact": nil}))
	}
	if turns > len(s.steps) {
		list = append(list, message("ai", s.answer, object{}))
	}
	return list
}

func langChain(s *story) []object {
	return []object{{"messages": langChainMessages(s, len(s.steps)+1)}}
}

func tau2Bench(s *story) []object {
	list := []object{{"role": "user", "content": s.prompt, "turn_idx": 0, "timestamp": s.at(0)}}
	for i, step := range s.steps {
		for _, m := range step.chatTalk() {
			m["timestamp"], m["raw_data"] = s.at(2*i), object{"finish_reason": "stop", "index": 0, "message": maps.Clone(m)}
			list = append(list, m)
		}
		list = append(list, object{
			"role": "assistant", "content": step.said, "turn_idx": 2*i + 1, "timestamp": s.at(2*i + 1), "cost": 0.002, "usage": usageAt(i, "prompt_tokens", "completion_tokens"),
			"tool_calls": []object{{"id": step.id, "name": step.tool, "arguments": step.arguments, "requestor": "assistant"}},
			"raw_data":   object{"finish_reason": "tool_calls", "index": 0, "message": object{"role": "assistant", "content": step.said, "tool_calls": []object{chatCall(step)}}},
		}, object{"role": "tool", "id": step.id, "content": step.output, "requestor": "assistant", "error": step.failed, "turn_idx": 2*i + 2, "timestamp": s.at(2*i + 2)})
	}
	list = append(list, object{"role": "assistant", "content": s.answer})
	return []object{{"id": s.uuid(0), "task_id": fmt.Sprint(s.id), "termination_reason": "user_stop", "reward_info": object{"reward": 1.0}, "messages": list}}
}

func inspectSample(s *story) []object {
	list, events := chatMessages(s, 0), []object{}
	for i, step := range s.steps {
		reply := object{"id": s.uuid(i), "role": "assistant", "content": step.said, "tool_calls": []object{{"id": step.id, "function": step.tool, "arguments": step.arguments}}}
		list = append(append(list, step.chatTalk()...), reply, object{"role": "tool", "tool_call_id": step.id, "function": step.tool, "content": step.output})
		events = append(events,
			object{"event": "model", "tools": toolDefinitions(), "timestamp": s.at(2 * i), "output": object{"choices": []object{{"message": reply}}, "usage": usageAt(i, "input_tokens", "output_tokens")}},
			object{"event": "tool", "id": step.id, "function": step.tool, "arguments": step.arguments, "result": step.output, "timestamp": s.at(2*i + 1)})
	}
	list = append(list, object{"role": "assistant", "content": s.answer})
	return []object{{"id": s.id, "epoch": 1, "messages": list, "events": events, "scores": object{"match": object{"value": "C"}}}}
}

func native(s *story) []object {
	id := s.uuid(0)
	list := []object{{"type": "run_start", "run_id": id, "time": s.at(0)}, {"type": "user_message", "run_id": id, "text": s.prompt}}
	for i, step := range s.steps {
		says := func(kind string) func(string) object {
			return func(text string) object { return object{"type": kind, "run_id": id, "time": s.at(2 * i), "text": text} }
		}
		list = append(append(list, step.talk(says("final_answer"), says("user_message"))...),
			object{"type": "model_call", "run_id": id, "name": "helper", "time": s.at(2*i + 1), "tokens": object{"input": 2000 + 400*i, "output": 90}},
			object{
				"type": "tool_call", "run_id": id, "id": step.id, "name": step.tool, "arguments": step.arguments, "time": s.at(2*i + 2), "duration_ms": 80,
				"result": object{"status": step.status("success", "error"), step.status("output", "error"): step.output},
			})
	}
	return append(list, object{"type": "final_answer", "run_id": id, "text": s.answer}, object{"type": "run_end", "run_id": id, "status": "succeeded"})
}
