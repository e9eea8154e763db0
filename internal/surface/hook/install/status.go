package install

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// Status is the state of the hook in one of an agent's files.
type Status struct {
	Agent     string `json:"agent"`
	Scope     Scope  `json:"scope"`
	File      string `json:"file"`
	Installed bool   `json:"installed"`
	// Mode is "enforce" or "observe".
	Mode         string  `json:"mode,omitempty"`
	Command      Command `json:"command,omitempty"`
	ProgramFound bool    `json:"program_found"`
	// SwitchedOff names the setting that keeps the hook from running.
	SwitchedOff string `json:"switched_off,omitempty"`
	// Trusted is only for Codex.
	Trusted *bool `json:"trusted,omitempty"`
	// Problems says, in sentences, whatever keeps an installed hook from working as it should.
	Problems []string `json:"problems,omitempty"`
	// Error is why the file cannot be read.
	Error string `json:"error,omitempty"`
}

// Status returns the state of an agent's hook for the user and, unless its settings are the same, for the project.
func (m Machine) Status(a Agent) []Status {
	user := m.statusOf(a, User)
	if m.isHome(a) {
		return []Status{user}
	}
	project := m.statusOf(a, Project)
	if a.runsTwice(user, project) {
		project.Problems = append(project.Problems, "The user's hook runs here too, so each call counts twice. Uninstall one of them.")
	}
	return []Status{user, project}
}

func (a Agent) runsTwice(one, other Status) bool {
	if !one.ProgramFound || !other.ProgramFound {
		return false
	}
	return a.overlap == runsBoth || (a.overlap == runsEqualOnce && !slices.Equal(one.Command, other.Command))
}

func (m Machine) statusOf(a Agent, scope Scope) Status {
	text, err := read(m.file(a, scope))
	s := m.status(a, scope, text)
	if err != nil {
		s.Error = err.Error()
	}
	return s
}

// status describes a file as if it held text.
func (m Machine) status(a Agent, scope Scope, text []byte) Status {
	s := Status{Agent: a.Name, Scope: scope, File: m.file(a, scope)}
	if isBlank(string(text)) {
		return s
	}
	inspect := m.inspectSettings
	if a.Name == openCode {
		inspect = inspectPlugin
	}
	if err := inspect(&s, a, text); err != nil {
		s.Error = err.Error()
	}
	if s.Command == nil {
		return s
	}
	s.Installed, s.ProgramFound = true, s.Command.canRun()
	s.Mode = "enforce"
	if slices.Contains(s.Command, "--observe") {
		s.Mode = "observe"
	}
	if !s.ProgramFound {
		s.Problems = append(s.Problems, fmt.Sprintf("The program %s is not there, so the hook does nothing. Install again.", s.Command[0]))
	}
	if s.SwitchedOff != "" {
		s.Problems = append(s.Problems, fmt.Sprintf("The hook is switched off by %s.", s.SwitchedOff))
	}
	return s
}

func inspectPlugin(s *Status, a Agent, text []byte) (err error) {
	s.Command, err = commandInPlugin(text, a)
	if err != nil {
		return err
	}
	if !bytes.Equal(text, pluginFor(s.Command)) {
		s.Problems = append(s.Problems, "The plugin is not the one that this version writes. Install again.")
	}
	if pure, _ := strconv.ParseBool(os.Getenv("OPENCODE_PURE")); pure {
		s.SwitchedOff = "$OPENCODE_PURE"
	}
	return nil
}

func (m Machine) inspectSettings(s *Status, a Agent, text []byte) error {
	d, err := parse(string(text))
	if err != nil {
		return err
	}
	entries := d.entries(a)
	if len(entries) == 0 {
		return nil
	}
	s.Command = entries[0].command
	for _, e := range a.events {
		if !slices.ContainsFunc(entries, func(found entry) bool { return found.event == e.name }) {
			s.Problems = append(s.Problems, fmt.Sprintf("The hook is not set for %s. Install again.", e.name))
		}
	}
	if a.Name != geminiCLI && !d.root.IsStandard() {
		s.Problems = append(s.Problems, fmt.Sprintf("Take the comments and trailing commas out of this file: %s ignores all of it.", a.program))
	}
	if a.Name != claudeCode && strings.HasPrefix(d.text, byteOrderMark) {
		s.Problems = append(s.Problems, fmt.Sprintf("Save this file without its byte order mark: %s cannot read it.", a.program))
	}
	switch a.Name {
	case claudeCode:
		shared := filepath.Join(m.Project, ".claude", "settings.json")
		if v, file := setting([]string{m.file(a, Project), shared, m.file(a, User)}, "disableAllHooks"); literal(v) == "true" {
			s.SwitchedOff = "disableAllHooks in " + file
		}
	case geminiCLI:
		s.SwitchedOff = geminiSwitch([]string{m.file(a, Project), m.file(a, User)})
	case codex:
		m.inspectCodex(s, entries)
	}
	return nil
}

func geminiSwitch(files []string) string {
	if v, file := setting(files, "hooksConfig", "enabled"); literal(v) == "false" {
		return "hooksConfig.enabled in " + file
	}
	for _, file := range files {
		names, _ := setting([]string{file}, "hooksConfig", "disabled")
		if slices.ContainsFunc(items(names), func(name item) bool { return literal(name.value) == geminiName }) {
			return "hooksConfig.disabled in " + file
		}
	}
	return ""
}

// setting returns a value from the first file that has it. A file that cannot be read has none.
func setting(files []string, path ...string) (v *hujson.Value, file string) {
	for _, file := range files {
		text, _ := read(file)
		d, _ := parse(string(text))
		v = d.root
		for _, name := range path {
			v = member(v, name)
		}
		if v != nil {
			return v, file
		}
	}
	return nil, ""
}
