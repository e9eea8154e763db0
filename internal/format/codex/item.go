package codex

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// item reads Codex's own record of what happened. For a call that a script made, it is the only one.
func (t *thread) item(v jsontree.Value) {
	id := v.Get("id")
	switch kind := v.Get("type").Str(); kind {
	case "UserMessage":
		var texts []string
		for part := range v.Get("content").Items() {
			texts = append(texts, part.Get("text").Str())
		}
		t.User(strings.Join(texts, "\n"))
	case "CommandExecution":
		t.command(id, v)
	case "FileChange":
		t.fileChange(id, v, !v.Get("status").IsFold("completed"))
	case "McpToolCall":
		t.mcpCall(id, v, itemResult(v, mcpOutput(v)))
	case "DynamicToolCall":
		if failed := hasFailed(v) || v.Get("success").False(); t.isOfScript(id, failed) {
			result := source.Flagged(failed, source.Content(v.Any("error", "content_items")))
			t.scriptCall(id.Str(), v.Get("tool").Str(), trace.Arguments(v.Get("arguments")), result)
		}
	case "AgentMessage", "Reasoning", "Plan", "HookPrompt", "SubAgentActivity", "CollabAgentToolCall", "WebSearch", "ImageView", "ImageGeneration", "Extension":
		// These repeat a response item, or a call that the script's own text shows.
	default:
		t.Unknown("item", kind, v)
	}
}

func hasFailed(item jsontree.Value) bool { return item.Get("status").IsFold("failed") }

func mcpOutput(item jsontree.Value) jsontree.Value {
	return item.Get("error", "message").Or(mcpContent(item.Get("result")))
}

func mcpContent(result jsontree.Value) jsontree.Value {
	if content := result.Get("content"); !content.IsEmpty() {
		return content
	}
	return result.Any("structuredContent", "structured_content")
}

// itemResult serves the items of a rollout and of a stream, which differ only in the spelling of their types.
func itemResult(item, output jsontree.Value) trace.Result {
	text := source.Content(output)
	if item.Get("status").IsFold("declined") {
		return trace.Result{Status: string(failure.UserRejected), Error: text}
	}
	if code, ok := item.Get("exit_code").Int(); ok {
		return source.Exited(int(code), text)
	}
	return source.Flagged(hasFailed(item) || item.Get("result", "isError").True(), text)
}

// isOfScript reports whether an item is of a call that a script made. If it is of a direct call, its failure is noted.
func (t *thread) isOfScript(id jsontree.Value, failed bool) bool {
	key := id.Str()
	if _, direct := t.open[key]; direct {
		t.open[key] = failed
		return false
	}
	return len(t.scripts) > 0 || strings.HasPrefix(key, "exec-")
}

func (t *thread) command(id, v jsontree.Value) {
	process, output := v.Get("process_id").Text(), v.Get("aggregated_output")
	if code, exited := v.Get("exit_code").Int(); exited && t.background.Runs(process) {
		t.background.End(process, int(code), output.Str())
		return
	}
	if v.Get("source").Is("user_shell") || !t.isOfScript(id, false) {
		return
	}
	line, result := commandLine(v.Get("command")), itemResult(v, output)
	if t.endSlowCommand(line, result) {
		return
	}
	arguments := `{"cmd":` + jsontree.Quote(trace.Clip(line))
	// The same command in another folder is another request.
	if folder := v.Get("cwd").Str(); folder != "" {
		arguments += `,"workdir":` + jsontree.Quote(strings.TrimPrefix(folder, "file://"))
	}
	t.scriptCall(id.Str(), "exec_command", arguments+"}", result)
}

// commandLine returns the command as the model wrote it, without the shell that Codex starts for it.
func commandLine(command jsontree.Value) string {
	var words []string
	for word := range command.Items() {
		words = append(words, word.Str())
	}
	switch {
	case len(words) == 0:
		return command.Str()
	case len(words) > 2 && slices.Contains([]string{"-c", "-lc", "-Command", "/c"}, words[len(words)-2]):
		return words[len(words)-1]
	}
	return shell.Join(words)
}

func (t *thread) fileChange(id, v jsontree.Value, failed bool) {
	if !t.isOfScript(id, failed) {
		return
	}
	var paths []string
	for path := range v.Get("changes").Fields() {
		paths = append(paths, path)
	}
	result := source.Flagged(failed, v.Get("stdout").Str()+v.Get("stderr").Str())
	if v.Get("status").IsFold("declined") {
		result.Status = string(failure.UserRejected)
	}
	t.scriptCall(id.Str(), "apply_patch", trace.Arguments(v.Get("changes")), result).Target = strings.Join(paths, "\n")
}

func (t *thread) legacyMCPCall(v jsontree.Value) {
	returned, problem := v.Get("result", "Ok"), v.Get("result", "Err")
	failed := problem.Exists() || returned.Get("isError").True()
	t.mcpCall(v.Get("call_id"), v.Get("invocation"), source.Flagged(failed, source.Content(problem.Or(mcpContent(returned)))))
}

func (t *thread) mcpCall(id, invocation jsontree.Value, result trace.Result) {
	if t.isOfScript(id, result.Status != trace.Success) {
		t.scriptCall(id.Str(), mcpName(invocation), trace.Arguments(invocation.Get("arguments")), result)
	}
}

func mcpName(v jsontree.Value) string {
	return "mcp__" + v.Get("server").Str() + "__" + v.Get("tool").Str()
}
