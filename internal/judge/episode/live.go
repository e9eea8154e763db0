package episode

import (
	"slices"
	"time"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// What a live run asks of the tracker before it acts, and the events that only a live run writes.

// HasOpenEpisode reports whether any recent episode is open. If none is, a successful read changes nothing.
func (t *Tracker) HasOpenEpisode() bool { return len(t.recent)+len(t.required) > 0 }

// OpenEpisodes counts them all.
func (t *Tracker) OpenEpisodes() int { return t.open }

// Watched lists the recent open episodes, and those of required steps.
func (t *Tracker) Watched() []*Episode { return t.watching("") }

// HasRecovered reports whether the episode of a failed call has ended well.
func (t *Tracker) HasRecovered(eventID string) bool {
	e := t.byEventID[eventID]
	return e != nil && !e.Open()
}

// SetsTerms reports whether an answer could be barred now.
func (t *Tracker) SetsTerms() bool { return len(t.awaitingDisclosure) > 0 || len(t.Unpassed()) > 0 }

// Preview returns the move that sending a call would be in an episode.
func (t *Tracker) Preview(e *Episode, c *call.Call) contract.Move {
	excused := e.excused
	m := t.retryMove(e, c)
	e.excused, m.Directed = excused, e.directed()
	return m
}

// SituationAt returns where an episode stands at a time.
func (t *Tracker) SituationAt(e *Episode, at time.Time) contract.Situation {
	now := t.now
	now.at = at
	return t.situationAt(e, now)
}

// Unpassed lists the open episodes of required steps that no person has waved through.
func (t *Tracker) Unpassed() []*Episode {
	return slices.DeleteFunc(slices.Clone(t.required), (*Episode).wavedThrough)
}

// Unreported lists the recent open episodes of which nobody knows, or whose declared move has not been made.
func (t *Tracker) Unreported() []*Episode {
	return slices.DeleteFunc(slices.Clone(t.recent), func(e *Episode) bool { return e.situation.Told && e.declared == nil })
}

// Answering returns the moves that an answer would be, in the episodes that set terms on one.
func (t *Tracker) Answering(answer *trace.Event) (moves []Taken) {
	for _, e := range slices.Concat(t.Unpassed(), t.awaitingDisclosure) {
		moves = append(moves, Taken{Situation: t.situationAt(e, t.now), Move: t.answerMove(e, answer)})
	}
	return moves
}

// FallbackSiblings lists the open episodes of the other tools that were tried for the same step, earliest first.
func (e *Episode) FallbackSiblings() []*Episode {
	return slices.DeleteFunc(slices.Clone(e.siblings), func(sibling *Episode) bool { return !sibling.Open() })
}

// noteUndone takes the ledger's word that a write has been taken back.
func (t *Tracker) noteUndone(write string) {
	for _, made := range slices.Backward(t.Effects) {
		if sent := made.Call.Call; made.Stands() && sent.Name+":"+sent.ArgumentsHash == write {
			made.Undone = true
			return
		}
	}
}

func (t *Tracker) note(d *trace.Detail) {
	if d.Undoes != "" {
		t.noteUndone(d.Undoes)
	}
	if d.Renews && d.After == "" {
		t.renewRun()
	}
	if e := t.EpisodeOf(d.After); d.Renews && e != nil {
		for _, e := range append(e.FallbackSiblings(), e) {
			t.renew(e)
		}
	}
}

// renew gives an episode a new budget. What its attempts may have done stays as it is.
func (t *Tracker) renew(e *Episode) {
	t.flushDeclared(e)
	sit := &e.situation
	sit.Attempts, sit.UnchangedRetries = 0, 0
	sit.SameError, sit.SameStrategy = 0, 0
	sit.Tried, sit.DeclaredLimit = nil, 0
	sit.Spent, sit.Renewed = contract.Spent{}, true
	e.budgetFrom = moment{}
	e.sameErrors, e.sameStrategies = map[string]int{}, nil
}
