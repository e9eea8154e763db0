package measure

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat/combin"
)

// State is where a problem stands at the latest run.
type State string

// The states. A problem whose runs have no dates is Ongoing.
const (
	New     State = "new"
	Ongoing State = "ongoing"
	Gone    State = "gone"
	Back    State = "back"
)

// Period is a problem's failures and uses in the runs that began in some span of time.
type Period struct {
	From     time.Time `json:"from,omitzero"`
	Failures int       `json:"failures"`
	Uses     int       `json:"uses"`
	// affected of the runs had the problem.
	affected, runs int
}

// Advice says when a problem's fix was first written into the instructions of a project or, for "", of all.
type Advice struct {
	Problem, Project string
	At               time.Time
}

// AdviceEffect is a problem before and after its advice was written.
type AdviceEffect struct {
	Project string    `json:"project,omitempty"`
	Written time.Time `json:"written"`
	Before  Period    `json:"before"`
	After   Period    `json:"after"`
	// Verdict is NotMeasurable until there has been a use on each side.
	Verdict Verdict `json:"verdict"`
}

// lifeline is one problem over time.
type lifeline struct {
	// sightings are in order.
	sightings []sighting
	uses      series
	// failures has the sum for each number of sightings, from 0.
	failures []int
}

func newLifeline(sightings []sighting, uses series) *lifeline {
	failures := make([]int, len(sightings)+1)
	for i, s := range sightings {
		failures[i+1] = failures[i] + s.failures
	}
	return &lifeline{sightings, uses, failures}
}

const (
	hour   moment = 60 * 60
	day           = 24 * hour
	week          = 7 * day
	always moment = math.MaxInt64

	// chanceAllowed is how often luck may be taken for a change.
	chanceAllowed = 0.05
	// One long run without a failure says little, however many calls it makes.
	fewestCleanRuns = 3
)

func (l *lifeline) period(from, to moment) (p Period) {
	before := func(at moment) (sightings, failures int) {
		n, _ := slices.BinarySearchFunc(l.sightings, at, func(s sighting, at moment) int { return cmp.Compare(s.at, at) })
		return n, l.failures[n]
	}
	earlier, earlierFailures := before(from)
	all, allFailures := before(to)
	p.affected, p.Failures = all-earlier, allFailures-earlierFailures
	p.Uses, p.runs = l.uses.between(from, to)
	p.Uses, p.runs = max(p.Uses, p.Failures), max(p.runs, p.affected)
	return p
}

// state goes by the traces' own dates, so that a late import reopens nothing.
func (l *lifeline) state(now moment) State {
	n := len(l.sightings)
	switch {
	case n == 0:
		return Ongoing
	case l.wasGone(n, always):
		return Gone
	}
	for i := n - 1; i >= fewestRuns; i-- {
		// A return stays news for a week, or for as long as the problem was away.
		returned := l.sightings[i].at
		if now-returned <= max(week, returned-l.sightings[i-1].at) && l.wasGone(i, returned) {
			return Back
		}
	}
	if now-l.sightings[0].at < week {
		return New
	}
	return Ongoing
}

// wasGone reports whether the uses after the first so many sightings, until some moment, were too many to have
// been clean by luck. A quiet week has no uses, and shows nothing.
func (l *lifeline) wasGone(sightings int, until moment) bool {
	first, last := l.sightings[0].at, l.sightings[sightings-1].at
	if until <= last {
		return false
	}
	cleanUses, clean := l.uses.between(last+1, until)
	if clean < fewestCleanRuns {
		return false
	}
	// Failures come in bursts, so runs are counted. Runs that use it less than the earlier ones did count for less.
	during := l.period(first, last+1)
	clean = min(clean, cleanUses*during.runs/max(during.Uses-during.Failures, 1))
	// The first sighting only marks the start, and each one gives luck another go.
	hits := max(sightings-1, 1)
	return chanceOfAtMost(0, clean, hits, max(during.runs-1, hits)+clean) < chanceAllowed/float64(sightings)
}

// chanceOfAtMost is the chance that a sample has no more than so many of the hits in a whole: Fisher's exact test.
func chanceOfAtMost(most, sample, hits, whole int) (chance float64) {
	ways := func(n, k int) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
	for k := max(0, sample+hits-whole); k <= min(most, hits, sample); k++ {
		chance += math.Exp(ways(hits, k) + ways(whole-hits, sample-k) - ways(whole, sample))
	}
	return chance
}

// trend divides the time from the first run to the last into at most a dozen periods of whole hours or days.
func (l *lifeline) trend(first, last moment) (periods []Period) {
	const most = 12
	if len(l.sightings) < fewestRuns || last-first < hour {
		return nil
	}
	unit := day
	if last-first < 2*day {
		unit = hour
	}
	first -= first % unit
	length := ((last-first)/(most*unit) + 1) * unit
	for from := first; from <= last; from += length {
		p := l.period(from, from+length)
		p.From = from.time()
		periods = append(periods, p)
	}
	return periods
}

// around judges by runs, which are independent where the calls of one run are not.
func (l *lifeline) around(a Advice) AdviceEffect {
	written, began := moment(a.At.Unix()), moment(0)
	if len(l.sightings) > 0 {
		began = min(l.sightings[0].at, written)
	}
	before, after := l.period(began, written), l.period(written, always)
	e := AdviceEffect{Project: a.Project, Written: a.At.UTC(), Before: before, After: after, Verdict: WithinNoise}
	hits, whole := before.affected+after.affected, before.runs+after.runs
	rise := after.Failures*before.Uses - before.Failures*after.Uses
	switch {
	case before.Uses == 0 || after.Uses == 0:
		e.Verdict = NotMeasurable
	case rise < 0 && chanceOfAtMost(after.affected, after.runs, hits, whole) < chanceAllowed/2:
		e.Verdict = Better
	case rise > 0 && chanceOfAtMost(before.affected, before.runs, hits, whole) < chanceAllowed/2:
		e.Verdict = Worse
	}
	return e
}
