package install

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tailscale/hujson"
	"pgregory.net/rapid"
)

func agentNamed(name string) Agent {
	return agents[slices.IndexFunc(agents, func(a Agent) bool { return a.Name == name })]
}

func commandFor(a Agent, program string, flags ...string) Command {
	return append(Command{program, "hook", a.Name}, flags...)
}

// drawSettings writes settings in any layout, with other people's hooks, and with containers that are empty or named twice.
func drawSettings(t *rapid.T, a Agent) string {
	spaces := []string{"", "", " ", "\n", "\r\n", "\n  ", "\n\t", "\n\n", "  \n    ", "\r\n\r\n\t"}
	comments := []string{"// a, \"b\" }\n", " // c  \r\n", "/* http://d */", "/* e\n\n*/ "}
	gap := func() string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(slices.Concat(spaces, comments)), 0, 2).Draw(t, "gap"), "")
	}
	container := func(brackets string, item func() string) string {
		var list []string
		for range rapid.IntRange(0, 3).Draw(t, "items") {
			list = append(list, gap()+item()+gap())
		}
		if len(list) == 0 || rapid.Bool().Draw(t, "trailing comma") {
			list = append(list, gap())
		}
		return brackets[:1] + strings.Join(list, ",") + brackets[1:]
	}
	handler := func() string {
		line := rapid.SampledFrom([]string{"./lint.sh", "atuin hook " + a.Name, "setback hook " + a.Name + " | tee log", "setback audit"}).Draw(t, "line")
		return fmt.Sprintf(`{"type":"command","command":%q}`, line)
	}
	group := func() string { return `{"matcher": "Bash", "hooks":` + container("[]", handler) + "}" }
	event := func() string {
		name := rapid.SampledFrom(slices.Concat(a.events, []event{{name: "Other"}})).Draw(t, "event").name
		return quote(name) + gap() + ":" + gap() + container("[]", group)
	}
	setting := func() string {
		if rapid.Bool().Draw(t, "hooks") {
			return `"hooks":` + gap() + container("{}", event)
		}
		return `"env": {"NAME": "\u00e9 // é", "size": 1.50e3}`
	}
	mark := rapid.SampledFrom([]string{"", "", byteOrderMark}).Draw(t, "mark")
	if rapid.IntRange(0, 20).Draw(t, "blank") == 20 {
		return mark + rapid.SampledFrom(spaces).Draw(t, "space")
	}
	return mark + gap() + container("{}", setting) + gap()
}

// linesFor reads settings as an agent does, and returns each event's command lines.
func linesFor(t rapid.TB, settings []byte) map[string][]string {
	plain, err := hujson.Standardize([]byte(strings.TrimPrefix(string(settings), byteOrderMark)))
	var top, events map[string]json.RawMessage
	if err != nil || json.Unmarshal(plain, &top) != nil || json.Unmarshal(top["hooks"], &events) != nil {
		t.Fatalf("cannot read %q: %v", settings, err)
	}
	lines := map[string][]string{}
	for name, text := range events {
		var groups []struct{ Hooks []struct{ Command string } }
		if err := json.Unmarshal(text, &groups); err != nil {
			t.Fatal(err)
		}
		for _, group := range groups {
			for _, handler := range group.Hooks {
				lines[name] = append(lines[name], handler.Command)
			}
		}
	}
	return lines
}

func holdsInOrder(text, part []byte) bool {
	for _, b := range text {
		if len(part) > 0 && part[0] == b {
			part = part[1:]
		}
	}
	return len(part) == 0
}

