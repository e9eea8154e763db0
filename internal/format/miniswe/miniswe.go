// Package miniswe reads mini-swe-agent trajectories, versions 1 and 2.
package miniswe

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// Format is a mini-swe-agent trajectory.
var Format = source.Documents("mini-swe-agent", detect, decode)

func detect(v jsontree.Value) bool {
	return strings.HasPrefix(v.Get("trajectory_format").Str(), "mini-swe-agent")
}

// The agent's prose is reasoning that nobody is shown, so it yields no message.
func decode(b *source.Builder, v jsontree.Value) {
	b.Run.ID = v.Get("instance_id").Text()
	b.Run.Task, b.Run.Project = b.Run.ID, v.Get("info", "config", "environment", "cwd").Str()
	started := false
	for m := range v.Get("messages").Items() {
		extra, text := m.Get("extra"), ""
		// What the model was shown only repeats a recorded result.
		if !extra.Get("returncode").IsSet() || !extra.Get("raw_output").IsSet() {
			text = source.Content(m.Any("content", "output"))
		}
		b.At(m, extra.Get("timestamp").Or(extra.Get("response", "created")))
		switch role := strings.ToLower(m.Get("role").Str()); {
		// With the Responses API, a reply is the response itself, and neither it nor a result has a role.
		case role == "assistant" || m.Get("object").Is("response"):
			started = true
			reply(b, m, text)
		case role == "user" && !started:
			b.User(text)
		case role == "user" || role == "tool" || m.Get("type").Is("function_call_output"):
			observation(b, m, text)
		case role != "system" && role != "exit":
			b.Unknown("message", m.Get("type").Str(), m)
		}
	}
	end := b.End(trace.Detail{CutOff: !v.Get("info", "exit_status").IsFold("Submitted")})
	b.Totals(end, nil, source.Cost(v.Get("info", "model_stats", "instance_cost")))
}

func reply(b *source.Builder, m jsontree.Value, text string) {
	response := m.Get("extra", "response").Or(m)
	b.Reply()
	b.Model(response.Get("model").Str(), source.Usage(response.Get("usage"))).Cost = source.Cost(response.Get("usage", "cost").Or(m.Get("extra", "cost")))
	switch actions := m.Get("extra", "actions"); {
	case actions.IsSet():
		for action := range actions.Items() {
			b.Shell(action.Get("tool_call_id").Str(), "bash", action.Get("command").Str())
		}
	case !m.Get("tool_calls").IsEmpty():
		for call := range m.Get("tool_calls").Items() {
			b.Call(call.Get("id").Str(), "bash", trace.Arguments(call.Get("function", "arguments")))
		}
	default:
		if commands := fenced(text); len(commands) == 1 {
			b.Shell("", "bash", commands[0])
		}
	}
}

func fenced(text string) (commands []string) {
	for _, fence := range []string{"```bash", "```mswea_bash_command"} {
		for rest := text; ; {
			_, opened, found := strings.Cut(rest, fence)
			padding, body, _ := strings.Cut(opened, "\n")
			rest = opened
			if !found {
				break
			}
			if command, after, closed := strings.Cut(body, "\n```"); closed && strings.TrimSpace(padding) == "" {
				commands, rest = append(commands, strings.TrimSpace(command)), after
			}
		}
	}
	return commands
}

func observation(b *source.Builder, m jsontree.Value, text string) {
	extra, id := m.Get("extra"), m.Any("tool_call_id", "call_id").Str()
	code, rest, coded := source.NumberAfter(text, "<returncode>")
	output, wrapped := source.Between(rest, "<output>\n", "</output>")
	if !wrapped {
		output = strings.TrimPrefix(rest, "</returncode>")
	}
	if recorded, ok := extra.Get("returncode").Int(); ok {
		code, coded = int(recorded), true
		if raw := extra.Get("raw_output"); raw.IsSet() {
			output = raw.Text()
		}
	}
	switch problem := extra.Get("exception_info").Text(); {
	case extra.Get("interrupt_type").Is("FormatError") || strings.HasPrefix(text, "Please always provide EXACTLY ONE action"):
		b.Malformed(text)
	case extra.Get("interrupt_type").Is("UserRejection"):
		b.Answer(id, trace.Result{Status: string(failure.UserRejected), Error: text})
	case problem != "":
		b.Answer(id, trace.Result{Status: trace.Error, Error: problem, Output: output})
	case coded:
		b.Answer(id, source.Exited(code, output))
	case strings.HasPrefix(text, "The last command <command>"):
		b.Answer(id, trace.Result{Status: string(failure.Timeout), Error: "The command timed out and was killed."})
	default:
		// The submitted patch comes back with no code.
		b.Answer(id, source.Exited(0, text))
	}
}
