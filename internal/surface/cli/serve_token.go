package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/offline/report"
	"github.com/setback-dev/setback/internal/surface/server"
)

func tokenCommand(s Streams, location *string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "token", Short: "Make, list and revoke the tokens that serve accepts", Args: noOtherCommand,
		Long: `Tokens are kept in the ledger as digests, so they survive a restart and every replica accepts them.
A secret is printed once. The server need not be restarted.`,
		Example: `  setback serve token add billing-agent --role agent
  setback serve token add on-call --role operator
  setback serve token link on-call --public-url https://setback.example.com
  setback serve token revoke on-call`,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	sub := func(use, short string, args cobra.PositionalArgs, work func(context.Context, store.Tokens, []string) error) *cobra.Command {
		child := &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
			location, err := ledgerLocation(*location)
			if err != nil {
				return err
			}
			if cmd.Name() != "add" {
				return withExistingLedger(cmd.Context(), location, func(db *sqlstore.DB) error { return work(cmd.Context(), db, args) })
			}
			db, err := sqlstore.Open(cmd.Context(), location)
			if err != nil {
				return err
			}
			return errors.Join(work(cmd.Context(), db, args), db.Close())
		}}
		cmd.AddCommand(child)
		return child
	}
	show := func(secret string, err error) error {
		if err == nil {
			_, err = fmt.Fprintln(s.Out, secret)
		}
		return err
	}
	oneName := needs(1, 1, "a name")

	var role string
	var lifetime time.Duration
	add := sub("add NAME", "Print a new token", oneName, func(ctx context.Context, ledger store.Tokens, args []string) error {
		return show(server.Issue(ctx, ledger, store.Token{Name: args[0], Role: store.Role(role), Form: store.FormToken, Lifetime: lifetime}))
	})
	choiceFlag(add, &role, "role", "role", []string{string(store.RoleAgent), string(store.RoleOperator), string(store.RoleMonitor)},
		"agent (steps and spans), operator (the inbox and the page) or monitor (metrics only)")
	add.PreRunE = func(*cobra.Command, []string) error {
		if role == "" {
			return errors.New("add needs --role agent, operator or monitor")
		}
		return nil
	}
	add.Flags().Var(lengthFlag{&lifetime}, "expires-after", "let the token expire after this long, such as 90d")

	var publicURL string
	link := sub("link NAME", "Print a link that signs an operator in to the page, once, within an hour", oneName, func(ctx context.Context, ledger store.Tokens, args []string) error {
		base, err := server.BaseURL(publicURL)
		if err != nil {
			return fmt.Errorf("--public-url: %w", err)
		}
		return show(server.SignInLink(ctx, ledger, base, args[0]))
	})
	link.Flags().StringVar(&publicURL, "public-url", "http://"+defaultServeAddress, "the `URL` at which people reach the server")

	format := report.Text
	list := sub("list", "List the tokens, links and sessions, without their secrets", cobra.NoArgs, func(ctx context.Context, ledger store.Tokens, _ []string) error {
		tokens, err := ledger.Tokens(ctx)
		if err != nil {
			return err
		}
		return s.listTokens(tokens, format)
	})
	choiceFlag(list, &format, "format", "format", []string{report.Text, report.JSON}, "the output's format: text, json")

	sub("revoke NAME", "Revoke every token, link and session of a name", oneName, func(ctx context.Context, ledger store.Tokens, args []string) error {
		count, err := ledger.RevokeTokens(ctx, args[0])
		if err == nil && count == 0 {
			return fmt.Errorf("the ledger has no token named %q (see setback serve token list)", args[0])
		}
		return show(fmt.Sprint("Revoked ", count, "."), err)
	})
	return cmd
}

func (s Streams) listTokens(tokens []store.Token, format string) error {
	type row struct {
		Name    string          `json:"name"`
		Role    store.Role      `json:"role"`
		Form    store.TokenForm `json:"form"`
		Created time.Time       `json:"created_at"`
		Expires time.Time       `json:"expires_at,omitzero"`
	}
	rows := make([]row, len(tokens))
	for i, t := range tokens {
		rows[i] = row{t.Name, t.Role, t.Form, t.Created, t.Expires}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.Name, b.Name) })
	if format == report.JSON {
		return writeIndented(s.Out, map[string]any{"tokens": rows})
	}
	table := tabwriter.NewWriter(s.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tROLE\tFORM\tCREATED\tEXPIRES")
	for _, r := range rows {
		expires := "never"
		if !r.Expires.IsZero() {
			expires = r.Expires.Format(time.RFC3339)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", oneLine(r.Name), r.Role, r.Form, r.Created.Format(time.RFC3339), expires)
	}
	return table.Flush()
}
