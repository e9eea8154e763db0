package measure

import (
	"math"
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

func (c *lifeline) period(from, to moment) (p Period) {
	for _, s := range c.sightings {
		if s.at >= from && s.at < to {
			p.Failures += s.failures
			p.affected++
		}
	}
	p.Uses, p.runs = c.uses.between(from, to)
	p.Uses, p.runs = max(p.Uses, p.Failures), max(p.runs, p.affected)
	return p
}

// state goes by the traces' own dates, so that a late import reopens nothing.
func (c *lifeline) state(now moment) State {
	n := len(c.sightings)
	switch {
	case n == 0:
		return Ongoing
	case c.wasGone(n, always):
		return Gone
	}
	for i := n - 1; i >= fewestRuns; i-- {
		// A return stays news for a week, or for as long as the problem was away.
		returned := c.sightings[i].at
		if now-returned <= max(week, returned-c.sightings[i-1].at) && c.wasGone(i, returned) {
			return Back
		}
	}
	if now-c.sightings[0].at < week {
		return New
	}
	return Ongoing
}

// wasGone reports whether the uses after the first so many sightings, until some moment, were too many to have
// been clean by luck. A quiet week has no uses, and shows nothing.
func (c *lifeline) wasGone(sightings int, until moment) bool {
	first, last := c.sightings[0].at, c.sightings[sightings-1].at
	if until <= last {
		return false
	}
	clean, cleanRuns := c.uses.between(last+1, until)
	if cleanRuns < fewestCleanRuns {
		return false
	}
	// Failures come in bursts, so a run counts once. The first only marks the start.
	hits := max(sightings-1, 1)
	during, _ := c.uses.between(first, last+1)
	during = max(during-1, hits)
	// Each sighting gives luck another go.
	return chanceOfAtMost(0, clean, hits, during+clean) < chanceAllowed/float64(sightings)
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
func (c *lifeline) trend(first, last moment) (periods []Period) {
	const most = 12
	if len(c.sightings) < fewestRuns || last-first < hour {
		return nil
	}
	unit := day
	if last-first < 2*day {
		unit = hour
	}
	first -= first % unit
	length := ((last-first)/(most*unit) + 1) * unit
	for from := first; from <= last; from += length {
		p := c.period(from, from+length)
		p.From = from.time()
		periods = append(periods, p)
	}
	return periods
}

// around judges by runs, which are independent where the calls of one run are not.
func (c *lifeline) around(a Advice) AdviceEffect {
	written, began := moment(a.At.Unix()), moment(0)
	if len(c.sightings) > 0 {
		began = min(c.sightings[0].at, written)
	}
	before, after := c.period(began, written), c.period(written, always)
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
