package gateway_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/gateway"
	"github.com/setback-dev/setback/internal/testing/surfacetest"
)

// The relay's tests run surfacetest.Replies.

const runIdle = 10 * time.Minute

func TestVisitorsAreMetAsOnEverySurface(t *testing.T) {
	lendsKey := setup{adjust: func(r *rig) { r.env[gateway.KeyVariable] = callerKey }}
	in(t, dialect.Chat, lendsKey, func(r *rig) {
		for _, c := range surfacetest.Visitors {
			req := r.request(r.body(false), "Setback-Token", "")
			c.Apply(req, token)
			if a := r.send(req); surfacetest.RefusalIn(a.StatusCode, a.raw) != c.Want {
				r.Errorf("%s: got %s", c.Name, a)
			}
		}
	})
}

func TestRunIDsAreTakenAsOnEverySurface(t *testing.T) {
	in(t, dialect.Chat, setup{}, func(r *rig) {
		for _, c := range surfacetest.RunIDs {
			want := map[bool]int{true: http.StatusOK, false: http.StatusBadRequest}[c.Valid]
			if a := r.send(r.request(r.body(false), "Setback-Run", c.ID)); a.StatusCode != want {
				r.Errorf("%s: got %s", c.Name, a)
			}
		}
	})
}

func TestRunsExpireAsOnEverySurface(t *testing.T) {
	for _, c := range surfacetest.Pauses {
		in(t, dialect.Chat, setup{}, func(r *rig) {
			c.Play(runIdle, func() { r.send(r.request(r.body(false), "Setback-Run", "named")) })
			r.stop()
			c.Check(r, strings.Count(r.trace.String(), `"run_start"`))
		})
	}
}

func TestAnExpiredRunIsFinishedOnlyIfNobodyElseHasIt(t *testing.T) {
	for name, c := range map[string]struct {
		elsewhere func(context.Context, *engine.Run)
		want      failure.Status
	}{
		"nobody":          {func(context.Context, *engine.Run) {}, failure.StatusUnknown},
		"still at work":   {func(ctx context.Context, run *engine.Run) { _ = run.Flush(ctx) }, store.Running},
		"has finished it": {func(ctx context.Context, run *engine.Run) { run.Finish(ctx, engine.Ending{}) }, failure.StatusSucceeded},
	} {
		in(t, dialect.Chat, setup{}, func(r *rig) {
			r.send(r.request(r.body(false), "Setback-Run", "named"))
			time.Sleep(runIdle / 2)
			agent := engine.New(engine.Options{Contract: r.contract, Store: r.guard.Store()})
			c.elsewhere(r.Context(), agent.Run(r.Context(), engine.RunOptions{ID: "named"}))
			r.must(agent.Close())
			time.Sleep(runIdle)
			if saved, err := r.guard.Store().Run(r.Context(), "named"); err != nil || saved.Status != c.want {
				r.Errorf("%s: the run is %s, want %s: %v", name, saved.Status, c.want, err)
			}
		})
	}
}
