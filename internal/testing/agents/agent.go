package agents

import (
	"testing"

	"github.com/setback-dev/setback/internal/surface/scripted"
)

// Agent is a coding agent, by the name that Setback gives it.
type Agent string

// The agents. Their versions are in .ci/agents.sh.
const (
	ClaudeCode Agent = "claude-code"
	Codex      Agent = "codex"
	GeminiCLI  Agent = "gemini-cli"
	OpenCode   Agent = "opencode"
)

// Each runs a parallel subtest for the agents given, or else for all.
func Each(t *testing.T, test func(*testing.T, Agent), only ...Agent) {
	if len(only) == 0 {
		only = []Agent{ClaudeCode, Codex, GeminiCLI, OpenCode}
	}
	for _, agent := range only {
		t.Run(string(agent), func(t *testing.T) {
			t.Parallel()
			test(t, agent)
		})
	}
}

// Object is a JSON object.
type Object = map[string]any

// A driver knows how one agent is started, and what it calls its tools.
type driver interface {
	// program is a pattern for the agent's path under node_modules.
	program() string
	// configure points the agent at a model, and at an MCP server if there is a command for one.
	configure(r *Run, modelURL string, server []string)
	arguments(prompt string, resume bool, flags []string) []string
	// sessions are patterns for paths in the home.
	sessions() []string

	shell(shellCall) scripted.Call
	read(path string) scripted.Call
	edit(path, before, after string) scripted.Call
	write(path, text string) scripted.Call
	mcp(tool string, arguments Object) scripted.Call
	spawn(prompt string) scripted.Call
}

func driverOf(agent Agent) driver {
	return map[Agent]driver{ClaudeCode: claudeCode{}, Codex: &codex{}, GeminiCLI: geminiCLI{}, OpenCode: openCode{}}[agent]
}

const (
	dummyKey = "not-a-key-the-model-is-scripted"
	// ServerName is what the agents call the MCP server.
	ServerName = "shop"
)
