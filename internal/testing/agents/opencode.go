package agents

import (
	"cmp"
	"slices"

	"github.com/setback-dev/setback/internal/surface/scripted"
)

type openCode struct{}

func (openCode) program() string { return "opencode-linux-*64/bin/opencode" }

func (openCode) sessions() []string { return []string{".local/share/opencode/opencode.db"} }

func (openCode) configure(r *Run, modelURL string, server []string) {
	r.Env = append(r.Env, "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1")
	name := cmp.Or(r.setup.Model, "scripted")
	provider := Object{
		"npm":     "@ai-sdk/openai-compatible",
		"options": Object{"baseURL": modelURL + "/v1", "apiKey": dummyKey},
		"models":  Object{name: Object{}},
	}
	settings := Object{
		"provider": Object{"test": provider}, "enabled_providers": []string{"test"}, "model": "test/" + name,
		"autoupdate": false, "share": "disabled",
	}
	if server != nil {
		settings["mcp"] = Object{ServerName: Object{"type": "local", "command": server, "timeout": patience.Milliseconds()}}
	}
	r.writeHome(".config/opencode/opencode.json", encode(overlay(settings, r.setup.Settings)))
}

func (openCode) arguments(prompt string, resume bool, flags []string) []string {
	return slices.Concat([]string{"run", prompt, "--format=json"}, when(resume, "--continue"), flags)
}

func (openCode) shell(c shellCall) scripted.Call { return toolCall("bash", c.withTimeout()) }

func (openCode) read(path string) scripted.Call { return toolCall("read", Object{"filePath": path}) }

func (openCode) edit(path, before, after string) scripted.Call {
	return toolCall("edit", Object{"filePath": path, "oldString": before, "newString": after})
}

func (openCode) write(path, text string) scripted.Call {
	return toolCall("write", Object{"filePath": path, "content": text})
}

func (openCode) mcp(tool string, arguments Object) scripted.Call {
	return toolCall(ServerName+"_"+tool, arguments)
}

func (openCode) spawn(prompt string) scripted.Call {
	return toolCall("task", Object{"subagent_type": "general", "description": "A subtask", "prompt": prompt})
}
