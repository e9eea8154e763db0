package server

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/report"
	"github.com/setback-dev/setback/internal/surface/server/ingest"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

// verdict is a run's audit: as the JSON report has it, or for the page, in the HTML report's words.
type verdict struct {
	Audit       *audit.Run     `json:"audit,omitempty"`
	View        any            `json:"view,omitempty"`
	CannotJudge []string       `json:"cannot_judge,omitempty"`
	Unread      []trace.Unread `json:"unread,omitempty"`
}

func verdictFor(r *http.Request, run *audit.Run) verdict {
	if r.Header.Get("Setback-Page") != "" {
		return verdict{View: report.RunView(run), CannotJudge: run.CannotJudge, Unread: run.Unread}
	}
	return verdict{Audit: report.RunJSON(run)}
}

type auditTotals struct {
	Runs int `json:"runs"`
	store.AuditCounts
}

func auditFilterOf(r *http.Request) (store.AuditFilter, error) {
	query := r.URL.Query()
	limit, err := limitOf(r)
	filter := store.AuditFilter{OnlyFindings: query.Get("findings") == "true", Limit: limit}
	if err != nil || query.Get("cursor") == "" {
		return filter, err
	}
	stamp, run, _ := strings.Cut(query.Get("cursor"), " ")
	before, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil || !store.IsStorable(run) {
		return filter, problem.Invalid("cursor is the next_cursor of the page before")
	}
	filter.Before, filter.BeforeRun = before, run
	return filter, nil
}

func (s *Server) listAudits(w http.ResponseWriter, r *http.Request, _ store.Token) error {
	const totalled = 10_000
	filter, err := auditFilterOf(r)
	if err != nil {
		return err
	}
	var page struct {
		Audits []store.Audit `json:"audits"`
		Next   string        `json:"next_cursor,omitempty"`
		Totals auditTotals   `json:"totals"`
	}
	// One more than was asked for shows whether another page follows.
	filter.Limit++
	audits, err := s.Ledger.Audits(r.Context(), filter)
	if err != nil {
		return err
	}
	if len(audits) == filter.Limit {
		audits = audits[:len(audits)-1]
		last := &audits[len(audits)-1]
		page.Next = last.Audited.Format(time.RFC3339Nano) + " " + last.Run
	}
	page.Audits = append([]store.Audit{}, audits...)
	runs, counts, err := s.Ledger.AuditTotals(r.Context(), totalled)
	if err != nil {
		return err
	}
	page.Totals = auditTotals{runs, counts}
	return writeJSON(w, page)
}

func (s *Server) showAudit(w http.ResponseWriter, r *http.Request, _ store.Token) error {
	id := r.PathValue("id")
	if !store.IsStorable(id) {
		return notFound("audit of", id)
	}
	stored, err := s.Ledger.Audit(r.Context(), id)
	if errors.Is(err, store.ErrNotFound) {
		return notFound("audit of", id)
	} else if err != nil {
		return err
	}
	run, err := ingest.Verdict(&stored)
	if err != nil {
		return err
	}
	return writeJSON(w, struct {
		Summary store.Audit `json:"summary"`
		verdict
	}{stored, verdictFor(r, run)})
}
