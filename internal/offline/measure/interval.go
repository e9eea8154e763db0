package measure

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// Interval is a 95% confidence interval, unless said otherwise.
type Interval [2]float64

const confidence = 0.95

// ratio is so many hits of so many.
type ratio struct{ hits, of int }

// The seed is fixed so that the same input gives the same bytes.
func newRandom() *rand.Rand { return rand.New(rand.NewPCG(0x5e7bac4, 1)) } //nolint:gosec // Resampling needs no secrecy.

// resamples is fewer for a large sample, whose interval is narrow whatever their number.
func resamples(size int) int { return min(max(1_000_000/max(size, 1), 200), 2000) }

// rateInterval takes runs as its sample, since the episodes of one run are not independent.
func rateInterval(shapes map[ratio]int) Interval {
	kinds := slices.SortedFunc(maps.Keys(shapes), func(a, b ratio) int { return cmp.Or(a.of-b.of, a.hits-b.hits) })
	var whole clusters
	for _, kind := range kinds {
		whole.add(kind, shapes[kind])
	}
	// This is the variance that resampling the runs would find, to first order.
	variance := 0.0
	for _, kind := range kinds {
		residual := float64(kind.hits*whole.of-kind.of*whole.hits) / float64(whole.of) / float64(whole.of)
		variance += float64(shapes[kind]) * residual * residual
	}
	return whole.wilson(variance, confidence)
}

// clusters describes a rate whose cases come in groups, such as the episodes of a run.
type clusters struct {
	ratio
	count, squaredSizes, withHit, withMiss int
}

func (c *clusters) add(r ratio, times int) {
	c.hits += times * r.hits
	c.of += times * r.of
	c.squaredSizes += times * r.of * r.of
	c.count += times * oneIf(r.of > 0)
	c.withHit += times * oneIf(r.hits > 0)
	c.withMiss += times * oneIf(r.hits < r.of)
}

// designEffect is how many cases are worth one independent case, given the rate's variance over clusters.
func (c *clusters) designEffect(variance float64) float64 {
	// At worst, all the cases of a cluster end alike.
	p, worst := float64(c.hits)/float64(c.of), float64(c.squaredSizes)/float64(c.of)
	if variance <= 0 || c.count < 2 {
		return worst
	}
	// Resampling understates a variance by count/(count-1).
	seen := variance * float64(c.count) / float64(c.count-1) / (p * (1 - p) / float64(c.of))
	// A few clusters with the rarer ending say little, so the worst case counts as this many more.
	const caution = 3
	evidence := float64(min(c.withHit, c.withMiss))
	return min(max((evidence*seen+caution*worst)/(evidence+caution), 1), worst)
}

// wilson is the Wilson score interval, at the sample size that the variance over clusters
// implies. A percentile interval would shrink to a point at 0% and 100%.
func (c *clusters) wilson(variance, level float64) Interval {
	p, size := float64(c.hits)/float64(c.of), float64(c.of)/c.designEffect(variance)
	z := mathext.NormalQuantile(0.5 + level/2)
	centre, scale := p+z*z/(2*size), 1+z*z/size
	reach := z * math.Sqrt(p*(1-p)/size+z*z/(4*size*size))
	return Interval{tidy(max((centre-reach)/scale, 0)), tidy(min((centre+reach)/scale, 1))}
}

// studentT is the two-sided quantile of Student's t distribution.
func studentT(level float64, freedom int) float64 {
	x := mathext.InvRegIncBeta(float64(freedom)/2, 0.5, 1-level)
	return math.Sqrt(float64(freedom) * (1 - x) / x)
}

// moments accumulates pairs, for their variances and correlation.
type moments struct{ n, meanX, meanY, xx, yy, xy float64 }

func (m *moments) add(x, y float64) {
	m.n++
	dx, dy := x-m.meanX, y-m.meanY
	m.meanX, m.meanY = m.meanX+dx/m.n, m.meanY+dy/m.n
	m.xx += dx * (x - m.meanX)
	m.yy += dy * (y - m.meanY)
	m.xy += dx * (y - m.meanY)
}

func (m *moments) varianceX() float64 { return m.xx / max(m.n-1, 1) }
func (m *moments) varianceY() float64 { return m.yy / max(m.n-1, 1) }

func (m *moments) varianceOfDifference() float64 { return max(m.xx+m.yy-2*m.xy, 0) / max(m.n-1, 1) }

func (m *moments) correlation() float64 {
	if m.xx <= 0 || m.yy <= 0 {
		return 0
	}
	return m.xy / math.Sqrt(m.xx*m.yy)
}
