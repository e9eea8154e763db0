package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/casebook"
	"github.com/setback-dev/setback/internal/offline/draft"
)

func contractCommand(s Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "contract",
		Short: "Draft, check, print and test recovery contracts",
		Example: `  setback contract init traces/ -o recovery.yaml
  setback contract check recovery.yaml
  setback contract test recovery_test.yaml`,
		RunE: helpOrUnknown("init", "check", "show", "test", "schema"),
	}
	cmd.AddCommand(initCommand(s), checkCommand(s), showCommand(s), testCommand(s), schemaCommand(s))
	return cmd
}

func initCommand(s Streams) *cobra.Command {
	var input inputFlags
	var outputPath string
	cmd := &cobra.Command{
		Use:     "init PATH...",
		Short:   "Draft a commented contract from the tools and failures in traces",
		Example: "  setback contract init traces/ -o recovery.yaml",
		Args:    pathsOrPipe(s),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return s.draft(cmd.Context(), &input, paths, outputPath)
		},
	}
	input.bind(cmd)
	cmd.Flags().StringVarP(&outputPath, "output", "o", "", "write to `FILE`, which must not exist")
	return cmd
}

func (s Streams) draft(ctx context.Context, input *inputFlags, paths []string, outputPath string) error {
	if info, err := os.Stat(outputPath); err == nil && info.Mode().IsRegular() {
		return fmt.Errorf("%s exists, and a draft would overwrite the edits in it", outputPath)
	}
	c, err := contract.Load(contract.Default)
	if err = errors.Join(err, checkOutput(outputPath, nil)); err != nil {
		return err
	}
	var survey draft.Survey
	var tally format.Tally
	err = input.read(s, paths, func(opts format.Options) (_ format.Tally, err error) {
		tally, err = format.Read(ctx, opts, func(run *trace.Run) *draft.Survey { return draft.Of(c, run) }, func(one *draft.Survey, _ format.Place) error {
			survey.Add(one)
			return nil
		})
		return tally, err
	})
	if err != nil {
		return err
	}
	if survey.Empty() {
		return noRuns(paths, tally)
	}
	err = s.output(ctx, outputPath, func(out io.Writer) error {
		_, err := io.WriteString(out, survey.Contract())
		return err
	})
	if err != nil {
		return err
	}
	return unreadable(tally)
}

// contractsNamed takes contracts as arguments or, as the other commands do, by flag.
func contractsNamed(cmd *cobra.Command) func(args []string) []string {
	flag := cmd.Flags().String("contract", "", "the contract, as an alternative to an argument: a `FILE`, default or strict")
	return func(args []string) []string {
		if *flag != "" {
			return append(args, *flag)
		}
		return args
	}
}

func checkCommand(s Streams) *cobra.Command {
	cmd := &cobra.Command{Use: "check FILE...", Short: "Validate contracts", Example: "  setback contract check recovery.yaml"}
	named := contractsNamed(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		problems := []error{needs(1, -1, "one or more contracts")(cmd, named(args))}
		for _, name := range named(args) {
			_, err := contract.Load(name)
			if err == nil {
				_, err = fmt.Fprintf(s.Out, "%s: ok\n", redact.Plain(name))
			}
			problems = append(problems, err)
		}
		return errors.Join(problems...)
	}
	return cmd
}

func showCommand(s Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use: "show [FILE|default|strict]", Short: "Print a contract with all that it inherits",
		Example: "  setback contract show strict\n  setback contract show recovery.yaml",
	}
	named := contractsNamed(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := needs(0, 1, "one contract")(cmd, named(args)); err != nil {
			return err
		}
		c, err := contract.Load(append(named(args), contract.Default)[0])
		if err != nil {
			return err
		}
		text, err := c.YAML()
		if err == nil {
			_, err = s.Out.Write(text)
		}
		return err
	}
	return cmd
}

func schemaCommand(s Streams) *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of a contract, for editors", Args: needs(0, 0, "no arguments"),
		Example: "  setback contract schema > contract.schema.json",
		RunE: func(*cobra.Command, []string) error {
			encoder := json.NewEncoder(s.Out)
			encoder.SetIndent("", "  ")
			encoder.SetEscapeHTML(false)
			return encoder.Encode(contract.Schema())
		},
	}
}

func testCommand(s Streams) *cobra.Command {
	var override string
	cmd := &cobra.Command{
		Use:   "test FILE...",
		Short: "Run test cases for a contract",
		Long: `Test runs the cases in YAML files through the real audit, and exits 1 if any fails.

  contract: recovery.yaml
  cases:
    - name: a denied call is not repeated
      events:
        - {type: tool_call, name: get_invoice, arguments: {id: 9}, result: {http_status: 403}}
        - {type: tool_call, name: get_invoice, arguments: {id: 9}, result: {http_status: 403}}
      expect:
        findings: [forbidden_retry]

A case can also expect severity, classes, expected, outcomes, eligible, recovered_by, status and moves.`,
		Example: "  setback contract test recovery_test.yaml",
		Args:    needs(1, -1, "one or more files of cases"),
		RunE:    func(cmd *cobra.Command, paths []string) error { return s.test(cmd.Context(), paths, override) },
	}
	cmd.Flags().StringVar(&override, "contract", "", "test this contract instead of the one that the cases name: a `FILE`, default or strict")
	return cmd
}

func (s Streams) test(ctx context.Context, paths []string, override string) (err error) {
	var c *contract.Contract
	if override != "" {
		if c, err = contract.Load(override); err != nil {
			return err
		}
	}
	line := func(format string, args ...any) {
		_, _ = fmt.Fprintln(s.Out, redact.Plain(fmt.Sprintf(format, args...)))
	}
	passed, failed := 0, 0
	for _, path := range paths {
		results, err := casebook.Run(ctx, path, c)
		if err != nil {
			return err
		}
		for _, r := range results {
			if len(r.Differences) == 0 {
				passed++
				line("ok    %s", r.Name)
				continue
			}
			failed++
			line("FAIL  %s (%s:%d)", r.Name, r.File, r.Line)
			for _, difference := range r.Differences {
				line("      %s", difference)
			}
			for _, f := range r.Run.Findings {
				line("      line %d: %s: %s", f.Line, f.Rule, f.Why)
			}
		}
	}
	line("%d passed, %d failed", passed, failed)
	if failed > 0 {
		return errGate
	}
	return nil
}
