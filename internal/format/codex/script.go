package codex

import (
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// script is a call in code mode: JavaScript that calls the tools. It is no call of its own
// unless it stands for one. The calls that it made are read from their items, and
// those that left no item from its text.
type script struct {
	// id is that of the call whose output comes next: the script's own, or a wait for it.
	id   string
	code string
	// cell names a script that has yielded and goes on.
	cell    string
	line    int
	start   time.Time
	printed []string

	// items has the tool of each call that has left an item.
	items      []string
	itemFailed bool
}

// slowCommand was still running when its script ended. Its item comes when it exits.
type slowCommand struct {
	line   string
	result *trace.Result
}

// Beyond this many, the oldest scripts and commands will never end, and are not worth the search.
const maxUnfinished = 64

// scriptCall adds a call from its item.
func (t *thread) scriptCall(id, tool, arguments string, result trace.Result) *trace.Call {
	end := t.Time
	if n := len(t.scripts); n > 0 {
		s := t.scripts[n-1]
		s.items, s.itemFailed = append(s.items, tool), s.itemFailed || result.Status != trace.Success
		t.Time = s.start
	}
	call := t.Call(id, tool, arguments)
	t.Time = end
	t.Answer(id, result)
	return call
}

func (t *thread) endSlowCommand(line string, result trace.Result) bool {
	at := slices.IndexFunc(t.slow, func(c slowCommand) bool { return c.line == line })
	if at < 0 {
		return false
	}
	// The command may be a new one of the same text.
	if n := len(t.scripts); n > 0 && t.scripts[n-1].runs(line) {
		return false
	}
	if !t.isInterrupting() {
		result.Output, result.Error = trace.ClipOutput(result.Output), trace.Clip(result.Error)
		*t.slow[at].result = result
	}
	t.slow = slices.Delete(t.slow, at, at+1)
	return true
}

func (s *script) runs(line string) bool {
	return slices.ContainsFunc(invocations(s.code), func(i invocation) bool { return i.command() == line })
}

// isInterrupting reports whether a script is sending Ctrl-C.
func (t *thread) isInterrupting() bool {
	return slices.ContainsFunc(t.scripts, func(s *script) bool {
		return strings.Contains(s.code, `\u0003`) || strings.Contains(s.code, `\x03`)
	})
}

// resumeScript reports whether a call to wait is for a script.
func (t *thread) resumeScript(id, cell string) bool {
	at := slices.IndexFunc(t.scripts, func(s *script) bool { return s.cell != "" && s.cell == cell })
	if at >= 0 {
		t.scripts[at].id = id
	}
	return at >= 0
}

// scriptOutput reports whether the output is a script's.
func (t *thread) scriptOutput(id string, v jsontree.Value) bool {
	at := slices.IndexFunc(t.scripts, func(s *script) bool { return s.id == id })
	if at < 0 {
		return false
	}
	s := t.scripts[at]
	head, first, _ := strings.Cut(v.First().Get("text").Or(v).Str(), "\nOutput:\n")
	state, _, _ := strings.Cut(head, "\n")
	if state == "Script completed" && t.paginated && s.allLeftItems() {
		t.scripts = slices.Delete(t.scripts, at, at+1)
		return true
	}
	s.keepPrinted(first, v)
	if cell, yielded := strings.CutPrefix(state, "Script running with cell ID "); yielded {
		s.cell = cell
		return true
	}
	t.scripts = slices.Delete(t.scripts, at, at+1)
	switch state {
	case "Script completed":
		t.scriptCompleted(s)
	case "Script terminated":
		t.scriptAbandoned(s)
	case "Script failed":
		printed := strings.Join(s.printed, "\n")
		const mark = "Script error:\n"
		t.scriptFailed(s, strings.TrimPrefix(printed[max(strings.LastIndex(printed, mark), 0):], mark))
	default:
		// Codex did not run it, or the person interrupted it.
		if strings.HasPrefix(state, "Script ") {
			t.Unread("script result of an unknown shape")
			break
		}
		t.scriptFailed(s, head)
	}
	return true
}

func (s *script) keepPrinted(first string, output jsontree.Value) {
	if first != "" {
		s.printed = append(s.printed, first)
	}
	isHead := true
	for block := range output.Items() {
		if !isHead {
			s.printed = append(s.printed, source.Content(block))
		}
		isHead = false
	}
}

// allLeftItems is a quick test that spares most scripts the reading of their text.
func (s *script) allLeftItems() bool {
	return len(s.items) > 0 && len(s.items) >= strings.Count(s.code, "tools.")
}

// withoutItems returns the calls in the script's text that no item accounts for.
func (s *script) withoutItems() []invocation {
	items := slices.Clone(s.items)
	return slices.DeleteFunc(invocations(s.code), func(i invocation) bool {
		at := slices.IndexFunc(items, i.is)
		if at >= 0 {
			items = slices.Delete(items, at, at+1)
		}
		return at >= 0
	})
}

// textCall adds a call that only the script's text shows, at the script's line and time.
func (t *thread) textCall(s *script, i invocation, result trace.Result) *trace.Call {
	line, end := t.Line, t.Time
	t.Line, t.Time = s.line, s.start
	call := t.Call(s.id, i.tool, i.arguments)
	t.Line, t.Time = line, end
	t.Answer(s.id, result)
	return call
}

// whole is the script itself as a call.
func (s *script) whole() invocation {
	return invocation{"exec", `{"code":` + jsontree.Quote(trace.Clip(s.code)) + "}"}
}

// scriptFailed blames the first call that left no item, since a call that is refused throws.
func (t *thread) scriptFailed(s *script, cause string) {
	blamed, rest := s.whole(), s.withoutItems()
	if all := invocations(s.code); len(rest) == 0 && len(all) > 0 && source.HasAnyPrefix(cause, commandDenied, toolDenied) {
		// The call is in a loop, and has run before.
		rest = all[len(all)-1:]
	}
	switch {
	case source.HasAnyPrefix(cause, "SyntaxError", "ReferenceError", "TypeError", "RangeError"):
	case s.itemFailed && (len(rest) == 0 || !source.HasAnyPrefix(cause, refusals...)):
		// The script only passes that failure on.
		return
	case len(rest) > 0:
		blamed = rest[0]
		if at := slices.IndexFunc(rest, func(i invocation) bool { return strings.HasPrefix(cause, i.tool) }); at >= 0 {
			blamed = rest[at]
		}
	}
	if blamed.arguments == "" {
		blamed.arguments = s.whole().arguments
	}
	t.textCall(s, blamed, source.Flagged(true, cause))
}

func (t *thread) scriptCompleted(s *script) {
	rest := s.withoutItems()
	switch {
	case len(rest) == 0 && len(s.items) == 0:
		t.textCall(s, s.whole(), trace.Result{Output: strings.Join(s.printed, "\n")})
	case len(rest) == 0:
	case t.paginated:
		t.callsBesideItems(s, rest)
	default:
		t.callsFromText(s, rest)
	}
}

// callsBesideItems is for a rollout in which a command without an item has not ended, or is in a branch that was not taken.
func (t *thread) callsBesideItems(s *script, rest []invocation) {
	for _, i := range rest {
		switch line := i.command(); {
		case i.tool == "write_stdin", i.tool == "apply_patch", strings.HasPrefix(i.tool, "mcp__"):
		case !i.isCommand():
			result := trace.Result{Status: trace.Success}
			if len(rest)+len(s.items) == 1 {
				result.Output = strings.Join(s.printed, "\n")
			}
			t.textCall(s, i, result)
		case line != "" && !isConditional(s.code):
			call := t.textCall(s, i, trace.Result{Status: trace.Running})
			t.slow = append(t.slow[max(len(t.slow)-maxUnfinished, 0):], slowCommand{line, call.Result})
		}
	}
}

// callsFromText is for a rollout that keeps no items of commands, where all that is known of one is what the script printed.
func (t *thread) callsFromText(s *script, rest []invocation) {
	// Patches and MCP calls do have records, and what is printed of them comes in its place.
	printed := s.printed[min(len(s.items), max(len(s.printed)-len(rest), 0)):]
	switch {
	case len(rest) == 1 && (rest[0].arguments != "" || len(printed) <= 1):
		t.printedCall(s, rest[0], strings.Join(printed, "\n"))
	case len(rest) == len(printed) && !isConditional(s.code):
		for n, i := range rest {
			t.printedCall(s, i, printed[n])
		}
	default:
		t.Run.Gap(unprintedExitCodes)
		t.textCall(s, merged(s, rest), trace.Result{Output: strings.Join(printed, "\n")})
	}
}

const unprintedExitCodes = "how some commands ended: their scripts did not print the exit codes"

// merged is one call for several whose outputs cannot be told apart.
func merged(s *script, calls []invocation) invocation {
	var lines []string
	for _, i := range calls {
		if i.isCommand() {
			lines = append(lines, i.command())
		}
	}
	if len(lines) == 0 || slices.Contains(lines, "") {
		return s.whole()
	}
	return invocation{"exec_command", `{"cmd":` + jsontree.Quote(trace.Clip(strings.Join(lines, "\n"))) + "}"}
}

func (t *thread) printedCall(s *script, i invocation, printed string) {
	result, process := trace.Result{Output: printed}, ""
	if i.isCommand() || i.tool == "write_stdin" {
		result, process = printedResult(printed)
	}
	if i.isCommand() && result.Status == "" {
		t.Run.Gap(unprintedExitCodes)
	}
	if i.tool == "write_stdin" {
		t.noteInterrupt(i.arguments)
	}
	t.follow(t.textCall(s, i, result), process)
}

// printedResult reads a command's result, which a script may print whole or in part.
func printedResult(printed string) (result trace.Result, process string) {
	if strings.HasPrefix(printed, "Exit code: ") {
		return parseOutput(printed)
	}
	v := jsontree.Parse(printed)
	if code, exited := v.Get("exit_code").Int(); exited {
		return source.Exited(int(code), v.Get("output").Str()), ""
	}
	if v.Has("session_id", "output") {
		return trace.Result{Status: trace.Running, Output: v.Get("output").Str()}, v.Get("session_id").Text()
	}
	return trace.Result{Output: printed}, ""
}

// scriptAbandoned adds what a script that never ended was waiting for.
func (t *thread) scriptAbandoned(s *script) {
	if rest := s.withoutItems(); len(rest) > 0 {
		t.textCall(s, rest[0], trace.Result{Status: trace.Running})
	}
}

// abandonScripts gives up on all but the latest few.
func (t *thread) abandonScripts(keep int) {
	n := max(len(t.scripts)-keep, 0)
	for _, s := range t.scripts[:n] {
		t.scriptAbandoned(s)
	}
	t.scripts = slices.Delete(t.scripts, 0, n)
}
