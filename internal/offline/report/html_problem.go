package report

import (
	"math"
	"strings"

	"github.com/setback-dev/setback/internal/offline/measure"
)

// phrasePart is a piece of a phrase that has `code` in it.
type phrasePart struct {
	Text   string
	IsCode bool
}

func coded(phrase string) (parts []phrasePart) {
	if isUnbalanced := strings.Count(phrase, "`")%2 == 1; isUnbalanced {
		return []phrasePart{{Text: phrase}}
	}
	for i, text := range strings.Split(phrase, "`") {
		parts = append(parts, phrasePart{text, i%2 == 1})
	}
	return parts
}

// trendChart draws failures for each use, to the scale of the worst period.
type trendChart struct {
	Label, From, To, Peak string
	Bars                  []bar
}

func trendOf(p *measure.Problem) *trendChart {
	if len(p.Trend) < 2 {
		return nil
	}
	peak := 0.0
	for _, period := range p.Trend {
		peak = max(peak, shareOf(period))
	}
	if peak == 0 {
		return nil
	}
	chart := &trendChart{From: periodName(p, 0), To: periodName(p, len(p.Trend)-1), Peak: percent(peak)}
	for i, period := range p.Trend {
		b := bar{Label: periodName(p, i) + ": " + periodPhrase(period), Size: math.Round(100 * shareOf(period) / peak)}
		// A period with no use shows nothing, where one with no failure shows that all was well.
		b.Kind = choose(period.Uses == 0, "idle", "used")
		chart.Bars = append(chart.Bars, b)
		chart.Label = joined(chart.Label, when(period.Uses > 0, b.Label))
	}
	return chart
}

// pageTable is a table whose cells may be a verdict, or have code in them.
type pageTable struct {
	Title, Note string
	Header      []string
	Rows        [][]string
}

func flipRows(flips []measure.Flip) pageTable {
	header, rows := flipTable(someFlips(flips, htmlGroupRows))
	return pageTable{"Tasks that flipped", partOfList(htmlGroupRows, len(flips)), header, rows}
}

func problemDifferenceRows(problems []measure.ProblemDifference) pageTable {
	header, rows := problemDifferenceTable(atMost(problems, htmlProblems))
	return pageTable{"Each problem's difference", joined("runs affected (failures)", partOfList(htmlProblems, len(problems))), header, rows}
}
