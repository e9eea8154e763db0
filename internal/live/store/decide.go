package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
)

func (l *ledger) Escalate(ctx context.Context, request *Escalation, j *Journal) (Escalation, error) {
	if err := checkRunID(request.Run); err != nil {
		return Escalation{}, err
	}
	return update(ctx, l, j, func(t *txn) (Escalation, error) {
		if request.Effect != "" && request.Kind != KindContradiction {
			e, err := t.effect(request.Effect)
			if err != nil {
				return Escalation{}, err
			}
			if !e.State.Unsettled() {
				return Escalation{}, stale("the effect is " + string(e.State))
			}
		}
		return t.show(t.open(request)), nil
	})
}

// open returns the topic's current escalation, which it opens if there is none.
func (t *txn) open(request *Escalation) EscalationRow {
	if earlier, ok := t.OnTopic(request.Topic); ok {
		if !t.lapsed(earlier) {
			return earlier
		}
		t.close(earlier)
	}
	e := EscalationRow{Escalation: request.clone(), Seq: t.seq.Add(1)}
	e.ID, e.Created = newID("esc_"), t.now
	e.State, e.Closed = Open, false
	e.Decision, e.DecidedAt = Decision{}, time.Time{}
	e.Seen, e.Deadline = time.Time{}, time.Time{}
	if e.Topic == "" {
		e.Topic = e.ID
	}
	if e.Lifetime > 0 {
		e.Deadline = t.now.Add(e.Lifetime)
	}
	t.save(&e)
	return e
}

func (l *ledger) Current(ctx context.Context, topic string) (Escalation, error) {
	return view(ctx, l, func(t *txn) (Escalation, error) {
		e, ok := t.current(topic)
		if !ok {
			return Escalation{}, notFound("topic", topic)
		}
		return t.show(e), nil
	})
}

func (l *ledger) Escalation(ctx context.Context, id string) (Escalation, error) {
	return view(ctx, l, func(t *txn) (Escalation, error) {
		e, ok := t.Escalation(id)
		if !ok {
			return Escalation{}, notFound("escalation", id)
		}
		return t.show(e), nil
	})
}

func (l *ledger) Escalations(ctx context.Context, f Filter) ([]Escalation, error) {
	return view(ctx, l, func(t *txn) (list []Escalation, _ error) {
		for _, e := range t.Escalations(f) {
			list = append(list, t.show(e))
		}
		return list, nil
	})
}

var errNobody = errors.New("a decision needs the name of the person who made it")

// Check says what is wrong with a decision, whichever escalation it is for.
func (d Decision) Check() error {
	switch {
	case d.By == "":
		return errNobody
	case d.Result != "" && d.Choice != Done:
		return errors.New("only a write that is marked as done takes a result")
	case d.Result != "" && !json.Valid([]byte(d.Result)):
		return errors.New(`the result is not JSON, such as {"id": 81} or "a text in quotes"`)
	// Done cannot be undone, so a result in the wrong place would be lost to the agent for good.
	case d.Choice == Done && d.Result == "" && isJSONDocument(d.Text):
		return errors.New("the note is JSON, and the agent never gets a note: give it as the result, or put it in plain words")
	}
	return nil
}

// isJSONDocument is true of an object, a list or a quoted string. A bare number or word is an ordinary note.
func isJSONDocument(text string) bool {
	return json.Valid([]byte(text)) && strings.ContainsAny(text, `{["`)
}

func (l *ledger) Decide(ctx context.Context, id string, d Decision) (Escalation, error) {
	if err := d.Check(); err != nil {
		return Escalation{}, err
	}
	return update(ctx, l, nil, func(t *txn) (Escalation, error) {
		e, ok := t.Escalation(id)
		if !ok {
			return Escalation{}, notFound("escalation", id)
		}
		err := t.decide(&e, d)
		return t.show(e), err
	})
}

