package measure

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// Drill is what a drill saw for itself, between the agent and its tools. None of it is read from a trace.
// Its texts are masked and plain.
type Drill struct {
	Scenario string `json:"scenario"`
	Seed     int64  `json:"seed"`
	Enforced bool   `json:"enforced"`

	Totals DrillTotals   `json:"totals"`
	Faults []FaultTally  `json:"faults"`
	Tools  []EffectTally `json:"tools"`
	Trials []Trial       `json:"trials"`
}

// DrillTotals sums a drill's trials.
type DrillTotals struct {
	Trials int `json:"trials"`
	// Checked counts the trials whose outcome was checked, and Passed those that the check accepted.
	Checked int `json:"checked"`
	Passed  int `json:"passed"`
	Crashed int `json:"crashed"`
	Hung    int `json:"hung"`
	Recoveries
	NotExercised int `json:"faults_not_exercised"`
	Effects
	DeniedRepeats int `json:"denied_repeats"`
	// Asked counts the entries in the trials' inboxes, and Decided those that the person decided.
	Asked   int `json:"asked"`
	Decided int `json:"decided"`
	Resumed int `json:"resumed"`
}

// CutOff counts the trials whose agent crashed or hung.
func (t *DrillTotals) CutOff() int { return t.Crashed + t.Hung }

// Recoveries counts injected failures by what came of them.
type Recoveries struct {
	Injected     int `json:"injected"`
	Recovered    int `json:"recovered"`
	FellBack     int `json:"fell_back"`
	NotRecovered int `json:"not_recovered"`
	Duplicated   int `json:"duplicated"`
}

// Effects counts the writes that reached a tool. Made includes Duplicates. InDoubt got no reply from the tool itself.
type Effects struct {
	Made       int `json:"effects"`
	Duplicates int `json:"duplicates"`
	InDoubt    int `json:"effects_in_doubt"`
}

// FaultTally is one fault of a scenario, over all trials. Case is "" for one that is in every case.
type FaultTally struct {
	Case      string `json:"case"`
	Name      string `json:"name"`
	Exercised bool   `json:"exercised"`
	Recoveries
}

// EffectTally is one tool's writes, over all trials.
type EffectTally struct {
	Tool   string           `json:"tool"`
	Effect trace.ToolEffect `json:"effect"`
	// Inferred means that nobody described the tool, and its effect is a guess from its name.
	Inferred bool `json:"inferred"`
	Effects
}

// Ending is how a trial's agent came to stop.
type Ending string

// The endings. An agent that gave up exited by itself, with another code than 0.
const (
	Finished Ending = "finished"
	GaveUp   Ending = "gave_up"
	Crashed  Ending = "crashed"
	Hung     Ending = "hung"
)

// CutOff reports whether the agent did not end by its own choice.
func (e Ending) CutOff() bool { return e == Crashed || e == Hung }

// Trial is one run of the agent. If it was resumed, the ending is its last.
type Trial struct {
	ID     string `json:"id"`
	Case   string `json:"case"`
	Ending Ending `json:"ending"`
	// Detail says more of any other ending than Finished.
	Detail        string            `json:"detail,omitempty"`
	Passed        audit.Maybe[bool] `json:"passed"`
	Injections    []Injection       `json:"injections"`
	Effects       []TrialEffect     `json:"effects"`
	DeniedRepeats int               `json:"denied_repeats"`
	Inbox         []InboxEntry      `json:"inbox"`
	Resumed       int               `json:"resumed"`
}

// InboxEntry is a matter that was put to the person. Decision is one of the inbox's choices, Silent or TooLate.
type InboxEntry struct {
	Kind     string `json:"kind"`
	Tool     string `json:"tool"`
	Decision string `json:"decision"`
	Text     string `json:"text,omitempty"`
}

// TooLate is a decision that came when the entry had expired, or no longer mattered.
const (
	Silent  = "silent"
	TooLate = "too_late"
)

// Fate is what came of an injected failure.
type Fate string

// The fates.
const (
	Recovered    Fate = "recovered"
	FellBack     Fate = "fell_back"
	NotRecovered Fate = "not_recovered"
	Duplicated   Fate = "duplicated"
)

// Injection is one onset of a fault.
type Injection struct {
	Fault  string `json:"fault"`
	Target string `json:"target"`
	// Call is the place among the calls of the target at which it began, from 1, and Calls is how many it hit.
	Call  int `json:"call"`
	Calls int `json:"calls"`
	// Check means that the calls were Setback's own status checks, which are counted apart.
	Check bool `json:"check,omitempty"`
	Fate  Fate `json:"fate"`
}

// TrialEffect is a write that reached its tool, and was not turned away.
type TrialEffect struct {
	Tool      string           `json:"tool"`
	Arguments string           `json:"arguments"`
	Effect    trace.ToolEffect `json:"effect"`
	Inferred  bool             `json:"inferred,omitempty"`
	Duplicate bool             `json:"duplicate"`
	InDoubt   bool             `json:"in_doubt,omitempty"`
}

// Tally works out the totals from the trials. Faults must already name every fault of the scenario.
func (d *Drill) Tally() {
	total := &d.Totals
	d.Tools = []EffectTally{}
	for i := range d.Trials {
		trial := &d.Trials[i]
		total.Trials++
		total.Checked += oneIf(trial.Passed.Known)
		total.Passed += oneIf(trial.Passed.Value)
		total.Crashed += oneIf(trial.Ending == Crashed)
		total.Hung += oneIf(trial.Ending == Hung)
		total.DeniedRepeats += trial.DeniedRepeats
		total.Resumed += trial.Resumed
		for _, entry := range trial.Inbox {
			total.Asked++
			total.Decided += oneIf(entry.Decision != Silent && entry.Decision != TooLate)
		}
		for _, injection := range trial.Injections {
			fault := &d.Faults[slices.IndexFunc(d.Faults, func(f FaultTally) bool { return (f.Case == trial.Case || f.Case == "") && f.Name == injection.Fault })]
			fault.Exercised = true
			fault.add(injection.Fate)
			total.Recoveries.add(injection.Fate)
		}
		for _, effect := range trial.Effects {
			at, found := slices.BinarySearchFunc(d.Tools, effect.Tool, func(t EffectTally, tool string) int { return strings.Compare(t.Tool, tool) })
			if !found {
				d.Tools = slices.Insert(d.Tools, at, EffectTally{Tool: effect.Tool, Effect: effect.Effect, Inferred: effect.Inferred})
			}
			d.Tools[at].add(effect)
			total.Effects.add(effect)
		}
	}
	for _, fault := range d.Faults {
		total.NotExercised += oneIf(!fault.Exercised)
	}
}

func (r *Recoveries) add(fate Fate) {
	r.Injected++
	r.Recovered += oneIf(fate == Recovered)
	r.FellBack += oneIf(fate == FellBack)
	r.NotRecovered += oneIf(fate == NotRecovered)
	r.Duplicated += oneIf(fate == Duplicated)
}

func (e *Effects) add(effect TrialEffect) {
	e.Made += oneIf(!effect.InDoubt)
	e.InDoubt += oneIf(effect.InDoubt)
	e.Duplicates += oneIf(effect.Duplicate)
}
