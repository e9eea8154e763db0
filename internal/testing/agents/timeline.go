package agents

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/surface/scripted"
)

// timeline is what happened in a run, for a person to read.
type timeline struct {
	mu    sync.Mutex
	start time.Time
	text  strings.Builder
}

// note adds an entry. A long one loses its middle, which is where the agents' own instructions are.
func (r *Run) note(what, text string) {
	const kept = 700
	if len(text) > 3*kept {
		text = strings.ToValidUTF8(text[:kept]+"\n[...]\n"+text[len(text)-kept:], "")
	}
	line := &r.timeline
	line.mu.Lock()
	defer line.mu.Unlock()
	if line.start.IsZero() {
		line.start = time.Now()
	}
	indented := strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n         | ")
	fmt.Fprintf(&line.text, "%6.1fs  %s: %s\n", time.Since(line.start).Seconds(), what, indented)
}

func describeReply(number int, reply scripted.Reply) string {
	parts := []string{fmt.Sprintf("(%d)", number), reply.Text}
	if reply.Status != 0 {
		parts = append(parts, fmt.Sprint("HTTP ", reply.Status))
	}
	for _, call := range reply.Calls {
		parts = append(parts, call.Name, call.Arguments)
	}
	if reply.Fault != "" {
		parts = append(parts, "with the fault", string(reply.Fault))
	}
	return strings.Join(parts, " ")
}

func (r *Run) report() {
	if !r.t.Failed() && !testing.Verbose() {
		return
	}
	for _, call := range r.ToolCalls() {
		r.note("the MCP server had got", call.Tool+" "+call.Arguments)
	}
	if r.setup.Gateway {
		r.note("the gateway had printed", r.GatewayLog())
	}
	r.t.Logf("%s in %s:\n%s", r.Agent, r.folder, &r.timeline.text)
}
