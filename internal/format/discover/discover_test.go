package discover_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/format/discover"
)

const (
	one = "11111111-aaaa-4aaa-8aaa-aaaaaaaaaaaa"
	two = "22222222-bbbb-4bbb-8bbb-bbbbbbbbbbbb"
)

type home struct {
	testing.TB
	dir, os   string
	variables map[string]string
}

func newHome(t testing.TB) *home { return &home{t, t.TempDir(), "linux", map[string]string{}} }

func (h *home) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// path also makes the folders on the way.
func (h *home) path(name string) string {
	path := filepath.Join(h.dir, name)
	h.must(os.MkdirAll(filepath.Dir(path), 0o700))
	return path
}

func (h *home) write(name, text string) { h.must(os.WriteFile(h.path(name), []byte(text), 0o600)) }

func (h *home) touch(names ...string) {
	for _, name := range names {
		h.write(name, "{}\n")
	}
}

func (h *home) link(name, target string) {
	if runtime.GOOS == "windows" {
		h.Skip("links need a privilege")
	}
	h.must(os.Symlink(filepath.Join(h.dir, target), h.path(name)))
}

func (h *home) find() []discover.Agent {
	return discover.Find(h.Context(), discover.Env{Home: h.dir, OS: h.os, Getenv: func(name string) string { return h.variables[name] }})
}

func (h *home) families() (all []discover.Family) {
	for _, agent := range h.find() {
		all = append(all, agent.Families...)
	}
	return all
}

func (h *home) relative(path string) string {
	return filepath.ToSlash(strings.TrimPrefix(path, h.dir+string(filepath.Separator)))
}

