package store

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// search looks for the effect that an intent is about, by the rules that Intent lists.
type search struct {
	*txn
	in *Intent
	// tools has the intent's tool and those that share its action.
	tools []string
	// spares did not occur, and can take the next attempt. The first is best.
	spares []*EffectRow
	// first is the run's first equal write, and last the one that this life of the run had last. Either may be nil.
	first, last *EffectRow
	// settled is the latest equal call that the caller may see and that holds nothing up, or nil.
	settled *EffectRow
	// undone is the effect that the intent would take back, or nil.
	undone *EffectRow
}

// match is an effect, or nil.
type match struct {
	*EffectRow
	// heldByOtherCall means that it holds the intent up without being known to be the same action.
	heldByOtherCall bool
}

// blocksNothing reports that an effect does not stand in the way of an attempt.
func blocksNothing(e *EffectRow) bool { return e == nil || e.State == failure.EffectNotOccurred }

func (s *search) find(own *EffectRow) match {
	if own != nil && own.UndoState == Undone {
		own = nil
	}
	if !blocksNothing(own) {
		return match{EffectRow: own}
	}
	s.spare(own)
	for _, rule := range []func() match{s.inRerun, s.identified, s.repeated, s.holdingTool} {
		if m := rule(); m.EffectRow != nil {
			return m
		}
	}
	// Other steps may be bound to a spare, and late evidence may come for it, so it keeps its action and identity.
	for _, e := range s.spares {
		if slices.Contains(s.tools, e.Tool) && s.in.maySee(e) && s.in.hasIdentityOf(e) {
			return match{EffectRow: e}
		}
	}
	return match{}
}

func (s *search) spare(e *EffectRow) {
	if e != nil {
		s.spares = append(s.spares, e)
	}
}

// inRerun returns the equal write of an earlier life that follows the one which this life had last.
func (s *search) inRerun() match {
	e := cmp.Or(s.last, s.first)
	// A step with an id finds its own write by that, so one that gets here is another action than the last.
	if s.last != nil && (e.Standing() == Closed || s.in.Step != "") {
		e = s.nextInSeries()
	}
	if blocksNothing(e) {
		s.spare(e)
		return match{}
	}
	return match{EffectRow: e}
}

func (s *search) findPlaceInSeries() {
	if !s.in.keepsPlaceInSeries() {
		return
	}
	if run, _ := s.Run(s.in.Run); s.in.InSession && len(run.Halts) == 0 {
		return
	}
	s.first = s.nextInSeries()
	if s.first != nil && !s.mayBeUnseenRerun() {
		s.last = s.lastInSeries()
	}
}

func (s *search) lastInSeries() (last *EffectRow) {
	for _, tool := range s.tools {
		if e := s.found(s.Bound(s.in.Run, s.placeStep(tool))); e != nil && (last == nil || e.Compare(last) > 0) {
			last = e
		}
	}
	return last
}

// mayBeUnseenRerun reports whether the caller could have started its task again with nothing to show it, not even a new session.
func (s *search) mayBeUnseenRerun() bool {
	if !s.in.OwnTask || s.in.Life != LatestLife {
		return false
	}
	run, _ := s.Run(s.in.Run)
	return !run.Announced
}

func (s *search) nextInSeries() (next *EffectRow) {
	for _, tool := range s.tools {
		name := seriesName(tool, &s.in.Action, s.in.Equal, s.in.Fingerprint)
		if e := s.found(s.NextNamed(name, s.last)); e != nil && (next == nil || e.Compare(next) < 0) {
			next = e
		}
	}
	return next
}

// identified prefers doubt to success, and the same call to another.
func (s *search) identified() (best match) {
	in := s.in
	if in.Identity == "" {
		return best
	}
	for _, e := range s.named(s.tools, identityName, append([]string{in.Identity}, in.Vaguer...)...) {
		heldByItsOwnWindow := e.Identity != "" && s.inWindow(e, e.Window)
		switch {
		case blocksNothing(e):
			s.spare(e)
		case e.Unfinished():
			return match{EffectRow: e}
		// What was done before a write cannot have taken it back.
		case s.undone != nil && e.Settled.Before(s.undone.Created):
		case !heldByItsOwnWindow && !s.inWindow(e, in.Window):
		case best.EffectRow == nil, in.maySee(e) && in.IsRepeatOf(&e.Action):
			best.EffectRow = e
		}
	}
	return best
}

// repeated returns the effect of an equal call that this one would repeat. Doubt about one outweighs the success of another.
func (s *search) repeated() (done match) {
	in := s.in
	if in.Repeatable {
		return done
	}
	for _, e := range s.named(s.tools, callName, in.Fingerprint) {
		inOwnScope := in.Scope == e.Scope && in.maySee(e)
		switch {
		case !in.IsRepeatOf(&e.Action):
		case e.Standing() != Outstanding:
			if in.maySee(e) {
				s.settled = e
			}
			if inOwnScope && blocksNothing(e) && in.Step == "" {
				s.spare(e)
			}
		case inOwnScope && in.isApartFrom(e):
		case !inOwnScope && !s.reachesOtherScopes(e):
		case e.Unfinished():
			return match{EffectRow: e, heldByOtherCall: !inOwnScope}
		case done.EffectRow == nil, inOwnScope && done.heldByOtherCall:
			done = match{EffectRow: e, heldByOtherCall: !inOwnScope}
		}
	}
	return done
}

