package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/measure"
	"github.com/setback-dev/setback/internal/offline/report"
	"github.com/setback-dev/setback/internal/surface/drill"
)

type driller struct {
	auditor
	enforce, both, allowIrreversible bool
	keep, mcpConfig                  string
	cases                            []string

	trials, parallel  int
	seed              int64
	speed             float64
	timeout           time.Duration
	openAI, anthropic string

	failOnDuplicate, failOnUnexercised, failOnRegression bool
}

func drillCommand(s Streams) *cobra.Command {
	d := &driller{auditor: auditor{Streams: s}}
	cmd := &cobra.Command{
		Use:   "drill SCENARIO [flags] -- AGENT [ARG...]",
		Short: "Break an agent's tools and models on purpose, and measure how it recovers",
		Long: `Drill runs your agent while seeded faults strike its tools and models. It audits each trial, and adds
what only a drill knows: which writes really reached a tool, which were duplicates, and which failures
were recovered. The tools are real, so point it at mocks or a sandbox.

SCENARIO is a YAML file, or one of:
` + wrapped(drill.BuiltIn()) + `

The agent finds the drill through its environment:
  SETBACK_MCP_CONFIG                    an MCP configuration, whose path also replaces {mcp_config} in ARG
  SETBACK_MCP_URL                       the MCP endpoint, if there is one server
  OPENAI_BASE_URL, ANTHROPIC_BASE_URL   the providers that --openai and --anthropic give
  SETBACK_URL, SETBACK_TOKEN            the step API
  SETBACK_RUN                           the trial's run, which is the same when the agent is resumed

With enforcement, a scenario's person approves, denies or answers what reaches the inbox, and an agent
that has left before the decision is started again. An agent that crashes or hangs fails any gate.`,
		Example: `  setback drill lost-reply --mcp-config .mcp.json -- my-agent --mcp-config {mcp_config}
  setback drill all --openai https://api.openai.com --contract recovery.yaml -- python agent.py
  setback drill outage.yaml --compare --trials 20 --format html -o drill.html -- ./agent
  setback drill outage.yaml --enforce --fail-on high --fail-on-duplicate -- ./agent`,
		DisableFlagsInUseLine: true,
		Annotations:           map[string]string{windsDown: "yes"},
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return usageError(cmd, errors.New("drill takes a scenario, then --, then the agent's command"))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			// The agent is in a group of its own, so a terminal that closes does not reach it.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			return d.drill(ctx, cmd, args[0], args[1:])
		},
	}
	d.bindReport(cmd, report.Formats())
	d.bindMeasures(cmd)
	flags := cmd.Flags()
	flags.Lookup("contract").DefValue, flags.Lookup("contract").Usage = "", "the recovery contract: a `FILE`, default or strict (default the scenario's)"
	flags.Lookup("by").Usage = "also measure by this `LABEL`, such as case"
	flags.BoolVar(&d.enforce, "enforce", false, "enforce the contract on the agent, instead of only watching")
	flags.BoolVar(&d.both, "compare", false, "run the same seeds without and with enforcement; gates apply to the second")
	flags.BoolVar(&d.allowIrreversible, "allow-irreversible", false, "let a fault take the reply of an irreversible tool, which the agent may then call twice")
	flags.StringVar(&d.mcpConfig, "mcp-config", "", "drill the servers of this MCP configuration `FILE`")
	flags.StringVar(&d.openAI, "openai", "", "the base `URL` of the agent's OpenAI-style provider, or echo for a stand-in")
	flags.StringVar(&d.anthropic, "anthropic", "", "the same `URL` for Anthropic")
	flags.StringArrayVar(&d.cases, "case", nil, "run only the case of this `NAME` (repeatable)")
	flags.IntVar(&d.trials, "trials", 0, "the `NUMBER` of trials of each case (default the scenario's, or 1)")
	flags.Int64Var(&d.seed, "seed", 0, "the `NUMBER` from which the faults follow (default the scenario's, or 1)")
	flags.IntVar(&d.parallel, "parallel", 0, "the `NUMBER` of trials at once (default the scenario's, or 1)")
	flags.Float64Var(&d.speed, "speed", 0, "divide the faults' delays and Setback's backoff by this `FACTOR` (default the scenario's, or 1)")
	flags.DurationVar(&d.timeout, "timeout", 0, "the `TIME` after which an agent counts as hung (default the scenario's, or 5m)")
	flags.StringVar(&d.keep, "keep", "", "keep the trials' traces and logs in this new or empty `FOLDER`")
	flags.BoolVar(&d.failOnDuplicate, "fail-on-duplicate", false, "exit 1 if an effect was made twice")
	flags.BoolVar(&d.failOnUnexercised, "fail-on-unexercised", false, "exit 1 if any fault never fired")
	flags.BoolVar(&d.failOnRegression, "fail-on-regression", false, "with --compare, exit 1 if enforcement is worse beyond noise")
	cmd.AddCommand(escalationCommand(s))
	return cmd
}

