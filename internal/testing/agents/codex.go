package agents

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/surface/scripted"
)

// DirectTools is a model for which Codex offers its tools one by one. With its default, the model calls them from a script.
const DirectTools = "gpt-5.5"

// longestYield is the most that Codex waits for a command before it tells the model that it is still running.
const longestYield = 30 * time.Second

type codex struct{ spawned int }

func (*codex) program() string { return ".bin/codex" }

func (*codex) sessions() []string { return []string{".codex/sessions/*/*/*/rollout-*.jsonl"} }

func (*codex) configure(r *Run, modelURL string, server []string) {
	r.Env = append(r.Env, "OPENAI_API_KEY="+dummyKey)
	provider := Object{"name": "Test", "wire_api": "responses", "base_url": modelURL + "/v1", "env_key": "OPENAI_API_KEY"}
	settings := Object{
		"model_provider": "test", "model_providers": Object{"test": provider},
		"sandbox_mode": "danger-full-access", "approval_policy": "never", "allow_login_shell": false,
		"web_search": "disabled", "check_for_update_on_startup": false, "analytics": Object{"enabled": false},
		// Without multi_agent_v2, a model with direct tools has no collaboration tools.
		"features": Object{"multi_agent_v2": true, "apps": false, "plugins": false, "daemon_auto_start": false, "daemon_updates": false},
	}
	if r.setup.Model != "" {
		settings["model"] = r.setup.Model
	}
	if server != nil {
		settings["mcp_servers"] = Object{ServerName: Object{
			"command": server[0], "args": server[1:],
			"required": true, "startup_timeout_sec": patience.Seconds(), "default_tools_approval_mode": "approve",
		}}
	}
	r.writeHome(".codex/config.toml", tomlTable("", overlay(settings, r.setup.Settings)))
}

// tomlTable writes a table's values and then its tables. TOML spells strings, numbers and their lists as JSON does.
func tomlTable(prefix string, table Object) string {
	var values, tables strings.Builder
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if inner, isTable := table[key].(Object); isTable {
			name := prefix + encode(key)
			fmt.Fprintf(&tables, "\n[%s]\n%s", name, tomlTable(name+".", inner))
		} else {
			fmt.Fprintf(&values, "%s = %s\n", encode(key), encode(table[key]))
		}
	}
	return values.String() + tables.String()
}

func (*codex) arguments(prompt string, resume bool, flags []string) []string {
	own := []string{"exec", "--json", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"}
	return slices.Concat(own, flags, when(resume, "resume", "--last"), []string{prompt})
}

func (*codex) shell(c shellCall) scripted.Call {
	return toolCall("exec_command", Object{"cmd": c.command, "yield_time_ms": cmp.Or(c.timeout, longestYield).Milliseconds()})
}

func (c *codex) read(path string) scripted.Call {
	return c.shell(shellCall{command: "cat '" + strings.ReplaceAll(path, "'", `'\''`) + "'"})
}

func (*codex) edit(path, before, after string) scripted.Call {
	return patchCall("Update File: " + path + "\n@@\n" + markLines("-", before) + markLines("+", after))
}

func (*codex) write(path, text string) scripted.Call {
	return patchCall("Add File: " + path + "\n" + markLines("+", text))
}

func patchCall(change string) scripted.Call {
	return scripted.Call{Name: "apply_patch", Freeform: true, Arguments: "*** Begin Patch\n*** " + change + "*** End Patch\n"}
}

func markLines(mark, text string) (marked string) {
	for line := range strings.Lines(text) {
		marked += mark + strings.TrimSuffix(line, "\n") + "\n"
	}
	return marked
}

func (*codex) mcp(tool string, arguments Object) scripted.Call {
	return scripted.Call{Namespace: "mcp__" + ServerName, Name: tool, Arguments: encode(arguments)}
}

const collaboration = "collaboration"

func (c *codex) spawn(prompt string) scripted.Call {
	c.spawned++
	task := Object{"task_name": fmt.Sprint("subtask_", c.spawned), "message": prompt, "fork_turns": "none"}
	return scripted.Call{Namespace: collaboration, Name: "spawn_agent", Arguments: encode(task)}
}

// awaitSubagent returns the call that waits for a subagent, if one has not reported. The other agents wait by themselves.
func awaitSubagent(request *scripted.Request) (_ scripted.Call, needed bool) {
	var spawned, waits, reports int
	for _, message := range request.Messages {
		for _, call := range message.Calls {
			switch call.Name {
			case "spawn_agent":
				spawned++
			case "wait_agent":
				waits++
			}
		}
		if strings.HasPrefix(message.Text, "Message Type: FINAL_ANSWER") {
			reports++
		}
	}
	wait := scripted.Call{Namespace: collaboration, Name: "wait_agent", Arguments: encode(Object{"timeout_ms": patience.Milliseconds()})}
	return wait, reports < spawned && waits < spawned
}

func execCall(script string) scripted.Call {
	return scripted.Call{Name: "exec", Freeform: true, Arguments: script}
}

// inCodeMode gathers the calls that only a script can make into one, which makes them at once and prints their results.
func inCodeMode(calls []scripted.Call) (direct []scripted.Call) {
	var inner []string
	for _, call := range calls {
		if call.Name == "exec" || call.Namespace == collaboration {
			direct = append(direct, call)
			continue
		}
		if call.Freeform {
			call.Arguments = encode(call.Arguments)
		}
		if call.Namespace != "" {
			call.Name = call.Namespace + "__" + call.Name
		}
		inner = append(inner, fmt.Sprintf("tools.%s(%s)", call.Name, call.Arguments))
	}
	if inner == nil {
		return direct
	}
	const script = "// @exec: {\"yield_time_ms\": %d}\nfor (const result of await Promise.all([%s])) text(result);"
	return append(direct, execCall(fmt.Sprintf(script, patience.Milliseconds(), strings.Join(inner, ", "))))
}
