package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
)

// liveFlags are shared by the commands that enforce a contract.
type liveFlags struct {
	contract, ledger, trace string
}

func (f *liveFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.contract, "contract", contract.Default, "the recovery contract: default, strict or a `FILE`")
	ledgerFlag(cmd, &f.ledger)
	cmd.Flags().StringVar(&f.trace, "trace", "", "append the native trace to this `FILE`")
}

func runFlag(cmd *cobra.Command, id *string, otherwise string) {
	cmd.Flags().StringVar(id, "run", "", "the run `ID` of callers who name none (default $"+runpool.RunVariable+", or else "+otherwise+")")
}

// defaultRun applies the default of --run.
func defaultRun(given string) (string, error) {
	id, source := given, "--run"
	if id == "" {
		id, source = os.Getenv(runpool.RunVariable), runpool.RunVariable
	}
	if err := runpool.CheckID(id); err != nil {
		return "", fmt.Errorf("%s: %w", source, err)
	}
	return id, nil
}

// ledgerFlag has no default of its own, so that help never prints a database's password.
func ledgerFlag(cmd *cobra.Command, location *string) {
	cmd.PersistentFlags().StringVar(location, "ledger", "", "a SQLite `FILE` or a postgres:// URL (default $SETBACK_LEDGER, or setback/ledger.db in your state folder)")
}

// ledgerLocation applies the defaults, under which every command on a machine shares one ledger.
func ledgerLocation(given string) (string, error) {
	given = cmp.Or(given, os.Getenv("SETBACK_LEDGER"))
	if given != "" {
		return given, nil
	}
	path, err := stateFile("ledger.db")
	if err != nil {
		return "", fmt.Errorf("there is no place for the ledger, so give --ledger: %w", err)
	}
	return path, nil
}

// stateFile returns the path of a file in Setback's own state folder, which it creates.
func stateFile(name string) (string, error) {
	state, err := os.Getenv("XDG_STATE_HOME"), error(nil)
	if state == "" && (runtime.GOOS == "windows" || runtime.GOOS == "darwin") {
		state, err = os.UserConfigDir()
	} else if state == "" {
		state, err = os.UserHomeDir()
		state = filepath.Join(state, ".local", "state")
	}
	if err == nil {
		err = os.MkdirAll(filepath.Join(state, "setback"), 0o700)
	}
	return filepath.Join(state, "setback", name), err
}

func openLedger(ctx context.Context, given string) (*sqlstore.DB, error) {
	location, err := ledgerLocation(given)
	if err != nil {
		return nil, err
	}
	return sqlstore.Open(ctx, location)
}

// live is a guard with all that it has open.
type live struct {
	guard *engine.Guard
	db    *sqlstore.DB
	trace io.Closer
}

// open fills in the contract, the ledger and the trace. Faults that cost no result go to standard error, unless opts says otherwise.
func (f *liveFlags) open(ctx context.Context, streams Streams, opts engine.Options) (_ *live, err error) {
	opts.Contract, err = contract.Load(f.contract)
	if err != nil {
		return nil, err
	}
	l := &live{}
	l.db, err = openLedger(ctx, f.ledger)
	if err != nil {
		return nil, err
	}
	opts.Store = l.db
	if f.trace != "" {
		file, err := os.OpenFile(f.trace, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("--trace: %w", err), l.db.Close())
		}
		opts.Trace, l.trace = file, file
	}
	if opts.OnError == nil {
		opts.OnError = func(err error) { streams.say("%v", err) }
	}
	l.guard = engine.New(opts)
	return l, nil
}

func (l *live) close() error {
	err := errors.Join(l.guard.Close(), l.db.Close())
	if l.trace != nil {
		err = errors.Join(err, l.trace.Close())
	}
	return err
}
