package measure

import (
	"math/rand/v2"
	"slices"
)

// Tasks on both sides, in A alone and in B alone are resampled apart, so each side keeps its size.
const (
	onBoth = iota
	onlyInA
	onlyInB
)

// pool resamples the tasks of a comparison. A draw only changes their weights, so no median needs a sort.
type pool struct {
	units   []*unit
	weights []int
	strata  [3][]int
	// recoveries has each side's recovered episodes, from the fewest calls.
	recoveries [2][]recovery
}

type recovery struct{ calls, unit int }

// total is one side, summed over the tasks drawn.
type total struct {
	counts
	medianCalls float64
}

// newPool starts with every task drawn once.
func newPool(units []*unit) *pool {
	p := &pool{units: units, weights: slices.Repeat([]int{1}, len(units))}
	for i, u := range units {
		stratum := onBoth
		if u[1].runs == 0 {
			stratum = onlyInA
		} else if u[0].runs == 0 {
			stratum = onlyInB
		}
		p.strata[stratum] = append(p.strata[stratum], i)
		for n := range u {
			for _, calls := range u[n].recoveries {
				p.recoveries[n] = append(p.recoveries[n], recovery{calls, i})
			}
		}
	}
	for _, list := range p.recoveries {
		slices.SortFunc(list, func(a, b recovery) int { return a.calls - b.calls })
	}
	return p
}

func (p *pool) redraw(random *rand.Rand) {
	clear(p.weights)
	for _, stratum := range p.strata {
		for range stratum {
			p.weights[stratum[random.IntN(len(stratum))]]++
		}
	}
}

func (p *pool) totals() (totals [2]total) {
	for n := range totals {
		t := &totals[n]
		for i, u := range p.units {
			t.addTimes(&u[n].counts, p.weights[i])
		}
		t.medianCalls = float64(p.nthCalls(n, (t.recovered-1)/2)+p.nthCalls(n, t.recovered/2)) / 2
	}
	return totals
}

func (p *pool) nthCalls(side, position int) int {
	for _, r := range p.recoveries[side] {
		position -= p.weights[r.unit]
		if position < 0 {
			return r.calls
		}
	}
	return 0
}