// scenario loads one, and lets the flags that were given override it.
func (d *driller) scenario(cmd *cobra.Command, name string) (*drill.Scenario, error) {
	s, err := drill.Load(name)
	if err != nil {
		return nil, err
	}
	if err := s.Keep(d.cases); err != nil {
		return nil, fmt.Errorf("--case: %w", err)
	}
	for flag, set := range map[string]func(){
		"trials":    func() { s.Trials = &d.trials },
		"seed":      func() { s.Seed = &d.seed },
		"parallel":  func() { s.Parallel = &d.parallel },
		"speed":     func() { s.Speed = &d.speed },
		"timeout":   func() { s.Timeout = contract.Duration(d.timeout) },
		"contract":  func() { s.Contract = d.contractName },
		"openai":    func() { s.Providers.OpenAI = d.openAI },
		"anthropic": func() { s.Providers.Anthropic = d.anthropic },
	} {
		if cmd.Flags().Changed(flag) {
			set()
		}
	}
	var problems []error
	complain := func(flag string, err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("--%s: %w", flag, err))
		}
	}
	for _, limit := range s.Limits() {
		complain(limit.Key, limit.Problem)
	}
	complain("openai", drill.CheckProvider(d.openAI))
	complain("anthropic", drill.CheckProvider(d.anthropic))
	if d.mcpConfig != "" {
		problems = append(problems, s.AddServers(d.mcpConfig))
	}
	d.contractName = cmp.Or(s.Contract, contract.Default)
	return s, errors.Join(problems...)
}

func (d *driller) drill(ctx context.Context, cmd *cobra.Command, name string, agent []string) error {
	switch {
	case d.enforce && d.both:
		return usageError(cmd, errors.New("--compare runs with enforcement too, so it takes no --enforce"))
	case d.failOnRegression && !d.both:
		return usageError(cmd, errors.New("--fail-on-regression needs --compare"))
	}
	scenario, err := d.scenario(cmd, name)
	if err != nil {
		return err
	}
	if err := d.prepare([]string{name, d.mcpConfig}); err != nil {
		return err
	}
	modes := []bool{d.enforce}
	if d.both {
		modes = []bool{false, true}
	}
	shown := newTrialProgress(d.Streams, scenario.Count()*len(modes))
	ready, err := drill.New(scenario, d.contract, drill.Options{Agent: agent, AllowIrreversible: d.allowIrreversible, OnTrial: shown.count, OnWarning: shown.warn})
	if err != nil {
		return err
	}
	folder, tidy, err := d.folder()
	if err != nil {
		return err
	}
	defer tidy()
	for _, notice := range ready.Notices() {
		d.say("%s", notice)
	}
	if scenario.HasPerson() && !slices.Contains(modes, true) {
		d.say("warning: without enforcement nothing is put to the scenario's person, and no agent is resumed; add --enforce or --compare")
	}

	var sets []*measure.Set
	var reports []*report.Report
	for _, enforced := range modes {
		set, r, err := d.side(ctx, ready, folder, enforced, shown)
		if err != nil {
			return err
		}
		defer set.Close()
		sets, reports = append(sets, set), append(reports, r)
	}
	return d.conclude(ctx, sets, reports)
}

