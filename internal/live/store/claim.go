package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// grant names one attempt of one effect.
type grant struct{ effect, token string }

func (l *ledger) Claim(ctx context.Context, in *Intent, j *Journal) (Claim, error) {
	if err := checkRunID(in.Run); err != nil {
		return Claim{}, err
	}
	if in.Lease <= 0 && !in.Peek {
		return Claim{}, errors.New("an intent needs a lease")
	}
	token := newID("")
	for {
		var last Claim
		claim, err := update(ctx, l, j, func(t *txn) (Claim, error) {
			var err error
			last, err = t.claim(in, token)
			return last, err
		})
		if errors.Is(err, ErrUnconfirmed) && last.Verdict == Granted {
			l.addUnsent(grant{last.Effect.ID, token})
		}
		if !errors.Is(err, errStillFiling) {
			return claim, err
		}
		// The journal has been saved.
		if j != nil {
			*j = Journal{Run: j.Run}
			j.Run.Spent = Spent{}
		}
	}
}

var errStillFiling = errors.New("older effects have yet to be named in the intent's views")

func (t *txn) claim(in *Intent, token string) (Claim, error) {
	s := &search{txn: t, in: in, tools: t.toolsOf(in)}
	if in.Undoes != "" {
		s.undone = t.undoTarget(in)
		if s.undone == nil {
			return Claim{Verdict: Withdrawn}, nil
		}
		// Whoever carries it out, an undo is one action, and belongs where its write does.
		in = new(*in)
		in.Scope, in.Caller = s.undone.Scope, s.undone.Caller
		s.in = in
	}
	var views []ViewRow
	// The intent's own tool is the first, and so its views are kept.
	for _, tool := range slices.Backward(s.tools) {
		toolViews, ready := t.viewsFor(tool, in)
		if !ready {
			return Claim{}, errStillFiling
		}
		views = toolViews
	}
	own, err := t.ownEffect(in)
	if err != nil {
		return Claim{}, err
	}
	s.findPlaceInSeries()
	m := s.find(own)
	verdict := t.judge(in, m)
	switch {
	case s.undone != nil && verdict == Finished:
		t.markUndone(s.undone)
	case s.undone != nil && s.undone.UndoState != UndoApproved:
		return Claim{Verdict: Withdrawn}, nil
	case verdict == Granted && in.Peek:
		verdict = Free
		if in.PeekAtApproval && !t.isApproved(in.Approval, s.nextAttempt(m.EffectRow).ApprovedAt) {
			verdict = Unapproved
		}
		m.EffectRow = cmp.Or(m.EffectRow, s.settled)
	case verdict == Granted:
		next := s.nextAttempt(m.EffectRow)
		if !t.approve(in.Approval, &next) {
			verdict = Unapproved
			break
		}
		t.send(in, &next, token)
		t.refile(m.EffectRow, &next, views)
		m.EffectRow = &next
		if s.undone != nil {
			t.Bind(s.undone.Run, "", next.ID)
		}
	case verdict == Elsewhere && m.heldByOtherCall && m.State == failure.EffectOccurred:
		t.noteTold(m.EffectRow, in.audience())
	}
	if (verdict == Granted || verdict == Finished) && in.Run != "" {
		s.bind(m.EffectRow)
	}
	switch {
	case m.EffectRow == nil:
		return Claim{Verdict: verdict}, nil
	case !in.maySee(m.EffectRow):
		return Claim{verdict, Effect{ID: m.ID, State: m.State}, m.heldByOtherCall}, nil
	}
	return Claim{verdict, t.present(m.EffectRow), m.heldByOtherCall}, nil
}

// refile gives an effect the names of its latest action. was is the effect before that, or nil.
func (t *txn) refile(was, e *EffectRow, views []ViewRow) {
	if was != nil && was.Action == e.Action {
		return
	}
	if was != nil {
		t.Unfile(e.ID)
	}
	t.File(e, namesOf(&e.Action, views))
}

// bind ties the effect to the intent's step, and keeps this life's place among the run's equal writes.
func (s *search) bind(e *EffectRow) {
	in := s.in
	s.touch(in.Run)
	inSameSeries := in.keepsPlaceInSeries() && e.inSeries() && e.Run == in.Run && e.Parent == in.Parent
	if in.Step != "" || !inSameSeries {
		s.Bind(in.Run, in.Step, e.ID)
	}
	if inSameSeries && (in.Step == "" || s.last == nil || e.Compare(s.last) > 0) {
		s.Bind(in.Run, s.placeStep(in.Tool), e.ID)
	}
	// Without a step, this life goes on to the next write only once it has had the result too.
	if inSameSeries && in.Step == "" && e.Delivered {
		e.Delivered = false
		s.PutEffect(*e)
	}
}

// ownEffect returns the effect that the intent names or its step is bound to, or nil.
func (t *txn) ownEffect(in *Intent) (*EffectRow, error) {
	if in.Effect != "" {
		return t.effect(in.Effect)
	}
	if in.Run == "" || in.Step == "" {
		return nil, nil
	}
	return t.found(t.Bound(in.Run, in.Step)), nil
}

// deliveryTime is how long a result may take to reach its caller.
const deliveryTime = 3 * time.Second

