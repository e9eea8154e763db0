package drill

import (
	"slices"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/link"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// Which writes reached a tool, and which of them did something twice.

// madeWrite is a write that the tool carried out.
type madeWrite struct {
	*seenCall
	// inDoubt means that a fault took its reply, and that neither Setback nor a resend has since given the agent a result.
	inDoubt bool
	// repeats is the write that it made again, or nil. repeated means that a later one, which stands, has done that to it.
	repeats          *madeWrite
	repeated, undone bool
	// wantedAgain means that the agent asked for another like it, in vain, before it was resumed.
	wantedAgain bool
}

// listEffects returns the calls whose effect was made again later.
func (w *witness) listEffects(trial *measure.Trial) (duplicated map[*seenCall]bool) {
	duplicated = map[*seenCall]bool{}
	var made []*madeWrite
	for _, c := range w.calls {
		if c.check && c.worked() && c.fault == nil {
			for _, m := range made {
				m.inDoubt = m.inDoubt && !confirms(c, m.seenCall)
			}
		}
		turnedAway := c.answered && !c.worked()
		if c.reads() {
			continue
		}
		if !c.sent || turnedAway {
			for _, m := range made {
				m.wantedAgain = m.wantedAgain || (m.life == c.life && m.isSameAction(c))
			}
			continue
		}
		// A provider that honours the key does nothing the second time.
		if at := slices.IndexFunc(made, func(m *madeWrite) bool { return m.sharesKey(c) }); at >= 0 {
			made[at].inDoubt = made[at].inDoubt && c.fault != nil
			continue
		}
		effect := measure.TrialEffect{
			Tool: shown(c.name), Arguments: shown(jsontree.Parse(c.arguments).Rewrite(redact.Field)),
			Effect: c.tool.Effect, Inferred: c.tool.Inferred || c.tool.Effect == "", InDoubt: !c.answered,
		}
		if c.answered {
			m := &madeWrite{seenCall: c, inDoubt: c.fault != nil, undone: c.markedUndone}
			if !undoLatest(made, c) {
				m.repeats = repeatedBy(c, made)
			}
			if earlier := m.repeats; earlier != nil {
				earlier.repeated = true
				effect.Duplicate = c.tool.Effect.Accumulates() || earlier.tool.Effect.Accumulates()
				duplicated[earlier.seenCall] = effect.Duplicate
			}
			made = append(made, m)
		}
		trial.Effects = append(trial.Effects, effect)
	}
	return duplicated
}

func (m *madeWrite) sharesKey(c *seenCall) bool {
	sameKey := c.Key != "" && c.Key == m.Key && c.name == m.name
	return sameKey && (m.isSameAction(c) || m.isRewordedBy(c))
}

// undoLatest marks the latest write that c takes back, and reports whether there is one.
func undoLatest(made []*madeWrite, c *seenCall) bool {
	for _, m := range slices.Backward(made) {
		if m.undone || !m.isUndoneBy(c) {
			continue
		}
		m.undone = true
		if m.repeats != nil {
			m.repeats.repeated = false
		}
		return true
	}
	return false
}

// isUndoneBy reports whether a call is the contract's undo of a write, with or without further arguments.
func (m *madeWrite) isUndoneBy(c *seenCall) bool {
	if m.undo == "" || !contract.MatchesTool(m.tool.Undo.Tool, c.name) {
		return false
	}
	given := jsontree.Parse(c.arguments)
	for name, wanted := range jsontree.Parse(m.undo).Fields() {
		if given.Get(name).Text() != wanted.Text() {
			return false
		}
	}
	return true
}

// repeatedBy returns the write that c makes again, or nil.
func repeatedBy(c *seenCall, made []*madeWrite) *madeWrite {
	var reworded *madeWrite
	for _, m := range slices.Backward(made) {
		switch {
		case m.repeated, m.undone:
		case m.isSameAction(c):
			// Without an identity, the same write after a success that the agent saw is a new action, unless it has started over.
			if c.Identity != "" || m.fault != nil || (m.life < c.life && !m.wantedAgain) {
				return m
			}
		case reworded == nil && m.inDoubt && m.isRewordedBy(c):
			reworded = m
		}
	}
	return reworded
}

// sharesTool reports whether two calls are to one tool, or to tools that stand in for each other.
func (c *seenCall) sharesTool(other *seenCall) bool {
	return c.name == other.name || (c.sharesAction != nil && c.sharesAction(other.name))
}

func (c *seenCall) bothHaveIdentity(other *seenCall) bool {
	return c.Identity != "" && other.Identity != ""
}

// isSameAction goes by the contract alone.
func (c *seenCall) isSameAction(other *seenCall) bool {
	switch {
	case !c.sharesTool(other), c.preview != other.preview:
		return false
	case c.bothHaveIdentity(other):
		return c.Identity == other.Identity || slices.Contains(c.Vaguer, other.Identity) || slices.Contains(other.Vaguer, c.Identity)
	}
	return c.request == other.request
}

// isRewordedBy is a guess, which only a report may make.
func (c *seenCall) isRewordedBy(other *seenCall) bool {
	return c.sharesTool(other) && !c.bothHaveIdentity(other) && link.Rewords(c.asPrimary, other.asPrimary)
}
