package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

// Inbox is what an operator does, on a ledger or through a server.
type Inbox interface {
	List(context.Context, store.Filter) ([]notify.Escalation, error)
	// View returns an escalation, and records the first time that a person looked at it.
	View(ctx context.Context, id string) (notify.Escalation, error)
	Decide(ctx context.Context, id string, d Decision) (notify.Escalation, error)
}

// Decision is what an operator sends. Its fields are those of a [store.Decision], whose By the inbox knows.
type Decision struct {
	Choice store.Choice `json:"choice"`
	Text   string       `json:"text"`
	Result string       `json:"result,omitempty"`
}

func (d Decision) check(kind store.Kind, offered []store.Choice) error {
	switch {
	case !slices.Contains(offered, d.Choice):
		return problem.New(http.StatusUnprocessableEntity, "not_offered", "%q is not a choice for this %s: it offers %s",
			redact.Excerpt(string(d.Choice), 40), strings.ReplaceAll(string(kind), "_", " "), strings.Join(yamlform.Strings(offered), ", "))
	case d.Choice == store.Answer && strings.TrimSpace(d.Text) == "":
		return problem.Invalid("an answer needs some text")
	case !store.IsStorable(d.Text) || !store.IsStorable(d.Result):
		return problem.Invalid("the text and the result must be UTF-8, without NUL characters")
	}
	return nil
}

// LedgerInbox is an operator's inbox on a ledger. A refusal is a *problem.Problem.
type LedgerInbox struct {
	Ledger              Ledger
	Operator, PublicURL string
}

// MostListed is the longest list that may be asked for.
const MostListed = 1000

func notFound(what, id string) error {
	return problem.New(http.StatusNotFound, "not_found", "there is no %s %q in the ledger", what, redact.Excerpt(id, 100))
}

// List returns the newest first.
func (in LedgerInbox) List(ctx context.Context, filter store.Filter) ([]notify.Escalation, error) {
	if !store.IsStorable(filter.Run) {
		return []notify.Escalation{}, nil
	}
	found, err := in.Ledger.Escalations(ctx, filter)
	if err != nil {
		return nil, err
	}
	return in.describe(ctx, found...)
}

func (in LedgerInbox) describe(ctx context.Context, found ...store.Escalation) ([]notify.Escalation, error) {
	list, ids := make([]notify.Escalation, len(found)), make([]string, len(found))
	for i := range found {
		ids[i] = found[i].ID
	}
	notified, err := in.Ledger.Notified(ctx, ids)
	for i := range found {
		list[i] = notify.Describe(&found[i], in.PublicURL)
		list[i].Notified = notified[found[i].ID].UTC()
	}
	return list, err
}

func (in LedgerInbox) get(ctx context.Context, id string) (notify.Escalation, error) {
	if !store.IsStorable(id) {
		return notify.Escalation{}, notFound("escalation", id)
	}
	e, err := in.Ledger.Escalation(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return notify.Escalation{}, notFound("escalation", id)
	} else if err != nil {
		return notify.Escalation{}, err
	}
	list, err := in.describe(ctx, e)
	return list[0], err
}

// View implements Inbox.
func (in LedgerInbox) View(ctx context.Context, id string) (notify.Escalation, error) {
	e, _, err := in.view(ctx, id)
	return e, err
}

func (in LedgerInbox) view(ctx context.Context, id string) (e notify.Escalation, first bool, err error) {
	e, err = in.get(ctx, id)
	if err != nil || !e.Seen.IsZero() {
		return e, false, err
	}
	if err := in.Ledger.See(ctx, id); err != nil {
		return e, false, err
	}
	e, err = in.get(ctx, id)
	return e, true, err
}

// Decide records the operator's choice. Of two at once, one is told what the other chose.
func (in LedgerInbox) Decide(ctx context.Context, id string, d Decision) (notify.Escalation, error) {
	e, err := in.get(ctx, id)
	if err != nil {
		return e, err
	}
	if err := d.check(e.Kind, e.Offered); err != nil {
		return e, err
	}
	decision := store.Decision{Choice: d.Choice, By: in.Operator, Text: d.Text, Result: d.Result}
	if err := decision.Check(); err != nil {
		return e, problem.Invalid("%v", err)
	}
	_, refusal := in.Ledger.Decide(ctx, id, decision)
	// What is offered changes when a clean-up is approved.
	cameLate := errors.Is(refusal, store.ErrDecided) || errors.Is(refusal, store.ErrStale) || errors.Is(refusal, store.ErrNotOffered)
	if refusal != nil && !cameLate {
		return e, refusal
	}
	e, err = in.get(ctx, id)
	if err != nil || refusal == nil {
		return e, err
	}
	return e, tooLate(&e)
}

func tooLate(e *notify.Escalation) error {
	switch {
	case e.Decision != nil && e.State != store.Open:
		return problem.New(http.StatusConflict, "already_decided", "%s has already decided: %s", e.Decision.By, strings.ReplaceAll(string(e.Decision.Choice), "_", " "))
	case e.State == store.Expired:
		return problem.New(http.StatusConflict, "expired", "it has expired, and can no longer be decided")
	case e.State == store.Open && e.Decision != nil:
		return problem.New(http.StatusConflict, "busy", "%s has approved the undo, which may be out now", e.Decision.By)
	case e.State == store.Open:
		return problem.New(http.StatusConflict, "busy", "an attempt at this write is out, and may yet settle it: try again in a moment")
	}
	return problem.New(http.StatusConflict, "moot", "it no longer needs a decision")
}