// expect takes each family's paths by its key, and the paths of the errors under "errors".
func (h *home) expect(want map[string][]string) {
	h.Helper()
	got := map[string][]string{}
	for _, agent := range h.find() {
		for _, family := range agent.Families {
			for _, path := range family.Paths {
				got[family.Key] = append(got[family.Key], h.relative(path))
			}
		}
		for _, note := range slices.Concat(agent.Errors, agent.Warnings) {
			got["errors"] = append(got["errors"], h.relative(note.Path))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		h.Error(diff)
	}
}

func TestFamiliesOfEachAgent(t *testing.T) {
	want := map[string][]string{
		"claude-code/" + one: {
			".claude/projects/-app/" + one + ".jsonl",
			".claude/projects/-app/" + one + "/subagents/agent-a1.jsonl",
			".claude/projects/-app/" + one + "/subagents/workflows/w/agent-a2.jsonl",
		},
		"claude-code/" + two:     {".config/claude/projects/-app/" + two + ".jsonl", ".config/claude/projects/-app/agent-old.jsonl"},
		"claude-code/-app/copy":  {".claude/projects/-app/copy.jsonl.gz", ".claude/projects/-app/copy/subagents/agent-a3.jsonl"},
		"claude-code/-site/copy": {".claude/projects/-site/copy.jsonl"},
		"codex/" + one:           {".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-" + one + ".jsonl"},
		"codex/" + two:           {".codex/archived_sessions/rollout-2026-01-02T03-04-05-" + two + ".jsonl.zst"},
		"copilot/" + one:         {".copilot/session-state/" + one + "/events.jsonl"},
		"copilot/" + two:         {".copilot/session-state/" + two + ".jsonl"},
		"gemini-cli/11111111": {
			".gemini/tmp/app/chats/" + one + "/" + two + ".jsonl",
			".gemini/tmp/app/chats/session-2026-01-02T03-04-11111111.jsonl",
		},
		"gemini-cli/app/chats/copy": {".gemini/tmp/app/chats/copy.json"},
		"pi/" + one:                 {".pi/agent/sessions/--app--/2026-01-02T03-04-05-000Z_" + one + ".jsonl"},
		"pi/" + two:                 {".openclaw/agents/main/sessions/" + two + ".jsonl"},
	}
	for _, system := range []string{"linux", "darwin", "windows"} {
		h := newHome(t)
		h.os = system
		for _, paths := range want {
			h.touch(paths...)
		}
		h.write(".config/claude/projects/-app/agent-old.jsonl", `{"isSidechain":true,"sessionId":"`+two+`"}`)
		h.write(".claude/projects/-app/empty.jsonl", "")
		h.touch(
			".claude/settings.json", ".claude/history.jsonl", ".claude/projects/-app/sessions-index.json", ".claude/projects/-app/memory/notes.json",
			".claude/projects/-app/"+one+"/tool-results/big.json", ".claude/projects/-app/"+one+"/subagents/agent-a1.meta.json",
			".codex/auth.json", ".codex/sessions/notes.txt", ".gemini/oauth_creds.json", ".gemini/tmp/app/logs.json", ".gemini/tmp/app/tool-outputs/a/b.json",
			".copilot/session-state/"+one+"/files/data.jsonl", ".copilot/session-state/"+one+"/vscode.metadata.json",
			".pi/agent/auth.json", ".openclaw/agents/main/agent/log.jsonl", ".openclaw/agents/main/sessions/sessions.json",
		)
		h.expect(want)
	}
}

func TestAnOpenHandsConversationIsReadByItsFolders(t *testing.T) {
	const at = ".openhands/conversations/c1/"
	h := newHome(t)
	h.touch(at+"base_state.json", at+"events/event-00000-0123abcd.json", at+"events/event-00001-0123abcd.json", at+"observations/event-00000-0123abcd.json", at+"subagents/c2/events/event-00000-0123abcd.json", at+"TASKS.json")
	h.expect(map[string][]string{"openhands/c1": {at + "base_state.json", at + "events", at + "subagents/c2/events"}})
}

func TestVariablesMoveTheFolders(t *testing.T) {
	for variable, session := range map[string]string{
		"CLAUDE_CONFIG_DIR":           "projects/p/s.jsonl",
		"XDG_CONFIG_HOME":             "claude/projects/p/s.jsonl",
		"CODEX_HOME":                  "sessions/s.jsonl",
		"COPILOT_HOME":                "session-state/s/events.jsonl",
		"GEMINI_CLI_HOME":             ".gemini/tmp/p/chats/s.json",
		"OPENHANDS_PERSISTENCE_DIR":   "conversations/s/events/event-00000-0123abcd.json",
		"OPENHANDS_CONVERSATIONS_DIR": "s/events/event-00000-0123abcd.json",
		"PI_CODING_AGENT_DIR":         "sessions/p/s.jsonl",
		"PI_CODING_AGENT_SESSION_DIR": "s.jsonl",
		"OPENCLAW_STATE_DIR":          "agents/main/sessions/s.jsonl",
	} {
		h := newHome(t)
		h.touch("moved/" + session)
		for value, want := range map[string]int{"": 0, "~/moved": 1, h.path("moved"): 1} {
			h.variables[variable] = value
			if got := h.families(); len(got) != want {
				t.Errorf("%s=%s: found %v", variable, value, got)
			}
		}
	}
}

func TestXcodeIsLookedInOnlyOnMacOS(t *testing.T) {
	h := newHome(t)
	session := "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig/projects/p/s.jsonl"
	h.touch(session)
	h.expect(map[string][]string{})
	h.os = "darwin"
	h.expect(map[string][]string{"claude-code/p/s": {session}})
}

func TestAnEmptyHomeSaysWhereItLooked(t *testing.T) {
	h := newHome(t)
	for _, agent := range h.find() {
		if len(agent.Looked) == 0 || !strings.HasPrefix(agent.Looked[0], h.dir) || len(agent.Families)+len(agent.Errors) > 0 {
			t.Errorf("%+v", agent)
		}
	}
}

func TestKeysLastAndStampsChange(t *testing.T) {
	h := newHome(t)
	name := "rollout-2026-01-02T03-04-05-" + one + ".jsonl"
	live, archived := ".codex/sessions/2026/01/02/"+name, ".codex/archived_sessions/"+name+".zst"
	h.touch(live)
	first := h.families()[0]
	stamps := []string{first.Stamp}
	h.touch(".codex/sessions/zz.jsonl")
	if diff := cmp.Diff(first, h.families()[0]); diff != "" {
		t.Errorf("another session changed it: %s", diff)
	}
	for _, change := range []func(){
		func() { h.write(live, "{}\n{}\n") },
		func() { h.must(os.Rename(h.path(live), h.path(archived))) },
	} {
		change()
		got := h.families()[0]
		if got.Key != first.Key || got.Bytes != 6 || slices.Contains(stamps, got.Stamp) {
			t.Errorf("%+v became %+v", first, got)
		}
		stamps = append(stamps, got.Stamp)
	}
}

func TestLinksCountOnce(t *testing.T) {
	h := newHome(t)
	h.touch("disk/claude/projects/app/a.jsonl", "disk/far/b.jsonl", "disk/c.jsonl", "work/data.json")
	h.link(".claude", "disk/claude")
	h.link(".config/claude", "disk/claude")
	h.link("disk/claude/projects/alias", "disk/claude/projects/app")
	h.link("disk/claude/projects/far", "disk/far")
	h.link("disk/claude/projects/app/latest.jsonl", "disk/claude/projects/app/a.jsonl")
	h.link("disk/claude/projects/app/b.jsonl", "disk/far/b.jsonl")
	h.link("disk/claude/projects/app/c.jsonl", "disk/c.jsonl")
	h.link("disk/claude/projects/app/dangling.jsonl", "nowhere")
	h.link("disk/claude/projects/app/work", "work")
	h.expect(map[string][]string{
		"claude-code/app/a": {".claude/projects/app/a.jsonl"},
		"claude-code/app/c": {".claude/projects/app/c.jsonl"},
		"claude-code/far/b": {".claude/projects/far/b.jsonl"},
		"errors":            {".claude/projects/app/work"},
	})
}

func TestWhatCannotBeListedIsSaid(t *testing.T) {
	h := newHome(t)
	h.link(".codex/sessions", ".codex/sessions")
	h.touch(".claude/projects", ".codex/archived_sessions/a.jsonl")
	h.expect(map[string][]string{"codex/a": {".codex/archived_sessions/a.jsonl"}, "errors": {".claude/projects", ".codex/sessions"}})
}

// BenchmarkFind compares a search of 5,000 sessions with a plain walk that asks for each file's size.
func BenchmarkFind(b *testing.B) {
	h := newHome(b)
	for i := range 5000 {
		h.touch(fmt.Sprintf(".claude/projects/p%d/%08d%s.jsonl", i%50, i, one[8:]))
	}
	b.Run("find", func(b *testing.B) {
		for b.Loop() {
			h.find()
		}
	})
	b.Run("walk", func(b *testing.B) {
		for b.Loop() {
			h.must(filepath.Walk(h.dir, func(_ string, _ fs.FileInfo, err error) error { return err }))
		}
	})
}
