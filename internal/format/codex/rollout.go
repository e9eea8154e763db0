package codex

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// thread reads one conversation.
type thread struct {
	*source.Builder
	model string
	total trace.Tokens
	// paginated means that every command has an item, even one that a script runs.
	paginated bool
	// reconnecting means that a stream has shown a failed model call, and no reply since.
	reconnecting bool

	// ancestors are the threads whose records it may have copied.
	ancestors []string
	// family stands for the earliest known ancestor, and turn for the current turn. Forks keep both.
	family, turn source.Identity

	// open has the calls that await their output, and says whether an item has shown each to have failed.
	open       map[string]bool
	background source.Background
	// scripts are those that have not ended, oldest first.
	scripts []*script
	// slow has the commands that scripts have left running.
	slow []slowCommand
}

func (t *thread) rollout(kind, payload jsontree.Value) {
	switch {
	case kind.Is("response_item"):
		t.response(payload)
	case kind.Is("event_msg"):
		t.event(payload)
	case kind.Is("turn_context"):
		t.model = payload.Get("model").Str()
	case kind.Is("token_usage_record"), kind.Is("compacted"), kind.Is("world_state"):
	default:
		t.Unknown("record", kind.Str(), payload)
	}
}

// origin names a record by a value that no other in its turn has.
func (t *thread) origin(v jsontree.Value) {
	if t.family != 0 {
		t.Origin((t.family + t.turn).With(v))
	}
}

func (t *thread) event(v jsontree.Value) {
	switch kind := v.Get("type").Str(); kind {
	case "token_count":
		t.usage(v.Get("info"))
	case "item_completed":
		t.item(v.Get("item"))
	case "user_message":
		t.User(v.Get("message").Str())
	case "task_started", "turn_started":
		t.turn = source.Identity(0).With(v.Get("turn_id"))
	case "task_complete", "turn_complete":
		if problem := v.Get("error"); problem.IsSet() {
			t.givesUp(problem)
		}
	case "error":
		t.givesUp(v)
	case "turn_aborted":
		t.End(trace.Detail{CutOff: true})
	case "exec_command_end":
		t.command(v.Get("call_id"), v)
	case "mcp_tool_call_end":
		t.legacyMCPCall(v)
	case "patch_apply_end":
		t.fileChange(v.Get("call_id"), v, v.Get("success").False())
	case "agent_message", "agent_reasoning", "item_started", "web_search_end", "image_generation_end", "view_image_tool_call", "guardian_assessment",
		"exec_command_begin", "mcp_tool_call_begin", "dynamic_tool_call_request", "dynamic_tool_call_response", "raw_response_item":
		// These repeat response items.
	default:
		t.Unknown("event", kind, v)
	}
}

func (t *thread) givesUp(problem jsontree.Value) {
	message := problem.Get("message").Or(problem)
	t.origin(message)
	t.GivesUp(t.model, message.Text(), 0)
}

// usage reads a running total. The event repeats, so only growth is new.
func (t *thread) usage(info jsontree.Value) {
	total := source.Usage(info.Get("total_token_usage"))
	if total == nil || *total == t.total {
		return
	}
	// A fork's total goes on from its parent's, even if the parent's records were not copied.
	inherits := t.total.Input == 0 && t.Run.Lineage.MayBeCopy
	used := t.growth(*total)
	if inherits {
		used = cmp.Or(source.Usage(info.Get("last_token_usage")), used)
	}
	t.origin(info.Get("total_token_usage", "total_tokens").Or(info))
	t.Model(t.model, used)
}

// growth returns what was used since the previous total. A total that falls has started again.
func (t *thread) growth(total trace.Tokens) *trace.Tokens {
	before := t.total
	if total.Input < before.Input {
		before = trace.Tokens{}
	}
	t.total = total
	return total.Beyond(before)
}

// legacyItem reads a file that has no events, where user turns are items like any other.
func (t *thread) legacyItem(v jsontree.Value) {
	switch text := source.Content(v.Get("content")); {
	case !v.Get("role").Is("user"):
	case !source.HasAnyPrefix(text, "<", "# AGENTS.md"):
		t.User(text)
	case t.Run.Project == "":
		t.Run.Project, _ = source.Between(text, "<cwd>", "</cwd>")
	}
	t.response(v)
}

// response reads what the model wrote, or was given.
func (t *thread) response(v jsontree.Value) {
	switch kind := v.Get("type").Str(); kind {
	case "message":
		if content := v.Get("content"); v.Get("role").Is("assistant") {
			t.origin(content)
			t.Say(source.Content(content))
		} else if text := content.First().Get("text").Str(); strings.HasPrefix(text, "<hook_prompt") {
			t.StopBlocked(source.Content(content))
		}
	case "agent_message":
		if text := v.Get("content").First().Get("text").Str(); strings.HasPrefix(text, "Message Type: NEW_TASK") {
			t.User(text)
		}
	case "function_call", "custom_tool_call":
		t.toolCall(v)
	case "local_shell_call":
		t.directCall(v, "shell", v.Get("action"))
	case "tool_search_call":
		t.directCall(v, "tool_search", v.Get("arguments"))
	case "web_search_call", "image_generation_call":
		t.directCall(v, strings.TrimSuffix(kind, "_call"), v.Get("action"))
		t.answer(v.Get("call_id").Str(), source.Flagged(v.Get("status").IsFold("failed"), ""))
	case "tool_search_output":
		t.Reply()
		t.answer(v.Get("call_id").Str(), source.Flagged(false, ""))
	case "function_call_output", "custom_tool_call_output":
		t.output(v.Get("call_id").Str(), v.Get("output"))
		t.Reply()
	case "reasoning", "additional_tools", "compaction", "context_compaction", "ghost_snapshot":
	default:
		t.Unknown("item", kind, v)
	}
}

