package postgres_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/testing/pgtest"
	"github.com/setback-dev/setback/ledger/postgres"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOpenWantsAURL(t *testing.T) {
	for _, location := range []string{"", "ledger.db"} {
		if _, err := postgres.Open(t.Context(), location); err == nil || !strings.Contains(err.Error(), "postgres://") {
			t.Errorf("%q: %v", location, err)
		}
	}
}

func TestTheDatabaseGoesAwayDuringAWrite(t *testing.T) {
	ctx, server := t.Context(), pgtest.Start(t)
	ledger, err := postgres.Open(ctx, server.URL(t))
	check(t, err)
	defer ledger.Close()
	start := func() (*setback.Guard, *setback.Run) {
		guard, err := setback.New(setback.Options{Ledger: ledger, OnError: func(error) {}})
		check(t, err)
		run, err := guard.Run(ctx, "run")
		check(t, err)
		return guard, run
	}
	guard, run := start()
	var sent []string
	do := func(id string, effect setback.ToolEffect) error {
		result, err := setback.Do(ctx, run, id, setback.Step[string, string]{Tool: id, Effect: effect,
			Call: func(context.Context, string, *setback.Attempt) (string, error) {
				if sent = append(sent, id); id == "first" {
					server.Crash()
				}
				return "result of " + id, nil
			}}, id)
		if err == nil && result.Value != "result of "+id {
			t.Errorf("%s gives %+v", id, result)
		}
		return err
	}

	check(t, do("first", setback.Write))
	check(t, do("read", setback.Read))
	f, _ := errors.AsType[*failure.Error](do("second", setback.Write))
	if f == nil || !f.Refused || !strings.Contains(f.Reason, "the database cannot be reached") {
		t.Fatalf("a write without the database gives %+v", f)
	}

	server.Resume()
	check(t, do("second", setback.Write))
	check(t, guard.Close())
	guard, run = start()
	check(t, errors.Join(do("first", setback.Write), do("second", setback.Write), guard.Close()))
	if got := strings.Join(sent, " "); got != "first read second" {
		t.Errorf("sent: %s", got)
	}
}
