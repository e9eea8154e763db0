package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
)

type effectList = iter.Seq2[store.Effect, error]

func ledgerEffectsCommand(s Streams) *cobra.Command {
	var location string
	var unsettled bool
	format := "text"
	cmd := &cobra.Command{
		Use:   "effects [RUN]",
		Short: "List the writes of one run, or of all, and what became of them",
		Example: `  setback ledger effects cancel-order-4711 --ledger ledger.db
  setback ledger effects --ledger ledger.db --unsettled --format json`,
		Args: needs(0, 1, "at most one run's id"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withExistingLedger(cmd.Context(), location, func(db *sqlstore.DB) (err error) {
				effects := db.AllEffects(cmd.Context(), unsettled)
				if len(args) > 0 {
					if effects, err = effectsOfRun(cmd.Context(), db, args[0], unsettled); err != nil {
						return err
					}
				}
				if format == "json" {
					return writeEffectsJSON(s.Out, effects)
				}
				return writeEffectsText(s.Out, effects)
			})
		},
	}
	ledgerFlag(cmd, &location)
	choiceFlag(cmd, &format, "format", "format", []string{"text", "json"}, "text or json")
	cmd.Flags().BoolVar(&unsettled, "unsettled", false, "list only effects that are pending, unknown or partial")
	return cmd
}

func effectsOfRun(ctx context.Context, db store.Store, run string, onlyUnsettled bool) (effectList, error) {
	if _, err := db.Run(ctx, run); err != nil {
		return nil, err
	}
	effects, err := db.Effects(ctx, run)
	return func(yield func(store.Effect, error) bool) {
		for _, e := range effects {
			if (!onlyUnsettled || e.Unfinished()) && !yield(e, nil) {
				return
			}
		}
	}, err
}

// listedEffect is the JSON of an effect. Its texts are masked, and it leaves out the result, which is stored unmasked.
type listedEffect struct {
	ID        string          `json:"id"`
	Run       string          `json:"run"`
	Step      string          `json:"step,omitempty"`
	Tool      string          `json:"tool"`
	Via       string          `json:"via,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Key       string          `json:"idempotency_key,omitempty"`
	State     failure.Effect  `json:"state"`
	Attempts  int             `json:"attempts"`
	Adrift    bool            `json:"adrift"`
	Delivered bool            `json:"delivered"`
	SettledBy store.Source    `json:"settled_by,omitempty"`
	Note      string          `json:"note,omitempty"`
	Cleanup   string          `json:"cleanup,omitempty"`
	Undo      store.UndoState `json:"undo,omitempty"`
	Undoes    string          `json:"undoes,omitempty"`
	Created   time.Time       `json:"created"`
	Updated   time.Time       `json:"updated"`
}

func listEffect(e *store.Effect) listedEffect {
	listed := listedEffect{
		ID: e.ID, Run: e.Run, Step: e.Step, Tool: e.Tool, Key: e.Key, Arguments: json.RawMessage(redact.Arguments(e.Arguments)), Undo: e.UndoState, Undoes: e.Undoes,
		State: e.State, Attempts: e.Attempts, Adrift: e.Adrift, Delivered: e.Delivered,
		Note: redact.Secrets(e.Note), Cleanup: redact.Secrets(e.Cleanup), Created: e.Created, Updated: e.Updated,
	}
	if e.Via != e.Tool {
		listed.Via = e.Via
	}
	if e.State != failure.EffectUnknown {
		listed.SettledBy = e.SettledBy
	}
	return listed
}

// writeEffectsJSON streams a line an effect. After an error the JSON is left open, so that it cannot pass for the whole list.
func writeEffectsJSON(w io.Writer, effects effectList) error {
	out, separator := bufio.NewWriter(w), "\n"
	fmt.Fprint(out, `{"effects":[`)
	for e, err := range effects {
		if err != nil {
			return err
		}
		line, err := json.Marshal(listEffect(&e))
		if err != nil {
			return err
		}
		// Rewriting escapes the control characters that encoding/json lets through.
		fmt.Fprint(out, separator, jsontree.Parse(string(line)).Rewrite(func(_, text string) string { return text }))
		separator = ",\n"
	}
	fmt.Fprintln(out, "\n]}")
	return out.Flush()
}

func writeEffectsText(w io.Writer, effects effectList) error {
	const argumentsWidth = 80
	out, listed := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), 0
	anyCut := false
	for effect, err := range effects {
		if err != nil {
			return err
		}
		listed++
		if listed == 1 {
			fmt.Fprintln(out, "UPDATED\tSTATE\tATTEMPTS\tRUN\tSTEP\tTOOL\tARGUMENTS")
		}
		e := listEffect(&effect)
		arguments := redact.Excerpt(string(e.Arguments), argumentsWidth)
		anyCut = anyCut || strings.HasSuffix(arguments, "…")
		state := string(e.State)
		switch {
		case e.Adrift:
			state += " (adrift)"
		case e.Undo == store.UndoApproved:
			state += " (to be undone)"
		case e.Undo == store.Undone:
			state += " (undone)"
		case e.SettledBy != "" && e.SettledBy != store.FromAttempt:
			state += " (by " + string(e.SettledBy) + ")"
		}
		fmt.Fprintf(out, "%s\t%s\t%d\t%s\t%s\t%s\t%s\n", e.Updated.Format(time.RFC3339), state, e.Attempts, redact.Plain(e.Run),
			redact.Plain(cmp.Or(e.Step, "-")), redact.Plain(cmp.Or(e.Via, e.Tool)), arguments)
	}
	if listed == 0 {
		fmt.Fprintln(out, "No effects.")
	}
	if anyCut {
		fmt.Fprintln(out, "\nArguments that end in … are cut short; --format json has them whole.")
	}
	return out.Flush()
}
