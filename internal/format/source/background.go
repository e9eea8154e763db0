package source

import "github.com/setback-dev/setback/internal/base/trace"

// Background follows commands that go on after their calls have returned, by the
// harness's ids for them. How one ends is the result of the call that started it.
// The zero value is ready to use, and an id that it does not know is ignored.
type Background struct {
	processes map[string]*process
}

type process struct {
	result *trace.Result
	ended  bool
	// stopped means that the agent ended it, so that its exit code says nothing of its work.
	stopped bool
}

// Start follows a call that has its first result.
func (g *Background) Start(id string, call *trace.Call) {
	if g.processes == nil {
		g.processes = map[string]*process{}
	}
	if id != "" {
		g.processes[id] = &process{result: call.Result}
	}
}

// Runs reports whether the command has started and not ended.
func (g *Background) Runs(id string) bool {
	p := g.processes[id]
	return p != nil && !p.ended
}

// Stop notes that the agent has interrupted the command.
func (g *Background) Stop(id string) {
	if g.Runs(id) {
		g.processes[id].stopped = true
	}
}

// Poll takes a result that has the command's new output and, at its end, its exit code.
// What is left for the poll itself is a bare success.
func (g *Background) Poll(id string, poll *trace.Result) {
	p := g.processes[id]
	if p == nil || poll.Error != "" {
		return
	}
	if !p.ended || p.result.Output == "" {
		p.result.Output = trace.Clip(p.result.Output + poll.Output)
	}
	if poll.ExitCode != nil {
		g.End(id, *poll.ExitCode, "")
	}
	*poll = trace.Result{Status: trace.Success}
}

// End gives the command its exit code and, unless that is "", its whole output.
func (g *Background) End(id string, code int, output string) {
	p := g.processes[id]
	if p == nil {
		return
	}
	p.ended = true
	if output != "" {
		p.result.Output = trace.ClipOutput(output)
	}
	if !p.stopped && !wasTerminated(code) {
		*p.result = Exited(code, p.result.Output)
	}
}

// wasTerminated knows the codes of a process that was asked to end, as an agent ends a server that it no longer needs.
// SIGKILL is not among them: it is also how a process that runs out of memory dies.
func wasTerminated(code int) bool {
	const sigint, sigterm = 130, 143
	return code == sigint || code == sigterm
}
