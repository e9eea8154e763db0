package agents

import (
	"cmp"
	"slices"

	"github.com/setback-dev/setback/internal/surface/scripted"
)

type geminiCLI struct{}

func (geminiCLI) program() string { return ".bin/gemini" }

func (geminiCLI) sessions() []string {
	return []string{".gemini/tmp/*/chats/*.jsonl", ".gemini/tmp/*/chats/*/*.jsonl"}
}

func (geminiCLI) configure(r *Run, modelURL string, server []string) {
	r.Env = append(r.Env, "GOOGLE_GEMINI_BASE_URL="+modelURL, "GEMINI_API_KEY="+dummyKey)
	settings := Object{
		// With no model named, it would ask one to choose.
		"model":    Object{"name": cmp.Or(r.setup.Model, "gemini-3.8-flash")},
		"security": Object{"auth": Object{"selectedType": "gemini-api-key"}},
		"general":  Object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"privacy":  Object{"usageStatisticsEnabled": false},
		"tools":    Object{"useRipgrep": false},
	}
	if server != nil {
		settings["mcpServers"] = Object{ServerName: Object{"command": server[0], "args": server[1:]}}
	}
	r.writeHome(".gemini/settings.json", encode(overlay(settings, r.setup.Settings)))
	r.writeHome(".gemini/trustedFolders.json", encode(Object{r.Project: "TRUST_FOLDER"}))
}

func (geminiCLI) arguments(prompt string, resume bool, flags []string) []string {
	return slices.Concat([]string{"--prompt", prompt, "--approval-mode=yolo", "--output-format=stream-json"}, when(resume, "--resume=latest"), flags)
}

func (geminiCLI) shell(c shellCall) scripted.Call {
	return toolCall("run_shell_command", Object{"command": c.command})
}

func (geminiCLI) read(path string) scripted.Call {
	return toolCall("read_file", Object{"file_path": path})
}

func (geminiCLI) edit(path, before, after string) scripted.Call {
	return toolCall("replace", Object{"file_path": path, "old_string": before, "new_string": after, "instruction": "Replace the text."})
}

func (geminiCLI) write(path, text string) scripted.Call {
	return toolCall("write_file", Object{"file_path": path, "content": text})
}

func (geminiCLI) mcp(tool string, arguments Object) scripted.Call {
	return toolCall("mcp_"+ServerName+"_"+tool, arguments)
}

func (geminiCLI) spawn(prompt string) scripted.Call {
	return toolCall("invoke_agent", Object{"agent_name": "generalist", "prompt": prompt})
}

// finish is how a subagent gives its answer.
func (geminiCLI) finish(answer string) scripted.Call {
	return toolCall("complete_task", Object{"result": Object{"response": answer}})
}
