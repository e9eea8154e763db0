// Package escalation simulates what retrying costs the person who must step in at last.
// The engine and its contracts are real. The clock, the tool and the person are not.
package escalation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// Settings are the experiment's terms.
type Settings struct {
	Trials int
	Seed   int64
	// Caps are the bounded policy's numbers of retries, and Timeout is how long the third policy goes on.
	Caps    []int
	Timeout time.Duration
	// These are the means of exponential times: that a transient failure lasts, that the person
	// takes to open a notification, and between the person's looks at the progress view.
	Outage, Response, Glance time.Duration
	// Leak is the chance that a failed attempt leaves a side effect.
	Leak float64
}

// Defaults returns terms that are plausible, and were not measured on anyone.
func Defaults() Settings {
	return Settings{
		Trials: 200, Seed: 1, Caps: []int{1, 3, 6}, Timeout: 10 * time.Minute,
		Outage: 10 * time.Second, Response: time.Minute, Glance: 2 * time.Minute, Leak: 0.2,
	}
}

// Check names the first setting that is out of range.
func (s *Settings) Check() error {
	const mostTrials, mostCaps, highestCap, longest = 100_000, 8, 100, 24 * time.Hour
	for _, setting := range []struct {
		name  string
		value time.Duration
	}{{"timeout", s.Timeout}, {"outage", s.Outage}, {"response", s.Response}, {"glance", s.Glance}} {
		if setting.value < time.Second || setting.value > longest {
			return fmt.Errorf("%s must be between 1s and 24h", setting.name)
		}
	}
	switch {
	case s.Trials < 1 || s.Trials > mostTrials:
		return fmt.Errorf("trials must be between 1 and %d", mostTrials)
	case len(s.Caps) == 0 || len(s.Caps) > mostCaps || slices.Min(s.Caps) < 1 || slices.Max(s.Caps) > highestCap:
		return fmt.Errorf("caps takes up to %d numbers between 1 and %d", mostCaps, highestCap)
	case !(s.Leak >= 0 && s.Leak <= 1):
		return errors.New("leak must be between 0 and 1")
	}
	return nil
}

func (s *Settings) assumptions() []string {
	spell := func(d time.Duration) string { return contract.Duration(d).String() }
	return []string{
		"This is a simulation. Setback's real engine makes every decision, under a contract for each policy; the clock, the tool and the person are simulated, and no person was observed.",
		fmt.Sprintf("An attempt takes %s, and retries back off as the default contract says. The third policy stops %s after the first failure.", spell(attemptTime), spell(s.Timeout)),
		fmt.Sprintf("The persistent failure is a permission denial. The transient one is a 503 that lasts %s on average. Where they are not told apart, the contract takes both for transient.", spell(s.Outage)),
		fmt.Sprintf("The tool is declared safe to resend, yet %.4g%% of its failed attempts leave a side effect that the person must clean up. Declared as a write, it would not be resent after a 503.", 100*s.Leak),
		fmt.Sprintf("The person opens a notification after %s on average, and looks at the progress view every %s on average. These times, like the outage, are exponential.", spell(s.Response), spell(s.Glance)),
		"A person who looks while the view says \"retrying\" sees the failure, and stops the run if it is a denial. Silent retries look like healthy work.",
		"Every condition meets the same draws, so their differences are not sampling noise between groups.",
	}
}

// Run plays every condition.
func Run(ctx context.Context, s Settings) (*measure.Experiment, error) {
	policies := []measure.Condition{{Policy: measure.AtOnce}}
	for _, limit := range slices.Compact(slices.Sorted(slices.Values(s.Caps))) {
		policies = append(policies, measure.Condition{Policy: measure.Bounded, Cap: limit})
	}
	policies = append(policies, measure.Condition{Policy: measure.UntilTimeout})

	e := &measure.Experiment{Trials: s.Trials, Seed: s.Seed, Assumptions: s.assumptions()}
	for _, failure := range []string{measure.Persistent, measure.Transient} {
		for _, toldApart := range []bool{false, true} {
			for _, visible := range []bool{false, true} {
				for _, c := range policies {
					c.Failure = failure
					c.ToldApart, c.Visible = toldApart, visible
					if err := s.measure(ctx, &c); err != nil {
						return nil, err
					}
					e.Conditions = append(e.Conditions, c)
				}
			}
		}
	}
	return e, nil
}

// contractFor is all that differs between policies, as far as the engine knows.
func (s *Settings) contractFor(c *measure.Condition) (*contract.Contract, error) {
	const never = 1_000_000
	retries, limit := c.Cap, never*time.Second
	if c.Policy == measure.UntilTimeout {
		retries, limit = never, s.Timeout
	}
	text := fmt.Sprintf(`
tools: [{match: %s, effect: idempotent}]
budget: {max_retries: %d, max_unchanged_retries: %[2]d, max_write_resends: %[2]d, max_time: %s}
breaker: {failures: 0}
routes: [{notify: person}]
`, tool, retries, limit)
	if !c.ToldApart {
		text += `classify: [{when: 'result.status != "success"', error_class: transient_infrastructure}]`
	}
	return contract.Parse(c.Policy, []byte(text))
}

func (s *Settings) measure(ctx context.Context, c *measure.Condition) error {
	rules, err := s.contractFor(c)
	if err != nil {
		return err
	}
	var waits []float64
	var history, cleanup float64
	for n := range s.Trials {
		t := newTrial(s, c, n)
		if err := errors.Join(t.play(ctx, rules), ctx.Err()); err != nil {
			return err
		}
		c.FailedRetries += float64(t.failures - 1)
		c.SideEffects += float64(t.retryEffects)
		if !t.recovered {
			waits = append(waits, t.seen.Sub(t.failed).Seconds())
			history += float64(t.events)
			cleanup += float64(t.effects)
		}
	}
	trials := float64(s.Trials)
	c.FailedRetries /= trials
	c.SideEffects /= trials
	c.NeededPerson = float64(len(waits)) / trials
	if len(waits) > 0 {
		slices.Sort(waits)
		c.MedianSecondsToPerson = audit.Some(waits[(len(waits)-1)/2])
		c.P90SecondsToPerson = audit.Some(waits[(9*len(waits)-1)/10])
		c.History, c.Cleanup = audit.Some(history/float64(len(waits))), audit.Some(cleanup/float64(len(waits)))
	}
	return nil
}
