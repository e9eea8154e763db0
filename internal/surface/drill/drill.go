// Package drill runs an agent while seeded faults strike its tools and models, and keeps the truth of what happened.
//
// A trial puts a stage (stage.go) between the agent and the world. A witness on it sees every call, asks the
// schedule whether a fault is due, and afterwards says what was recovered and what was done twice (truth.go).
// A person (person.go) answers the inbox, and an agent that has left without an answer is started again.
// The trial's trace has none of the truth: it is what Setback would have recorded of the agent anyway.
package drill

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// Options says whom to drill.
type Options struct {
	Agent Command
	// AllowIrreversible lets a fault hide the effect of an irreversible tool, which an agent may then repeat.
	AllowIrreversible bool
	// OnTrial is told of each trial that has ended, and OnWarning of each warning once. They are called one at a time, and may be nil.
	OnTrial   func(*measure.Trial)
	OnWarning func(string)
}

// Drill is a scenario that is ready to run.
type Drill struct {
	Options
	scenario *Scenario
	contract *contract.Contract
	// watchEvery is how often the person looks for clean-up while an agent runs.
	watchEvery time.Duration

	reporting sync.Mutex
	warned    map[string]bool
}

// New finds what would stop the drill before anything has run. Each line of an error is one problem.
func New(s *Scenario, c *contract.Contract, o Options) (*Drill, error) {
	d := &Drill{Options: o, scenario: s, contract: c, watchEvery: glance, warned: map[string]bool{}}
	var problems []error
	if err := o.Agent.find(""); err != nil {
		problems = append(problems, fmt.Errorf("cannot start the agent: %w", err))
	}
	if err := s.Setup.find(s.folder()); err != nil {
		problems = append(problems, fmt.Errorf("%s: cannot start the setup: %w", s.File, err))
	}
	if err := s.Check.find(s.folder()); err != nil {
		problems = append(problems, fmt.Errorf("%s: cannot start the check: %w", s.File, err))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Servers)) {
		server := s.Servers[name]
		_, badEnv := expand(server.Env)
		_, badHeaders := expand(server.Headers)
		if err := errors.Join(server.Command.find(server.folder), badEnv, badHeaders); err != nil {
			problems = append(problems, server.Errorf("server %q: %w", name, err))
		}
	}
	for _, habit := range s.habits() {
		if wait := habit.delay(s.speed()); wait >= s.timeout() {
			problems = append(problems, habit.Errorf("the person would take %s, and the timeout is %s; raise speed or timeout, or have the person be silent", spelled(wait), spelled(s.timeout())))
		}
	}
	if err := errors.Join(append(problems, d.risks()...)...); err != nil {
		return nil, err
	}
	return d, nil
}

// risks lists the faults that could have an agent do twice what cannot be undone.
// Two patterns can overlap in ways that this misses, so the witness holds the same line at each call.
func (d *Drill) risks() (risks []error) {
	faults := slices.Clone(d.scenario.Faults)
	for _, c := range d.scenario.Cases {
		faults = append(faults, c.Faults...)
	}
	for _, f := range faults {
		if d.AllowIrreversible || f.Tool == "" || f.Only == reads || !f.Kind.hidesEffect() {
			continue
		}
		for _, write := range append(d.contract.Writes(), contract.Write{Match: f.Tool, Effect: d.contract.Describe(contract.Subject{Name: f.Tool}).Effect}) {
			if write.Effect == trace.Irreversible && contract.MatchesTool(f.Tool, write.Match) {
				risks = append(risks, f.Errorf("%s on %s, which is irreversible, may have the agent do it twice for real; if the tool is a mock or a sandbox, pass --allow-irreversible", f.Kind, write.Match))
				break
			}
		}
	}
	return risks
}

// Notices says what a person should know before the drill starts.
func (d *Drill) Notices() []string {
	var declared []string
	for _, write := range d.contract.Writes() {
		declared = append(declared, fmt.Sprintf("%s (%s)", write.Match, write.Effect))
	}
	notices := []string{"a drill runs the real tools, and may reach these declared writes: " + strings.Join(declared, ", ")}
	if declared == nil {
		notices[0] = "a drill runs the real tools; the contract declares no writes, so any of them may be one"
	}
	timed, onModels := false, false
	for _, c := range d.scenario.cases() {
		for _, f := range c.Faults {
			timed = timed || f.For.time > 0
			onModels = onModels || f.Model != ""
		}
	}
	if timed {
		notices = append(notices, "a fault that lasts for a time hits more or fewer calls as the agent's pace varies; one that lasts for a number of calls does not")
	}
	if p := d.scenario.Providers; onModels && p.OpenAI == "" && p.Anthropic == "" {
		notices = append(notices, "no model provider is given (--openai, --anthropic), so the faults on models cannot fire")
	}
	return notices
}

func (d *Drill) warn(format string, args ...any) {
	d.reporting.Lock()
	defer d.reporting.Unlock()
	if text := fmt.Sprintf(format, args...); !d.warned[text] && d.OnWarning != nil {
		d.warned[text] = true
		d.OnWarning(text)
	}
}

// Traces is the folder, under that of a run, that has a trace for each trial.
const Traces = "traces"

// Run plays every trial, and leaves their traces and logs in folder. No process of theirs outlives it.
func (d *Drill) Run(ctx context.Context, folder string, enforced bool) (*measure.Drill, error) {
	folder, err := filepath.Abs(folder)
	if err == nil {
		err = os.MkdirAll(filepath.Join(folder, Traces), 0o700)
	}
	if err != nil {
		return nil, err
	}
	s, cases := d.scenario, d.scenario.cases()
	truth := &measure.Drill{Scenario: shown(s.File), Seed: s.seed(), Enforced: enforced, Faults: faultTallies(cases), Trials: make([]measure.Trial, s.Count())}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var playing sync.WaitGroup
	seats := make(chan struct{}, s.parallel())
	for i, c := range cases {
		for n := range s.trials() {
			seats <- struct{}{}
			if ctx.Err() != nil {
				<-seats
				break
			}
			// A trial's name says nothing of its faults, since the agent and the audit both see it.
			at := i*s.trials() + n
			id := fmt.Sprintf("trial-%0*d", len(strconv.Itoa(s.Count())), at+1)
			t := &trial{
				Drill: d, Case: c, id: id, seed: derive(s.seed(), c.Name, n), enforced: enforced,
				folder: filepath.Join(folder, id), tracePath: filepath.Join(folder, Traces, id+".jsonl"),
			}
			playing.Go(func() {
				defer func() { <-seats }()
				result, err := t.play(ctx)
				if err != nil {
					stop(err)
					return
				}
				d.reporting.Lock()
				defer d.reporting.Unlock()
				truth.Trials[at] = result
				if d.OnTrial != nil {
					d.OnTrial(&result)
				}
			})
		}
	}
	playing.Wait()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	truth.Tally()
	return truth, nil
}

// faultTallies lists each case's own faults, and then those that are in every case.
func faultTallies(cases []Case) []measure.FaultTally {
	tallies := []measure.FaultTally{}
	for i, c := range cases {
		for _, f := range c.Faults {
			if !f.common {
				tallies = append(tallies, measure.FaultTally{Case: shown(c.Name), Name: f.Name})
			} else if i == len(cases)-1 {
				tallies = append(tallies, measure.FaultTally{Name: f.Name})
			}
		}
	}
	return tallies
}
