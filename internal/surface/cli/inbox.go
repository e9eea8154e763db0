package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/offline/report"
	"github.com/setback-dev/setback/internal/surface/server"
)

const operatorTokenVariable = "SETBACK_OPERATOR_TOKEN"

type inboxFlags struct {
	Streams
	ledger, server, operator, format string
}

func inboxCommand(s Streams) *cobra.Command {
	f := &inboxFlags{Streams: s}
	cmd := f.listCommand("inbox")
	cmd.Short = "See what waits for a person, and decide it"
	cmd.Long = `Inbox lists the approvals, questions, unknown effects, failures and clean-ups that wait for a person,
and records a decision on one. It works on a ledger directly, or with --server through setback serve,
which needs an operator's token in ` + operatorTokenVariable + `.`
	cmd.Example = `  setback inbox
  setback inbox show ID
  setback inbox approve ID
  setback inbox answer ID "Use the card that ends in 4242"
  setback inbox done ID "Found it in the dashboard" --result '{"refund_id": "re_81"}'
  setback inbox --server https://setback.example.com --format json`
	cmd.Args = noOtherCommand
	ledgerFlag(cmd, &f.ledger)
	cmd.AddCommand(f.listCommand("list"), f.showCommand())
	for _, d := range []struct {
		choice      store.Choice
		text, short string
	}{
		{store.Approve, "[NOTE]", "Let a call or a clean-up go ahead, with exactly these arguments"},
		{store.Deny, "[NOTE]", "Refuse a call"},
		{store.Answer, "TEXT", "Answer a tool's question"},
		{store.Done, "[NOTE]", "Mark an unknown effect or a clean-up as done; --result is passed to the agent"},
		{store.NotDone, "[NOTE]", "Mark an unknown effect as not done, so that it may be sent again"},
		{store.VerifyAgain, "[NOTE]", "Have an unknown effect's status checked again"},
		{store.Retry, "[NOTE]", "Let a failed step be tried again now"},
		{store.Dismiss, "[NOTE]", "Close an entry, and change nothing else"},
		{store.Stop, "[NOTE]", "Stop the entry's run: its later calls are refused, and an unknown effect stays in doubt"},
	} {
		cmd.AddCommand(f.decisionCommand(d.choice, d.text, d.short))
	}
	return cmd
}

// noOtherCommand takes an argument for a misspelt subcommand.
func noOtherCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, child := range cmd.Commands() {
		names = append(names, child.Name())
	}
	return yamlform.Unknown("command", args[0], names)
}

func (f *inboxFlags) bind(cmd *cobra.Command) *cobra.Command {
	f.format = report.Text
	cmd.Flags().StringVar(&f.server, "server", "", "use the setback serve at this `URL`, in place of a ledger")
	choiceFlag(cmd, &f.format, "format", "format", []string{report.Text, report.JSON}, "the output's format: text, json")
	return cmd
}

func loginName() string {
	if account, err := user.Current(); err == nil && server.CheckName(account.Username) == nil {
		return account.Username
	}
	return "operator"
}

func (f *inboxFlags) use(ctx context.Context, work func(server.Inbox) error) error {
	if f.server != "" && f.ledger != "" {
		return errors.New("give --server or --ledger, and not both")
	} else if f.server != "" {
		address, err := server.BaseURL(f.server)
		if err != nil {
			return fmt.Errorf("--server: %w", err)
		}
		token := strings.TrimSpace(os.Getenv(operatorTokenVariable))
		if token == "" {
			return fmt.Errorf("--server needs an operator's token in %s: setback serve token add NAME --role operator makes one", operatorTokenVariable)
		}
		return work(server.RemoteInbox{URL: address, Token: token})
	}
	name := cmp.Or(f.operator, loginName())
	if err := server.CheckName(name); err != nil {
		return fmt.Errorf("--as: %w", err)
	}
	location, err := ledgerLocation(f.ledger)
	if err != nil {
		return err
	}
	return withExistingLedger(ctx, location, func(db *sqlstore.DB) error { return work(server.LedgerInbox{Ledger: db, Operator: name}) })
}

func (f *inboxFlags) write(value any, text func(io.Writer) error) error {
	if f.format == report.Text {
		return text(f.Out)
	}
	return writeIndented(f.Out, value)
}

// writeIndented writes JSON that cannot steer a terminal either.
func writeIndented(out io.Writer, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = fmt.Fprintln(out, speltOut(string(text)))
	}
	return err
}

func (f *inboxFlags) listCommand(name string) *cobra.Command {
	all, filter := false, store.Filter{}
	cmd := &cobra.Command{
		Use: name, Short: "List the entries that wait, the newest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			filter.OnlyOpen = !all
			if filter.Limit < 1 || filter.Limit > server.MostListed {
				return fmt.Errorf("--limit is a number from 1 to %d", server.MostListed)
			}
			return f.use(cmd.Context(), func(inbox server.Inbox) error {
				list, err := inbox.List(cmd.Context(), filter)
				if err != nil {
					return err
				}
				if len(list) == filter.Limit {
					f.say("these are the newest %d; --limit and --run show others", len(list))
				}
				return f.write(server.EscalationList{Escalations: list}, func(out io.Writer) error {
					return writeInboxList(out, list, time.Now(), terminalWidth(out))
				})
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "include the entries that no longer wait")
	cmd.Flags().StringVar(&filter.Run, "run", "", "only the entries of the run with this `ID`")
	cmd.Flags().IntVar(&filter.Limit, "limit", 100, "list at most `N` entries")
	return f.bind(cmd)
}

func (f *inboxFlags) showCommand() *cobra.Command {
	return f.bind(&cobra.Command{
		Use: "show ID", Short: "Show an entry in full, and record that it has been seen", Args: needs(1, 1, "an entry's id"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.use(cmd.Context(), func(inbox server.Inbox) error {
				e, err := inbox.View(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				return f.write(e, func(out io.Writer) error { return writeInboxEntry(out, &e, time.Now()) })
			})
		},
	})
}

func (f *inboxFlags) decisionCommand(choice store.Choice, text, short string) *cobra.Command {
	least, result := 2, ""
	if strings.HasPrefix(text, "[") {
		least = 1
	}
	cmd := f.bind(&cobra.Command{
		Use: choiceCommand(choice) + " ID " + text, Short: short, Args: needs(least, 2, "ID "+text+", with a text of several words in quotes"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.use(cmd.Context(), func(inbox server.Inbox) error {
				e, err := inbox.Decide(cmd.Context(), args[0], server.Decision{Choice: choice, Text: strings.Join(args[1:], ""), Result: result})
				if err != nil {
					return err
				}
				return f.write(e, func(out io.Writer) error { return writeDecided(out, &e) })
			})
		},
	})
	// The JSON's spelling is accepted, since the nearest word to not_done would be its opposite.
	if cmd.Name() != string(choice) {
		cmd.Aliases = []string{string(choice)}
	}
	if choice == store.Done {
		cmd.Flags().StringVar(&result, "result", "", "the `JSON` that the agent gets as the write's result")
	}
	cmd.Flags().StringVar(&f.operator, "as", "", "on a ledger, decide under this `NAME` (default: your login name)")
	cmd.MarkFlagsMutuallyExclusive("as", "server")
	return cmd
}

func choiceCommand(choice store.Choice) string { return strings.ReplaceAll(string(choice), "_", "-") }
