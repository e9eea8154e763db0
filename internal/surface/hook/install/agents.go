// Package install puts Setback's hook into a coding agent's settings, takes it out, and says what is there.
// It only reads: its caller carries out each Change.
package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Agent is a coding agent that can run the hook.
type Agent struct {
	Name, program string
	// userFile is in the user's folder for the agent, and projectFile in a project.
	userFile, projectFile string
	// events is empty for an agent that takes a plugin.
	events  []event
	overlap overlap
	// projectStep is what the person must do before the agent loads a project's file.
	projectStep string
}

type event struct {
	name string
	// timeout is in the agent's own unit: milliseconds for Gemini CLI, and seconds for the others.
	timeout int
}

// overlap is what an agent does with a hook of the user's and one of the project's.
type overlap int

const (
	runsBoth overlap = iota
	runsEqualOnce
	runsProjects
)

const (
	claudeCode = "claude-code"
	codex      = "codex"
	geminiCLI  = "gemini-cli"
	openCode   = "opencode"
)

var agents = []Agent{
	{
		Name: claudeCode, program: "claude", userFile: "settings.json", projectFile: ".claude/settings.local.json",
		events: []event{
			{"UserPromptSubmit", 30}, {"PreToolUse", 30}, {"PostToolUse", 30}, {"PostToolUseFailure", 30}, {"PostToolBatch", 30},
			{"Stop", 30}, {"SessionEnd", 30},
		},
		overlap: runsEqualOnce, projectStep: "Trust the folder when Claude Code asks.",
	},
	{
		Name: codex, program: "codex", userFile: "hooks.json", projectFile: ".codex/hooks.json",
		// Codex warns about more than 3 s at the end of a session.
		events:  []event{{"UserPromptSubmit", 30}, {"PreToolUse", 30}, {"PostToolUse", 30}, {"Stop", 30}, {"SessionEnd", 3}},
		overlap: runsBoth, projectStep: "Trust the project when Codex asks.",
	},
	{
		Name: geminiCLI, program: "gemini", userFile: "settings.json", projectFile: ".gemini/settings.json",
		events:  []event{{"BeforeAgent", 30_000}, {"BeforeTool", 30_000}, {"AfterTool", 30_000}, {"AfterAgent", 30_000}, {"SessionEnd", 30_000}},
		overlap: runsEqualOnce, projectStep: "Trust the folder when Gemini CLI asks.",
	},
	{Name: openCode, program: "opencode", userFile: "plugins/setback.js", projectFile: ".opencode/plugins/setback.js", overlap: runsProjects},
}

// Agents returns every agent that can run the hook.
func Agents() []Agent { return slices.Clone(agents) }

// Scope is whose settings a hook is in.
type Scope string

// The scopes.
const (
	User    Scope = "user"
	Project Scope = "project"
)

func (s Scope) other() Scope {
	if s == User {
		return Project
	}
	return User
}

// Machine is where hooks are installed.
type Machine struct {
	// OS is a value of runtime.GOOS.
	OS string
	// Folder returns the folder of the user's settings for an agent, and Project is the project's. Both are absolute.
	Folder  func(agent string) string
	Project string
}

// Has reports whether an agent has been run here, or is on the PATH.
func (m Machine) Has(a Agent) bool {
	_, notRun := os.Stat(m.Folder(a.Name))
	_, notOnPath := exec.LookPath(a.program)
	return notRun == nil || notOnPath == nil
}

func (m Machine) file(a Agent, scope Scope) string {
	if scope == User {
		return filepath.Join(m.Folder(a.Name), a.userFile)
	}
	return filepath.Join(m.Project, a.projectFile)
}

// isHome reports whether the project's settings are in fact the user's.
func (m Machine) isHome(a Agent) bool {
	return sameFile(filepath.Dir(m.file(a, User)), filepath.Dir(m.file(a, Project)))
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return a == b || os.SameFile(first, second)
}
