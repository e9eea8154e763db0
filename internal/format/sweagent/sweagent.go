// Package sweagent reads SWE-agent's .traj files.
package sweagent

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// Format is a SWE-agent trajectory.
var Format = source.Documents("swe-agent", detect, decode)

func detect(v jsontree.Value) bool {
	return v.Get("trajectory").First().Has("action", "observation") || v.Has("trajectory", "history", "info")
}

func decode(b *source.Builder, v jsontree.Value) {
	for m := range v.Get("history").Items() {
		if m.Get("role").IsFold("user") && !m.Get("is_demo").True() {
			b.Line = m.Line()
			b.User(source.Content(m.Get("content")))
			break
		}
	}
	// A step's state is that after its action.
	if first := v.Get("trajectory").First(); !strings.Contains(first.Get("action").Str(), "cd ") {
		b.Run.Project = first.Get("state").Unwrap().Get("working_dir").Str()
	}
	openFile := ""
	for step := range v.Get("trajectory").Items() {
		action := strings.TrimSpace(step.Get("action").Text())
		if action == "" {
			continue
		}
		b.Line = step.Line()
		b.Reply()
		output := strings.ReplaceAll(step.Get("observation").Text(), "\r\n", "\n")
		if shown, found := strings.CutPrefix(output, "[File: "); found {
			openFile, _, _ = strings.Cut(shown, " (")
		}
		addCall(b, action, openFile)
		seconds, _ := step.Get("execution_time").Float()
		if e := b.Answer("", result(output)); e != nil {
			e.Duration = trace.Milliseconds(seconds * 1000)
		}
	}
	stats := v.Get("info", "model_stats")
	end := b.End(trace.Detail{CutOff: !v.Get("info", "exit_status").IsFold("submitted")})
	b.Totals(end, &trace.Tokens{Input: stats.Get("tokens_sent").Count(), Output: stats.Get("tokens_received").Count()}, source.Cost(stats.Get("instance_cost")))
}

// addCall tells the harness's own commands from the shell's: every action is a command line.
func addCall(b *source.Builder, action, openFile string) {
	firstLine, _, _ := strings.Cut(action, "\n")
	words := append(strings.Fields(firstLine), "", "")
	tool, target := words[0], strings.Trim(words[1], `"'`)
	effect := trace.Read
	switch tool {
	case "open", "find_file", "search_dir", "search_file", "filemap", "submit":
	case "goto", "scroll_up", "scroll_down":
		target = openFile
	case "create":
		effect = trace.Idempotent
	case "edit", "insert":
		effect, target = trace.Idempotent, openFile
	case "str_replace_editor":
		target = strings.Trim(words[2], `"'`)
		if words[1] != "view" {
			effect = trace.Idempotent
		}
	default:
		b.Shell("", "bash", action)
		return
	}
	call := b.Call("", tool, `{"action":`+jsontree.Quote(trace.Clip(action))+"}")
	call.Effect, call.Target = effect, target
}

// result knows the harness's fixed phrases. There is no exit code and no flag.
func result(output string) trace.Result {
	head := strings.TrimSpace(output[:min(len(output), 300)])
	switch {
	case strings.HasPrefix(head, "Your proposed edit has introduced new syntax error"):
		return trace.Result{Status: string(failure.CheckFailed), Error: output}
	case strings.HasPrefix(head, "The command '") && strings.Contains(output, "was cancelled because it took more than"),
		strings.HasPrefix(head, "EXECUTION TIMED OUT"):
		return trace.Result{Status: string(failure.Timeout), Error: output}
	case source.HasAnyPrefix(head, "No replacement was performed", "Your edit was not applied", "No file open", "The path ", "Invalid `"),
		source.HasAnyPrefix(head, "File ", "Directory ") && strings.HasSuffix(head, " not found"):
		return source.Flagged(true, output)
	}
	return trace.Result{Output: output}
}
