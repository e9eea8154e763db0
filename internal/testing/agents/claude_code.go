package agents

import (
	"slices"
	"strconv"

	"github.com/setback-dev/setback/internal/surface/scripted"
)

type claudeCode struct{}

func (claudeCode) program() string { return "@anthropic-ai/claude-code-linux-*/claude" }

func (claudeCode) sessions() []string {
	return []string{".claude/projects/*/*.jsonl", ".claude/projects/*/*/subagents/*.jsonl"}
}

func (claudeCode) configure(r *Run, modelURL string, server []string) {
	r.Env = append(r.Env, "ANTHROPIC_BASE_URL="+modelURL, "ANTHROPIC_API_KEY="+dummyKey,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "MCP_TIMEOUT="+strconv.FormatInt(patience.Milliseconds(), 10))
	state := Object{"hasCompletedOnboarding": true}
	if server != nil {
		state["mcpServers"] = Object{ServerName: Object{"command": server[0], "args": server[1:]}}
	}
	r.writeHome(".claude.json", encode(state))
	permissions := Object{"defaultMode": "default", "allow": []string{"Bash", "Edit", "Write", "mcp__" + ServerName}}
	settings := Object{"permissions": permissions}
	if r.setup.Model != "" {
		settings["model"] = r.setup.Model
	}
	r.writeHome(".claude/settings.json", encode(overlay(settings, r.setup.Settings)))
}

func (claudeCode) arguments(prompt string, resume bool, flags []string) []string {
	return slices.Concat([]string{"--print", prompt, "--verbose", "--output-format=stream-json"}, when(resume, "--continue"), flags)
}

func (claudeCode) shell(c shellCall) scripted.Call { return toolCall("Bash", c.withTimeout()) }

func (claudeCode) read(path string) scripted.Call { return toolCall("Read", Object{"file_path": path}) }

func (claudeCode) edit(path, before, after string) scripted.Call {
	return toolCall("Edit", Object{"file_path": path, "old_string": before, "new_string": after})
}

func (claudeCode) write(path, text string) scripted.Call {
	return toolCall("Write", Object{"file_path": path, "content": text})
}

func (claudeCode) mcp(tool string, arguments Object) scripted.Call {
	return toolCall("mcp__"+ServerName+"__"+tool, arguments)
}

func (claudeCode) spawn(prompt string) scripted.Call {
	return toolCall("Agent", Object{"subagent_type": "general-purpose", "description": "A subtask", "prompt": prompt, "run_in_background": false})
}
