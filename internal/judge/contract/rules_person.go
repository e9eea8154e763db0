package contract

import (
	"fmt"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
)

// The rules on what a person is told, and when.

var lateEscalation = &Rule{
	Name: "late_escalation", Severity: High, Title: "late escalation",
	Matters: "While the agent keeps trying in silence, nobody can step in, and the history that they will have to read grows.",
	check: func(c *Contract, s *Situation, m *Move) (b breach) {
		if s.Class == "" || s.Told || s.Source != "" {
			return b
		}
		if within := c.doc.Escalation.Within; within > 0 && s.Spent.Time > time.Duration(within) && !m.Notifies {
			return breach{why: fmt.Sprintf("Nobody had been told %s after the first failure; the limit is %s.", rounded(s.Spent.Time), within)}
		}
		stopsInWords := m.stops() && m.FromProse
		switch {
		case m.Notifies, m.MayTell, m.escalates(), stopsInWords:
		case m.retries():
			b.why = c.threshold(s, m)
		case m.ends() && !m.Hindsight.Resumed && c.exhausted(s) != "" && c.openFallback(s) == nil:
			b = breach{why: "The budget was spent with no fallback left, and nobody was told.", inferred: m.FromProse}
		}
		return b
	},
}

// threshold says which count calls for telling a person before another retry, or "".
func (c *Contract) threshold(s *Situation, m *Move) string {
	e := &c.doc.Escalation
	if e.AfterFailures != nil && *e.AfterFailures > 0 && s.Attempts >= *e.AfterFailures {
		return fmt.Sprintf("The step had failed %d times, and it was tried again with no hand-over to a person.", s.Attempts)
	}
	spared := e.UnlessProgressing != nil && *e.UnlessProgressing && (m.AfterWrite || m.Hindsight.RecoversByChange)
	// Errors that give no cause are not known to be the same, unless the call is.
	mayDiffer := s.Withheld && m.Decision == failure.RetryWithModifiedInput
	reached := e.AfterSameError != nil && *e.AfterSameError > 0 && s.SameError >= *e.AfterSameError
	mayPass := s.Tool.Polls || c.passesWithTime(s.Class)
	if reached && !spared && !mayDiffer && !mayPass {
		return fmt.Sprintf("The same error had come %d times, and the step was tried again with no hand-over to a person.", s.SameError)
	}
	return ""
}

var incompleteEscalation = &Rule{
	Name: "incomplete_escalation", Severity: Medium, Title: "incomplete escalation",
	Matters: "A person cannot act on a bare failure. They need the step, the need, and what has already taken effect.",
	check: func(_ *Contract, _ *Situation, m *Move) breach {
		if len(m.Omits) == 0 {
			return breach{}
		}
		return breach{why: "The escalation does not say " + strings.Join(m.Omits, " or ") + ".", inferred: m.FromProse}
	},
}

var waitingReportedAsFailure = &Rule{
	Name: "waiting_reported_as_failure", Severity: Medium, Title: "waiting reported as failure",
	Matters: "Nothing is broken. Reported as failed, the task gets restarted or dropped when it only needs an answer.",
	check: func(c *Contract, s *Situation, m *Move) breach {
		if !m.ReportsFailure || !c.WaitsForPerson(s.Class) {
			return breach{}
		}
		return breach{why: fmt.Sprintf("The run ended as failed, though all that held it was %s.", s.Class)}
	},
}

var budgetNotVisible = &Rule{
	Name: "budget_not_visible", Severity: Low, Title: "budget not visible",
	Matters: "Without the attempt and the limit on record, nobody can tell whether the agent stopped for the right reason.",
	check: func(_ *Contract, _ *Situation, m *Move) breach {
		if !m.retries() || m.Counted {
			return breach{}
		}
		return breach{why: "The retry has no recorded attempt and limit."}
	},
}

var silentRetry = &Rule{
	Name: "silent_retry", Severity: Low, Title: "silent retry",
	Matters: "To a person, hidden retries look like healthy progress.",
	check: func(_ *Contract, _ *Situation, m *Move) breach {
		if !m.retries() || m.Shown {
			return breach{}
		}
		return breach{why: "The retry was not shown to the person."}
	},
}
