package report

import (
	_ "embed"
	"html/template"
	"math"
	"slices"

	"github.com/setback-dev/setback/internal/offline/measure"
)

//go:embed html/experiment.html
var experimentTemplate string

// plot is a bar chart, with a group for each policy and a bar for each setting of the other factors.
type plot struct {
	Title, Note string
	Groups      []plotGroup
}

type plotGroup struct {
	Label string
	Bars  []plotBar
}

type plotBar struct {
	plotSeries
	Text string
	// Size is a percentage of the plot's longest bar.
	Size float64
}

type plotSeries struct{ Name, Kind string }

func seriesOf(c *measure.Condition) plotSeries {
	return plotSeries{
		choose(c.ToldApart, "told apart", "not told apart") + ", " + choose(c.Visible, "visible", "silent"),
		choose(c.ToldApart, "apart", "alike") + choose(c.Visible, " visible", " silent"),
	}
}

func plotOf(e *measure.Experiment, failure, title, note string, value func(*measure.Condition) float64, show func(float64) string) plot {
	p, longest := plot{Title: title, Note: note}, 0.0
	conditions := slices.DeleteFunc(slices.Clone(e.Conditions), func(c measure.Condition) bool { return c.Failure != failure })
	for i := range conditions {
		longest = max(longest, value(&conditions[i]))
	}
	for i := range conditions {
		c := &conditions[i]
		at := slices.IndexFunc(p.Groups, func(g plotGroup) bool { return g.Label == policyName(c) })
		if at < 0 {
			at = len(p.Groups)
			p.Groups = append(p.Groups, plotGroup{Label: policyName(c)})
		}
		bar := plotBar{plotSeries: seriesOf(c), Text: show(value(c))}
		if longest > 0 {
			bar.Size = math.Round(1000*value(c)/longest) / 10
		}
		p.Groups[at].Bars = append(p.Groups[at].Bars, bar)
	}
	return p
}

func experimentHTML(w *writer, e *measure.Experiment) error {
	type condition = measure.Condition
	const denied = measure.Persistent
	plots := []plot{
		plotOf(e, denied, "Time to person", "median, after a denial", func(c *condition) float64 { return c.MedianSecondsToPerson.Value }, duration),
		plotOf(e, denied, "Useless calls", "mean, after a denial", func(c *condition) float64 { return c.FailedRetries }, number),
		plotOf(e, denied, "Side effects of retries", "mean, after a denial", func(c *condition) float64 { return c.SideEffects }, number),
		plotOf(e, denied, "History to read", "mean events, after a denial", func(c *condition) float64 { return c.History.Value }, number),
		plotOf(e, denied, "Clean-up waiting", "mean items, after a denial", func(c *condition) float64 { return c.Cleanup.Value }, number),
		plotOf(e, measure.Transient, "Needed a person", "after a transient failure", func(c *condition) float64 { return c.NeededPerson }, percent),
	}
	t, err := template.New("").Parse(experimentTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, map[string]any{
		"Title": experimentTitle, "Subtitle": experimentPhrase(e), "Key": experimentKey, "Version": w.Version, "Assumptions": e.Assumptions,
		"Plots": plots, "Legend": plots[0].Groups[0].Bars, "Tables": experimentTables(e),
		"Style": template.CSS(pageStyle), //nolint:gosec // It is our own embedded file.
	})
}
