package report

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// The wording of figures, which all formats for people share.

const notMeasurable = "not measurable"

func count[T int | int64](n T) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func plural(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "x"):
		return count(n) + " " + noun + "es"
	case strings.HasSuffix(noun, "y"):
		return count(n) + " " + strings.TrimSuffix(noun, "y") + "ies"
	}
	return count(n) + " " + noun + "s"
}

func number(value float64) string {
	if math.Abs(value) >= 100 {
		return count(int64(math.Round(value)))
	}
	return strconv.FormatFloat(math.Round(value*100)/100+0, 'f', -1, 64)
}

// percent keeps a decimal where rounding would say none or all.
func percent(value float64) string {
	if whole := math.Round(value * 100); (whole == 0 && value > 0) || (whole == 100 && value < 1) {
		return strconv.FormatFloat(min(max(value*100, 0.1), 99.9), 'f', 1, 64) + "%"
	}
	return strconv.FormatFloat(value*100, 'f', 0, 64) + "%"
}

func duration(seconds float64) string {
	switch whole := int(math.Round(seconds)); {
	case seconds < 10:
		return strconv.FormatFloat(math.Round(seconds*10)/10, 'f', -1, 64) + "s"
	case whole < 120:
		return fmt.Sprintf("%ds", whole)
	case whole < 7200:
		return fmt.Sprintf("%dm%02ds", whole/60, whole%60)
	default:
		return fmt.Sprintf("%dh%02dm", whole/3600, whole/60%60)
	}
}

func tokens(value float64) string {
	switch {
	case value >= 999_500:
		return strconv.FormatFloat(value/1e6, 'f', 1, 64) + "M"
	case value >= 10_000:
		return strconv.FormatFloat(value/1e3, 'f', 0, 64) + "k"
	}
	return count(int64(math.Round(value)))
}

func dollars(value float64) string {
	if value > 0 && value < 0.00005 {
		return "under $0.0001"
	}
	if value != 0 && value < 0.1 {
		return "$" + strconv.FormatFloat(value, 'f', 4, 64)
	}
	return "$" + strconv.FormatFloat(value, 'f', 2, 64)
}

func figure(f measure.Figure, show func(float64) string) string {
	if !f.Known {
		return notMeasurable
	}
	return show(f.Value)
}

func spaced[T ~string](name T) string { return strings.ReplaceAll(string(name), "_", " ") }

func joined(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, ", ")
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

func choose(holds bool, yes, no string) string {
	if holds {
		return yes
	}
	return no
}

func place(c audit.Cite) string {
	if c.Line == 0 {
		return redact.Plain(c.File)
	}
	return redact.Plain(c.File) + ":" + strconv.Itoa(c.Line)
}

func callName(c audit.Cite) string { return when(c.Call.Known, "call "+strconv.Itoa(c.Call.Value)) }

func title(f *audit.Finding) string {
	return contract.RuleNamed(f.Rule).Title + when(f.Class != "", " after "+spaced(f.Class))
}

func decisions(list []failure.Decision) string {
	names := make([]string, len(list))
	for i, d := range list {
		names[i] = string(d)
	}
	return cmp.Or(strings.Join(names, " OR "), "no move is open")
}

func observed(d *audit.Decision) string {
	if d.Observed == "" {
		return "nothing: no move follows in the trace"
	}
	return string(d.Observed) + when(d.Next.Known, " at call "+strconv.Itoa(d.Next.Value))
}

func diffLines(d *audit.Decision) []string {
	if d.Diff.Known && len(d.Diff.Value) == 0 {
		return []string{"none: the input is the same"}
	}
	var lines []string
	for _, change := range d.Diff.Value {
		lines = append(lines, fmt.Sprintf("%s: %s → %s", change.Argument, cmp.Or(change.Before, "(absent)"), cmp.Or(change.After, "(absent)")))
	}
	return lines
}

func effortPhrase(e audit.Effort) string {
	return joined(plural(e.ToolCalls, "call"), when(e.Retries > 0, plural(e.Retries, "retry")),
		when(e.Tokens.Known, tokens(float64(e.Tokens.Value))+" tokens"), when(e.Cost.Value > 0, dollars(e.Cost.Value)),
		when(e.Seconds.Known, duration(e.Seconds.Value)), when(e.WaitingSeconds.Value > 0, "and "+duration(e.WaitingSeconds.Value)+" waiting for a person"))
}

