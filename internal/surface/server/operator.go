package server

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/live/store"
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
	if first && !e.Seen.IsZero() && e.Decision == nil {
		s.metrics.seen(&e, e.Seen)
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
	if e.Seen.IsZero() && e.Decision != nil {
		s.metrics.seen(&e, e.Decision.At)
	}
	s.notifier.Wake()
	return writeJSON(w, e)
}
