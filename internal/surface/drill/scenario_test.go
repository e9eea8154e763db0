package drill

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var badScenarios = map[string]string{
	"":                                     "s.yaml: the scenario has no faults",
	"fautls: []":                           `s.yaml:1: unknown key "fautls"; did you mean "faults"?`,
	"faults:\n- {kind: timout, tool: a}":   `s.yaml:2: kind: unknown kind "timout"; did you mean "timeout"?`,
	"faults:\n- {tool: a}":                 "s.yaml:2: kind is missing",
	"faults:\n- {kind: timeout}":           "s.yaml:2: a fault needs either tool or model",
	"faults:\n- {kind: overflow, tool: a}": "s.yaml:2: overflow happens to a model",
	"faults:\n- {kind: 503, tool: a, call: 0}":     "s.yaml:2: call counts from 1",
	"faults:\n- {kind: 503, tool: a, for: 3}":      "s.yaml:2: for: a period is",
	"faults:\n- {kind: error, tool: a}":            "s.yaml:2: a fault of the kind error needs a message",
	"faults:\n- {kind: 403, tool: a, delay: 1s}":   "s.yaml:2: delay is for",
	"faults: {kind: 503, tool: a, probability: 5}": "s.yaml:1: probability is between 0 and 1",
	"seed: 1\ntrials: 0":                           "s.yaml:2: trials must be between 1 and 100000",
	"\n\nspeed: 0.5":                               "s.yaml:3: speed must be between",
	"version: 2":                                   "s.yaml:1: version must be 1",
	"cases:\n- name: a\n- name: a":                 `s.yaml:3: there is already a case named "a"`,
	"cases:\n- {name: a, env: {a=b: c}}":           `s.yaml:2: env: "a=b" cannot be set`,
	"servers:\n  a: {}":                            `s.yaml:2: server "a": it needs either a command or a url`,
	"servers:\n  a/b: {command: x}":                `s.yaml:2: server "a/b": its name`,
	"servers:\n  a: {url: 'ftp://x'}":              `s.yaml:2: server "a": its url must start`,
	"\nproviders: {openai: eco}":                   "s.yaml:2: a provider is a base URL, or echo",
	"person:\n- {kind: approval}":                  "s.yaml:2: does is missing",
	"person:\n- {does: aprove}":                    `s.yaml:2: does: unknown choice "aprove"; did you mean "approve"?`,
	"person:\n- {kind: approvals, does: deny}":     `s.yaml:2: kind: unknown kind "approvals"; did you mean "approval"?`,
	"person:\n- {kind: approval, does: truth}":     "s.yaml:2: truth is no choice for the kind approval, which offers approve, deny, stop, silent",
	"person:\n- {does: silent, after: 1m}":         "s.yaml:2: a person who is silent takes no",
	"person:\n- {does: done, text: '{}'}":          "s.yaml:2: the note is JSON",
	"cases:\n- {name: a, person: {does: answer}}":  "s.yaml:2: an answer needs a text",
	"faults: [": "not valid YAML",
}

func TestABadScenarioGivesFileAndLine(t *testing.T) {
	for text, want := range badScenarios {
		if _, err := Parse("s.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if _, err := Load("lost-replay"); err == nil || !strings.Contains(err.Error(), `did you mean "lost-reply"`) {
		t.Error(err)
	}
}

func FuzzParse(f *testing.F) {
	for text := range badScenarios {
		f.Add(text)
	}
	f.Add("faults: [{kind: 503, tool: a}, {kind: 503, tool: a}]\ncases: [{name: c, faults: {name: unavailable on a (2), kind: 429, model: m, for: 2 calls}}]")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse("s.yaml", []byte(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "s.yaml") {
				t.Errorf("%v names no file", err)
			}
			return
		}
		for _, c := range s.cases() {
			named := map[string]bool{}
			for _, fault := range c.Faults {
				if named[fault.Name] {
					t.Errorf("two faults are named %q", fault.Name)
				}
				named[fault.Name] = true
			}
		}
	})
}

func TestTheBuiltInScenariosHaveEveryFault(t *testing.T) {
	for _, kind := range kinds {
		s, err := Load(kind.dashed())
		if (err != nil) != (kind == custom) {
			t.Fatalf("%s: %v", kind, err)
		} else if err == nil && (!slices.Contains(BuiltIn(), s.File) || s.Cases[0].Faults[0].Kind != kind || s.Cases[0].Faults[0].problem() != nil) {
			t.Errorf("%s is %+v", kind, s)
		}
	}
}