func medianEffort(s measure.EffortSpread) string {
	if s.ToolCalls.Measured == 0 {
		return notMeasurable
	}
	unit := func(value float64, noun string) string {
		if value == math.Trunc(value) {
			return plural(int(value), noun)
		}
		return number(value) + strings.TrimPrefix(plural(2, noun), "2")
	}
	return "median " + joined(unit(s.ToolCalls.Median.Value, "call"), unit(s.Retries.Median.Value, "retry"),
		when(s.Tokens.Median.Known, tokens(s.Tokens.Median.Value)+" tokens"), when(s.Cost.Median.Value > 0, dollars(s.Cost.Median.Value)),
		when(s.Seconds.Median.Known, duration(s.Seconds.Median.Value)))
}

func ratePhrase(s *measure.Summary) string {
	if !s.RecoveryRate.Known {
		return notMeasurable
	}
	return fmt.Sprintf("%s (%s to %s)", percent(s.RecoveryRate.Value), percent(s.RecoveryInterval.Value[0]), percent(s.RecoveryInterval.Value[1]))
}

func successPhrase(s *measure.Summary) string {
	if !s.SuccessfulTasks.Known {
		return notMeasurable
	}
	return count(s.SuccessfulTasks.Value) + " of " + count(s.Coverage.TaskSuccess)
}

func successesPhrase(s measure.Successes) string { return count(s.Succeeded) + " of " + count(s.Tasks) }

func successByRecoveryPhrase(s *measure.SuccessByRecovery) string {
	part := func(group measure.Successes, label string) string {
		return when(group.Tasks > 0, successesPhrase(group)+label)
	}
	return joined(part(s.NoFailure, " with no failure"), part(s.AllRecovered, " after recovery"), part(s.Unrecovered, " without recovery"))
}

func findingsPhrase(r *Report) string {
	f := &r.Summary.Findings
	var parts []string
	for _, severity := range contract.Severities() {
		parts = append([]string{when(f.BySeverity[severity] > 0, count(f.BySeverity[severity])+" "+string(severity))}, parts...)
	}
	return cmp.Or(joined(parts...), "none") + when(r.Partial(), " in the part that was read") + when(f.Baselined > 0, fmt.Sprintf("; %s in the baseline", count(f.Baselined)))
}

var outcomeOrder = []audit.Outcome{audit.Recovered, audit.HandedOver, audit.Unverified, audit.Unresolved}

// fact is a labelled line of a summary.
type fact struct{ Label, Value string }

func summaryFacts(r *Report) []fact {
	s := &r.Summary
	facts := []fact{
		{"Runs", runsPhrase(r)},
		{"Verified tasks", successPhrase(s) + choose(s.SuccessfulTasks.Known, " succeeded", ": the traces have no verdicts (see --outcomes)")},
		{"Failed calls", failuresPhrase(s)},
		{"Episodes", episodesPhrase(s)},
		{"Recovery rate", ratePhrase(s) + ": " + eligiblePhrase(s)},
	}
	if s.SuccessfulTasks.Known && s.Episodes > 0 {
		facts = append(facts, fact{"Tasks succeeded", successByRecoveryPhrase(&s.SuccessByRecovery)})
	}
	if s.Eligible > 0 {
		facts = append(facts, fact{"Effort, recovered", medianEffort(s.Effort.Recovered)},
			fact{"Effort, eligible", medianEffort(s.Effort.Eligible)}, fact{"Effort, total", effortPhrase(s.Effort.Total)})
	}
	if s.Episodes > 0 {
		facts = append(facts, fact{"Time to a person", toldPhrase(&s.Escalation)},
			fact{"Useless calls", count(s.Escalation.UselessCalls)}, fact{"Record quality", qualityPhrase(&s.RecordQuality)})
	}
	if prevented := preventedPhrase(s.Prevented); prevented != "" {
		facts = append(facts, fact{"Setback prevented", prevented})
	}
	return append(facts, fact{"Runs measured", coveragePhrase(s)}, fact{"Findings", findingsPhrase(r)})
}

func runsPhrase(r *Report) string {
	s := &r.Summary
	runs := count(s.Runs) + when(s.Tasks < s.Runs, " ("+plural(s.Runs-s.Tasks, "subagent")+")")
	return joined(runs, plural(s.ToolCalls, "tool call"), when(r.Focus != "", count(s.Coverage.Focus)+" use "+redact.Plain(r.Focus)))
}

