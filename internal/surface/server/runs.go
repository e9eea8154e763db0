package server

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

type runSummary struct {
	ID        string         `json:"id"`
	Task      string         `json:"task,omitempty"`
	Status    failure.Status `json:"status"`
	Progress  string         `json:"progress,omitempty"`
	Cost      float64        `json:"cost_usd,omitempty"`
	StoppedBy string         `json:"stopped_by,omitempty"`
	Created   time.Time      `json:"created_at"`
	Updated   time.Time      `json:"updated_at"`
}

func summaryOf(run *store.Run) runSummary {
	return runSummary{run.ID, redact.Secrets(run.Task), run.Status, redact.Secrets(run.Progress), run.Spent.Cost, run.StoppedBy, run.Created.UTC(), run.Updated.UTC()}
}

// effectSummary leaves out the arguments and the result, which the ledger keeps unmasked.
type effectSummary struct {
	ID       string          `json:"id"`
	Step     string          `json:"step,omitempty"`
	Tool     string          `json:"tool"`
	State    failure.Effect  `json:"state"`
	Attempts int             `json:"attempts"`
	Cleanup  string          `json:"cleanup,omitempty"`
	Undo     store.UndoState `json:"undo,omitempty"`
}

func (s *Server) listRuns(w http.ResponseWriter, r *http.Request, _ store.Token) error {
	limit, err := limitOf(r)
	if err != nil {
		return err
	}
	runs, err := s.Ledger.Runs(r.Context(), limit)
	if err != nil {
		return err
	}
	list := make([]runSummary, len(runs))
	for i := range runs {
		list[i] = summaryOf(&runs[i])
	}
	return writeJSON(w, map[string]any{"runs": list})
}

func (s *Server) findRun(r *http.Request) (store.Run, error) {
	id := r.PathValue("id")
	if !store.IsStorable(id) {
		return store.Run{}, notFound("run", id)
	}
	run, err := s.Ledger.Run(r.Context(), id)
	if errors.Is(err, store.ErrNotFound) {
		err = notFound("run", id)
	}
	return run, err
}

func (s *Server) showRun(w http.ResponseWriter, r *http.Request, who store.Token) error {
	run, err := s.findRun(r)
	if err != nil {
		return err
	}
	recorded, eventsErr := s.recorded(r.Context(), &run)
	effects, effectsErr := s.Ledger.Effects(r.Context(), run.ID)
	escalations, err := s.inbox(who).List(r.Context(), store.Filter{Run: run.ID, Limit: MostListed})
	if err := errors.Join(eventsErr, effectsErr, err); err != nil {
		return err
	}
	made := make([]effectSummary, len(effects))
	for i := range effects {
		e := &effects[i]
		made[i] = effectSummary{e.ID, e.Step, e.Tool, e.State, e.Attempts, e.Cleanup, e.UndoState}
	}
	return writeJSON(w, struct {
		Run         runSummary          `json:"run"`
		Effects     []effectSummary     `json:"effects"`
		Escalations []notify.Escalation `json:"escalations"`
		verdict
	}{summaryOf(&run), made, escalations, verdictFor(r, audit.Audit(s.Contract, recorded.Run, audit.Options{Detail: true}))})
}

func (s *Server) runTrace(w http.ResponseWriter, r *http.Request, _ store.Token) error {
	run, err := s.findRun(r)
	if err != nil {
		return err
	}
	recorded, err := s.recorded(r.Context(), &run)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/jsonl")
	for _, line := range recorded.lines {
		_, _ = io.WriteString(w, line+"\n")
	}
	return nil
}

func (s *Server) stopRun(w http.ResponseWriter, r *http.Request, who store.Token) error {
	run, err := s.findRun(r)
	if err != nil {
		return err
	}
	if run.StoppedBy != "" {
		return problem.New(http.StatusConflict, "already_decided", "%s has already stopped the run", run.StoppedBy)
	}
	if err := s.Ledger.StopRun(r.Context(), run.ID, who.Name); err != nil {
		return err
	}
	s.Log.Info("stopped a run", "run", redact.Excerpt(run.ID, 200), "operator", who.Name)
	s.metrics.decisions.WithLabelValues(string(store.Stop)).Inc()
	s.notifier.Wake()
	if run, err = s.findRun(r); err != nil {
		return err
	}
	return writeJSON(w, summaryOf(&run))
}
