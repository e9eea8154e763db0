package server

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/pause"
)

// startJobs starts the background work, which lasts until the context ends.
func (s *Server) startJobs(ctx context.Context, jobs *sync.WaitGroup, engine Engine) {
	auditPause := min(max(s.Quiet/4, 10*time.Millisecond), time.Second)
	prunePause := min(max(s.Retention/10, time.Second), 10*time.Minute)
	jobs.Go(func() { s.notifier.Run(ctx) })
	jobs.Go(func() { s.repeat(ctx, "sweep", 2*time.Second, engine.Sweep) })
	jobs.Go(func() { s.repeat(ctx, "audit", auditPause, s.receiver.AuditDue) })
	jobs.Go(func() { s.repeat(ctx, "prune", prunePause, s.prune) })
	jobs.Go(func() { s.repeat(ctx, "count", 10*time.Second, s.countBacklog) })
}

// repeat runs a job now, and again after each interval. A job that fails is left alone for longer.
func (s *Server) repeat(ctx context.Context, name string, interval time.Duration, job func(context.Context) error) {
	for ctx.Err() == nil {
		var penalty time.Duration
		if err := job(ctx); err != nil && ctx.Err() == nil {
			penalty = max(interval, 5*time.Second)
			s.Log.Error("background work failed", "job", name, "error", err)
			s.metrics.faults.WithLabelValues(name).Inc()
		}
		_ = pause.For(ctx, cmp.Or(penalty, interval))
	}
}

func (s *Server) prune(ctx context.Context) error {
	s.keys.recent.Clear()
	runs, err := s.Ledger.Prune(ctx, s.Retention)
	if runs > 0 {
		s.Log.Info("pruned", "runs", runs)
	}
	return err
}

func (s *Server) countBacklog(ctx context.Context) error {
	b, err := s.Ledger.Backlog(ctx)
	if err == nil {
		s.metrics.open.Set(float64(b.Escalations))
		s.metrics.unseen.Set(float64(b.Unseen))
		s.metrics.queued.Set(float64(b.Messages))
		s.metrics.due.Set(float64(b.Traces))
	}
	return err
}