func TestServersFromAClientsConfiguration(t *testing.T) {
	path, s := filepath.Join(t.TempDir(), "mcp.json"), builtIn(everything)
	add := func(text string) error {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return s.AddServers(path)
	}
	err := add(`{"mcpServers": {"a": {"command": "run", "args": ["x"], "env": {"K": "${DRILL_UNSET}"}}, "b": {"type": "http", "url": "http://127.0.0.1:1/mcp"}}}`)
	if err != nil || !slices.Equal(s.Servers["a"].Command, Command{"run", "x"}) || s.Servers["b"].URL == "" {
		t.Fatalf("%v: %+v", err, s.Servers)
	}
	if _, err := expand(s.Servers["a"].Env); err == nil || !strings.Contains(err.Error(), "DRILL_UNSET") {
		t.Error(err)
	}
	for text, want := range map[string]string{"{": "not an MCP configuration", "{}": "lists no server", `{"servers": {"c": {"type": "sse", "url": "http://127.0.0.1:1"}}}`: "not sse"} {
		if err := add(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func scheduleOf(t interface{ Fatal(...any) }, faults string, seed uint64) *schedule {
	s, err := Parse("s.yaml", []byte("faults: "+faults))
	if err != nil {
		t.Fatal(err)
	}
	return newSchedule(s.cases()[0].Faults, seed, 10)
}

func TestWhenAFaultStrikes(t *testing.T) {
	for fault, want := range map[string]string{
		"kind: 503":                          "x.....",
		"kind: 503, call: 2, for: 3 calls":   ".xxx..",
		"kind: 503, call: 3, for: trial":     "..xxxx",
		"kind: 503, call: 2, for: 25s":       ".xxx..",
		"kind: 503, probability: 1":          "xxxxxx",
		"kind: 503, probability: 0":          "......",
		"kind: 503, probability: 1, call: 4": "...x..",
		"kind: 403, call: 2":                 ".xxxxx",
		"kind: empty":                        "x.x.x.",
		"kind: 503, only: reads":             "......",
	} {
		s, got, now := scheduleOf(t, "{tool: 'a*', "+fault+"}", 1), "", time.Time{}
		s.now = func() time.Time { return now }
		// The calls come a second apart, and alternate between two requests.
		for i := range len(want) {
			mark := "."
			if now = now.Add(time.Second); s.meet(&seenCall{target: target{name: "ab"}, request: string(rune(i % 2))}) != nil {
				mark = "x"
			}
			got += mark
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", fault, got, want)
		}
	}
}

func TestAProbabilityIsKept(t *testing.T) {
	hits := func(seed uint64) (places []int) {
		s := scheduleOf(t, "{kind: 503, tool: a, probability: 0.2}", seed)
		for i := range 5000 {
			if s.meet(&seenCall{target: target{name: "a"}}) != nil {
				places = append(places, i)
			}
		}
		return places
	}
	if first := hits(1); len(first) < 900 || len(first) > 1100 || !slices.Equal(first, hits(1)) || slices.Equal(first[:20], hits(2)[:20]) {
		t.Errorf("%d hits in 5000, starting %v", len(first), first[:20])
	}
}

func TestOtherCallsMoveNoFault(t *testing.T) {
	const faults = `[{kind: 503, tool: "*", probability: 0.3, for: 2 calls}, {kind: 429, tool: a, call: 3}, {kind: timeout, model: "*", probability: 0.5}]`
	watched := target{name: "a"}
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		alone, crowded := scheduleOf(t, faults, seed), scheduleOf(t, faults, seed)
		calls := rapid.SliceOf(rapid.SampledFrom([]target{watched, {name: "b"}, {name: "a", check: true}, {name: "a", model: true}})).Draw(t, "calls")
		for _, to := range calls {
			got := crowded.meet(&seenCall{target: to})
			if to != watched {
				continue
			}
			if want := alone.meet(&seenCall{target: to}); (got == nil) != (want == nil) || got != nil && got.fault.Name != want.fault.Name {
				t.Fatalf("among others the call met %v, and alone %v", got, want)
			}
		}
	})
}
