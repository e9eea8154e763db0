package cli

import (
	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/surface/hook"
)

func hookCommand(s Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Guard a coding agent's own tools, through its hooks",
		Long: `Hook guards the shell, the editor and the other tools of Claude Code, Codex, Gemini CLI and OpenCode. It tells
the model the fixes that have worked before, refuses useless repeats, holds a resend after a timeout, and sends
the agent back from a success that its last check contradicts. A healthy call gets no output.

Install it once. The agent then runs "setback hook AGENT" by itself.`,
		Example: `  setback hook install
  setback hook status`,
		RunE: helpOrUnknown(append([]string{"install", "uninstall", "status"}, hook.Agents()...)...),
	}
	cmd.AddCommand(hookInstallCommand(s), hookUninstallCommand(s), hookStatusCommand(s))
	for _, agent := range hook.Agents() {
		cmd.AddCommand(hookAnswerCommand(s, agent))
	}
	return cmd
}
