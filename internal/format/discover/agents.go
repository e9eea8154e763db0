package discover

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/setback-dev/setback/internal/format/claudecode"
	"github.com/setback-dev/setback/internal/format/codex"
	"github.com/setback-dev/setback/internal/format/copilot"
	"github.com/setback-dev/setback/internal/format/geminicli"
	"github.com/setback-dev/setback/internal/format/opencode"
	"github.com/setback-dev/setback/internal/format/openhands"
	"github.com/setback-dev/setback/internal/format/pi"
)

var knownAgents = []struct {
	name   string
	places func(Env) []place
}{
	{claudecode.Format.Name, claudePlaces},
	{codex.Format.Name, codexPlaces},
	{copilot.Format.Name, copilotPlaces},
	{geminicli.Format.Name, geminiPlaces},
	{openhands.Format.Name, openHandsPlaces},
	{pi.Format.Name, piPlaces},
}

// place is a folder of sessions, and how they are laid out in it.
type place struct {
	path string
	*layout
}

// folder returns the folder that a variable names, or else the usual one.
func (e Env) folder(variable, usual string) string {
	path := cmp.Or(e.Getenv(variable), usual)
	// No shell expands a value that was set in a settings file.
	if rest, found := strings.CutPrefix(filepath.ToSlash(path)+"/", "~/"); found {
		return filepath.Join(e.Home, rest)
	}
	return filepath.Clean(path)
}

// Settings returns the folder of the user's settings for an agent that has hooks, or "" for any other.
func (e Env) Settings(agent string) string {
	switch agent {
	case claudecode.Format.Name:
		return e.folder("CLAUDE_CONFIG_DIR", "~/.claude")
	case codex.Format.Name:
		return e.folder("CODEX_HOME", "~/.codex")
	case geminicli.Format.Name:
		return filepath.Join(e.folder("GEMINI_CLI_HOME", "~"), ".gemini")
	case opencode.Format.Name:
		return filepath.Join(e.folder("XDG_CONFIG_HOME", "~/.config"), "opencode")
	}
	return ""
}

// xcode is where the agents that Xcode runs keep their files.
const xcode = "Library/Developer/Xcode/CodingAssistant"

func claudePlaces(e Env) []place {
	places := []place{{filepath.Join(e.Settings(claudecode.Format.Name), "projects"), &claudeLayout}}
	if e.Getenv("CLAUDE_CONFIG_DIR") == "" {
		places = append(places, place{filepath.Join(e.folder("XDG_CONFIG_HOME", "~/.config"), "claude", "projects"), &claudeLayout})
	}
	if e.OS == "darwin" {
		places = append(places, place{filepath.Join(e.Home, xcode, "ClaudeAgentConfig", "projects"), &claudeLayout})
	}
	return places
}

func codexPlaces(e Env) []place {
	home := e.Settings(codex.Format.Name)
	places := []place{{filepath.Join(home, "sessions"), &codexLayout}, {filepath.Join(home, "archived_sessions"), &codexLayout}}
	if e.OS == "darwin" {
		places = append(places, place{filepath.Join(e.Home, xcode, "codex", "sessions"), &codexLayout})
	}
	return places
}

func copilotPlaces(e Env) []place {
	return []place{{filepath.Join(e.folder("COPILOT_HOME", "~/.copilot"), "session-state"), &copilotLayout}}
}

func geminiPlaces(e Env) []place {
	return []place{{filepath.Join(e.Settings(geminicli.Format.Name), "tmp"), &geminiLayout}}
}

func openHandsPlaces(e Env) []place {
	usual := filepath.Join(e.folder("OPENHANDS_PERSISTENCE_DIR", "~/.openhands"), "conversations")
	return []place{{e.folder("OPENHANDS_CONVERSATIONS_DIR", usual), &openHandsLayout}}
}

func piPlaces(e Env) []place {
	usual := filepath.Join(e.folder("PI_CODING_AGENT_DIR", "~/.pi/agent"), "sessions")
	return []place{
		{e.folder("PI_CODING_AGENT_SESSION_DIR", usual), &piLayout},
		{filepath.Join(e.folder("OPENCLAW_STATE_DIR", "~/.openclaw"), "agents"), &openClawLayout},
	}
}