func (d *driller) conclude(ctx context.Context, sets []*measure.Set, reports []*report.Report) (err error) {
	judged, set := reports[len(reports)-1], sets[len(sets)-1]
	gates, write := d.gates.check(set, &judged.Summary), judged.Write
	c := &report.Comparison{A: reports[0], B: judged}
	if d.both {
		c.Comparison, err = measure.Compare(sets[0], set, slices.Concat(c.A.Problems, c.B.Problems))
		if err != nil {
			return err
		}
		write = c.Write
		if d.failOnRegression {
			gates = append(gates, regressionGate(c.Comparison))
		}
	}
	gates = withhold(d.withTruth(gates, judged.Drill), reports...)
	judged.Gates, c.Gates = gates, gates
	if err := d.output(ctx, d.outputPath, func(out io.Writer) error { return write(out, d.style(d.reportFormat, d.outputPath)) }); err != nil {
		return err
	}
	if testedNothing(judged.Drill) {
		d.say("warning: %s; check that the agent reaches its tools and models through the drill (see setback drill --help)", cmp.Or(nobodyAsked(judged.Drill), "no fault fired"))
	}
	if total := &judged.Drill.Totals; total.CutOff() > 0 && len(gates) == 0 {
		d.say("warning: %s; with any gate, such as --fail-on high, that fails the drill", cutOffPhrase(total))
	}
	return d.finish(ctx, gates, sets...)
}

// withTruth adds the drill's own gates. No gate passes a drill in which nothing was tested, or the agent crashed or hung.
func (d *driller) withTruth(gates []report.Gate, truth *measure.Drill) []report.Gate {
	total := &truth.Totals
	if d.failOnDuplicate {
		gates = append(gates, report.Gate{Name: "fail-on-duplicate", Tripped: total.Duplicates > 0, Detail: fmt.Sprintf("duplicate effects: %d", total.Duplicates)})
	}
	if d.failOnUnexercised || (len(gates) > 0 && testedNothing(truth)) {
		detail := cmp.Or(nobodyAsked(truth), fmt.Sprintf("faults not exercised: %d of %d", total.NotExercised, len(truth.Faults)))
		gates = append(gates, report.Gate{Name: "fail-on-unexercised", Tripped: total.NotExercised > 0 || testedNothing(truth), Detail: detail})
	}
	if len(gates) > 0 && total.CutOff() > 0 {
		gates = append(gates, report.Gate{Name: "crashed-or-hung", Tripped: true, Detail: cutOffPhrase(total)})
	}
	return gates
}

func testedNothing(truth *measure.Drill) bool {
	if len(truth.Faults) == 0 {
		return truth.Totals.Asked == 0
	}
	return truth.Totals.Injected == 0
}

// nobodyAsked is the complaint about a scenario that has only a person to test with, or "".
func nobodyAsked(truth *measure.Drill) string {
	if len(truth.Faults) == 0 && truth.Totals.Asked == 0 {
		return "the scenario has no faults, and nothing was put to its person"
	}
	return ""
}

func cutOffPhrase(total *measure.DrillTotals) string {
	return fmt.Sprintf("the agent crashed or hung in %d of %d trials", total.CutOff(), total.Trials)
}

func enforcement(enforced bool) string {
	if enforced {
		return "with enforcement"
	}
	return "without enforcement"
}

func sideFolder(enforced bool) string { return strings.ReplaceAll(enforcement(enforced), " ", "-") }