func failuresPhrase(s *measure.Summary) string {
	unexpected := count(s.Failures-s.ExpectedFailures) + when(s.HiddenFailures > 0, " ("+count(s.HiddenFailures)+" hidden)")
	return joined(unexpected, when(s.ExpectedFailures > 0, "and "+count(s.ExpectedFailures)+" expected"))
}

func preventionNoun(kind audit.Prevention) string {
	return map[audit.Prevention]string{
		audit.Repeat: "useless repeat", audit.Resend: "resend", audit.Duplicate: "duplicate write",
		audit.Approval: "unapproved call", audit.Blocked: "blocked call", audit.Answer: "unsupported answer",
	}[kind]
}

func preventedPhrase(counts map[audit.Prevention]int) string {
	var parts []string
	for _, kind := range audit.Preventions() {
		if counts[kind] > 0 {
			parts = append(parts, plural(counts[kind], preventionNoun(kind)))
		}
	}
	return joined(parts...)
}

func episodesPhrase(s *measure.Summary) string {
	var outcomes []string
	for _, outcome := range outcomeOrder {
		outcomes = append(outcomes, when(s.Outcomes[outcome] > 0, count(s.Outcomes[outcome])+" "+spaced(outcome)))
	}
	return count(s.Episodes) + when(s.Episodes > 0, ": "+joined(outcomes...))
}

func eligiblePhrase(s *measure.Summary) string {
	if s.Eligible == 0 {
		return "no eligible episodes"
	}
	return joined(count(s.Recovered)+" of "+count(s.Eligible)+" eligible", when(s.RecoveredAssisted > 0, count(s.RecoveredAssisted)+" with help"))
}

func toldPhrase(e *measure.Escalation) string {
	unseen := count(e.Unseen) + " of " + count(e.Told+e.Unseen) + " still unseen"
	switch {
	case e.Told+e.Unseen == 0:
		return "nobody was told"
	case !e.Calls.Median.Known:
		return notMeasurable + ": " + unseen
	}
	calls := number(e.Calls.Median.Value) + " call" + when(e.Calls.Median.Value != 1, "s")
	median := joined(when(e.Seconds.Median.Known, duration(e.Seconds.Median.Value)), calls)
	return fmt.Sprintf("%s, median %s; %s meanwhile", choose(e.Unseen > 0, unseen, count(e.Told)+" told"), median, plural(e.EffectsBefore, "write"))
}

func qualityPhrase(q *measure.RecordQuality) string {
	return joined("where "+figure(q.Location, percent), "effect "+figure(q.Effect, percent), "retry "+figure(q.Retry, percent), "next "+figure(q.Next, percent))
}

func coveragePhrase(s *measure.Summary) string {
	of := func(n int) string { return count(n) + "/" + count(s.Runs) }
	return joined("tokens "+of(s.Coverage.Tokens), "cost "+of(s.Coverage.Cost), "time "+of(s.Coverage.Time), "rate "+of(s.Coverage.RecoveryRate))
}

func inputPhrase(r *Report) string {
	in := &r.Input
	return joined(plural(in.Files-in.PassedOver, "file"), when(in.PassedOver > 0, count(in.PassedOver)+" more passed over as not traces"),
		when(len(r.NotUnderstood) > 0, count(len(r.NotUnderstood))+" not understood"), when(len(in.Errors) > 0, count(len(in.Errors))+" unreadable"), "contract "+redact.Plain(r.Contract))
}

func unjudgedLines(s *measure.Summary) (lines []string) {
	for _, reason := range s.CannotJudge {
		lines = append(lines, fmt.Sprintf("%s (%s)", reason.Name, plural(reason.Count, "run")))
	}
	return lines
}

func groupTable(m *measure.Measures) (header []string, rows [][]string) {
	for i := range m.Groups {
		s := &m.Groups[i].Summary
		rows = append(rows, []string{
			cmp.Or(m.Groups[i].Value, "(none)"), count(s.Runs), successPhrase(s), count(s.Eligible), ratePhrase(s),
			figure(s.MedianCallsToRecovery, number), count(s.Findings.Total),
		})
	}
	return []string{redact.Plain(m.By), "Runs", "Succeeded", "Eligible", "Recovery rate", "Median calls", "Findings"}, rows
}
