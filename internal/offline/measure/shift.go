package measure

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// scores adds up a sample.
type scores struct{ size, sum, squares float64 }

func (s *scores) add(score float64, times int) {
	s.size += float64(times)
	s.sum += float64(times) * score
	s.squares += float64(times) * score * score
}

// shift tests whether B scores higher than A, like with like. It is the normal approximation to shuffling
// the sides within each stratum, which for strata of one against one is a paired test.
type shift struct{ excess, variance float64 }

func (s *shift) addStratum(a, b scores) {
	if a.size == 0 || b.size == 0 {
		return
	}
	size, sum := a.size+b.size, a.sum+b.sum
	s.excess += b.sum - b.size*sum/size
	s.variance += a.size * b.size / size / (size - 1) * (a.squares + b.squares - sum*sum/size)
}

// chance is how often noise alone would put B this far above A.
func (s *shift) chance() float64 {
	if tidy(s.variance) <= 0 {
		return 0.5
	}
	return math.Erfc(s.excess/math.Sqrt(2*s.variance)) / 2
}

// chanceOfAtLeast is the upper tail of the binomial distribution.
func chanceOfAtLeast(r ratio, each float64) float64 {
	if r.hits == 0 {
		return 1
	}
	return mathext.RegIncBeta(float64(r.hits), float64(r.of-r.hits+1), each)
}
