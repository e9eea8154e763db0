package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/live/store"
)

// speltOut escapes, as JSON does, each character that could steer a terminal or hide text, apart from a line end.
// Nothing is dropped, so that what is approved is what is read.
func speltOut(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || !unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

func oneLine(text string) string { return speltOut(strings.Join(strings.Fields(text), " ")) }

func roughly(d time.Duration) string {
	d = d.Abs()
	switch {
	case d >= 36*time.Hour:
		return fmt.Sprintf("%.0fd", d.Hours()/24)
	case d >= 90*time.Minute:
		return fmt.Sprintf("%.0fh", d.Hours())
	case d >= 90*time.Second:
		return fmt.Sprintf("%.0fm", d.Minutes())
	}
	return fmt.Sprintf("%.0fs", d.Seconds())
}

func standing(e *notify.Escalation) string {
	if d := e.Decision; d != nil {
		return map[store.Choice]string{
			store.Approve: "approved", store.Deny: "denied", store.Answer: "answered", store.Done: "marked as done", store.NotDone: "marked as not done",
			store.VerifyAgain: "sent to be checked", store.Retry: "sent to be retried", store.Stop: "stopped", store.Dismiss: "dismissed",
		}[d.Choice] + " by " + d.By
	}
	return string(e.State)
}

// stopNotice is a line for an unknown effect whose run has been stopped, or still can be.
func stopNotice(e *notify.Escalation) string {
	stopped := e.Decision != nil && e.Decision.Choice == store.Stop
	switch {
	case e.Kind == store.KindUnknownEffect && stopped:
		return "Stopping left the write in doubt: it may have taken effect, and was not undone.\n"
	case e.Kind == store.KindUnknownEffect && e.State == store.Open:
		return "Stopping leaves this write in doubt: it may have taken effect, and is not undone.\n"
	}
	return ""
}

func writeDecided(out io.Writer, e *notify.Escalation) error {
	next := stopNotice(e)
	if e.State == store.Open && e.Undo != nil {
		next = oneLine("It stays open until the next agent or process that has "+e.Undo.Tool+" has made the call.") + "\n"
	}
	_, err := fmt.Fprintf(out, "%s\n%s", oneLine(fmt.Sprintf("%s: %s. %s", e.ID, standing(e), e.Summary)), next)
	return err
}

func writeInboxList(out io.Writer, list []notify.Escalation, now time.Time, width int) error {
	if len(list) == 0 {
		_, err := fmt.Fprintln(out, "Nothing is waiting.")
		return err
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tKIND\tAGE\tSTATE\tRUN\tSUMMARY")
	for i := range list {
		e := &list[i]
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", oneLine(e.ID), oneLine(string(e.Kind)), roughly(now.Sub(e.Created)),
			oneLine(standing(e)), redact.Excerpt(oneLine(e.Run), 32), redact.Excerpt(oneLine(e.Summary), 200))
	}
	_ = table.Flush()
	for line := range strings.Lines(text.String()) {
		if runes := []rune(line); width >= 100 && len(runes) > width {
			line = string(runes[:width-1]) + "…\n"
		}
		if _, err := io.WriteString(out, line); err != nil {
			return err
		}
	}
	return nil
}

func indented(arguments string) string {
	var out bytes.Buffer
	_ = json.Indent(&out, []byte(arguments), "", "  ")
	return cmp.Or(out.String(), arguments)
}

func writeInboxEntry(out io.Writer, e *notify.Escalation, now time.Time) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n\n", notify.Title(e.Kind), oneLine(e.Summary))
	// Every line of a value is indented past the labels, so that none can pass for a field.
	field := func(label string, values ...string) {
		for _, value := range values {
			for line := range strings.Lines(speltOut(value)) {
				fmt.Fprintf(&text, "  %-18s %s\n", label, strings.TrimSuffix(line, "\n"))
				label = ""
			}
		}
	}
	moment := func(at time.Time) string {
		if at.IsZero() {
			return ""
		} else if at.After(now) {
			return at.Format(time.RFC3339) + ", in " + roughly(at.Sub(now))
		}
		return at.Format(time.RFC3339) + ", " + roughly(now.Sub(at)) + " ago"
	}
	var effects, commands []string
	for _, made := range e.Effects {
		line := strings.TrimSuffix(fmt.Sprintf("%s: %s, step %s", strings.TrimSpace(made.Tool+" "+made.Arguments), made.Effect, made.Step), ", step ")
		effects = append(effects, strings.TrimSuffix(line+". To undo: "+made.Cleanup, ". To undo: "))
	}
	for _, choice := range e.Choices {
		commands = append(commands, choiceCommand(choice))
	}
	field("State", standing(e))
	if e.Decision != nil {
		field("Decided", moment(e.Decision.At), e.Decision.Text)
	}
	field("Needed", e.Needs)
	field("Where to check", e.Check)
	if e.State == store.Open {
		field("If nobody answers", e.Silence)
	}
	field("Deadline", moment(e.Deadline))
	field("Run", e.Run)
	field("Step", e.Step)
	field("Tool", e.Tool)
	field("Arguments", indented(e.Arguments))
	if e.Undo != nil {
		field("Undone by", e.Undo.Tool+" "+indented(e.Undo.Arguments))
	}
	field("Error class", string(e.Class))
	field("The tool said", e.Message)
	if r := e.Record; r.Location != "" {
		field("Record", fmt.Sprintf("location %s, effect %s, retry %s, next %s", r.Location, r.Effect, r.Retry, r.Next))
	}
	field("Tried", e.Tried...)
	field("Effects", effects...)
	field("Raised", moment(e.Created))
	field("Notified", moment(e.Notified))
	field("First seen", moment(e.Seen))
	if commands != nil {
		fmt.Fprintf(&text, "\nTo decide: setback inbox %s %s\n", oneLine(strings.Join(commands, "|")), oneLine(e.ID))
	}
	_, err := io.WriteString(out, text.String()+stopNotice(e))
	return err
}
