package setback_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
)

func TestAGuardWithoutALedgerRefusesWrites(t *testing.T) {
	guard, _ := setback.New(setback.Options{})
	defer guard.Close()
	run, _ := guard.Run(t.Context(), "run")
	for effect, refused := range map[setback.ToolEffect]bool{setback.Read: false, setback.Idempotent: false, setback.Write: true, setback.Irreversible: true} {
		tool := returns(string(effect), "done", nil)
		tool.Effect = effect
		if _, err := setback.Do(t.Context(), run, "", tool, 1); (err != nil) != refused || (refused && !strings.Contains(err.Error(), "Options.InMemory")) {
			t.Errorf("%s: %v", effect, err)
		}
	}
}

func TestALostResultIsAnErrorUntilItIsAccepted(t *testing.T) {
	guard, run := start(t, setback.Options{})
	_, err := setback.Do(t.Context(), run, "", returns("pay", "", io.EOF), 1)
	if err := guard.Decide(t.Context(), record(t, err).Escalation, setback.Decision{Choice: setback.Done, By: "on-call"}); err != nil {
		t.Fatal(err)
	}
	pay := returns("pay", "again", nil)
	for range 2 {
		if result, err := setback.Do(t.Context(), run, "", pay, 1); !errors.Is(err, setback.ErrResultLost) || !result.Lost || strings.HasPrefix(setback.ToolResult(err), "Error") {
			t.Fatalf("got %+v, %v", result, err)
		}
	}
	pay.AcceptLost = true
	for _, want := range []string{"", "again"} {
		if result, err := setback.Do(t.Context(), run, "", pay, 1); err != nil || result.Value != want {
			t.Fatalf("got %+v, %v; want %q", result, err, want)
		}
	}
}

func TestAStepThatMissesTheContractIsReportedOnce(t *testing.T) {
	var reported []string
	_, run := start(t, setback.Options{OnError: func(err error) { reported = append(reported, err.Error()) }})
	read, unchecked := returns("weather", "dry", nil), returns("pay", "paid", nil)
	read.Effect, unchecked.Verify = setback.Read, func(context.Context, setback.Query) (any, error) { return nil, nil }
	badEffect := returns("pay_keyed", "", &setback.Fault{Effect: "Occurred"})
	for _, tool := range []setback.Step[int, string]{read, returns("pay_oncee", "paid", nil), returns("pay_oncee", "paid", nil), unchecked, unchecked} {
		if _, err := setback.Do(t.Context(), run, "", tool, 1); err != nil {
			t.Fatal(err)
		}
	}
	_, err := setback.Do(t.Context(), run, "", badEffect, 1)
	wanted := []string{`the nearest that it has is "pay_once"`, "Verify function that will never run", `the effect "Occurred"`}
	if len(reported) != len(wanted) || record(t, err).Record.Effect != failure.EffectUnknown {
		t.Fatalf("reported %q, and returned %v", reported, err)
	}
	for i, words := range wanted {
		if !strings.Contains(reported[i], words) {
			t.Errorf("%q lacks %q", reported[i], words)
		}
	}
}

func payWith[In, Out any](t *testing.T, tool string, in In) error {
	_, run := start(t, setback.Options{})
	call := func(context.Context, In, *setback.Attempt) (out Out, _ error) { return out, nil }
	_, err := setback.Do(t.Context(), run, "", setback.Step[In, Out]{Tool: tool, Call: call}, in)
	return err
}

func TestTypesThatJSONWouldEmptyAreRefusedForAWrite(t *testing.T) {
	type hidden struct{ id string }
	type Visible struct{ ID string }
	type embeds struct {
		Visible
		At   time.Time
		Skip hidden `json:"-"`
	}
	for name, err := range map[string]error{
		"arguments":       payWith[hidden, string](t, "pay", hidden{"a"}),
		"in an interface": payWith[any, string](t, "pay", &hidden{"a"}),
		"in a field":      payWith[struct{ Lines []hidden }, string](t, "pay", struct{ Lines []hidden }{}),
		"a result":        payWith[int, map[string]*hidden](t, "pay", 1),
	} {
		if err == nil || !strings.Contains(err.Error(), "no exported field") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := errors.Join(payWith[hidden, hidden](t, "get", hidden{}), payWith[embeds, struct{}](t, "pay", embeds{})); err != nil {
		t.Error(err)
	}
}

func TestAZeroGuardOrRunIsAnError(t *testing.T) {
	ctx, guard, run := t.Context(), new(setback.Guard), new(setback.Run)
	_, starting := guard.Run(ctx, "a")
	_, listing := guard.Escalations(ctx)
	_, doing := setback.Do(ctx, run, "", returns("get", "", nil), 1)
	for i, err := range []error{starting, listing, doing, guard.Wait(ctx, "a"), guard.Decide(ctx, "a", setback.Decision{}), guard.Close(), run.Answer("")} {
		if err == nil || !strings.Contains(err.Error(), "did not come from") {
			t.Errorf("call %d: %v", i, err)
		}
	}
	if report := run.Finish(ctx, nil); report.Status != failure.StatusFailed {
		t.Errorf("%+v", report)
	}
}
