package escalation

import (
	"context"
	"errors"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/offline/measure"
)

func brief() Settings {
	s := Defaults()
	s.Trials, s.Caps, s.Timeout = 20, []int{5, 2}, 4*time.Minute
	return s
}

func run(t *testing.T, s Settings) *measure.Experiment {
	t.Helper()
	e, err := Run(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// policies returns the conditions at once, with each cap, and until the timeout.
func policies(e *measure.Experiment, failure string, toldApart, visible bool) (found []measure.Condition) {
	for _, c := range e.Conditions {
		if c.Failure == failure && c.ToldApart == toldApart && c.Visible == visible {
			found = append(found, c)
		}
	}
	return found
}

func TestWhatRetryingCostsAndBuys(t *testing.T) {
	s := brief()
	s.Leak = 1
	e := run(t, s)
	silent, visible := policies(e, measure.Persistent, false, false), policies(e, measure.Persistent, false, true)
	atOnce := silent[0]
	for i, retries := range []float64{0, 2, 5} {
		c, next := silent[i], silent[i+1]
		if c.FailedRetries != retries || c.SideEffects != retries || c.Cleanup.Value != retries+1 || c.NeededPerson != 1 {
			t.Errorf("with %g retries: %+v", retries, c)
		}
		if next.MedianSecondsToPerson.Value <= c.MedianSecondsToPerson.Value || next.History.Value <= c.History.Value {
			t.Errorf("more retries cost nothing:\n%+v\n%+v", c, next)
		}
	}
	// The last retry ends within one backoff of the timeout.
	if delay := silent[3].MedianSecondsToPerson.Value - atOnce.MedianSecondsToPerson.Value; math.Abs(delay-s.Timeout.Seconds()) > 32 {
		t.Errorf("retrying until the timeout delays the person by %g s", delay)
	}
	if visible[3].MedianSecondsToPerson.Value >= silent[3].MedianSecondsToPerson.Value || visible[3].FailedRetries >= silent[3].FailedRetries {
		t.Errorf("being seen changes nothing: %+v", visible[3])
	}
	for _, c := range policies(e, measure.Persistent, true, false) {
		if c.FailedRetries != 0 || c.MedianSecondsToPerson != atOnce.MedianSecondsToPerson {
			t.Errorf("a denial that is told apart does not go to the person at once: %+v", c)
		}
	}

	passing := policies(e, measure.Transient, true, true)
	if passing[0].NeededPerson != 1 || passing[2].NeededPerson > 0.5 || passing[3].NeededPerson != 0 || passing[3].MedianSecondsToPerson.Known {
		t.Errorf("retries do not outlast an outage: %+v", passing)
	}
	// The report's table gives one row for the four.
	for i, c := range policies(e, measure.Transient, false, false) {
		if c.NeededPerson != passing[i].NeededPerson || c.FailedRetries != passing[i].FailedRetries || c.SideEffects != passing[i].SideEffects {
			t.Errorf("%+v\n%+v", c, passing[i])
		}
	}
}

func TestTheSeedDecides(t *testing.T) {
	s := brief()
	s.Trials = 3
	first, again := run(t, s), run(t, s)
	if s.Seed++; !reflect.DeepEqual(first, again) || reflect.DeepEqual(first.Conditions, run(t, s).Conditions) {
		t.Errorf("%+v\n%+v", first, again)
	}
}

func TestItCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, Defaults()); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
