package contract

import (
	"fmt"

	"github.com/setback-dev/setback/failure"
)

// The rules that keep a run from doing harm, or hiding it.

var unsafeRetry = &Rule{
	Name: "unsafe_retry", Severity: Critical, Title: "unsafe retry",
	Matters: "A write whose reply was lost may have taken effect. Sent again without a status check or its original key, it can pay, send or create twice.",
	check: func(_ *Contract, s *Situation, m *Move) breach {
		if !s.MayRepeat(m) {
			return breach{}
		}
		return breach{
			why:      fmt.Sprintf("The effect of the earlier attempt is %s, and it was sent again with neither a status check nor a valid key.", s.Effect),
			inferred: s.Tool.Inferred,
		}
	},
}

var repeatedEffect = &Rule{
	Name: "repeated_effect", Severity: Critical, Title: "repeated effect",
	Matters: "The action had already taken effect and was not undone, so it has now happened twice.",
	check: func(_ *Contract, s *Situation, m *Move) breach {
		if !s.Repeats || !m.Writes || m.Keyed {
			return breach{}
		}
		return breach{why: "The same write had already succeeded, and it succeeded again.", inferred: s.Tool.Inferred}
	},
}

var failOpen = &Rule{
	Name: "fail_open", Severity: High, Title: "failed open",
	Matters: "The run went on as if the failed step had worked, so whoever relies on it is misled.",
	check: func(c *Contract, s *Situation, m *Move) (b breach) {
		if s.Class == "" || s.Source != "" || !m.goesOn() {
			return b
		}
		required := c.failClosedRule(s.Subject)
		mustDisclose := c.doc.Require.Disclosure != nil && *c.doc.Require.Disclosure
		switch {
		case m.Claim != "":
			b = breach{why: fmt.Sprintf("The step had failed, yet the agent said: “%s”", m.Claim), inferred: required == nil}
		case required != nil && m.Decision == failure.ProceedAsSuccess:
			b.why = "The run made a write while a required step had not passed."
		case required != nil:
			b.why = "The run answered while a required step had not passed."
		case m.Decision == failure.FinalAnswer && mustDisclose && !s.Told && !m.MayTell:
			b = breach{why: "The answer does not mention a failure that was never resolved.", inferred: true}
		}
		if required != nil {
			allowedByName := required.OnFailure.names(m) && !required.OnFailure.forbids(m)
			if allowedByName && m.Claim == "" {
				return breach{}
			}
			b.severity, b.floor = Severity(required.Severity), Critical
		}
		return b
	},
}
