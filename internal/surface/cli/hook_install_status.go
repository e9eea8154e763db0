package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/surface/hook/install"
)

func hookStatusCommand(s Streams) *cobra.Command {
	var target hookTarget
	format := "text"
	cmd := &cobra.Command{
		Use:   "status [AGENT...]",
		Short: "Say where the hook is installed, and what keeps it from running",
		Example: `  setback hook status
  setback hook status codex --project ../shop --format json`,
		ValidArgs: hookAgentNames(),
		RunE: func(cmd *cobra.Command, names []string) error {
			machine, agents, err := target.resolve(cmd, names)
			if err != nil {
				return err
			}
			var list []install.Status
			for _, a := range agents {
				list = append(list, machine.Status(a)...)
			}
			if format == "json" {
				err = s.showHooksAsJSON(list)
			} else {
				s.showHooks(list)
			}
			for _, status := range list {
				if status.Error != "" {
					s.say("cannot read %s: %s", status.File, status.Error)
					err = errUnreadable
				}
			}
			return err
		},
	}
	cmd.Flags().StringVar(&target.project, "project", "", "the project's `FOLDER` (default: the current one)")
	choiceFlag(cmd, &format, "format", "format", []string{"text", "json"}, "text or json")
	return cmd
}

func (s Streams) showHooksAsJSON(list []install.Status) error {
	text, err := json.Marshal(map[string]any{"hooks": list})
	if err == nil {
		// A person may have written a password into the command.
		_, err = fmt.Fprintln(s.Out, jsontree.Parse(string(text)).Rewrite(func(_, text string) string { return redact.Secrets(text) }))
	}
	return err
}

func (s Streams) showHooks(list []install.Status) {
	for _, status := range list {
		state := "not installed"
		switch {
		case status.Error != "":
			state = "unreadable"
		case len(status.Problems) > 0:
			state = status.Mode + ", with problems"
		case status.Trusted != nil:
			state = status.Mode + ", trusted"
		case status.Installed:
			state = status.Mode
		}
		s.show("%-11s  %-7s  %-22s  %s", status.Agent, status.Scope, state, status.File)
		if status.Installed {
			s.show("  runs %s", shell.Join(status.Command))
		}
		for _, problem := range status.Problems {
			s.show("  * %s", problem)
		}
	}
}
