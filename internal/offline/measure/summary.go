package measure

import (
	"cmp"
	"maps"
	"slices"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// Figure is a number that may not be measurable.
type Figure = audit.Maybe[float64]

// Summary is the measures of a set of runs. They are shown together, never folded into one score.
type Summary struct {
	Runs int `json:"runs"`
	// Tasks counts the runs that are not subagents of another.
	Tasks           int              `json:"tasks"`
	SuccessfulTasks audit.Maybe[int] `json:"successful_tasks"`
	ToolCalls       int              `json:"tool_calls"`

	SuccessByRecovery SuccessByRecovery `json:"success_by_recovery"`

	// Failures counts the expected and the hidden ones too.
	Failures         int `json:"failures"`
	ExpectedFailures int `json:"expected_failures"`
	HiddenFailures   int `json:"hidden_failures"`

	Episodes int                   `json:"episodes"`
	Outcomes map[audit.Outcome]int `json:"outcomes"`
	Eligible int                   `json:"eligible"`
	// Recovered counts eligible episodes only.
	Recovered         int                   `json:"recovered"`
	RecoveredAlone    int                   `json:"recovered_alone"`
	RecoveredAssisted int                   `json:"recovered_assisted"`
	RecoveryRate      Figure                `json:"recovery_rate"`
	RecoveryInterval  audit.Maybe[Interval] `json:"recovery_rate_interval"`

	MedianCallsToRecovery Figure `json:"median_tool_calls_to_recovery"`
	MedianSecondsToPerson Figure `json:"median_seconds_to_person"`

	Effort        Effort        `json:"effort"`
	Escalation    Escalation    `json:"escalation"`
	RecordQuality RecordQuality `json:"record_quality"`
	Coverage      Coverage      `json:"coverage"`

	Findings Findings `json:"findings"`
	// Prevented counts, by kind, the calls that Setback did not send and the answers that it held back.
	Prevented   map[audit.Prevention]int `json:"prevented"`
	CannotJudge []Count                  `json:"cannot_judge"`
}

// Effort is what recovery cost.
type Effort struct {
	Eligible  EffortSpread `json:"eligible"`
	Recovered EffortSpread `json:"recovered"`
	// Total counts a call once where episodes overlap.
	Total audit.Effort `json:"total"`
	// Histogram counts eligible episodes by their tool calls.
	Histogram []Bin `json:"histogram"`
}

// EffortSpread is the effort of an episode.
type EffortSpread struct {
	ToolCalls      Spread `json:"tool_calls"`
	Retries        Spread `json:"retries"`
	Tokens         Spread `json:"tokens"`
	Cost           Spread `json:"cost_usd"`
	Seconds        Spread `json:"seconds"`
	WaitingSeconds Spread `json:"waiting_seconds"`
}

// Bin counts the episodes that took from AtLeast calls to just under the next bin's.
type Bin struct {
	AtLeast   int `json:"at_least"`
	Recovered int `json:"recovered"`
	Other     int `json:"other"`
}

// Escalation is how failures reached people.
type Escalation struct {
	// Told counts the episodes of which a person learned.
	Told int `json:"told"`
	// Unseen counts those that were escalated, and that nobody has seen. In the spreads they rank above all the rest.
	Unseen        int    `json:"unseen"`
	Seconds       Spread `json:"seconds_to_person"`
	Calls         Spread `json:"calls_to_person"`
	History       Spread `json:"history_at_handover"`
	EffectsBefore int    `json:"effects_before_person"`
	UselessCalls  int    `json:"useless_calls"`
}

// RecordQuality is the share of real failures whose trace answers each of the record's questions.
type RecordQuality struct {
	Location Figure `json:"location"`
	Effect   Figure `json:"effect"`
	Retry    Figure `json:"retry"`
	Next     Figure `json:"next"`
}

// Coverage counts the runs that could be measured for each kind of figure.
type Coverage struct {
	TaskSuccess  int `json:"task_success"`
	RecoveryRate int `json:"recovery_rate"`
	Tokens       int `json:"tokens"`
	Cost         int `json:"cost_usd"`
	Time         int `json:"time"`
	// Focus counts the runs that call anything in focus.
	Focus int `json:"focus"`
}

// Findings counts wrong decisions. Those in the baseline are counted apart.
type Findings struct {
	Total      int                       `json:"total"`
	Baselined  int                       `json:"baselined"`
	BySeverity map[contract.Severity]int `json:"by_severity"`
	ByRule     []Count                   `json:"by_rule"`
}

// AtLeast counts the findings of a severity or above.
func (f *Findings) AtLeast(least contract.Severity) (n int) {
	for severity, count := range f.BySeverity {
		if severity.Rank() >= least.Rank() {
			n += count
		}
	}
	return n
}

// Count is how often something occurred.
type Count struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// ranked lists counts from the greatest.
func ranked(counts map[string]int) []Count {
	list := make([]Count, 0, len(counts))
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		list = append(list, Count{name, counts[name]})
	}
	slices.SortStableFunc(list, func(a, b Count) int { return cmp.Compare(b.Count, a.Count) })
	return list
}