func (t *thread) toolCall(v jsontree.Value) {
	tool, arguments := v.Get("name").Str(), v.Any("arguments", "input")
	switch space := v.Get("namespace").Str(); {
	case strings.HasPrefix(space, "mcp__"):
		tool = strings.TrimRight(space, "_") + "__" + strings.TrimLeft(tool, "_")
	case tool == "exec" && v.Has("input"):
		t.origin(v.Get("call_id"))
		t.abandonScripts(maxUnfinished)
		t.scripts = append(t.scripts, &script{id: v.Get("call_id").Str(), code: arguments.Str(), line: t.Line, start: t.Time})
		return
	case tool == "wait" && t.resumeScript(v.Get("call_id").Str(), arguments.Unwrap().Get("cell_id").Text()):
		return
	}
	switch call := t.directCall(v, tool, arguments); tool {
	case "request_user_input":
		source.Await(call)
	case "write_stdin":
		t.noteInterrupt(call.Arguments)
	}
}

// noteInterrupt looks for Ctrl-C among the keys sent to a process.
func (t *thread) noteInterrupt(arguments string) {
	if strings.Contains(arguments, `\u0003`) {
		t.background.Stop(jsontree.Parse(arguments).Get("session_id").Text())
	}
}

func (t *thread) directCall(v jsontree.Value, tool string, arguments jsontree.Value) *trace.Call {
	id := v.Get("call_id")
	t.origin(id.Or(v.Get("id")).Or(arguments))
	t.open[id.Str()] = false
	return t.Call(id.Str(), tool, trace.Arguments(arguments))
}

// answer gives a direct call its result, and returns the call or nil.
func (t *thread) answer(id string, result trace.Result) *trace.Call {
	if t.open[id] && result.Status != trace.Error {
		result = source.Flagged(true, result.Text())
	}
	delete(t.open, id)
	e := t.Answer(id, result)
	if e == nil {
		t.Unread(source.StrayResult)
		return nil
	}
	return e.Call
}

func (t *thread) output(id string, v jsontree.Value) {
	if t.scriptOutput(id, v) {
		return
	}
	result, process := parseOutput(source.Content(v))
	if call := t.answer(id, result); call != nil {
		t.follow(call, process)
	}
}

// follow gives a command the output and exit code that arrive on its polls. process is set if the call left one running.
func (t *thread) follow(call *trace.Call, process string) {
	if call.Name != "write_stdin" {
		t.background.Start(process, call)
		return
	}
	t.background.Poll(jsontree.Parse(call.Arguments).Get("session_id").Text(), call.Result)
}

// parseOutput reads the head that Codex puts on a result, and the id of a process still running.
func parseOutput(text string) (result trace.Result, process string) {
	if strings.HasPrefix(text, `{"output"`) {
		v := jsontree.Parse(text)
		if code, ok := v.Get("metadata", "exit_code").Int(); ok {
			return source.Exited(int(code), v.Get("output").Str()), ""
		}
	}
	if source.HasAnyPrefix(text, refusals...) {
		return source.Flagged(true, text), ""
	}
	if !source.HasAnyPrefix(text, "Exit code: ", "Chunk ID: ", "Wall time: ", "Command: ") {
		return source.Flagged(false, text), ""
	}
	head, output, _ := strings.Cut(text, "\nOutput:")
	output = strings.TrimPrefix(output, "\n")
	for line := range strings.SplitSeq(head, "\n") {
		if id, ok := strings.CutPrefix(line, "Process running with session ID "); ok {
			return trace.Result{Status: trace.Running, Output: output}, id
		}
		for _, prefix := range []string{"Exit code: ", "Process exited with code "} {
			if code, _, ok := source.NumberAfter(line, prefix); ok {
				return source.Exited(code, output), ""
			}
		}
	}
	return source.Flagged(false, output), ""
}

// refusals are how Codex itself says that a call did not run or did not finish. An output has no flag.
var refusals = []string{
	"apply_patch verification failed", "write_stdin failed", "exec_command failed", "aborted", "failed in sandbox", "error: ",
	"failed to parse function arguments", "unsupported call", "execution error", "exec command rejected", "patch rejected",
	commandDenied, toolDenied,
}

const commandDenied, toolDenied = "Command blocked by PreToolUse hook", "Tool call blocked by PreToolUse hook"
