// Package cli is the setback command: flags and exit codes, a file a command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/yamlform"
)

// The exit codes.
const (
	exitOK       = 0
	exitGate     = 1
	exitBadInput = 2
	// ExitInterrupted is the shell's code for Ctrl-C.
	ExitInterrupted = 130
)

// These errors choose an exit code for something that has already been reported.
var (
	errGate       = errors.New("a gate tripped")
	errUnreadable = errors.New("some input could not be read")
)

// windsDown annotates a command for which a signal is the usual way to end, and which may take a while over it.
const windsDown = "winds down"

// isBrief annotates a command that an agent runs at each of its calls.
const isBrief = "is brief"

// Grace is how long a command line gets to end after a signal. Work that cannot be cancelled, such as a blocked read, is then cut off.
func Grace(args []string) time.Duration {
	if cmd, _, err := rootCommand(Streams{}).Find(args); err == nil && cmd.Annotations[windsDown] != "" {
		return 30 * time.Second
	}
	return 500 * time.Millisecond
}

// Streams is the process's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// version is set by the linker in a release.
var version string

func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}

func rootCommand(streams Streams) *cobra.Command {
	root := &cobra.Command{
		Use:   "setback",
		Short: "Audit, enforce and drill how AI agents recover from failures",
		Long: `Setback holds AI agents to one recovery contract. It audits their traces against it, enforces it
on live runs without repeating a side effect, and drills agents with injected faults.

Exit codes: 0 it ran; 1 a gate tripped; 2 bad usage, a bad contract, no runs, or unreadable input.`,
		Example: `  setback audit
  setback advise --write AGENTS.md
  setback audit traces/ --contract recovery.yaml --fail-on high
  setback explain traces/run-17.jsonl
  setback compare before/ after/
  setback proxy --contract recovery.yaml -- ./mcp-server
  setback drill lost-reply --mcp-config .mcp.json -- my-agent --mcp-config {mcp_config}`,
		Version: currentVersion(), SilenceErrors: true, SilenceUsage: true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	root.SetVersionTemplate("setback {{.Version}}\n")
	root.SetFlagErrorFunc(usageError)
	root.AddCommand(auditCommand(streams), explainCommand(streams), adviseCommand(streams), compareCommand(streams),
		convertCommand(streams), classifyCommand(streams), contractCommand(streams),
		serveCommand(streams), engineCommand(streams), inboxCommand(streams), proxyCommand(streams), gatewayCommand(streams),
		hookCommand(streams), drillCommand(streams), ledgerCommand(streams))
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		// Left to itself it prints its help for a shell that it does not know, and succeeds.
		completion.Args = cobra.ArbitraryArgs
		completion.RunE = func(cmd *cobra.Command, _ []string) error {
			return usageError(cmd, errors.New("completion takes bash, zsh, fish or powershell"))
		}
	}
	return root
}

// Run runs a command line and returns its exit code.
func Run(ctx context.Context, args []string, streams Streams) int {
	return Main(ctx, args, streams, func() {})
}

// Main is Run for a process of its own. It calls beforeHeavyWork unless the command line asks for little, such as help or one small file.
func Main(ctx context.Context, args []string, streams Streams, beforeHeavyWork func()) int {
	root := rootCommand(streams)
	root.PersistentPreRun = func(cmd *cobra.Command, args []string) {
		isHeavy := cmd.Annotations[windsDown] != "" || !areSmallFiles(args)
		if isHeavy && cmd.Annotations[isBrief] == "" {
			beforeHeavyWork()
		}
	}
	root.SetArgs(args)
	switch cmd, err := root.ExecuteContextC(ctx); {
	case ctx.Err() != nil && cmd.Annotations[windsDown] != "" && err == nil:
		return exitOK
	case ctx.Err() != nil:
		streams.say("interrupted")
		return ExitInterrupted
	case err == nil:
		return exitOK
	case errors.Is(err, errGate):
		return exitGate
	case !errors.Is(err, errUnreadable):
		for line := range strings.Lines(err.Error()) {
			streams.say("%s", strings.TrimSpace(line))
		}
	}
	return exitBadInput
}

// say writes a line to standard error. Paths and causes can hold anything, so it is made plain.
func (s Streams) say(format string, args ...any) {
	if line := redact.Plain(redact.Secrets(fmt.Sprintf(format, args...))); line != "" {
		_, _ = fmt.Fprintln(s.Err, "setback:", line)
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
}

// helpOrUnknown runs a command that only has subcommands.
func helpOrUnknown(subcommands ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return yamlform.Unknown("command", args[0], subcommands)
		}
		return cmd.Help()
	}
}

// needs checks the number of arguments. most is -1 for any number.
func needs(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || (most >= 0 && len(args) > most) {
			return usageError(cmd, fmt.Errorf("%s takes %s", cmd.Name(), what))
		}
		return nil
	}
}
