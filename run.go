package setback

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
	"github.com/setback-dev/setback/internal/live/store"
)

// Run is one task's steps. It is safe for concurrent use.
type Run engine.Run

func (r *Run) engine() *engine.Run { return (*engine.Run)(r) }

// RunOptions describes a run. All of it is optional.
type RunOptions struct {
	// Task is shared by all attempts at one task, and Labels group runs in reports.
	Task   string
	Labels map[string]string
	// CustomerFacing means that the run's answer goes to a customer.
	CustomerFacing bool
	// EstimatedCostUSD and Timeout are the bases of the contract's cost and time ratios. Timeout cancels nothing.
	EstimatedCostUSD float64
	Timeout          time.Duration
}

// Run starts a run, or resumes the one that has this id: its finished writes return their stored results,
// and its waiting steps pick up what people have decided. An id of "" stands for $SETBACK_RUN.
func (g *Guard) Run(ctx context.Context, id string) (*Run, error) {
	return g.RunWith(ctx, id, RunOptions{})
}

// RunWith is Run with a description.
func (g *Guard) RunWith(ctx context.Context, id string, opts RunOptions) (*Run, error) {
	if id == "" {
		id = os.Getenv(runpool.RunVariable)
	}
	switch badID := engine.CheckRunID(id); {
	case g.engine().Err() != nil:
		return nil, g.engine().Err()
	case badID != nil:
		return nil, fmt.Errorf("setback: %w", badID)
	case !(opts.EstimatedCostUSD >= 0) || opts.Timeout < 0:
		return nil, errors.New("setback: a run's estimated cost and timeout cannot be negative")
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return (*Run)(g.engine().Run(ctx, engine.RunOptions{
		ID: id, Task: opts.Task, Labels: maps.Clone(opts.Labels), CustomerFacing: opts.CustomerFacing, EstimatedCost: opts.EstimatedCostUSD, Timeout: opts.Timeout,
	})), nil
}

// ID returns the run's id.
func (r *Run) ID() string { return r.engine().ID() }

// Answer records the run's answer and the tools that it tells the reader it rests on. It returns an error,
// and the answer must not be given, if a required step has not passed or a fallback's terms are not met.
func (r *Run) Answer(text string, sources ...string) error {
	if err := r.engine().Err(); err != nil {
		return err
	}
	return r.engine().Answer(text, sources)
}

// Report is where a finished run stands.
type Report struct {
	Status failure.Status
	// StopReason is "" for a run that succeeded.
	StopReason failure.StopReason
	// Open has the steps that stopped and have not succeeded since.
	Open []*failure.Error
	// Effects lists what the run has done to the world, or may have.
	Effects []Effect
	// Cleanup is those of them that a person has to look at or undo, because the run failed part of the way.
	Cleanup []Effect
	CostUSD float64
}

// Effect is a write that took effect, or may have.
type Effect struct {
	Step, Tool string
	// Arguments is the start of them, masked.
	Arguments string
	Effect    failure.Effect
	// Cleanup is the contract's word on how to undo it, or "".
	Cleanup string
}

func publicEffects(made []store.EffectSummary) (effects []Effect) {
	for _, m := range made {
		effects = append(effects, Effect(m))
	}
	return effects
}

// Finish ends the run. err is what the task returned, or nil. The run takes no more steps; to go on
// after a wait or a failure, start it again under the same id.
func (r *Run) Finish(ctx context.Context, err error) Report {
	if r.engine().Err() != nil {
		return Report{Status: failure.StatusFailed, StopReason: failure.StopError}
	}
	inner := r.engine().Finish(ctx, engine.Ending{Failed: err != nil})
	report := Report{Status: inner.Status, StopReason: inner.StopReason, Open: inner.Open, Effects: publicEffects(inner.Effects), CostUSD: inner.Cost}
	for _, effect := range report.Effects {
		if effect.Effect.Unsettled() || report.Status == failure.StatusPartial {
			report.Cleanup = append(report.Cleanup, effect)
		}
	}
	return report
}

type runKey struct{}

// WithRun returns a context whose requests, through the round trippers of package setbackhttp, are steps of the run.
func WithRun(ctx context.Context, run *Run) context.Context {
	return context.WithValue(ctx, runKey{}, run)
}

// RunFrom returns the run that WithRun put in a context, or else that of the step which the context comes from, or nil.
func RunFrom(ctx context.Context) *Run {
	if run, _ := ctx.Value(runKey{}).(*Run); run != nil {
		return run
	}
	return (*Run)(engine.RunOf(ctx))
}
