package agents

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/surface/scripted"
)

// Turn is one process of the agent, from a prompt to its exit.
type Turn struct {
	// Output has the agent's stream of events in Stdout.
	Output
	// Received[i] is what the model was told before reply i that it had not yet answered: the prompt, results and notes.
	// It is "" for a reply that was not used. If the agent asked for more than the script has, more entries follow.
	// Codex's code mode gives results as JSON, with quotes and line ends escaped.
	Received []string
	// SubagentReceived has the same for each subagent, by its prompt.
	SubagentReceived map[string][]string
	// Unused counts the replies that nothing asked for.
	Unused int
	// Requests are those that reached the model in this turn, without side requests.
	Requests []scripted.Request

	t *testing.T
}

// Turn is TryTurn, but it ends the test unless the agent uses every reply and exits with 0.
func (r *Run) Turn(prompt string, replies ...Reply) *Turn {
	r.t.Helper()
	turn := r.TryTurn(prompt, replies...)
	if turn.Exit != 0 || turn.Unused > 0 {
		r.t.Fatalf("%s exited with %d, and left %d replies unused", r.Agent, turn.Exit, turn.Unused)
	}
	return turn
}

// TryTurn gives the agent a prompt, and its model the replies in order. Every turn after the first resumes the session.
func (r *Run) TryTurn(prompt string, replies ...Reply) *Turn {
	r.t.Helper()
	earlier := r.provider.Count()
	r.model.begin(replies)
	r.turns++
	r.note(fmt.Sprint("turn ", r.turns), prompt)
	turn := &Turn{t: r.t, Output: r.execute(r.program, r.driver.arguments(prompt, r.turns > 1, r.setup.Flags))}
	r.model.end(turn)
	r.note(fmt.Sprintf("exit %d, %d unused", turn.Exit, turn.Unused), turn.Stderr)
	if turn.Exit != 0 {
		r.note("its stream", turn.Stdout)
	}
	for _, request := range r.Requests()[earlier:] {
		if request.Rejected != "" {
			r.t.Errorf("a provider would reject request %d: %s", request.Number, request.Rejected)
		}
		if !IsSide(request) {
			turn.Requests = append(turn.Requests, request)
		}
	}
	return turn
}

// NewSession makes the next turn start a session, in the same home and project.
func (r *Run) NewSession() {
	r.turns = 0
	r.model.forget()
}

// Expect fails the test unless the model received all the texts before a reply.
func (turn *Turn) Expect(reply int, texts ...string) {
	turn.t.Helper()
	for _, text := range texts {
		if !strings.Contains(turn.Received[reply], text) {
			turn.t.Errorf("before reply %d the model did not receive %q", reply, text)
		}
	}
}

// ExpectNo fails the test if the model received any of the texts before a reply.
func (turn *Turn) ExpectNo(reply int, texts ...string) {
	turn.t.Helper()
	for _, text := range texts {
		if strings.Contains(turn.Received[reply], text) {
			turn.t.Errorf("before reply %d the model received %q", reply, text)
		}
	}
}

func when(condition bool, arguments ...string) []string {
	if condition {
		return arguments
	}
	return nil
}
