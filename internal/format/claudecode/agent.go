package claudecode

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/format/source"
)

// agent reads the lines of one agent.
type agent struct {
	*source.Builder
	// id is "" for the main agent.
	id string
	// replies maps a message id to its model call: one reply is split over several lines.
	replies    map[string]int
	model      string
	background *source.Background
	// used and spent are the sums of what a stream's closing records say.
	used  trace.Tokens
	spent float64
}

func (a *agent) read(kind, line jsontree.Value) error {
	a.At(line, line.Any("timestamp", "written_at"))
	switch {
	case kind.Is("assistant"):
		a.assistant(line)
	case kind.Is("user"):
		a.user(line)
	case kind.Is("attachment"):
		a.attachment(line.Get("attachment"))
	case kind.Is("system"):
		a.system(line)
	case kind.Is("result"):
		a.closing(line)
	default:
		a.Unknown("record", kind.Str(), line)
	}
	return a.Err()
}

func (a *agent) system(line jsontree.Value) {
	switch kind := line.Get("subtype"); {
	case kind.Is("init"):
		a.Run.Lineage.Stream = true
	case kind.Is("api_error"), kind.Is("api_retry"):
		a.harnessRetry(line)
	case kind.Is("task_notification"):
		a.taskEnded(line.Get("task_id").Str(), line.Get("status").Str(), line.Get("summary").Str())
	}
}

// harnessRetry records a model failure that the harness judged transient, with the limit that it applies.
func (a *agent) harnessRetry(line jsontree.Value) {
	cause, status := line.Get("error"), trace.Error
	code := cause.Get("status").Or(line.Get("error_status")).Count()
	// With no status there was no reply: the connection failed.
	if code == 0 && (cause.IsEmpty() || cause.Is("unknown") || cause.Any("cause", "connection").IsSet()) {
		status = string(failure.TransientInfrastructure)
	}
	a.ModelFailure(a.model, status, cause.Get("message").Or(cause).Text()).Call.Result.HTTPStatus = int(code)
	a.Retries(line.Any("retryAttempt", "attempt").Count(), line.Any("maxRetries", "max_retries").Count())
}

// closing reads the record that ends a turn of a stream. Its subtype says only that the loop ended.
func (a *agent) closing(line jsontree.Value) {
	end := trace.Detail{CutOff: strings.HasPrefix(line.Get("subtype").Str(), "error")}
	switch {
	case line.Get("stop_reason").Is("tool_deferred"):
		end.Status = failure.StatusWaiting
	case line.Get("is_error").True() && !end.CutOff:
		a.GivesUp(a.model, line.Get("result").Str(), line.Get("api_error_status").Count())
		end.CutOff = true
	}
	a.used.Add(source.Usage(line.Get("usage")))
	// After a resume the total cost is the whole session's.
	recent := line.Get("model_usage_since_last_result")
	for _, model := range recent.Fields() {
		cost, _ := model.Get("costUSD").Float()
		a.spent += cost
	}
	if !recent.Exists() {
		a.spent, _ = line.Get("total_cost_usd").Float()
	}
	a.Totals(a.End(end), &a.used, &a.spent)
}

func (a *agent) assistant(line jsontree.Value) {
	message := line.Get("message")
	content, synthetic := message.Get("content"), message.Get("model").Is("<synthetic>")
	switch {
	case line.Any("isApiErrorMessage", "is_api_error_message").True(), synthetic && line.Get("error").IsSet():
		a.origin(line)
		a.GivesUp(a.model, source.Content(content), line.Any("apiErrorStatus", "api_error_status").Count())
		return
	case synthetic:
		return
	case !content.Exists():
		a.Unread(source.OfType("message", ""))
		return
	}
	id, usage := message.Get("id").Str(), source.Usage(message.Get("usage"))
	if at, seen := a.replies[id]; seen && words.HasDigit(id) {
		a.Run.Events[at].Tokens = cmp.Or(usage, a.Run.Events[at].Tokens)
	} else {
		a.setModel(message.Get("model"))
		a.origin(line)
		a.Reply()
		a.Model(a.model, usage)
		a.replies[id] = len(a.Run.Events) - 1
	}
	a.Say(content.Str())
	for block := range content.Items() {
		a.replyBlock(block)
	}
}

