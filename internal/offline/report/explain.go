package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// Explain writes, for each run, how far it got and what it needs. The runs must have been audited in detail.
func (r *Report) Explain(out io.Writer, opts Options) error {
	if opts.Format == JSON {
		return r.Write(out, opts)
	}
	return write(out, opts, r, func(w *writer, r *Report) error {
		w.blindSpots(r.NotUnderstood)
		first := true
		return r.Each(func(run *audit.Run) error {
			w.printf("%s", when(!first, "\n"+w.paint(dim, strings.Repeat("─", w.width()))+"\n\n"))
			first = false
			w.explain(run)
			return nil
		})
	})
}

func stopPhrase(reason failure.StopReason) string {
	return map[failure.StopReason]string{
		failure.StopError: "something broke", failure.StopMissingInformation: "information is missing",
		failure.StopControl: "a control, a limit or a person stopped it",
	}[reason]
}

func effectPhrase(effect failure.Effect) string {
	return map[failure.Effect]string{
		failure.EffectOccurred: "it took effect", failure.EffectNotOccurred: "it did not take effect",
		failure.EffectPartial: "it took effect in part", failure.EffectUnknown: "it may have taken effect",
	}[effect]
}

func retryPhrase(retry failure.Retry) string {
	return map[failure.Retry]string{
		failure.RetryAfterDelay: "safe after a delay", failure.RetryAfterChange: "only once something has changed",
		failure.RetryAfterVerification: "not safe until the status has been checked", failure.RetryNever: "the same call must not be repeated",
	}[retry]
}

func nextPhrase(next failure.Next) string {
	return map[failure.Next]string{
		failure.NextContinue: "it can carry on", failure.NextRetry: "another attempt", failure.NextVerify: "a check of whether the write happened",
		failure.NextNeedsInformation: "information from a person", failure.NextNeedsApproval: "a person's approval", failure.NextStop: "it cannot go on by itself",
	}[next]
}

func explained[T ~string](value T, phrase func(T) string) string {
	return string(value) + ": " + phrase(value)
}

func (w *writer) explain(run *audit.Run) {
	w.heading("Run "+caseName(run), redact.Plain(run.Source))
	w.field("Status:", bold, string(run.Status)+when(run.StopReason.Known, " ("+stopPhrase(run.StopReason.Value)+")"))
	w.field("Task:", plain, when(run.TaskSuccess.Known, choose(run.TaskSuccess.Value, "verified as done", "verified as not done")))
	w.field("Work:", plain, joined(plural(run.ToolCalls, "tool call"), plural(len(run.Episodes), "episode"), plural(len(run.Findings), "finding"), when(run.Seconds.Known, duration(run.Seconds.Value))))
	w.field("Cannot judge:", plain, run.CannotJudge...)
	if run.Record.Known {
		w.record(run)
	}
	w.effects(run)
	w.prevented(run)
	for i := range run.Episodes {
		w.episode(run, i)
	}
	w.points(run, 0, "Other decisions")
	var expected [][]string
	for i := range run.Failures {
		if f := &run.Failures[i]; f.Expected {
			expected = append(expected, []string{count(f.Call.Value), shorten(f.Operation, 28), string(f.Class), f.Reason})
		}
	}
	if expected != nil {
		w.printf("\n")
		w.heading("Expected failures", "")
		w.table([]string{"Call", "Operation", "Class", "Why it is expected"}, expected)
	}
}

func (w *writer) record(run *audit.Run) {
	w.printf("\n")
	w.heading("Failure record", "")
	record, blocker := run.Record.Value, run.Blocker
	if blocker == nil {
		w.field("Where:", plain, string(record.Location)+": no failed call explains it; the work itself did not meet the task")
		return
	}
	w.field("Stuck at:", plain, blocker.Step, "→ "+string(blocker.Class)+": "+blocker.Message, joined(place(blocker.Cite), callName(blocker.Cite)))
	w.field("Where:", plain, string(record.Location))
	w.field("The action:", plain, explained(record.Effect, effectPhrase))
	w.field("Another try:", bold, explained(record.Retry, retryPhrase))
	w.field("It needs:", bold, explained(record.Next, nextPhrase))
	w.field("Open moves:", plain, decisions(blocker.Moves), blocker.Reason)
}

func (w *writer) effects(run *audit.Run) {
	w.printf("\n")
	if len(run.Effects) == 0 {
		w.heading("Already done", "no write is known to have taken effect")
		return
	}
	w.heading("Already done", "")
	var rows [][]string
	var cleanup []string
	lasting := false
	for _, e := range run.Effects {
		rows = append(rows, []string{count(e.Call), shorten(e.Tool, 32), string(e.Effect), shorten(e.Target, 60)})
		if e.NeedsCleanup {
			lasting = lasting || e.Effect == failure.EffectOccurred
			advice := cmp.Or(e.Cleanup, "keep it or undo it")
			cleanup = append(cleanup, fmt.Sprintf("call %d, %s: %s", e.Call, e.Tool, when(e.Effect.Unsettled(), "find out whether it happened. If so: ")+advice))
		}
	}
	w.table([]string{"Call", "Tool", "Effect", "Target"}, rows)
	if cleanup != nil {
		w.printf("\n")
		w.heading("Clean-up", when(lasting, "starting the task again from the top would repeat these"))
		for _, line := range cleanup {
			w.paragraph(line)
		}
	}
}

func (w *writer) prevented(run *audit.Run) {
	if len(run.Prevented) == 0 {
		return
	}
	var rows [][]string
	for _, p := range run.Prevented {
		rows = append(rows, []string{when(p.Call.Known, count(p.Call.Value)), preventionNoun(p.Kind), string(p.Class), shorten(p.Step, 50)})
	}
	w.printf("\n")
	w.heading("Setback prevented", "")
	w.table([]string{"Call", "Kind", "Class", ""}, rows)
}

func (w *writer) episode(run *audit.Run, i int) {
	e := &run.Episodes[i]
	w.printf("\n")
	w.heading(fmt.Sprintf("Episode %d: %s", i+1, e.Operation), string(e.Class))
	w.field("Outcome:", styleOf(spaced(e.Outcome)), spaced(e.Outcome)+when(e.Assisted, " with a person's help")+": "+e.Evidence+when(!e.Eligible, " (not eligible)"))
	w.field("Effort:", plain, effortPhrase(e.Effort))
	w.points(run, i+1, "")
}

// points writes the decision points of an episode, or of none.
func (w *writer) points(run *audit.Run, episode int, heading string) {
	for i := range run.Decisions {
		d := &run.Decisions[i]
		if d.Episode != episode {
			continue
		}
		w.printf("\n")
		if heading != "" {
			w.heading(heading, "")
			heading = ""
		}
		w.decision(d, "")
		if len(d.Broken) > 0 {
			w.field("Verdict:", red, "breaks "+strings.Join(d.Broken, ", "))
		} else if d.Observed != "" {
			w.field("Verdict:", green, "passes")
		}
	}
}