// judge gives the verdict, approval aside.
func (t *txn) judge(in *Intent, m match) Verdict {
	e := m.EffectRow
	same := e != nil && !m.heldByOtherCall && in.maySee(e) && in.IsRepeatOf(&e.Action)
	if same && e.UndoState == UndoApproved {
		return BeingUndone
	}
	if same && e.State == failure.EffectOccurred {
		return Finished
	}
	run, _ := t.Run(in.Run)
	switch {
	case run.StoppedBy != "":
		return Stopped
	case blocksNothing(e):
		return Granted
	case e.State == Pending, m.heldByOtherCall && t.isBeingDelivered(e):
		return Busy
	case !in.maySee(e), m.heldByOtherCall && e.State == failure.EffectOccurred:
		return Elsewhere
	case m.heldByOtherCall:
		return Unsettled
	case !same:
		return Conflict
	case in.Resend && t.safeToResend(in, e):
		return Granted
	}
	return Unsettled
}

func (t *txn) isBeingDelivered(e *EffectRow) bool {
	return e.State == failure.EffectOccurred && e.SettledBy == FromAttempt && t.now.Sub(e.Settled) < deliveryTime
}

// safeToResend needs the word both of the earlier attempt and of this one, as the contract may have changed between them.
func (t *txn) safeToResend(in *Intent, e *EffectRow) bool {
	if in.Repeatable && e.Repeatable {
		return true
	}
	retention := min(e.Retention, in.Retention)
	return unchanged(in, e) && e.Key != "" && retention > 0 && t.now.Sub(e.KeySaved) < retention
}

func unchanged(in *Intent, e *EffectRow) bool { return e.Via == in.Via && e.Exact == in.Exact }

// nextAttempt returns the effect, or a new one, with the intent's action.
func (s *search) nextAttempt(e *EffectRow) EffectRow {
	in := s.in
	if e == nil {
		created := s.now
		// A series keeps its order even if the clock is set back.
		if s.last != nil && !created.After(s.last.Created) {
			created = s.last.Created.Add(1)
		}
		return EffectRow{Effect: Effect{ID: newID("eff_"), Action: in.Action, Undo: in.Undo, Created: created}, Seq: s.seq.Add(1), KeySaved: s.now}
	}
	next := *e
	next.Action, next.Undo = in.Action, in.Undo
	startsAfresh := in.NewCall && e.wasRefused()
	if unchanged(in, e) && e.Key != "" && !startsAfresh {
		next.Key = e.Key
	}
	if next.Key != e.Key || !unchanged(in, e) {
		next.KeySaved = s.now
	}
	if e.Exact != in.Exact {
		next.ApprovedAt = time.Time{}
	}
	return next
}

// wasRefused reports that nothing happened, and that the latest attempt was turned away.
func (e *EffectRow) wasRefused() bool {
	return e.State == failure.EffectNotOccurred && len(e.Tries) > 0 && e.Tries[len(e.Tries)-1].Ending == contract.Refused
}

// approve reports whether the attempt is not denied and has any approval that it needs, which it spends.
func (t *txn) approve(a Approval, e *EffectRow) bool {
	if a.Topic == "" {
		return true
	}
	request, asked := t.current(a.Topic)
	switch {
	case asked && request.Decision.Choice == Deny:
		return false
	case t.isApproved(a, e.ApprovedAt):
		return true
	case !asked || request.Decision.Choice != Approve:
		return false
	}
	t.close(request)
	e.ApprovedAt = request.DecidedAt
	return true
}

// isApproved reports whether an attempt can do without a new approval, given when its action last had one.
func (t *txn) isApproved(a Approval, at time.Time) bool {
	stillHolds := !at.IsZero() && (a.Lifetime == 0 || t.now.Sub(at) < a.Lifetime)
	return !a.Needed || stillHolds
}

func (t *txn) send(in *Intent, e *EffectRow, token string) {
	e.Fence++
	e.Attempts++
	e.State, e.Delivered = Pending, false
	e.SettledBy, e.Note = "", ""
	e.Updated, e.QuietSince = t.now, t.now
	try := Try{Fence: e.Fence, Shows: Pending, Out: true, Lease: t.now.Add(in.Lease), Token: token}
	// Asking also shows this process to be using the ledger, which a copy must know even if another one sends.
	owner := t.Owner()
	if !in.Remote {
		try.Owner = owner
	}
	e.Tries = append(recent(e.Tries), try)
	t.PutEffect(*e)
}

// keptTries bounds the row of a call that is refused again and again.
const keptTries = 16

// recent copies the attempts, without old ones that are known not to have occurred.
func recent(tries []Try) []Try {
	kept := make([]Try, 0, min(len(tries), keptTries)+1)
	for i, try := range tries {
		if len(tries)-i < keptTries || try.Out || try.Shows != failure.EffectNotOccurred {
			kept = append(kept, try)
		}
	}
	return kept
}

// retract reports a grant, if it was saved after all, as never sent.
func (t *txn) retract(g grant) {
	e := t.found(t.Effect(g.effect))
	if e == nil {
		return
	}
	if i := slices.IndexFunc(e.Tries, func(try Try) bool { return try.Token == g.token && try.Out }); i >= 0 {
		t.report(e, i, &Evidence{
			Source: FromAttempt, Shows: failure.EffectNotOccurred,
			Note: "not sent: the ledger did not confirm the intent",
		})
	}
}
