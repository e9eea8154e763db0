package benchmark

import (
	"encoding/base64"
	"fmt"
)

func claudeCode(s *story) (records []object) {
	add := func(kind string, message object, result any) {
		n := len(records)
		records = append(records, object{
			"type": kind, "sessionId": s.uuid(0), "uuid": s.uuid(n + 1), "parentUuid": s.uuid(n), "isSidechain": false,
			"cwd": "/src/shop", "version": "2.1.0", "gitBranch": "main", "timestamp": s.at(n), "message": message, "toolUseResult": result,
		})
	}
	add("user", object{"role": "user", "content": s.prompt}, nil)
	for i, step := range s.steps {
		add("assistant", object{
			"id": "msg_" + step.id, "model": "coder", "role": "assistant", "usage": usageAt(i, "input_tokens", "output_tokens"),
			"content": []object{{"type": "thinking", "thinking": step.thought}, {"type": "text", "text": step.said}, {"type": "tool_use", "id": step.id, "name": "Bash", "input": step.arguments}},
		}, nil)
		result := object{"type": "tool_result", "tool_use_id": step.id, "content": step.status("", "Exit code 1\n") + step.output, "is_error": step.failed}
		add("user", object{"role": "user", "content": []object{result}}, object{"stdout": step.output})
	}
	add("assistant", object{"id": "msg_" + s.uuid(0), "model": "coder", "role": "assistant", "content": s.answer}, nil)
	return records
}

func codex(s *story) (records []object) {
	add := func(kind string, payload object) {
		records = append(records, object{"timestamp": s.at(len(records)), "type": kind, "payload": payload})
	}
	add("session_meta", object{"id": s.uuid(0), "cwd": "/src/shop", "base_instructions": object{"text": s.system}})
	add("event_msg", object{"type": "user_message", "message": s.prompt})
	for i, step := range s.steps {
		add("event_msg", object{"type": "agent_reasoning", "text": step.thought})
		add("response_item", object{"type": "reasoning", "encrypted_content": base64.StdEncoding.EncodeToString([]byte(step.thought))})
		add("response_item", object{"type": "function_call", "name": "exec_command", "call_id": step.id, "arguments": compact(object{"cmd": step.arguments["command"]})})
		add("event_msg", object{"type": "token_count", "info": object{"total_token_usage": usageAt(i, "input_tokens", "output_tokens")}})
		add("response_item", object{"type": "function_call_output", "call_id": step.id, "output": fmt.Sprintf("Exit code: %d\nWall time: 1 seconds\nOutput:\n%s", step.exitCode(), step.output)})
	}
	add("response_item", outputMessage(s.answer))
	return records
}

func geminiCLI(s *story) []object {
	list := []object{{"id": s.uuid(0), "timestamp": s.at(0), "type": "user", "content": s.prompt}}
	for i, step := range s.steps {
		response := object{"id": step.id, "response": object{"output": fmt.Sprintf("Output: %s\nExit Code: %d", step.output, step.exitCode())}}
		list = append(list, object{
			"id": s.uuid(i + 1), "timestamp": s.at(2*i + 1), "type": "gemini", "model": "coder", "content": step.said, "thoughts": []object{{"description": step.thought}}, "tokens": usageAt(i, "input", "output"),
			"toolCalls": []object{{
				"id": step.id, "name": "run_shell_command", "args": step.arguments, "status": "success", "timestamp": s.at(2*i + 2),
				"result": []object{{"functionResponse": response}}, "resultDisplay": step.output,
			}},
		})
	}
	return []object{{"sessionId": s.uuid(0), "projectHash": "ab12", "messages": append(list, object{"id": "last", "type": "gemini", "content": s.answer})}}
}

func openCode(s *story) []object {
	list := []object{{"info": object{"role": "user"}, "parts": []object{{"type": "text", "text": s.prompt}}}}
	for i, step := range s.steps {
		state := object{
			"status": "completed", "input": step.arguments, "output": step.output, "metadata": object{"exit": step.exitCode(), "output": step.output},
			"time": object{"start": s.at(2 * i).UnixMilli(), "end": s.at(2*i + 1).UnixMilli()},
		}
		list = append(list, object{
			"info":  object{"id": s.uuid(i), "role": "assistant", "modelID": "coder", "time": object{"created": s.at(2 * i).UnixMilli()}, "tokens": usageAt(i, "input", "output")},
			"parts": []object{{"type": "reasoning", "text": step.thought}, {"type": "text", "text": step.said}, {"type": "tool", "callID": step.id, "tool": "bash", "state": state}},
		})
	}
	list = append(list, object{"info": object{"role": "assistant"}, "parts": []object{{"type": "text", "text": s.answer}}})
	return []object{{"info": object{"id": "ses_" + s.uuid(0)}, "messages": list}}
}

