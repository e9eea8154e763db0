package cli

import "github.com/spf13/cobra"

func hookCommand(_ Streams) *cobra.Command {
	return &cobra.Command{
		Use:   "hook",
		Short: "Guard a coding agent's own tools, through its hooks",
		RunE:  helpOrUnknown("install", "uninstall", "status"),
	}
}