// isApartFrom reports whether the caller has made it plain that an equal call in its own scope is another action.
func (in *Intent) isApartFrom(e *EffectRow) bool {
	if e.State.Unsettled() {
		return false
	}
	if e.Run != in.Run {
		inNamedRun := e.Parent != ""
		return in.OwnTask && inNamedRun
	}
	bothNamed := in.Distinct && in.Step != "" && e.Step != ""
	return bothNamed || (in.Alongside && e.State == Pending)
}

// reachesOtherScopes reports whether an outstanding effect holds up an equal call from another run, caller or server.
func (s *search) reachesOtherScopes(e *EffectRow) bool {
	// To give two runs different ids is to say that they are different tasks.
	bothNamed := s.in.Scope.isNamedRun() && e.Scope.isNamedRun()
	bothProxied := s.in.isProxiedLike(e)
	switch {
	case bothNamed, s.in.Arguments == "":
		return false
	case e.State.Unsettled():
		return true
	case e.State == Pending:
		return bothProxied
	}
	told, wasTold := e.Told[s.in.audience()]
	lapsed := wasTold && s.now.Sub(told) >= s.in.Cooldown
	return !lapsed && (bothProxied || e.SettledBy != FromAttempt)
}

// isProxiedLike reports whether both came through a proxy. All that tells such calls apart is an address and a credential, and either can change.
func (in *Intent) isProxiedLike(e *EffectRow) bool { return !in.Scope.isRun() && !e.Scope.isRun() }

// holdingTool returns any effect in doubt that keeps an exclusive tool from being called at all.
func (s *search) holdingTool() match {
	in := s.in
	if !in.Exclusive {
		return match{}
	}
	for _, tool := range s.tools {
		for _, e := range s.Unfinished(tool) {
			s.refresh(&e)
			sameUser := in.isCallerOf(&e) && (in.Scope == e.Scope || in.isProxiedLike(&e))
			if sameUser && e.State.Unsettled() {
				return match{EffectRow: &e, heldByOtherCall: true}
			}
		}
	}
	return match{}
}

// IsRepeatOf reports whether a stored action is an equal call, by today's contract or by the one that it was made under.
func (in *Intent) IsRepeatOf(e *Action) bool {
	sameTool := e.Tool == in.Tool || (in.SharesAction != nil && in.SharesAction(e.Tool))
	return sameTool && (e.Fingerprint == in.Fingerprint || e.hash(in.Equal) == in.Fingerprint)
}

func (in *Intent) hasIdentityOf(e *EffectRow) bool {
	return in.Identity == "" || e.Identity == in.Identity || e.hash(in.Identifying) == in.Identity
}

func (a *Action) hash(view contract.View) string {
	if arguments := a.namedArguments(); arguments.Exists() {
		return view.Hash(arguments)
	}
	return ""
}

func (a *Action) namedArguments() jsontree.Value {
	return jsontree.Parse(cmp.Or(a.Renamed, a.Arguments))
}

func (in *Intent) isCallerOf(e *EffectRow) bool { return e.Caller.Admits(in.Caller) }

// maySee reports whether an effect's arguments and result may be given to the intent's caller.
func (in *Intent) maySee(e *EffectRow) bool {
	return in.isCallerOf(e) && (in.Scope == e.Scope || (in.Scope.isRun() && e.Scope.isRun()))
}

// audience is equal for the intents that may see the same effects.
func (in *Intent) audience() string {
	if in.Scope.isRun() {
		return string(in.Caller)
	}
	return string(in.Scope)
}

// noteTold notes when a caller first heard of an effect that is not its own.
func (t *txn) noteTold(e *EffectRow, audience string) {
	const most = 64
	if _, known := e.Told[audience]; known {
		return
	}
	told := map[string]time.Time{audience: t.now}
	for other, at := range e.Told {
		if len(told) < most {
			told[other] = at
		}
	}
	e.Told = told
	t.PutEffect(*e)
}

// keepsPlaceInSeries reports whether the intent is one of a series of equal writes, which a rerun replays in turn.
func (in *Intent) keepsPlaceInSeries() bool {
	return in.Life != "" && in.Arguments != "" && in.inSeries()
}

// placeStep is the step under which a life keeps its place in a series. No caller can name a step so.
func (s *search) placeStep(tool string) string {
	in, life := s.in, s.in.Life
	if strings.HasPrefix(life, LatestLife) {
		run, _ := s.Run(in.Run)
		life = LatestLife + strconv.FormatInt(run.Restarts, 10) + life[len(LatestLife):]
	}
	return strings.Join([]string{"%", life, in.Parent, tool, in.Fingerprint}, "\x00")
}

// Compare orders effects by age.
func (e *EffectRow) Compare(other *EffectRow) int {
	return cmp.Or(e.Created.Compare(other.Created), cmp.Compare(e.Seq, other.Seq))
}