func pi(s *story) []object {
	records := []object{{"type": "session", "version": 3, "id": s.uuid(0), "timestamp": s.at(0), "cwd": "/src/shop"}}
	add := func(role, text string, message object, more ...object) {
		n := len(records)
		message["role"], message["timestamp"], message["content"] = role, s.at(n).UnixMilli(), append([]object{{"type": "text", "text": text}}, more...)
		records = append(records, object{"type": "message", "id": fmt.Sprintf("%08x", n), "parentId": fmt.Sprintf("%08x", n-1), "timestamp": s.at(n), "message": message})
	}
	add("user", s.prompt, object{})
	for i, step := range s.steps {
		add("assistant", step.said, object{"model": "coder", "usage": usageAt(i, "input", "output"), "stopReason": "toolUse"},
			object{"type": "thinking", "thinking": step.thought}, object{"type": "toolCall", "id": step.id, "name": "bash", "arguments": step.arguments})
		add("toolResult", step.output+step.status("", "\n\nCommand exited with code 1"), object{"toolCallId": step.id, "toolName": "bash", "isError": step.failed})
	}
	add("assistant", s.answer, object{"model": "coder", "stopReason": "stop"})
	return records
}

func copilot(s *story) (records []object) {
	add := func(kind string, data object) {
		n := len(records)
		records = append(records, object{"type": kind, "data": data, "id": s.uuid(n + 1), "parentId": s.uuid(n), "timestamp": s.at(n)})
	}
	add("session.start", object{"sessionId": s.uuid(0)})
	add("user.message", object{"content": s.prompt})
	for _, step := range s.steps {
		add("assistant.message", object{"content": step.said, "reasoningText": step.thought, "model": "coder", "outputTokens": 90, "toolRequests": []object{{"toolCallId": step.id, "name": "bash", "arguments": step.arguments}}})
		add("tool.execution_start", object{"toolCallId": step.id, "toolName": "bash", "arguments": step.arguments})
		output := fmt.Sprintf("%s\n<shellId: 1 completed with exit code %d>", step.output, step.exitCode())
		add("tool.execution_complete", object{"toolCallId": step.id, "success": true, "result": object{"content": output, "detailedContent": output}})
	}
	add("assistant.message", object{"content": s.answer, "model": "coder", "outputTokens": 90})
	return records
}

func miniSWEAgent(s *story) []object {
	list := chatMessages(s, 0)
	for i, step := range s.steps {
		actions := []object{{"tool_call_id": step.id, "command": step.arguments["command"]}}
		list = append(list, object{
			"role": "assistant", "content": step.said, "reasoning_content": step.thought, "tool_calls": []object{chatCall(step)},
			"extra": object{"actions": actions, "response": object{"model": "coder", "usage": usageAt(i, "prompt_tokens", "completion_tokens")}},
		}, object{
			"role": "tool", "tool_call_id": step.id, "content": fmt.Sprintf("<returncode>%d</returncode>\n<output>\n%s</output>", step.exitCode(), step.output),
			"extra": object{"returncode": step.exitCode(), "raw_output": step.output},
		})
	}
	return []object{{"trajectory_format": "mini-swe-agent-1.1", "instance_id": s.uuid(0), "info": object{"exit_status": "Submitted"}, "messages": list}}
}

func sweAgent(s *story) []object {
	var steps []object
	for _, step := range s.steps {
		steps = append(steps, object{"action": step.arguments["command"], "observation": step.output, "thought": step.thought, "response": step.thought, "execution_time": 0.4})
	}
	return []object{{"trajectory": steps, "history": chatMessages(s, len(s.steps)), "info": object{"exit_status": "submitted"}}}
}

func openHands(s *story) []object {
	list := []object{{"id": 0, "timestamp": s.at(0), "source": "user", "action": "message", "args": object{"content": s.prompt}}}
	for i, step := range s.steps {
		reply := object{"role": "assistant", "content": step.said, "reasoning_content": step.thought, "tool_calls": []object{chatCall(step)}}
		metadata := object{"model_response": object{"id": s.uuid(i), "model": "coder", "choices": []object{{"message": reply}}, "usage": usageAt(i, "prompt_tokens", "completion_tokens")}}
		list = append(list, object{"id": 2*i + 1, "timestamp": s.at(2*i + 1), "source": "agent", "action": "run", "args": step.arguments, "tool_call_metadata": metadata},
			object{
				"id": 2*i + 2, "timestamp": s.at(2*i + 2), "source": "agent", "observation": "run", "cause": 2*i + 1, "content": step.output,
				"extras": object{"metadata": object{"exit_code": step.exitCode()}}, "tool_call_metadata": metadata,
			})
	}
	return []object{{"instance_id": s.uuid(0), "history": append(list, object{"source": "agent", "action": "finish", "args": object{"final_thought": s.answer}})}}
}

func atif(s *story) []object {
	list := []object{{"step_id": 1, "source": "user", "message": s.prompt}}
	for i, step := range s.steps {
		list = append(list, object{
			"step_id": i + 2, "timestamp": s.at(i), "source": "agent", "message": step.said, "reasoning_content": step.thought, "metrics": usageAt(i, "prompt_tokens", "completion_tokens"),
			"tool_calls":  []object{{"tool_call_id": step.id, "function_name": "bash", "arguments": step.arguments}},
			"observation": object{"results": []object{{"source_call_id": step.id, "content": fmt.Sprintf("%s\n[The command completed with exit code %d.]", step.output, step.exitCode())}}},
		})
	}
	return []object{{"schema_version": "ATIF-v1.5", "session_id": s.uuid(0), "steps": append(list, object{"source": "agent", "message": s.answer})}}
}