func TestInstallOnlyAddsAndUninstallGivesTheBytesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		must := func(text []byte, err error) []byte {
			if err != nil {
				t.Fatal(err)
			}
			return text
		}
		a := agentNamed(rapid.SampledFrom([]string{claudeCode, codex, geminiCLI}).Draw(t, "agent"))
		system := rapid.SampledFrom([]string{"linux", "windows"}).Draw(t, "system")
		first, second := commandFor(a, "/bin/setback"), commandFor(a, "/"+rapid.String().Draw(t, "program"), "--observe")
		original := []byte(drawSettings(t, a))

		installed := must(withHook(original, a, first, system))
		if !holdsInOrder(installed, original) {
			t.Fatalf("%q lost something in %q", original, installed)
		}
		lines := linesFor(t, installed)
		for _, e := range a.events {
			if at := slices.Index(lines[e.name], first.line(system)); at < 0 || at != len(lines[e.name])-1 {
				t.Fatalf("%s has %q", e.name, lines[e.name])
			}
		}
		if again := must(withHook(installed, a, first, system)); string(again) != string(installed) {
			t.Fatalf("a second install made %q of %q", again, installed)
		}
		moved := must(withHook(installed, a, second, system))
		if fresh := must(withHook(original, a, second, system)); string(moved) != string(fresh) {
			t.Fatalf("replacing made %q, not %q", moved, fresh)
		}
		for _, text := range [][]byte{original, installed, moved} {
			if back := must(withoutHook(text, a)); back == nil || string(back) != string(original) {
				t.Fatalf("uninstall made %q of %q, not %q", back, text, original)
			}
		}
	})
}

func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"", "\r", "{\r}", "{}", "[]", `{"hooks":{"Stop":[1,{"hooks":[2]},],}}`, "\ufeff{\r\n\t\"a\": 1 // b\r\n}"} {
		f.Add(seed)
	}
	a := agentNamed(codex)
	f.Fuzz(func(t *testing.T, original string) {
		installed, err := withHook([]byte(original), a, commandFor(a, "/bin/setback"), "linux")
		if err != nil || strings.Contains(original, codex) {
			return
		}
		if back, err := withoutHook(installed, a); err != nil || back == nil || string(back) != original {
			t.Fatalf("uninstall made %q of %q: %v", back, installed, err)
		}
	})
}

func TestAdditionsFollowTheFilesLayout(t *testing.T) {
	a := Agent{Name: codex, events: []event{{"Stop", 30}}}
	got, err := withHook([]byte("{\r\n\t\"a\": 1 // why\r\n}"), a, commandFor(a, "/s"), "linux")
	want := "{\r\n\t\"a\": 1, // why\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n\t\t\t" +
		`{"hooks": [{"type": "command", "command": "test -x /s || exit 0; /s hook codex || exit 1", "timeout": 30}]}` + "\r\n\t\t]\r\n\t}\r\n}"
	if err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestUninstallKeepsWhatThePersonAddedSince(t *testing.T) {
	const ours, theirs = `{"command":"setback hook codex"}`, `{"command":"lint"}`
	for before, want := range map[string]string{
		`{"hooks":{"Stop":[{"hooks":[OURS,THEIRS]}]}}`:                     `{"hooks":{"Stop":[{"hooks":[THEIRS]}]}}`,
		`{"hooks":{"Stop":[{"matcher":"x","hooks":[OURS]},{"hooks":[]}]}}`: `{"hooks":{"Stop":[{"hooks":[]}]}}`,
		`{"hooks":{"Stop":[{"hooks":[OURS]}]},"a":1}`:                      `{"a":1}`,
		"{\"hooks\":{\"Stop\":[ // why\n{\"hooks\":[OURS]}]}}":             "{\"hooks\":{\"Stop\":[ // why\n]}}",
		`{"hooks":{"Stop":[{"hooks":[OURS /* why */,THEIRS]}]}}`:           `{"hooks":{"Stop":[{"hooks":[ /* why */THEIRS]}]}}`,
		`/* why */{"hooks":{"Stop":[{"hooks":[OURS]}]}}`:                   `/* why */{}`,
	} {
		fill := strings.NewReplacer("OURS", ours, "THEIRS", theirs).Replace
		if got, err := withoutHook([]byte(fill(before)), agentNamed(codex)); err != nil || string(got) != fill(want) {
			t.Errorf("%s gave %s, %v", before, got, err)
		}
	}
}

func TestInstallTakesOverEntriesWrittenByHand(t *testing.T) {
	a := Agent{Name: codex, events: []event{{"Stop", 30}}}
	const ours = `[{"hooks":[{"type":"command","command":"\"/my bin/setback\" hook codex","timeout":5}]}`
	got, err := withHook([]byte(`{"hooks":{"Stop":`+ours+`,`+ours[1:]+`],"Other":`+ours+`]}}`), a, commandFor(a, "/s"), "linux")
	want := `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"test -x /s || exit 0; /s hook codex || exit 1","timeout":5}]}]}}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