// tally adds runs up to a Summary, and keeps only a few bytes of any of them.
type tally struct {
	Summary
	eligible, recovered     effortSamples
	seconds, calls, history sample
	answered                struct{ location, effect, retry, next int }
	rules, unjudged         map[string]int
	// shapes counts the runs with each pair of eligible and recovered episodes.
	shapes  map[ratio]int
	courses courses
}

type effortSamples struct{ calls, retries, tokens, cost, seconds, waiting sample }

func newTally() *tally {
	t := &tally{rules: map[string]int{}, unjudged: map[string]int{}, shapes: map[ratio]int{}}
	t.courses.subagents = map[string]subagent{}
	t.Outcomes = map[audit.Outcome]int{audit.Recovered: 0, audit.HandedOver: 0, audit.Unverified: 0, audit.Unresolved: 0}
	t.Findings.BySeverity = map[contract.Severity]int{}
	for _, severity := range contract.Severities() {
		t.Findings.BySeverity[severity] = 0
	}
	t.Prevented = map[audit.Prevention]int{}
	for _, kind := range audit.Preventions() {
		t.Prevented[kind] = 0
	}
	for _, least := range []int{0, 1, 2, 3, 5, 9, 17} {
		t.Effort.Histogram = append(t.Effort.Histogram, Bin{AtLeast: least})
	}
	return t
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (t *tally) add(run *audit.Run, isTask bool) {
	t.Runs++
	t.Tasks += oneIf(isTask)
	t.ToolCalls += run.ToolCalls
	if isTask && run.TaskSuccess.Known {
		t.Coverage.TaskSuccess++
		t.SuccessfulTasks = audit.Some(t.SuccessfulTasks.Value + oneIf(run.TaskSuccess.Value))
	}
	t.courses.add(run, isTask)
	t.Coverage.Tokens += oneIf(run.Tokens.Input.Known)
	t.Coverage.Cost += oneIf(run.Cost.Known)
	t.Coverage.Time += oneIf(run.Seconds.Known)
	t.Coverage.Focus += oneIf(len(run.Uses) > 0)
	t.Effort.Total.Add(run.Effort)
	for i := range run.Failures {
		t.addFailure(&run.Failures[i])
	}
	var shape ratio
	for i := range run.Episodes {
		e := &run.Episodes[i]
		t.addEpisode(e)
		shape.of += oneIf(e.Eligible)
		shape.hits += oneIf(e.Eligible && e.Outcome == audit.Recovered)
	}
	if shape.of > 0 {
		t.shapes[shape]++
		t.Coverage.RecoveryRate++
	}
	for i := range run.Findings {
		if f := &run.Findings[i]; f.Baselined {
			t.Findings.Baselined++
		} else {
			t.Findings.Total++
			t.Findings.BySeverity[f.Severity]++
			t.rules[f.Rule]++
		}
	}
	for i := range run.Prevented {
		t.Prevented[run.Prevented[i].Kind]++
	}
	for _, reason := range run.CannotJudge {
		t.unjudged[reason]++
	}
}

func (t *tally) addFailure(f *audit.Failure) {
	t.Failures++
	t.ExpectedFailures += oneIf(f.Expected)
	t.HiddenFailures += oneIf(f.Hidden && !f.Expected)
	t.answered.location += oneIf(f.Answered.Location)
	t.answered.effect += oneIf(f.Answered.Effect)
	t.answered.retry += oneIf(f.Answered.Retry)
	t.answered.next += oneIf(f.Answered.Next)
}

func (t *tally) addEpisode(e *audit.Episode) {
	t.Episodes++
	t.Outcomes[e.Outcome]++
	t.Escalation.UselessCalls += e.UselessCalls
	t.Escalation.Unseen += oneIf(e.Unseen)
	if e.CallsToPerson.Known {
		t.Escalation.Told++
		t.Escalation.EffectsBefore += e.EffectsBeforePerson.Value
		t.calls.add(float64(e.CallsToPerson.Value), true)
		t.history.add(float64(e.HistoryAtHandover.Value), true)
		t.seconds.add(e.SecondsToPerson.Value, e.SecondsToPerson.Known)
	}
	if !e.Eligible {
		return
	}
	t.Eligible++
	t.eligible.add(&e.Effort)
	bins := t.Effort.Histogram
	for len(bins) > 1 && bins[1].AtLeast <= e.Effort.ToolCalls {
		bins = bins[1:]
	}
	if e.Outcome != audit.Recovered {
		bins[0].Other++
		return
	}
	bins[0].Recovered++
	t.Recovered++
	t.RecoveredAssisted += oneIf(e.Assisted)
	t.RecoveredAlone += oneIf(!e.Assisted)
	t.recovered.add(&e.Effort)
}

func (s *effortSamples) add(e *audit.Effort) {
	s.calls.add(float64(e.ToolCalls), true)
	s.retries.add(float64(e.Retries), true)
	s.tokens.add(float64(e.Tokens.Value), e.Tokens.Known)
	s.cost.add(e.Cost.Value, e.Cost.Known)
	s.seconds.add(e.Seconds.Value, e.Seconds.Known)
	s.waiting.add(e.WaitingSeconds.Value, e.WaitingSeconds.Known)
}

func (s *effortSamples) spread() EffortSpread {
	return EffortSpread{s.calls.spread(), s.retries.spread(), s.tokens.spread(), s.cost.spread(), s.seconds.spread(), s.waiting.spread()}
}

func share(part, whole int) Figure {
	if whole == 0 {
		return Figure{}
	}
	return audit.Some(float64(part) / float64(whole))
}

func (t *tally) summary() Summary {
	s := t.Summary
	s.SuccessByRecovery = t.courses.success()
	s.RecoveryRate = share(s.Recovered, s.Eligible)
	if s.RecoveryRate.Known {
		s.RecoveryInterval = audit.Some(rateInterval(t.shapes))
	}
	s.Effort.Eligible, s.Effort.Recovered = t.eligible.spread(), t.recovered.spread()
	s.Escalation.Seconds = t.seconds.spreadBelow(s.Escalation.Unseen)
	s.Escalation.Calls = t.calls.spreadBelow(s.Escalation.Unseen)
	s.Escalation.History = t.history.spreadBelow(s.Escalation.Unseen)
	s.MedianCallsToRecovery, s.MedianSecondsToPerson = s.Effort.Recovered.ToolCalls.Median, s.Escalation.Seconds.Median
	failures := s.Failures - s.ExpectedFailures
	s.RecordQuality = RecordQuality{
		Location: share(t.answered.location, failures), Effect: share(t.answered.effect, failures),
		Retry: share(t.answered.retry, failures), Next: share(t.answered.next, failures),
	}
	s.Findings.ByRule, s.CannotJudge = ranked(t.rules), ranked(t.unjudged)
	return s
}
