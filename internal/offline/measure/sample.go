package measure

import (
	"math"
	"slices"
	"strconv"

	"github.com/setback-dev/setback/internal/offline/audit"
)

// Spread describes one figure over the episodes for which it is known.
type Spread struct {
	Measured int    `json:"measured"`
	Median   Figure `json:"median"`
	P90      Figure `json:"p90"`
	Mean     Figure `json:"mean"`
}

// sample counts values. Past maxDistinct of them it keeps three significant digits, which bounds its size.
type sample struct {
	// counts goes by a value's bits, which are far quicker to hash.
	counts map[uint64]int
	size   int
	sum    float64
	coarse bool
}

const maxDistinct = 20_000

func (s *sample) add(value float64, known bool) {
	if !known {
		return
	}
	if s.counts == nil {
		s.counts = map[uint64]int{}
	}
	s.size++
	s.sum += value
	if s.coarse {
		value = threeDigits(value)
	}
	s.counts[math.Float64bits(value)]++
	if len(s.counts) > maxDistinct && !s.coarse {
		exact := s.counts
		s.counts, s.coarse = map[uint64]int{}, true
		for bits, count := range exact {
			s.counts[math.Float64bits(threeDigits(math.Float64frombits(bits)))] += count
		}
	}
}

func threeDigits(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64)
	return rounded
}

func (s *sample) spread() Spread { return s.spreadBelow(0) }

// spreadBelow allows for values that are still growing. They rank last, and a figure that rests on one is not measurable.
func (s *sample) spreadBelow(growing int) Spread {
	if s.size == 0 {
		return Spread{}
	}
	values := make([]float64, 0, len(s.counts))
	for bits := range s.counts {
		values = append(values, math.Float64frombits(bits))
	}
	slices.Sort(values)
	counts := make([]int, len(values))
	for i, value := range values {
		counts[i] = s.counts[math.Float64bits(value)]
	}
	spread, all := Spread{Measured: s.size}, s.size+growing
	if growing == 0 {
		spread.Mean = audit.Some(tidy(s.sum / float64(all)))
	}
	if all/2 < s.size {
		spread.Median = audit.Some(tidy(median(values, counts, all)))
	}
	if at := (9*all - 1) / 10; at < s.size {
		spread.P90 = audit.Some(nth(values, counts, at))
	}
	return spread
}

// nth returns the value at a position, from 0, among sorted values with their counts.
func nth(values []float64, counts []int, position int) float64 {
	for i, count := range counts {
		position -= count
		if position < 0 {
			return values[i]
		}
	}
	return math.NaN()
}

func median(values []float64, counts []int, size int) float64 {
	return (nth(values, counts, (size-1)/2) + nth(values, counts, size/2)) / 2
}

// tidy drops the digits that are only rounding error, which also differs between processors.
func tidy(value float64) float64 { return math.Round(value*1e8)/1e8 + 0 }