// setModel also names the calls that failed before the first reply, whose records have no model.
func (a *agent) setModel(model jsontree.Value) {
	if model.Is(a.model) {
		return
	}
	a.model = model.Str()
	if len(a.replies) > 0 {
		return
	}
	for i := range a.Run.Events {
		if e := &a.Run.Events[i]; e.Type == trace.ModelCall {
			e.Call.Name = a.model
		}
	}
}

func (a *agent) origin(line jsontree.Value) {
	if id, ok := source.UUID(line.Get("uuid")); ok {
		a.Origin(id)
	}
}

func (a *agent) replyBlock(block jsontree.Value) {
	switch kind := block.Get("type"); {
	case kind.Is("text"):
		a.Say(block.Get("text").Str())
	case kind.Is("tool_use"), kind.Is("server_tool_use"), kind.Is("mcp_tool_use"):
		call := a.Call(block.Get("id").Str(), block.Get("name").Str(), trace.Arguments(block.Get("input")))
		if asksPerson(call.Name) {
			source.Await(call)
		}
	case kind.Is("thinking"):
	case strings.HasSuffix(kind.Str(), "tool_result"):
		// The provider ran this tool, and gives its result in the same reply.
		content := block.Get("content")
		failed := block.Get("is_error").True() || content.Has("error_code")
		a.Answer(block.Get("tool_use_id").Str(), source.Flagged(failed, source.Content(content.Get("error_code").Or(content))))
	default:
		a.Unknown("content part", kind.Str(), block)
	}
}

func asksPerson(tool string) bool { return tool == "AskUserQuestion" || tool == "ExitPlanMode" }

func (a *agent) user(line jsontree.Value) {
	content, answered := line.Get("message", "content"), false
	for block := range content.Items() {
		if kind := block.Get("type"); kind.Is("tool_result") {
			answered = true
			a.toolResult(block, line)
		} else if !kind.Is("text") {
			a.Unknown("content part", kind.Str(), block)
		}
	}
	switch {
	case !content.Exists():
		a.Unread(source.OfType("message", ""))
	case answered, line.Get("isCompactSummary").True():
	default:
		a.prompt(content, !line.Any("isMeta", "isSynthetic").True())
	}
}

// attachment reads what arrived while the agent worked. Other attachments are context that the harness adds.
func (a *agent) attachment(v jsontree.Value) {
	switch kind := v.Get("type"); {
	case kind.Is("queued_command"):
		mode := v.Get("commandMode")
		a.prompt(v.Get("prompt"), (mode.Is("prompt") || !mode.IsSet()) && !v.Get("isMeta").True())
	case kind.Is("hook_success") && v.Get("hookEvent").Is("PreToolUse"):
		if answer := v.Get("stdout").Unwrap().Get("hookSpecificOutput"); answer.Get("permissionDecision").Is("ask") {
			a.Asked(v.Get("toolUseID").Str(), answer.Get("permissionDecisionReason").Str())
		}
	}
}

// prompt reads what is sent in the person's name, much of which is the harness's.
func (a *agent) prompt(content jsontree.Value, mayBeTyped bool) {
	switch text := source.Content(content); {
	case strings.HasPrefix(text, "<task-notification>"):
		for notice := range strings.SplitSeq(text, "</task-notification>") {
			a.taskEnded(element(notice, "task-id"), element(notice, "status"), element(notice, "summary"))
		}
	case strings.HasPrefix(text, "Stop hook feedback:"):
		a.StopBlocked(text)
	case !mayBeTyped:
	case strings.HasPrefix(text, "[Request interrupted by user"):
		a.End(trace.Detail{CutOff: true})
	case !source.HasAnyPrefix(text, "<command-name>", "<command-message>", "<local-command-", "<bash-std"):
		a.User(text)
	}
}

// element returns the text of the first element with this tag.
func element(text, tag string) string {
	_, rest, _ := strings.Cut(text, "<"+tag+">")
	inside, _, _ := strings.Cut(rest, "</"+tag+">")
	return inside
}
