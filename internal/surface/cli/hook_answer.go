package cli

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/surface/hook"
)

// hookFlags are those of the command that an agent runs.
type hookFlags struct {
	contract, ledger string
	observe          bool
}

func hookAnswerCommand(s Streams, agent string) *cobra.Command {
	var flags hookFlags
	// Agents take an exit code above 1 for a refusal of the call.
	giveWay := func(_ *cobra.Command, err error) error {
		if err == nil {
			return nil
		}
		s.say("the call goes ahead: %v", err)
		return errGate
	}
	cmd := &cobra.Command{
		Use:         agent,
		Short:       "Answer one event of " + agent + ", from standard input",
		Annotations: map[string]string{isBrief: "yes"},
		Args:        func(cmd *cobra.Command, args []string) error { return giveWay(cmd, cobra.NoArgs(cmd, args)) },
		RunE:        func(cmd *cobra.Command, _ []string) error { return giveWay(cmd, flags.answer(cmd.Context(), s, agent)) },
	}
	cmd.SetFlagErrorFunc(giveWay)
	cmd.Flags().StringVar(&flags.contract, "contract", contract.Default, "the recovery contract: default, strict or a `FILE`")
	cmd.Flags().BoolVar(&flags.observe, "observe", false, "only record, and tell the agent nothing")
	ledgerFlag(cmd, &flags.ledger)
	return cmd
}

func (f *hookFlags) answer(ctx context.Context, s Streams, agent string) error {
	rules, contractFault := hookContract(f.contract)
	if rules == nil {
		return contractFault
	}
	location, unplaced := ledgerLocation(f.ledger)
	opts := hook.Options{
		Agent: agent, Contract: rules, Observe: f.observe, Now: time.Now, Controls: hook.Controls{Ledger: location},
		OpenLedger: func(ctx context.Context) (store.Store, error) {
			if unplaced != nil {
				return nil, unplaced
			}
			return sqlstore.OpenBriefly(ctx, location)
		},
	}
	opts.Controls.Home, _ = os.UserHomeDir()
	if !sqlstore.IsPostgres(location) && location != "" {
		opts.Controls.Ledger, _ = filepath.Abs(location)
	}
	if path, err := stateFile("fixes"); err == nil {
		opts.Fixes = &hook.Fixes{Folder: filepath.Dir(path), Version: currentVersion()}
	}
	var answer bytes.Buffer
	if err := hook.Answer(ctx, opts, s.In, &answer); err != nil {
		return err
	}
	// Agents read an answer only after exit code 0, so the fault is told when there is none.
	if answer.Len() == 0 {
		return contractFault
	}
	_, err := answer.WriteTo(s.Out)
	return err
}
