package codex

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// exec reads one line of codex exec --json.
func (t *thread) exec(kind string, v jsontree.Value) {
	switch kind {
	case "turn.started":
		clear(t.open)
	case "turn.completed":
		end := t.End(trace.Detail{})
		if total := source.Usage(v.Get("usage")); total != nil {
			end.Tokens = t.growth(*total)
		}
	case "turn.failed":
		t.GivesUp("", v.Get("error", "message").Str(), 0)
		t.End(trace.Detail{CutOff: true})
	case "error":
		t.execError(v.Get("message").Str())
	case "item.started", "item.completed":
		t.execItem(v.Get("item"), kind == "item.completed")
	case "item.updated":
	default:
		t.Unknown("record", kind, v)
	}
}

// execError reads a provider's failure: "Reconnecting... 1/5 (cause)" while Codex retries, and the bare cause when it gives up.
func (t *thread) execError(message string) {
	attempt, rest, retries := source.NumberAfter(message, "Reconnecting... ")
	if !retries {
		t.GivesUp("", message, 0)
		return
	}
	limit, _, _ := source.NumberAfter(rest, "/")
	cause, _ := source.Between(rest, "(", ")")
	t.ModelFailure("", trace.Error, cause)
	t.Retries(int64(attempt), int64(limit))
	t.reconnecting = true
}

func (t *thread) execItem(item jsontree.Value, completed bool) {
	id, kind := item.Get("id").Str(), item.Any("type", "item_type").Str()
	if t.reconnecting && kind != "error" {
		// A stream has no record of a reply, but an item shows that one came.
		t.Model("", nil)
		t.reconnecting = false
	}
	switch kind {
	case "agent_message", "assistant_message":
		if completed {
			t.Say(item.Get("text").Str())
		}
		return
	case "reasoning", "todo_list", "error":
		return
	}
	if _, started := t.open[id]; !started && !t.startItem(id, kind, item) {
		if completed {
			t.Unknown("item", kind, item)
		}
		return
	}
	t.open[id] = false
	if completed {
		t.Reply()
		t.Answer(id, itemResult(item, item.Get("aggregated_output").Or(item.Get("error", "message")).Or(mcpContent(item.Get("result")))))
	}
}

func (t *thread) startItem(id, kind string, item jsontree.Value) (isCall bool) {
	switch kind {
	case "command_execution":
		// A server may run until Codex exits, and then its item never completes.
		t.Shell(id, "shell", item.Get("command").Str()).Result = &trace.Result{Status: trace.Running}
	case "file_change":
		var paths []string
		for change := range item.Get("changes").Items() {
			paths = append(paths, change.Get("path").Str())
		}
		t.Call(id, "apply_patch", "").Target = strings.Join(paths, "\n")
	case "web_search":
		t.Call(id, kind, `{"query":`+jsontree.Quote(item.Get("query").Str())+"}")
	case "mcp_tool_call":
		t.Call(id, mcpName(item), trace.Arguments(item.Get("arguments")))
	case "collab_tool_call":
		t.Call(id, item.Get("tool").Str(), trace.Arguments(item.Get("prompt")))
	default:
		return false
	}
	return true
}
