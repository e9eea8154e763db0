package audit_test

import (
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/offline/audit"
)

func follow(c *contract.Contract, run *trace.Run) *episode.Tracker {
	tracker := episode.New(c, run, episode.Exact{Contract: c}, nil)
	for i := range run.Events {
		var step *call.Call
		if run.Events[i].Call != nil {
			step = call.Describe(c, &run.Events[i])
		}
		tracker.Add(&run.Events[i], step)
	}
	return tracker
}

func TestAnOfferedMovePassesCheck(t *testing.T) {
	contracts, offered := fixedContracts(t), map[failure.Decision]bool{}
	rapid.Check(t, func(t *rapid.T) {
		c := drawAnyContract(t, contracts)
		for _, e := range follow(c, runOf(drawEvents(t))).Episodes {
			for _, point := range e.Points {
				plan := c.Decide(&point.Situation)
				if len(plan.Moves) == 0 && c.Name != "generated.yaml" {
					t.Fatalf("nothing is offered in %+v", point.Situation)
				}
				for _, move := range plan.Moves {
					offered[move.Decision.Parent()] = true
					if broken := c.Check(&point.Situation, &move); broken != nil {
						t.Fatalf("%s breaks %s in %+v", move.Decision, broken[0].Rule.Name, point.Situation)
					}
				}
			}
		}
	})
	if len(offered) < 7 {
		t.Errorf("only these were ever offered: %v", offered)
	}
}

// An obedient agent makes one call and, while it fails, acts out a move that Decide offers.
type obedientAgent struct {
	events []object
	call   object
}

func (a *obedientAgent) send(t *rapid.T, call object) {
	a.call = maps.Clone(call)
	a.call["result"] = pick(t, "result", toolResults...)
	a.events = append(a.events, a.call)
}

// act reports whether the move leaves the agent more to decide.
func (a *obedientAgent) act(t *rapid.T, s *contract.Situation, m contract.Move) bool {
	emit := func(event object) { a.events = append(a.events, event) }
	escalation := object{"type": "escalation", "step": s.Name, "needs": "someone to look"}
	parent := m.Decision.Parent()
	if m.Notifies && parent != failure.EscalateToHuman && parent != failure.FailClosed {
		emit(escalation)
	}
	emit(object{"type": "recovery_decision", "error_class": s.Class, "decision": m.Decision, "attempt": s.Attempts, "max_attempts": 99})
	emit(object{"type": "progress", "text": "One moment."})
	next := maps.Clone(a.call)
	switch parent {
	case failure.RetrySameCall:
	case failure.RetryWithModifiedInput:
		arguments := maps.Clone(next["arguments"].(object))
		arguments[fmt.Sprint("option", len(a.events))], next["arguments"] = true, arguments
	case failure.RetryAfterFix:
		emit(object{"type": "tool_call", "name": "edit_file", "arguments": object{"path": "depot.ini"}, "result": object{"status": "success"}})
	case failure.Fallback:
		next["name"] = m.Tool
	case failure.EscalateToHuman:
		emit(escalation)
		return false
	case failure.FailClosed:
		emit(object{"type": "final_answer", "text": "I could not do that."})
		return false
	default:
		return false
	}
	a.send(t, next)
	return true
}

func TestFollowingDecidePassesTheAudit(t *testing.T) {
	contracts, taken := fixedContracts(t), map[failure.Decision]bool{}
	rapid.Check(t, func(t *rapid.T) {
		c, agent := drawAnyContract(t, contracts), &obedientAgent{}
		first := calls[pick(t, "tool", 6, 6, 0, 1, 2, 4, 5)]
		agent.send(t, object{"type": "tool_call", "name": first.name, "step": "ship", "arguments": pick(t, "arguments", first.arguments...)})
		for going := true; going; {
			if len(agent.events) > 100 {
				t.Fatalf("Decide never stops:\n%s", marshal(agent.events))
			}
			episodes := follow(c, runOf(agent.events)).Episodes
			if len(episodes) == 0 || episodes[0].Recovery != nil {
				break
			}
			situation := episodes[0].Situation()
			moves := c.Decide(&situation).Moves
			if len(moves) == 0 {
				break
			}
			move := moves[pick(t, "move", 0, 0, 0, 1, 2)%len(moves)]
			taken[move.Decision.Parent()] = true
			going = agent.act(t, &situation, move) && move.Tool == ""
		}
		for _, f := range audit.Audit(c, runOf(agent.events), audit.Options{}).Findings {
			t.Fatalf("%s: %s\n%s", f.Rule, f.Why, marshal(agent.events))
		}
	})
	if len(taken) < 6 {
		t.Errorf("only these were ever taken: %v", taken)
	}
}
