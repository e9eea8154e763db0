package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/surface/stepapi"
)

func engineCommand(streams Streams) *cobra.Command {
	var f liveFlags
	cmd := &cobra.Command{
		Use:   "engine [FOLDER...]",
		Short: "Serve the step API to one program, on standard input and output",
		Long: `The Python and TypeScript clients start this by themselves when SETBACK_URL is not set. It ends when its
input closes, and the ledger then knows at once that its program's attempts are over.

Without --contract, it enforces $SETBACK_CONTRACT, or else the first recovery.yaml in the current folder or
in a FOLDER, or else the default contract.`,
		Example:     `  echo '1 /v1/runs/open {"run": {"id": "try"}}' | setback engine`,
		Annotations: map[string]string{windsDown: "yes"},
		RunE: func(cmd *cobra.Command, folders []string) error {
			if !cmd.Flags().Changed("contract") {
				f.contract = cmp.Or(os.Getenv("SETBACK_CONTRACT"), findContract(folders))
			}
			if f.contract == "" {
				f.contract = contract.Default
				streams.say("there is no recovery.yaml here, so the default contract applies, which describes no tool")
			}
			// A program that is told to stop still has its last attempts to report.
			return f.serveParent(context.WithoutCancel(cmd.Context()), streams)
		},
	}
	f.register(cmd)
	return cmd
}

// findContract returns "" if there is none. One that cannot be read is returned, so that it is not passed over in silence.
func findContract(folders []string) string {
	for _, folder := range append([]string{"."}, folders...) {
		for _, name := range []string{"recovery.yaml", "recovery.yml"} {
			path := filepath.Join(folder, name)
			if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
				return path
			}
		}
	}
	return ""
}

func (f *liveFlags) serveParent(ctx context.Context, streams Streams) (err error) {
	// What a killed program leaves in memory must still be saved.
	signal.Ignore(syscall.SIGPIPE)
	l, err := f.open(ctx, streams, engine.Options{Journal: true})
	if err != nil {
		stepapi.RefuseStart(streams.Out, err)
		return errUnreadable
	}
	defer func() { err = errors.Join(err, l.close()) }()
	l.db.SendsThrough(os.Getppid())
	steps := stepapi.New(l.guard, stepapi.Options{Attached: true})
	defer steps.Close()
	return steps.ServePipe(ctx, streams.In, streams.Out)
}