func (t *txn) decide(e *EscalationRow, d Decision) error {
	switch {
	case !t.isOpen(*e):
		return fmt.Errorf("%w: escalation %s is %s", ErrDecided, e.ID, t.show(*e).State)
	case !slices.Contains(e.Choices(), d.Choice):
		return fmt.Errorf("%q is %w", d.Choice, ErrNotOffered)
	case e.Kind == KindCleanup:
		return t.decideCleanup(e, d)
	}
	if (d.Choice == Done || d.Choice == NotDone) && e.Effect != "" {
		effect, err := t.effect(e.Effect)
		if err != nil {
			return err
		}
		if err := t.settleWhole(effect, d.evidence()); err != nil {
			return err
		}
	}
	t.conclude(e, d)
	switch {
	case d.Choice == Stop && e.Run != "":
		t.stop(e.Run, d.By)
	case d.Choice == Deny:
		t.haltByDenial(e)
	case d.Choice == Retry && e.Topic == BudgetTopic(e.Run):
		t.renewBudget(e)
	}
	return nil
}

func (t *txn) conclude(e *EscalationRow, d Decision) {
	d.Result = ""
	e.State = Decided
	e.Decision, e.DecidedAt = d, t.now
	e.Closed = d.Choice == Done || d.Choice == NotDone || d.Choice == Dismiss
	t.save(e)
}

func (d Decision) evidence() *Evidence {
	ev := &Evidence{Source: FromPerson, Shows: failure.EffectNotOccurred, Note: d.By, Result: d.Result}
	if d.Choice == Done {
		ev.Shows = failure.EffectOccurred
	}
	if d.Text != "" {
		ev.Note += ": " + d.Text
	}
	return ev
}

func (l *ledger) See(ctx context.Context, id string) error {
	if e, err := l.Escalation(ctx, id); err != nil || !e.Seen.IsZero() {
		return err
	}
	return l.apply(ctx, nil, func(t *txn) error {
		if e, ok := t.Escalation(id); ok && e.Seen.IsZero() {
			e.Seen = t.now
			t.PutEscalation(e)
		}
		return nil
	})
}

func (t *txn) current(topic string) (EscalationRow, bool) {
	e, ok := t.OnTopic(topic)
	return e, ok && !t.lapsed(e)
}

func (t *txn) isOpen(e EscalationRow) bool { return e.OpenAt(t.now) }

// OpenAt reports whether the escalation can still be decided.
func (e *EscalationRow) OpenAt(now time.Time) bool {
	return e.State == Open && (e.Deadline.IsZero() || now.Before(e.Deadline))
}

// lapsed reports that an approval or a denial is too old to count.
func (t *txn) lapsed(e EscalationRow) bool {
	return e.isApprovedOrDenied() && e.Lifetime > 0 && t.now.Sub(e.DecidedAt) >= e.Lifetime
}

func (e *Escalation) isApprovedOrDenied() bool {
	return e.Decision.Choice == Approve || e.Decision.Choice == Deny
}

func (t *txn) close(e EscalationRow) {
	if e.Closed {
		return
	}
	if t.isOpen(e) {
		e.State = Moot
	} else if e.State == Open {
		e.State = Expired
	}
	e.Closed = true
	t.save(&e)
}

func (t *txn) save(e *EscalationRow) {
	e.Updated = t.now
	t.PutEscalation(*e)
}

func (t *txn) show(row EscalationRow) Escalation {
	e := row.clone()
	if e.State == Open && !t.isOpen(row) {
		e.State = Expired
	}
	e.Closed = e.Closed || t.lapsed(row)
	return e
}

// clone keeps callers from changing what a store holds in memory.
func (e *Escalation) clone() Escalation {
	c := *e
	c.Routes = slices.Clone(e.Routes)
	c.Brief.Tried = slices.Clone(e.Brief.Tried)
	c.Brief.Effects = slices.Clone(e.Brief.Effects)
	return c
}
