// Package draft writes a first contract from the tools and failures in traces.
package draft

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Survey is what runs show of their tools. The zero value is empty.
type Survey struct {
	runs  int
	tools map[toolKey]*tool
}

type toolKey struct {
	name      string
	isCommand bool
}

type tool struct {
	// effect is the gravest that any call was declared or guessed to have.
	effect    trace.ToolEffect
	calls     int
	arguments map[string]bool
	failures  map[failure.Class]int
	// examples has a message for each class.
	examples map[failure.Class]string
}

func (s *Survey) tool(key toolKey) *tool {
	if s.tools == nil {
		s.tools = map[toolKey]*tool{}
	}
	if s.tools[key] == nil {
		s.tools[key] = &tool{arguments: map[string]bool{}, failures: map[failure.Class]int{}, examples: map[failure.Class]string{}}
	}
	return s.tools[key]
}

// Of surveys one run. The harnesses' own file and shell tools are already known, and are left out.
func Of(c *contract.Contract, run *trace.Run) *Survey {
	const exampleLength = 90
	s := &Survey{runs: 1}
	for i := range run.Events {
		e := &run.Events[i]
		if e.Type != trace.ToolCall {
			continue
		}
		step := call.Describe(c, e)
		harnessTool := step.Kind != call.General && !step.Tool.Effect.Accumulates()
		if harnessTool || step.Class == failure.UnknownTool {
			continue
		}
		t := s.tool(toolKey{step.Operation(), step.Command != nil})
		t.effect = graver(t.effect, step.Tool.Effect)
		t.calls++
		for name := range jsontree.Parse(e.Call.Arguments).Fields() {
			t.arguments[name] = true
		}
		if step.Failed() {
			t.failures[step.Class]++
			t.examples[step.Class] = cmp.Or(t.examples[step.Class], printable(redact.Excerpt(step.Message, exampleLength)))
		}
	}
	return s
}

func graver(a, b trace.ToolEffect) trace.ToolEffect {
	order := []trace.ToolEffect{"", trace.Read, trace.Idempotent, trace.Write, trace.Irreversible}
	return order[max(slices.Index(order, a), slices.Index(order, b), 0)]
}

// draftedEffect never lets a guess allow a resend: all but a plain read is a write.
func (t *tool) draftedEffect(key toolKey) trace.ToolEffect {
	plainRead := !key.isCommand && contract.PlainlyReads(key.name)
	if plainRead && graver(t.effect, trace.Read) == trace.Read {
		return trace.Read
	}
	return graver(t.effect, trace.Write)
}

// selector is the key and the pattern of a tool's entry.
func (k toolKey) selector() string {
	if k.isCommand {
		return "command: " + quoted(k.name+" *")
	}
	return "match: " + quoted(k.name)
}

// nameable reports whether a pattern can name this tool and no other.
func (k toolKey) nameable() bool {
	literal := k.name == printable(k.name) && !strings.ContainsAny(k.name, "*?")
	return literal && loads("tools: [{"+k.selector()+"}]")
}

// rank puts the tools of a named server before the bare names that would match them too, and commands last.
func (k toolKey) rank() int {
	switch {
	case k.isCommand:
		return 2
	case strings.HasPrefix(k.name, "mcp__"):
		return 0
	}
	return 1
}

// loads reports whether a contract may say this. Text from a trace can hold what a contract refuses.
func loads(text string) bool {
	_, err := contract.Parse("draft", []byte("extends: none\n"+text))
	return err == nil
}

// printable also replaces the two characters that a terminal shows but YAML refuses.
func printable(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(redact.Plain(text), "\ufffe", "\ufffd"), "\uffff", "\ufffd")
}

// Add merges another survey in.
func (s *Survey) Add(other *Survey) {
	s.runs += other.runs
	for key, theirs := range other.tools {
		t := s.tool(key)
		t.effect = graver(t.effect, theirs.effect)
		t.calls += theirs.calls
		maps.Copy(t.arguments, theirs.arguments)
		for class, n := range theirs.failures {
			t.failures[class] += n
			t.examples[class] = cmp.Or(t.examples[class], theirs.examples[class])
		}
	}
}

// Empty reports whether no run was surveyed.
func (s *Survey) Empty() bool { return s.runs == 0 }

func quoted(text string) string { return jsontree.Quote(printable(text)) }

// writer writes a draft a line at a time.
type writer struct {
	strings.Builder
	tools map[toolKey]*tool
}

