package format_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
)

// tallyOf shows a run's id, the ids of its calls and its input tokens.
func tallyOf(run *trace.Run) string {
	calls, tokens := "", int64(0)
	for _, e := range run.Events {
		if e.Type == trace.ToolCall {
			calls += e.ID
		}
		if e.Tokens != nil {
			tokens += e.Tokens.Input
		}
	}
	return fmt.Sprint(run.ID, " ", calls, " ", tokens)
}

func collect(t *testing.T, opts format.Options, weight int, files ...string) (runs []string, tally format.Tally) {
	t.Helper()
	folder := t.TempDir()
	for i, text := range files {
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".jsonl")), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	opts.Paths = append(opts.Paths, folder)
	var c format.Collection[string]
	defer c.Close()
	tally, err := c.Read(t.Context(), opts, tallyOf, func(string) (int, bool) { return weight, true })
	if err == nil {
		err = c.Each(func(run string) error { runs = append(runs, run); return nil })
	}
	if err != nil || len(tally.Errors) > 0 {
		t.Fatal(err, tally.Errors)
	}
	slices.Sort(runs)
	return runs, tally
}

// Each of these writes a session with a reply of 100 input tokens, and a call, for each letter.

func claudeSession(id, calls, fields string) (text string) {
	uuid := func(c rune) string { return `"` + strings.Repeat(string(c), 36) + `"` }
	for _, c := range calls {
		text += fmt.Sprintf(`{"type":"assistant","sessionId":%q,"uuid":%s,"parentUuid":%s,%s"message":{"usage":{"input_tokens":100},"content":[{"type":"tool_use","id":"%c"}]}}`+"\n",
			id, uuid(c), uuid(c-1), fields, c)
	}
	return text
}

func codexSession(metas, calls string, before int) string {
	lines := []string{metas}
	for i, c := range calls {
		total := fmt.Sprintf(`"type":"token_count","info":{"total_token_usage":{"input_tokens":%d},"last_token_usage":{"input_tokens":100}}`, before+100*(i+1))
		lines = append(lines, codexLine("event_msg", `"type":"task_started","turn_id":"`+string(c)+`"`), codexCall(string(c), "t", "{}"), codexLine("event_msg", total))
	}
	return strings.Join(lines, "\n")
}

func codexMeta(id, fields string) string {
	return codexLine("session_meta", `"id":"`+id+`"`+fields) + "\n"
}

func codexStream(total int) string {
	return fmt.Sprintf(`{"type":"thread.started","thread_id":"p"}
{"type":"item.completed","item":{"id":"i","type":"command_execution","command":"ls"}}
{"type":"turn.completed","usage":{"input_tokens":%d}}
`, total)
}

func piSession(id, calls, fields string) string {
	text := `{"type":"session","version":3,"timestamp":1,"id":"` + id + `"` + fields + "}\n"
	for _, c := range calls {
		text += fmt.Sprintf(`{"type":"message","message":{"role":"assistant","timestamp":%d,"usage":{"input":100},"content":[{"type":"toolCall","id":"%c"}]}}`+"\n", c, c)
	}
	return text
}

func openCodeSession(id, calls, title string) string {
	var messages []string
	for _, c := range calls {
		messages = append(messages, fmt.Sprintf(`{"info":{"time":{"created":%d},"tokens":{"input":100}},"parts":[{"type":"tool","callID":"%c"}]}`, c, c))
	}
	return fmt.Sprintf(`{"info":{"id":%q,"title":%q},"messages":[%s]}`, id, title, strings.Join(messages, ","))
}

