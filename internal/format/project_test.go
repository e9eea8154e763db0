package format_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/setback-dev/setback/internal/format"
)

// saveAll writes files under a new folder, which it returns.
func saveAll(t testing.TB, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestProjectIsWhereTheSessionBegan(t *testing.T) {
	const shop = "/home/me/my.shop"
	claude := func(cwd, more string) string {
		return ccLine("user", `"cwd":`+quoted(cwd)+more+`,"message":{"content":"Hi"}`) + "\n"
	}
	const subagent = `,"parent_tool_use_id":"a"`
	gemini := fmt.Sprintf(`{"sessionId":"s","projectHash":"%x","messages":[{"id":"1","type":"user","content":"Hi"}]}`, sha256.Sum256([]byte(shop)))
	for name, c := range map[string]struct{ path, text, beside, besideText, want string }{
		"Claude Code, which moves":    {path: "s.jsonl", text: claude(shop, "") + claude(shop+"/web", subagent), want: shop},
		"its subagent's own file":     {path: "-home-me-my-shop/s/subagents/agent-a.jsonl", text: claude(shop+"/web/src", subagent), want: shop},
		"its subagent on Windows":     {path: "C--my-shop/agent-a.jsonl", text: claude(`C:\my shop\web`, subagent), want: `C:\my shop`},
		"Gemini CLI's marker":         {"tmp/shop/chats/p/s.json", gemini, "tmp/shop/.project_root", shop + "\n", shop},
		"Gemini CLI's list, by name":  {"tmp/b/chats/s.json", gemini, "projects.json", `{"projects":{"/a":"a","/b":"b"}}`, "/b"},
		"Gemini CLI's list, by hash":  {"tmp/0f/chats/s.json", gemini, "projects.json", `{"projects":{"/a":"a","` + shop + `":"b"}}`, shop},
		"Gemini CLI's broken list":    {"tmp/b/chats/s.json", gemini, "projects.json", `{"projects":`, ""},
		"Gemini CLI's session, moved": {path: "s.json", text: gemini},
		"Codex":                       {path: "s", text: `{"type":"session_meta","payload":{"id":"s","cwd":"/a"}}` + "\n" + `{"type":"turn_context","payload":{"cwd":"/b"}}`, want: "/a"},
		"early Codex":                 {path: "s", text: `{"record_type":"state"}` + "\n" + `{"type":"message","role":"user","content":"<environment_context><cwd>/a</cwd>"}`, want: "/a"},
		"Copilot":                     {path: "s", text: `{"type":"session.start","data":{"context":{"cwd":"/a"}}}` + "\n" + `{"type":"user.message","data":{"content":"Hi"}}`, want: "/a"},
		"OpenCode":                    {path: "s", text: `{"info":{"id":"s","directory":"/a"},"messages":[{"parts":[]}]}`, want: "/a"},
		"pi":                          {path: "s", text: string(fixtureBytes(t, "pi/session.jsonl")), want: "/shop"},
		"ATIF":                        {path: "s", text: `{"schema_version":"ATIF-v1","steps":[{"extra":{"cwd":"/a"}},{"extra":{"cwd":"/b"}}]}`, want: "/a"},
		"mini-swe-agent":              {path: "s", text: `{"trajectory_format":"mini-swe-agent-1","info":{"config":{"environment":{"cwd":"/a"}}}}`, want: "/a"},
		"SWE-agent":                   {path: "s", text: `{"trajectory":[{"action":"ls","observation":"","state":"{\"working_dir\":\"/a\"}"}]}`, want: "/a"},
		"SWE-agent, which has moved":  {path: "s", text: `{"trajectory":[{"action":"cd b","observation":"","state":{"working_dir":"/a/b"}}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{c.path: c.text}
			if c.beside != "" {
				files[c.beside] = c.besideText
			}
			runs := cleanRuns(t, format.Options{Paths: []string{filepath.Join(saveAll(t, files), c.path)}})
			if len(runs) == 0 {
				t.Fatal("no run")
			}
			for _, run := range runs {
				if converted := soleRun(t, format.Options{}, []byte(asNative(run))); run.Project != c.want || converted.Project != c.want {
					t.Errorf("got %q, and %q once converted; want %q", run.Project, converted.Project, c.want)
				}
			}
		})
	}
}
