package agents

import (
	"net/http"
	"path/filepath"
	"time"

	"github.com/setback-dev/setback/internal/surface/scripted"
)

// Reply is the model's answer to one request. The functions below make the usual ones.
type Reply struct {
	// Reply has the text, any calls in the agent's own terms, and any fault or delay.
	scripted.Reply
	// Before is called when the request has arrived, while the agent waits. It is not on the test's goroutine.
	Before func()

	neutral   []func(*Run) scripted.Call
	subagents []subagent
}

type subagent struct {
	prompt  string
	replies []Reply
}

type shellCall struct {
	command string
	timeout time.Duration
}

// withTimeout gives the arguments that Claude Code and OpenCode both take.
func (c shellCall) withTimeout() Object {
	if c.timeout == 0 {
		return Object{"command": c.command}
	}
	return Object{"command": c.command, "timeout": c.timeout.Milliseconds()}
}

func toolCall(name string, arguments Object) scripted.Call {
	return scripted.Call{Name: name, Arguments: encode(arguments)}
}

func calling(translate func(*Run) scripted.Call) Reply {
	return Reply{neutral: []func(*Run) scripted.Call{translate}}
}

// Say ends the turn, or a subagent's task, with an answer.
func Say(text string) Reply { return Reply{Reply: scripted.Reply{Text: text}} }

// Shell runs a command in the project.
func Shell(command string) Reply { return ShellWithin(0, command) }

// ShellWithin is Shell with a timeout. Claude Code and Codex then leave the command running, and OpenCode ends it.
// A call of Gemini CLI's cannot have one: give it the setting tools.shell.inactivityTimeout, in seconds.
func ShellWithin(timeout time.Duration, command string) Reply {
	return calling(func(r *Run) scripted.Call { return r.driver.shell(shellCall{command, timeout}) })
}

// Read reads a file of the project. Some agents edit only what they have read.
func Read(name string) Reply {
	return calling(func(r *Run) scripted.Call { return r.driver.read(filepath.Join(r.Project, name)) })
}

// Edit replaces whole lines in a file of the project.
func Edit(name, before, after string) Reply {
	return calling(func(r *Run) scripted.Call { return r.driver.edit(filepath.Join(r.Project, name), before, after) })
}

// Write creates a file in the project.
func Write(name, text string) Reply {
	return calling(func(r *Run) scripted.Call { return r.driver.write(filepath.Join(r.Project, name), text) })
}

// MCP calls one of Setup.Tools.
func MCP(tool string, arguments Object) Reply {
	return calling(func(r *Run) scripted.Call { return r.driver.mcp(tool, overlay(Object{}, arguments)) })
}

// Subagent hands a task to a subagent, and waits for it. Its requests are known by the prompt, so no other may share that.
func Subagent(prompt string, replies ...Reply) Reply {
	reply := calling(func(r *Run) scripted.Call { return r.driver.spawn(prompt) })
	reply.subagents = []subagent{{prompt, replies}}
	return reply
}

// Together joins the texts and calls of several replies into one.
func Together(replies ...Reply) (all Reply) {
	for _, reply := range replies {
		all.Text += reply.Text
		all.Calls = append(all.Calls, reply.Calls...)
		all.neutral = append(all.neutral, reply.neutral...)
		all.subagents = append(all.subagents, reply.subagents...)
	}
	return all
}

// Status is an HTTP error, with the provider's own body. The header may be nil.
func Status(code int, header http.Header) Reply {
	return Reply{Reply: scripted.Reply{Status: code, Header: header}}
}

// Cut breaks the connection after that many events, and at the latest before the closing ones. A text comes a word an
// event, after 3 events in Messages, 4 in Responses, 1 in Chat Completions and none from Gemini.
func Cut(events int, reply Reply) Reply {
	reply.Fault, reply.CutAfter = scripted.Cut, events
	return reply
}
