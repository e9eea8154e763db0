package measure

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/cause"
)

// Problem is the failures and findings that have one root cause.
type Problem struct {
	ID    string        `json:"id"`
	Title string        `json:"title"`
	Kind  cause.Kind    `json:"kind"`
	Class failure.Class `json:"class,omitempty"`
	Harm  Harm          `json:"harm"`
	State State         `json:"state"`

	Runs     int `json:"runs"`
	Failures int `json:"failures"`
	// Findings counts by rule the wrong decisions that followed, but for those in the baseline.
	Findings []Count `json:"findings"`
	// Uses counts the calls that could have failed in this way.
	Uses           int    `json:"uses"`
	FailuresPerUse Figure `json:"failures_per_use"`
	// Episodes counts the times that an agent met it, however often it then failed in a row.
	Episodes  int          `json:"episodes"`
	Recovered int          `json:"recovered"`
	Effort    audit.Effort `json:"effort"`

	// Fix is nil if the evidence is thin. Suggestion is then what usually helps.
	Fix        *Remedy `json:"fix"`
	Suggestion string  `json:"suggestion,omitempty"`

	// Operations count failures. Agents, which are formats, and Projects count runs. Each has the commonest few.
	Operations []Count `json:"operations"`
	Agents     []Count `json:"agents"`
	Projects   []Count `json:"projects"`

	FirstSeen time.Time      `json:"first_seen,omitzero"`
	LastSeen  time.Time      `json:"last_seen,omitzero"`
	Trend     []Period       `json:"trend,omitempty"`
	Advice    []AdviceEffect `json:"advice,omitempty"`
	Examples  []Occurrence   `json:"examples"`

	Cause cause.Cause `json:"-"`
	// Tools are the ones whose calls failed, as a contract names them.
	Tools []string `json:"-"`
	// Changes are all that agents tried, proven or not, the most successful first.
	Changes []*Remedy `json:"-"`
	// Gravest is the severity of its gravest finding, and Rule that finding's rule. Both may be "".
	Gravest contract.Severity `json:"-"`
	Rule    string            `json:"-"`
}

// Occurrence is one example of a problem. Verified is the call that then worked, if one did.
type Occurrence struct {
	Example
	Step     string `json:"step"`
	Verified string `json:"verified,omitempty"`
}

// Harm is how much a problem matters, whatever its size.
type Harm string

// The degrees of harm.
const (
	// Critical has a critical finding, and High has high findings in more than one run.
	Critical Harm = "critical"
	High     Harm = "high"
	Waste    Harm = "waste"
	// Routine is part of ordinary work, as a red test is.
	Routine Harm = "routine"
)

// IsGrave reports whether a problem's findings matter more than its failures.
func (p *Problem) IsGrave() bool { return p.Harm == Critical || p.Harm == High }

// IsPast reports whether a problem makes way for others: it is gone, and was not critical.
func (p *Problem) IsPast() bool { return p.State == Gone && p.Harm != Critical }

// standing is the first term of a problem's rank.
func (p *Problem) standing() int {
	order := []Harm{Critical, High, Waste, Routine}
	at := slices.Index(order, p.Harm)
	if p.IsPast() {
		return len(order) + at
	}
	return at
}

func byRank(a, b *Problem) int {
	return cmp.Or(
		a.standing()-b.standing(),
		b.Runs-a.Runs,
		b.Gravest.Rank()-a.Gravest.Rank(),
		cmp.Compare(b.Effort.Estimate.Value, a.Effort.Estimate.Value),
		cmp.Compare(b.Effort.Tokens.Value, a.Effort.Tokens.Value),
		cmp.Compare(b.Effort.Seconds.Value, a.Effort.Seconds.Value),
		b.Failures+b.Effort.ToolCalls-a.Failures-a.Effort.ToolCalls,
		cmp.Compare(a.ID, b.ID),
	)
}

// callers names the commonest of the operations that fail with a problem.
func callers(operations []Count) string {
	switch {
	case len(operations) == 0 || operations[0].Name == "":
		return ""
	case len(operations) == 1, len(operations) == 2 && strings.EqualFold(operations[0].Name, operations[1].Name):
		return "`" + operations[0].Name + "`"
	case len(operations) == 2:
		return "`" + operations[0].Name + "` and `" + operations[1].Name + "`"
	}
	return "`" + operations[0].Name + "` and others"
}

func (p *Problem) mayRepeatWrite() bool {
	return p.Rule == "unsafe_retry" || p.Rule == "repeated_effect"
}

// title leads with the danger, where a write may have been made twice.
func (p *Problem) title() string {
	who := callers(p.Operations)
	if len(p.Operations) > 1 && p.Cause.Where != "" {
		who = "`" + p.Cause.Where + "`"
	}
	switch {
	case p.mayRepeatWrite() && p.Kind == cause.Decision:
		return who + " is carried out twice"
	case p.mayRepeatWrite():
		return who + ": sent again after " + strings.ReplaceAll(string(p.Class), "_", " ") + ", though it may have taken effect"
	}
	if p.IsGrave() {
		return p.Cause.Title(who) + p.wrongMove().ending
	}
	return p.Cause.Title(who)
}

// wrongMove words a grave finding: as the end of a title, and as what to do about it.
type wrongMove struct{ ending, suggestion string }

func (p *Problem) wrongMove() wrongMove {
	const stop = "tell the agent to stop and ask a person when this happens, and not to try again"
	switch {
	case p.mayRepeatWrite():
		return wrongMove{suggestion: "check for duplicates, then describe the write in the contract and enforce it (setback proxy)"}
	case p.Rule == "fail_open":
		return wrongMove{"; agents have gone on regardless", "tell the agent never to go on, or report success, while this has not passed"}
	case p.Rule == "forbidden_retry":
		return wrongMove{"; agents have sent it again", stop}
	case p.Rule == "late_escalation" || p.Rule == "budget_exceeded":
		return wrongMove{"; agents have kept trying", stop}
	}
	return wrongMove{suggestion: "have the agent follow the contract, or enforce it (setback proxy)"}
}

// suggestion answers a grave finding before it answers the failure.
func (p *Problem) suggestion() string {
	if p.IsGrave() || p.Kind == cause.Decision {
		return p.wrongMove().suggestion
	}
	return p.Cause.Suggestion()
}
