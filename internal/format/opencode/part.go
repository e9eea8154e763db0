package opencode

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

func replyPart(b *source.Builder, part jsontree.Value) {
	switch kind := part.Get("type"); {
	case kind.Is("tool"):
		toolCall(b, part)
	case kind.Is("text"):
		if !part.Get("synthetic").True() {
			b.Say(part.Get("text").Str())
		}
	case kind.Is("step-start"), kind.Is("step-finish"), kind.Is("reasoning"), kind.Is("patch"):
	default:
		b.Unknown("part", kind.Str(), part)
	}
}

func toolCall(b *source.Builder, part jsontree.Value) {
	id, state := part.Get("callID").Str(), part.Get("state")
	b.At(part, state.Get("time", "start"))
	b.Call(id, part.Get("tool").Str(), trace.Arguments(state.Get("input")))
	b.Time = trace.ParseTime(state.Get("time", "end"))
	switch status := state.Get("status"); {
	case status.IsFold("completed"):
		b.Answer(id, Completed(part.Get("tool"), state))
	case status.IsFold("error"):
		b.Answer(id, source.Flagged(true, state.Get("error").Text()))
	case status.IsFold("running"), status.IsFold("pending"):
		b.Answer(id, trace.Result{Status: trace.Running})
	default:
		b.Unread(source.OfType("result", status.Text()))
	}
}

// Completed reads a call that returned, as a command does whether it failed or not.
func Completed(tool, state jsontree.Value) trace.Result {
	output, _, _ := strings.Cut(state.Get("output").Text(), "\n\n"+trace.AdviceOpening)
	// Other notes on an MCP tool's result may be a proxy's, which the audit reads.
	if state.Get("metadata").Has("exit") {
		output = source.WithoutNote(output)
	}
	if code, exited := state.Get("metadata", "exit").Int(); exited {
		return source.Exited(int(code), output)
	}
	// A command that OpenCode ended has no exit code, and a note that says why.
	for _, tag := range []string{"shell_metadata>", "bash_metadata>"} {
		if noted, ended := strings.CutSuffix(strings.TrimSpace(output), "</"+tag); ended {
			printed, note, _ := strings.Cut(noted, "<"+tag)
			if strings.Contains(note, "timeout") {
				return trace.Result{Status: string(failure.Timeout), Output: printed, Error: strings.TrimSpace(note)}
			}
			return source.Flagged(true, printed+strings.TrimSpace(note))
		}
	}
	// OpenCode hands a call that it cannot parse to a tool of this name.
	return source.Flagged(tool.Is("invalid"), output)
}
