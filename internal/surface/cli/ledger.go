package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
)

func ledgerCommand(s Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ledger",
		Short: "List a ledger's effects, print a run's trace, prune it, or copy it to PostgreSQL",
		Example: `  setback ledger effects --ledger ledger.db --unsettled
  setback ledger prune --ledger ledger.db --older-than 30d
  setback ledger copy ledger.db postgres://setback@db.internal/setback`,
		RunE: helpOrUnknown("effects", "trace", "prune", "copy"),
	}
	cmd.AddCommand(ledgerEffectsCommand(s), ledgerTraceCommand(s), ledgerPruneCommand(s), ledgerCopyCommand(s))
	return cmd
}

// withExistingLedger refuses a path with no file, so that a slip of the hand does not pass for an empty ledger.
func withExistingLedger(ctx context.Context, location string, use func(*sqlstore.DB) error) error {
	location, err := ledgerLocation(location)
	if err != nil {
		return err
	}
	if _, err := os.Stat(location); errors.Is(err, fs.ErrNotExist) && !strings.Contains(location, "://") {
		return fmt.Errorf("there is no ledger at %s", location)
	}
	db, err := sqlstore.Open(ctx, location)
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}

func ledgerTraceCommand(s Streams) *cobra.Command {
	var location string
	cmd := &cobra.Command{
		Use:     "trace RUN",
		Short:   "Print a run's one timeline, from all its surfaces, as a native trace",
		Example: "  setback ledger trace cancel-order-4711 | setback explain --contract recovery.yaml",
		Args:    needs(1, 1, "a run's id"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withExistingLedger(cmd.Context(), location, func(db *sqlstore.DB) error {
				if _, err := db.Run(cmd.Context(), args[0]); err != nil {
					return err
				}
				events, err := db.Events(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				out := bufio.NewWriter(s.Out)
				for _, line := range events {
					fmt.Fprintln(out, line)
				}
				return out.Flush()
			})
		},
	}
	ledgerFlag(cmd, &location)
	return cmd
}

func ledgerPruneCommand(s Streams) *cobra.Command {
	var location, olderThan string
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove what has been finished for a while",
		Long: `Prune removes finished runs with their events, effects and escalations. It is safe while the ledger is in use.

It keeps runs that are running or waiting, unsettled effects, open escalations, and identities inside their
windows. A pruned run is forgotten: started again under the same id, it makes its writes again.`,
		Example: "  setback ledger prune --ledger ledger.db --older-than 30d",
		Args:    needs(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var age contract.Duration
			if err := age.UnmarshalText([]byte(olderThan)); err != nil {
				return usageError(cmd, fmt.Errorf("--older-than: %w", err))
			}
			return withExistingLedger(cmd.Context(), location, func(db *sqlstore.DB) error {
				runs, err := db.Prune(cmd.Context(), time.Duration(age))
				if err == nil || runs > 0 {
					_, unwritten := fmt.Fprintf(s.Out, "Runs pruned: %d\n", runs)
					err = errors.Join(err, unwritten)
				}
				return err
			})
		},
	}
	ledgerFlag(cmd, &location)
	cmd.Flags().StringVar(&olderThan, "older-than", "30d", "remove what finished longer ago than `AGE`, such as 12h or 7d")
	return cmd
}

func ledgerCopyCommand(s Streams) *cobra.Command {
	return &cobra.Command{
		Use:   "copy FROM TO",
		Short: "Copy a SQLite ledger into an empty PostgreSQL database",
		Long: `Copy puts every table of a SQLite ledger into PostgreSQL, in one transaction, and leaves the file as it is.
Stop the processes that use the file first. A target that already holds anything is refused.`,
		Example: "  setback ledger copy ledger.db postgres://setback@db.internal/setback",
		Args:    needs(2, 2, "a SQLite file and a postgres:// URL"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" || sqlstore.IsPostgres(args[0]) || !sqlstore.IsPostgres(args[1]) {
				return usageError(cmd, errors.New("copy takes a SQLite file and then a postgres:// URL"))
			}
			return withExistingLedger(cmd.Context(), args[0], func(from *sqlstore.DB) error {
				return withExistingLedger(cmd.Context(), args[1], func(to *sqlstore.DB) error {
					return s.copyLedger(cmd.Context(), from, to)
				})
			})
		},
	}
}

func (s Streams) copyLedger(ctx context.Context, from, to *sqlstore.DB) error {
	copied, err := sqlstore.Copy(ctx, from, to)
	if err != nil {
		return err
	}
	out := tabwriter.NewWriter(s.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "Copied %s to %s\n", redact.Plain(from.String()), redact.Plain(to.String()))
	for _, table := range copied {
		fmt.Fprintf(out, "  %s\t%d\n", redact.Plain(strings.TrimPrefix(table.Table, "setback_")), table.Rows)
	}
	return out.Flush()
}