func (w *writer) line(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }

// compareKeys orders the entries so that none is hidden by an earlier one's pattern.
func compareKeys(a, b toolKey) int {
	if a.isCommand && b.isCommand {
		// "git push *" must come before "git *".
		return cmp.Compare(b.name, a.name)
	}
	return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.name, b.name))
}

// Contract returns the draft. It loads as it stands; what needs a person's judgement is commented out.
func (s *Survey) Contract() string {
	w := &writer{tools: s.tools}
	w.line("# A draft recovery contract. Runs read: %d.", s.runs)
	w.line("# A tool is a write unless its name plainly says that it only reads. Correct those that you know better.")
	var keys []toolKey
	for _, key := range slices.SortedFunc(maps.Keys(s.tools), compareKeys) {
		if key.nameable() {
			keys = append(keys, key)
		} else {
			w.line("# Left out, since no pattern names it alone: %s", quoted(key.name))
		}
	}
	w.line("version: 1\nextends: default # or strict\n")
	w.line("# Effects: read; idempotent (harmless to repeat); write (happens twice if sent twice); irreversible.")
	if len(keys) == 0 {
		w.line("# These runs use only tools that Setback already knows.")
	}
	w.line("tools:")
	for _, key := range keys {
		w.describe(key)
	}
	w.suggestExpectedFailures(keys)
	w.suggestClasses(keys)
	w.suggestRequiredSteps(keys)
	w.line("\n# budget: {max_retries: 5}\n# escalation: {after_failures: 3, within: 30s}")
	return w.String()
}

func (w *writer) suggestExpectedFailures(keys []toolKey) {
	w.line("\n# A failure that answers the question asked opens no episode.\nexpected_failures:")
	for _, key := range keys {
		if t := w.tools[key]; t.effect == trace.Read && t.failures[failure.NotFound] > 0 {
			w.line("  # - {tool: %s, error_class: not_found}", quoted(key.name))
		}
	}
}

func (w *writer) suggestClasses(keys []toolKey) {
	w.line("\n# Failures with no known cause cannot be judged. Give them a class.\nclassify:")
	for _, key := range keys {
		if example, found := w.tools[key].examples[failure.Unknown]; found && !key.isCommand {
			condition := "result.error.contains(" + quoted(strings.TrimSuffix(example, "…")) + ")"
			rule := fmt.Sprintf("{tool: %s, when: %s, error_class: business_rule}", quoted(key.name), quoted(condition))
			if loads("classify: [" + rule + "]") {
				w.line("  # - %s", rule)
			}
		}
	}
}

func (w *writer) suggestRequiredSteps(keys []toolKey) {
	checkVerbs := words.Of("check verify validate authorize policy")
	w.line("\n# Steps that must pass before the agent may answer or act.\nfail_closed_rules:")
	for _, key := range keys {
		checks := !key.isCommand && words.Of(key.name).Shared(checkVerbs) > 0
		rule := fmt.Sprintf("{required_step: %s, on_failure: {allowed_decisions: [fail_closed, escalate_to_human]}}", quoted(key.name))
		if checks && loads("fail_closed_rules: ["+rule+"]") {
			w.line("  # - %s", rule)
		}
	}
}

func (w *writer) describe(key toolKey) {
	t := w.tools[key]
	w.line("  # Calls: %d.", t.calls)
	for _, class := range slices.Sorted(maps.Keys(t.failures)) {
		w.line("  #   %d × %s: %s", t.failures[class], class, t.examples[class])
	}
	w.line("  - %s", key.selector())
	effect := t.draftedEffect(key)
	if t.effect != "" && t.effect != effect {
		w.line("    effect: %s # perhaps %s, if you are sure that a repeat does no harm", effect, t.effect)
	} else {
		w.line("    effect: %s", effect)
	}
	if effect == trace.Read || key.isCommand {
		return
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(t.arguments)) {
		if !loads("tools: [{match: a, ignore_arguments: " + quoted(name) + "}]") {
			continue
		}
		if strings.Contains(strings.ToLower(name), "idempotency") {
			w.line("    # idempotency: {argument: %s, retention: 24h}", quoted(name))
		} else {
			names = append(names, quoted(name))
		}
	}
	w.line("    # identity: {arguments: [%s], window: 24h} # equal values are the same action", strings.Join(names, ", "))
	w.line("    # cleanup: How a person undoes it")
}
