package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"math"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/measure"
)

var (
	//go:embed html/page.html
	pageTemplate string
	//go:embed html/page.css
	pageStyle string
	//go:embed html/run.js
	runScript string
	//go:embed html/runs.js
	pageScript string
)

// Look returns the report's style sheet and the script that draws a RunView, for other pages to share.
func Look() (style, script string) { return pageStyle, runScript }

// The JSON report has every row.
const (
	htmlProblems  = 200
	htmlGroupRows = 500
	htmlNotes     = 20
)

// page is an audit, or with Comparison set, two. Figures are rendered here; runs go in as data for runs.js.
type page struct {
	Title, Subtitle, Version string
	Sides                    []pageSide
	Gates                    []Gate
	Comparison               *Comparison
	Drills                   drills
	BlindSpots               blindSpots
	Rows                     []comparisonRow
	Style                    template.CSS
	Script                   template.JS
	// ScriptHash lets the page's policy allow its own script and no other.
	ScriptHash string
}

type pageSide struct {
	*Report
	// Letter is "A" or "B" in a comparison.
	Letter string
}

func auditHTML(w *writer, r *Report) error {
	return w.page(&page{Title: "Recovery audit", Subtitle: joined(redact.Plain(shorten(r.Name, longestName)), inputPhrase(r)), Sides: []pageSide{{Report: r}}, Gates: r.Gates})
}

func compareHTML(w *writer, c *Comparison) error {
	return w.page(&page{
		Title: "Recovery comparison", Subtitle: pairingPhrase(c), Sides: []pageSide{{c.A, "A"}, {c.B, "B"}},
		Gates: c.Gates, Comparison: c, Rows: comparisonRows(c),
	})
}

func (w *writer) page(p *page) error {
	for _, side := range p.Sides {
		p.Drills = append(p.Drills, drillsOf(side.Report)...)
		p.BlindSpots = append(p.BlindSpots, side.NotUnderstood...)
	}
	if p.Drills != nil {
		p.Title, p.Subtitle = "Recovery drill", p.Drills.Phrase()
	}
	// A browser hashes the script after it has normalised the line ends.
	script := strings.ReplaceAll(runScript+pageScript, "\r\n", "\n")
	hash := sha256.Sum256([]byte(script))
	p.Version, p.ScriptHash = w.Version, base64.StdEncoding.EncodeToString(hash[:])
	p.Style, p.Script = template.CSS(pageStyle), template.JS(script) //nolint:gosec // Both are our own embedded files.
	t, err := template.New("").Funcs(pageFuncs()).Parse(pageTemplate)
	if err != nil {
		return err
	}
	if err := t.ExecuteTemplate(w, "top", p); err != nil {
		return err
	}
	if err := w.runData(p.Sides); err != nil {
		return err
	}
	return t.ExecuteTemplate(w, "bottom", p)
}

func pageFuncs() template.FuncMap {
	return template.FuncMap{
		"count": count[int], "plural": plural, "plain": redact.Plain, "place": place,
		"facts": summaryFacts, "success": successPhrase, "findings": findingsPhrase, "unjudged": unjudgedLines,
		"spaced":   func(v any) string { return spaced(fmt.Sprint(v)) },
		"percent":  func(f measure.Figure) string { return figure(f, percent) },
		"number":   func(f measure.Figure) string { return figure(f, number) },
		"interval": func(i measure.Interval) string { return percent(i[0]) + " to " + percent(i[1]) },
		"outcomes": outcomeBars, "rules": ruleBars, "whisker": whiskerOf,
		"groups": func(m *measure.Measures) [][]string {
			header, rows := groupTable(m)
			return append([][]string{header}, atMost(rows, htmlGroupRows)...)
		},
		"top":   func(problems []*measure.Problem) []*measure.Problem { return atMost(problems, htmlProblems) },
		"flips": flipRows, "problemDifferences": problemDifferenceRows,
		"ranking": rankingPhrase, "brief": brief, "trend": trendOf, "coded": coded,
		"notes": func(notes []format.Note) []format.Note { return shownNotes(atMost(notes, htmlNotes)) },
		"minus": func(a, b int) int { return a - b },
	}
}

func widthOf(part, whole int) float64 {
	return math.Round(1000*float64(part)/float64(max(whole, 1))) / 10
}

// bar is one bar of a chart. Sizes are percentages.
type bar struct {
	Label, Kind      string
	Count, RestCount int
	Size, RestSize   float64
}

func (b bar) Total() int { return b.Count + b.RestCount }

func outcomeBars(s *measure.Summary) (bars []bar) {
	for _, outcome := range outcomeOrder {
		bars = append(bars, bar{Label: spaced(outcome), Kind: string(outcome), Count: s.Outcomes[outcome], Size: widthOf(s.Outcomes[outcome], s.Episodes)})
	}
	return bars
}

// Histogram draws one side to the scale of the tallest bar on the page, so that two sides compare by eye.
func (p *page) Histogram(s measure.Summary) (bars []bar) {
	if s.Eligible == 0 {
		return nil
	}
	tallest, bins := 0, s.Effort.Histogram
	for _, side := range p.Sides {
		for _, bin := range side.Summary.Effort.Histogram {
			tallest = max(tallest, bin.Recovered+bin.Other)
		}
	}
	for i, bin := range bins {
		label := count(bin.AtLeast)
		if i == len(bins)-1 {
			label += "+"
		} else if upTo := bins[i+1].AtLeast - 1; upTo > bin.AtLeast {
			label += "–" + count(upTo)
		}
		bars = append(bars, bar{Label: label, Count: bin.Recovered, RestCount: bin.Other, Size: widthOf(bin.Recovered, tallest), RestSize: widthOf(bin.Other, tallest)})
	}
	return bars
}

func ruleBars(s *measure.Summary) (bars []bar) {
	for _, rule := range s.Findings.ByRule {
		bars = append(bars, bar{Label: rule.Name, Kind: string(contract.RuleNamed(rule.Name).Severity), Count: rule.Count, Size: widthOf(rule.Count, s.Findings.ByRule[0].Count)})
	}
	return bars
}

// whisker places an interval on a scale whose middle is zero.
type whisker struct{ From, Length, Point float64 }

func whiskerOf(d *measure.Difference) *whisker {
	if d == nil || !d.Interval.Known {
		return nil
	}
	low, high := d.Interval.Value[0], d.Interval.Value[1]
	reach := cmp.Or(max(math.Abs(low), math.Abs(high), math.Abs(d.Difference.Value)), 1)
	at := func(value float64) float64 { return math.Round(500+450*value/reach) / 10 }
	return &whisker{at(low), math.Round(10*(at(high)-at(low))) / 10, at(d.Difference.Value)}
}
