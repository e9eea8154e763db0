package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/offline/report"
	"github.com/setback-dev/setback/internal/surface/drill/escalation"
)

func escalationCommand(s Streams) *cobra.Command {
	settings := escalation.Defaults()
	reportFormat, outputPath := report.Text, ""
	cmd := &cobra.Command{
		Use:   "escalation",
		Short: "Simulate three escalation policies on the real engine",
		Long: `Simulates a step that fails, under three policies: escalate at once, retry up to a cap, or retry until a
timeout. Each runs with retries silent or visible, and with transient and persistent failures told apart or not.

The engine is the real one. The clock, the tool and the person are simulated, and the flags set their terms.`,
		Example: `  setback drill escalation
  setback drill escalation --caps 2,4,8 --response 10m --format html -o escalation.html`,
		Args: needs(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := settings.Check(); err != nil {
				return usageError(cmd, fmt.Errorf("--%w", err))
			}
			if err := checkOutput(outputPath, nil); err != nil {
				return err
			}
			experiment, err := escalation.Run(cmd.Context(), settings)
			if err != nil {
				return err
			}
			return s.output(cmd.Context(), outputPath, func(out io.Writer) error {
				return report.WriteExperiment(out, s.style(reportFormat, outputPath), experiment)
			})
		},
	}
	flags, formats := cmd.Flags(), report.ExperimentFormats()
	choiceFlag(cmd, &reportFormat, "format", "format", formats, "the report's format: "+strings.Join(formats, ", "))
	flags.StringVarP(&outputPath, "output", "o", "", "write the report to `FILE`, replacing it only when the new one is whole")
	flags.IntVar(&settings.Trials, "trials", settings.Trials, "the `NUMBER` of trials in each condition")
	flags.Int64Var(&settings.Seed, "seed", settings.Seed, "the `NUMBER` from which every draw follows")
	flags.IntSliceVar(&settings.Caps, "caps", settings.Caps, "the `RETRIES` that the bounded policy allows")
	flags.DurationVar(&settings.Timeout, "timeout", settings.Timeout, "the `TIME` for which the third policy retries")
	flags.DurationVar(&settings.Outage, "outage", settings.Outage, "the mean `TIME` that a transient failure lasts")
	flags.DurationVar(&settings.Response, "response", settings.Response, "the mean `TIME` that the person takes to open a notification")
	flags.DurationVar(&settings.Glance, "glance", settings.Glance, "the mean `TIME` between the person's looks at the progress view")
	flags.Float64Var(&settings.Leak, "leak", settings.Leak, "the `CHANCE` that a failed attempt leaves a side effect")
	return cmd
}
