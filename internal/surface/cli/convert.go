package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
)

type converter struct {
	Streams
	inputFlags
	outputPath  string
	keepSecrets bool
}

func convertCommand(s Streams) *cobra.Command {
	c := &converter{Streams: s}
	cmd := &cobra.Command{
		Use:   "convert PATH...",
		Short: "Write traces of any format as native JSON Lines",
		Long:  "Convert writes traces as native JSON Lines, with secrets masked. Auditing the result gives the same verdicts.",
		Example: `  setback convert ~/.codex/sessions -o runs.jsonl
  setback convert spans.json --run-key gen_ai.conversation.id | jq 'select(.type == "tool_call")'`,
		Args: pathsOrPipe(s),
		RunE: func(cmd *cobra.Command, paths []string) error { return c.convert(cmd.Context(), paths) },
	}
	c.bind(cmd)
	cmd.Flags().StringVarP(&c.outputPath, "output", "o", "", "write to `FILE`, replacing it only when the new one is whole")
	cmd.Flags().BoolVar(&c.keepSecrets, "keep-secrets", false, "do not mask secrets")
	return cmd
}

func (c *converter) convert(ctx context.Context, paths []string) error {
	if err := checkOutput(c.outputPath, paths); err != nil {
		return err
	}
	mask := redact.Field
	if c.keepSecrets {
		mask = func(_, text string) string { return text }
	}
	var runs format.Collection[[]byte]
	defer runs.Close()
	var tally format.Tally
	err := c.read(c.Streams, paths, func(opts format.Options) (_ format.Tally, err error) {
		tally, err = runs.Read(ctx, opts, func(run *trace.Run) []byte { return run.AppendNative(nil, mask) },
			func(lines []byte) (int, bool) { return len(lines), true })
		return tally, err
	})
	if err != nil {
		return err
	}
	if runs.Kept() == 0 {
		return noRuns(paths, tally)
	}
	err = c.output(ctx, c.outputPath, func(out io.Writer) error {
		return runs.Each(func(lines []byte) error {
			_, err := out.Write(lines)
			return err
		})
	})
	if err != nil {
		return err
	}
	return unreadable(tally)
}
