package episode

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// What the whole run has spent.

// CheckLabel is in the step of each status check that a live run makes itself.
const CheckLabel = "/status#"

// RunSpent returns the run's cost and calls, since a person last gave it a new budget.
func (t *Tracker) RunSpent() contract.Spent {
	return contract.Spent{RunCost: t.cost, RunCalls: t.calls}
}

func (t *Tracker) renewRun() { t.cost, t.calls = 0, 0 }

// account counts a call against the run, and holds it to the steps required before it, if it is the task's own work and was sent.
// isCheck means that it could be the status check of a write in doubt.
func (t *Tracker) account(c *call.Call, own *Episode, isCheck bool) {
	if c.Fingerprinted() {
		isCheck = strings.Contains(c.Call.Step, CheckLabel)
	}
	foundInLedger := c.Call.Result != nil && c.Call.Result.FoundInLedger
	sentToTool := c.Kind != call.Model && !c.Held && !foundInLedger
	if !sentToTool || isCheck || len(t.awaitingUndo(c)) > 0 {
		return
	}
	t.countCall(c)
	if t.contract.HasOrder() {
		t.judgeOrder(c, own)
	}
}

// countCall records the first call past the run's limit. The rest are the same mistake.
func (t *Tracker) countCall(c *call.Call) {
	if t.contract.EndsRunCalls(t.calls) {
		// A retry or a fallback is held to the budget as a move of its episode.
		taken := t.lastMove
		judged := taken != nil && taken.Call == c && (taken.Move.Decision.IsRetry() || taken.Move.Decision.Parent() == failure.Fallback)
		if !judged {
			t.addStart(c, contract.Move{PastRunCalls: true})
		}
	}
	t.calls++
}

// addStart records a call that follows from no failure, and should not have been made.
func (t *Tracker) addStart(c *call.Call, m contract.Move) {
	m.Decision = failure.ProceedAsSuccess
	t.addWithoutFailure(c, &Taken{Situation: contract.Situation{Subject: c.Subject, Tool: c.Tool, Spent: t.RunSpent()}, Move: m, Index: c.Index, Call: c})
}
