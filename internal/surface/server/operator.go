package server

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/report"
	"github.com/setback-dev/setback/internal/surface/server/ingest"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

func (s *Server) inbox(who store.Token) LedgerInbox {
	return LedgerInbox{s.Ledger, who.Name, s.PublicURL}
}

func limitOf(r *http.Request) (int, error) {
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), "100"))
	if err != nil || limit < 1 || limit > MostListed {
		return 0, problem.Invalid("limit is a number from 1 to %d", MostListed)
	}
	return limit, nil
}

// EscalationList is the JSON of a list, from the API and from the inbox command.
type EscalationList struct {
	Escalations []notify.Escalation `json:"escalations"`
}

func (s *Server) listEscalations(w http.ResponseWriter, r *http.Request, who store.Token) error {
	limit, err := limitOf(r)
	if err != nil {
		return err
	}
	state := cmp.Or(r.URL.Query().Get("state"), "open")
	if state != "open" && state != "all" {
		return problem.Invalid("state is open or all")
	}
	list, err := s.inbox(who).List(r.Context(), store.Filter{Run: r.URL.Query().Get("run"), OnlyOpen: state == "open", Limit: limit})
	if err != nil {
		return err
	}
	return writeJSON(w, EscalationList{list})
}

func (s *Server) showEscalation(w http.ResponseWriter, r *http.Request, who store.Token) error {
	e, err := s.inbox(who).get(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return writeJSON(w, e)
}

func (s *Server) viewEscalation(w http.ResponseWriter, r *http.Request, who store.Token) error {
	e, first, err := s.inbox(who).view(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if first && !e.Seen.IsZero() {
		s.metrics.toPerson.WithLabelValues("seen").Observe(max(e.Seen.Sub(e.Began()), 0).Seconds())
	}
	return writeJSON(w, e)
}

func (s *Server) decide(w http.ResponseWriter, r *http.Request, who store.Token) error {
	var d Decision
	if err := readJSON(r, &d); err != nil {
		return err
	}
	e, err := s.inbox(who).Decide(r.Context(), r.PathValue("id"), d)
	if err != nil {
		return err
	}
	s.Log.Info("decided", "escalation", e.ID, "choice", d.Choice, "operator", who.Name)
	s.metrics.decisions.WithLabelValues(string(d.Choice)).Inc()
	s.notifier.Wake()
	return writeJSON(w, e)
}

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

func (s *Server) listAudits(w http.ResponseWriter, r *http.Request, _ store.Token) (err error) {
	const totalled = 10_000
	query := r.URL.Query()
	filter := store.AuditFilter{OnlyFindings: query.Get("findings") == "true"}
	if filter.Limit, err = limitOf(r); err != nil {
		return err
	}
	if cursor := query.Get("cursor"); cursor != "" {
		stamp, run, _ := strings.Cut(cursor, " ")
		if filter.Before, err = time.Parse(time.RFC3339Nano, stamp); err != nil || !storable(run) {
			return problem.Invalid("cursor is the next_cursor of the page before")
		}
		filter.BeforeRun = run
	}
	var page struct {
		Audits []store.Audit `json:"audits"`
		Next   string        `json:"next_cursor,omitempty"`
		Totals auditTotals   `json:"totals"`
	}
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
	if page.Totals.Runs, page.Totals.AuditCounts, err = s.Ledger.AuditTotals(r.Context(), totalled); err != nil {
		return err
	}
	return writeJSON(w, page)
}

func (s *Server) showAudit(w http.ResponseWriter, r *http.Request, _ store.Token) error {
	id := r.PathValue("id")
	if !storable(id) {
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