func TestEachCallAndTokenCountsOnce(t *testing.T) {
	parent, fork := codexMeta("p", ""), codexMeta("f", `,"forked_from_id":"p"`)
	for name, c := range map[string]struct{ files, want []string }{
		"snapshots":         {[]string{claudeSession("s", "a", ""), claudeSession("s", "ab", "")}, []string{"s ab 200"}},
		"a whole copy":      {[]string{claudeSession("s", "ab", ""), claudeSession("t", "abc", "")}, []string{"t abc 300"}},
		"a fork":            {[]string{claudeSession("s", "abcd", ""), claudeSession("t", "abx", "")}, []string{"s abcd 400", "t x 100"}},
		"separate sessions": {[]string{claudeSession("s", "ab", "") + claudeSession("t", "xy", "")}, []string{"s ab 200", "t xy 200"}},
		"a resume":          {[]string{claudeSession("s", "ab", "") + `{"type":"mode","sessionId":"t"}` + "\n" + claudeSession("t", "cd", "")}, []string{"t abcd 400"}},
		"a side question": {
			[]string{claudeSession("s", "ab", ""), claudeSession("s", "abx", `"isSidechain":true,"agentId":"q",`)}, []string{"s ab 200", "s/q x 100"},
		},
		"a fork of a fork": {
			[]string{codexSession(parent, "abcde", 0), codexSession(fork+parent, "amno", 0), codexSession(codexMeta("g", `,"forked_from_id":"f"`)+fork+parent, "amx", 0)},
			[]string{"f mno 300", "g x 100", "p abcde 500"},
		},
		"a fork of a thread that was named twice": {
			[]string{codexSession(parent, "abc", 0), codexSession(fork+parent, "a", 0) + "\n" + codexSession(parent, "x", 100)}, []string{"f x 100", "p abc 300"},
		},
		"a fork that copies only the total": {[]string{codexSession(parent, "ab", 0), codexSession(fork, "x", 200)}, []string{"f x 100", "p ab 200"}},
		"unrelated threads that look alike": {[]string{codexSession(parent, "a", 0), codexSession(codexMeta("q", ""), "a", 0)}, []string{"p a 100", "q a 100"}},
		"streams with a running total":      {[]string{codexStream(100), codexStream(250), codexStream(100)}, []string{"p i 100", "p i 150"}},
		"such streams in one file":          {[]string{codexStream(100) + `{"type":"turn.started"}` + "\n" + codexStream(250)}, []string{"p ii 250"}},
		"a stream and its session":          {[]string{codexStream(100), codexSession(parent, "ab", 0)}, []string{"p ab 200"}},
		"a fork of pi":                      {[]string{piSession("s", "abc", ""), piSession("t", "ax", `,"parentSession":"s.jsonl"`)}, []string{"s abc 300", "t x 100"}},
		"pi sessions that look alike":       {[]string{piSession("s", "a", ""), piSession("t", "a", "")}, []string{"s a 100", "t a 100"}},
		"a fork of OpenCode":                {[]string{openCodeSession("s", "abc", "Fix"), openCodeSession("t", "ax", "Fix (fork #1)")}, []string{"s abc 300", "t x 100"}},
	} {
		t.Run(name, func(t *testing.T) {
			const inMemory, onDisk = 1, 1 << 30
			for _, weight := range []int{inMemory, onDisk} {
				got, _ := collect(t, format.Options{}, weight, c.files...)
				if diff := cmp.Diff(c.want, got); diff != "" {
					t.Errorf("weight %d (-want +got):\n%s", weight, diff)
				}
				slices.Reverse(c.files)
			}
		})
	}
}

func TestARepeatThatCannotBeRemovedIsNamed(t *testing.T) {
	piped := format.Options{Paths: []string{format.Stdin}, Stdin: strings.NewReader(claudeSession("t", "ax", ""))}
	runs, tally := collect(t, piped, 1, claudeSession("s", "abc", ""))
	if len(runs) != 2 || len(tally.Warnings) != 1 || !strings.Contains(tally.Warnings[0].Message, "counts twice") {
		t.Errorf("got %q with warnings %v", runs, tally.Warnings)
	}
}

func TestARunningTotalKeepsItsCachedPart(t *testing.T) {
	total := func(tokens trace.Tokens) *trace.Run {
		return &trace.Run{Session: true, Lineage: trace.Lineage{RunningTotal: true}, Events: []trace.Event{{Type: trace.ModelCall, Call: &trace.Call{}, Tokens: &tokens}}}
	}
	earlier, later := total(trace.Tokens{Input: 100, Output: 10, Cached: 60, CacheWrite: 5}), total(trace.Tokens{Input: 300, Output: 15, Cached: 220, CacheWrite: 8})
	format.Cut{Tokens: format.RecordingOf(earlier).Total}.Apply(later)
	if got := *later.Events[0].Tokens; got != (trace.Tokens{Input: 200, Output: 5, Cached: 160, CacheWrite: 3}) {
		t.Errorf("got %+v", got)
	}
}
