// Package atif reads the Agent Trajectory Interchange Format.
package atif

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/claudecode"
	"github.com/setback-dev/setback/internal/format/source"
)

const name = "atif"

// Format is an ATIF trajectory. References to other files are not followed.
var Format = source.Format{Name: name, Detect: detect, Open: open}

func detect(v jsontree.Value) bool { return strings.HasPrefix(v.Get("schema_version").Str(), "ATIF-") }

func open(f *source.File) source.Reader {
	return source.ReaderFunc(func(r jsontree.Record) bool {
		if !detect(r.Value) {
			return false
		}
		f.Later(r.Value, func(v jsontree.Value) []*source.Builder {
			return trajectory(v, cmp.Or(v.Any("trajectory_id", "session_id").Text(), f.Stem()), "")
		})
		return true
	})
}

func trajectory(v jsontree.Value, id, parent string) []*source.Builder {
	t := &steps{Builder: source.NewBuilder(name, id), model: v.Get("agent", "model_name").Str()}
	t.Run.Parent = parent
	for step := range v.Get("steps").Items() {
		if step.Get("is_copied_context").True() {
			continue
		}
		t.At(step, step.Get("timestamp"))
		t.Agent = ""
		if t.Run.Project == "" {
			t.Run.Project = step.Get("extra", "cwd").Str()
		}
		if step.Get("extra", "is_sidechain").True() {
			t.Agent = "sidechain"
		}
		if from := step.Get("source"); from.IsFold("user") {
			t.User(source.Content(step.Get("message")))
		} else if from.IsFold("agent") {
			t.agent(step)
		}
	}
	builders := []*source.Builder{t.Builder}
	for sub := range v.Get("subagent_trajectories").Items() {
		builders = append(builders, trajectory(sub, id+"/"+sub.Any("trajectory_id", "session_id").Text(), id)...)
	}
	for _, b := range builders {
		b.Run.Project = cmp.Or(t.Run.Project, b.Run.Project)
	}
	return builders
}

type steps struct {
	*source.Builder
	model string
	// The latest model call, and the prompt size by which a split reply is known.
	reply  *trace.Tokens
	prompt int64
}

func (t *steps) agent(step jsontree.Value) {
	t.usage(step)
	text := source.Content(step.Get("message"))
	results := step.Get("observation", "results")
	output := source.Content(results.First().Get("content"))
	if strings.HasPrefix(output, "Previous response had parsing errors:") {
		t.Malformed(output)
		return
	}
	if step.Get("tool_calls").IsEmpty() && !results.IsEmpty() {
		t.Unread("observation of a command written inside a message")
		return
	}
	t.Say(text)
	var unlinked, onScreen []string
	for call := range step.Get("tool_calls").Items() {
		id := call.Get("tool_call_id").Text()
		t.Call(id, call.Get("function_name").Str(), trace.Arguments(call.Get("arguments")))
		unlinked = append(unlinked, id)
	}
	for r := range results.Items() {
		id := r.Get("source_call_id").Text()
		// One terminal screen answers all of a step's keystrokes; it ends with the last.
		if id == "" && len(unlinked) > 0 {
			id, onScreen = unlinked[len(unlinked)-1], unlinked[:len(unlinked)-1]
		}
		if r != results.First() {
			output = source.Content(r.Get("content"))
		}
		t.Answer(id, result(output, r, step))
	}
	for _, id := range onScreen {
		t.Answer(id, trace.Result{Status: trace.Running})
	}
}

// usage counts a reply once, though some converters split it into steps that each repeat its usage.
func (t *steps) usage(step jsontree.Value) {
	metrics := step.Get("metrics")
	tokens := source.Usage(metrics)
	if tokens != nil && t.reply != nil && tokens.Input == t.prompt && metrics.Get("extra").Has("cache_creation_input_tokens") {
		t.reply.Output = tokens.Output
		return
	}
	t.Reply()
	if tokens != nil {
		t.reply, t.prompt = tokens, tokens.Input
	}
	t.Model(cmp.Or(step.Get("model_name").Str(), t.model), tokens).Cost = source.Cost(metrics.Get("cost_usd"))
}

// result applies each producer's own failure signal: the specification has none.
func result(output string, r, step jsontree.Value) trace.Result {
	text, marked := strings.CutSuffix(output, "[error] tool reported failure")
	if marked || step.Get("extra", "tool_result_is_error").True() || r.Get("extra").Any("is_error", "tool_result_is_error").True() {
		return claudecode.Failure(strings.TrimSpace(text))
	}
	const exited = "[The command completed with exit code "
	if at := strings.LastIndex(text, exited); at >= 0 {
		if code, _, ok := source.NumberAfter(text[at:], exited); ok {
			return source.Exited(code, text[:at])
		}
	}
	return trace.Result{Output: text}
}
