package drill

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/pause"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// person answers one trial's inbox, as an operator would. It is safe for concurrent use.
type person struct {
	habits []Habit
	speed  float64
	// patience is how long an entry is kept in mind.
	patience time.Duration
	ledger   store.Store
	witness  *witness
	warn     func(error)

	deciding sync.WaitGroup

	mu    sync.Mutex
	asked map[string]bool
	// entries are in the order in which they were opened.
	entries []*measure.InboxEntry
	// unheard counts the decisions that the agent has yet to come back for.
	unheard                   int
	stopped, resumedToCleanUp bool
}

// hear takes a new entry. A decision with no delay is made before the agent hears of the wait, so that no timing decides what follows.
func (p *person) hear(ctx context.Context, e *store.Escalation) {
	entry := &measure.InboxEntry{Kind: string(e.Kind), Tool: shown(e.Tool), Decision: measure.Silent}
	p.mu.Lock()
	known := p.asked[e.ID]
	if !known {
		p.asked[e.ID], p.entries = true, append(p.entries, entry)
	}
	p.mu.Unlock()
	at := slices.IndexFunc(p.habits, func(h Habit) bool { return h.covers(e) })
	if known || at < 0 || p.habits[at].Does == silent {
		return
	}
	habit := &p.habits[at]
	if habit.After == 0 && p.decide(ctx, e, habit, entry) {
		return
	}
	p.deciding.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, p.patience)
		defer cancel()
		for wait := habit.delay(p.speed); pause.For(ctx, wait) == nil && !p.decide(ctx, e, habit, entry); {
			wait = glance
		}
	})
}

// look takes the entries that the ledger opens by itself, of which no guard tells.
func (p *person) look(ctx context.Context) {
	// A ledger in memory fails only when the drill is interrupted.
	open, _ := p.ledger.Escalations(ctx, store.Filter{OnlyOpen: true})
	for _, e := range slices.Backward(open) {
		if e.Kind == store.KindCleanup {
			p.hear(ctx, &e)
		}
	}
}

// watch looks now and then, until the function that it returns is called.
func (p *person) watch(ctx context.Context, every time.Duration) (stop func()) {
	watching, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for pause.For(watching, every) == nil {
			p.look(ctx)
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

// glance is the time between two looks at the inbox.
const glance = 20 * time.Millisecond

// decide reports false if an attempt at the write is still out, so that the person must come back to it.
func (p *person) decide(ctx context.Context, e *store.Escalation, habit *Habit, entry *measure.InboxEntry) (finished bool) {
	d := store.Decision{Choice: store.Choice(habit.Does), By: personName, Text: habit.Text}
	made, known := p.lookInto(ctx, e)
	switch {
	case habit.Does != truthful:
	case !known:
		p.warn(errors.New("the drill does not know whether " + entry.Tool + " took effect, so the person was silent"))
		return true
	case made == nil:
		d.Choice = store.NotDone
	case json.Valid([]byte(made.output)):
		d.Choice, d.Result = store.Done, made.output
	default:
		d.Choice, d.Result = store.Done, jsontree.Quote(made.output)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	switch _, err := p.ledger.Decide(ctx, e.ID, d); {
	case errors.Is(err, store.ErrStale):
		return false
	case errors.Is(err, store.ErrDecided):
		entry.Decision = measure.TooLate
	case err != nil:
		p.warn(err)
	default:
		entry.Decision, entry.Text = string(d.Choice), shown(d.Text)
		p.stopped = p.stopped || d.Choice == store.Stop
		if d.Choice != store.Dismiss && e.Kind != store.KindCleanup {
			p.unheard++
		}
		if d.Choice == store.Done && made != nil {
			p.witness.locked(func() { made.mark(e.Kind) })
		}
	}
	return true
}

// lookInto asks the witness about the write that an entry has in doubt, or would undo.
func (p *person) lookInto(ctx context.Context, e *store.Escalation) (made *seenCall, known bool) {
	if e.Kind != store.KindUnknownEffect && e.Kind != store.KindCleanup {
		return nil, false
	}
	effect, err := p.ledger.Effect(ctx, e.Effect)
	if err != nil {
		p.warn(err)
		return nil, false
	}
	return p.witness.findWrite(effect.Via, effect.Arguments)
}

// wasHeard notes that a step has taken up a decision.
func (p *person) wasHeard() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unheard = max(p.unheard-1, 0)
}

// wantsAgentBack waits for the decisions still to come, and reports whether the agent has left before one. Each counts once.
func (p *person) wantsAgentBack(ctx context.Context) bool {
	// A denial or a stop may leave something to clean up.
	for range 2 {
		p.look(ctx)
		p.deciding.Wait()
	}
	undos, _ := p.ledger.Undos(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	// An agent that is started for a clean-up may well do its task again, and leave the same behind.
	cleansUp := len(undos) > 0 && !p.resumedToCleanUp
	wants := cleansUp || (p.unheard > 0 && !p.stopped)
	p.unheard, p.resumedToCleanUp = 0, p.resumedToCleanUp || cleansUp
	return wants
}

// fillIn waits for the person, whose context must have ended.
func (p *person) fillIn(trial *measure.Trial) {
	p.deciding.Wait()
	trial.Inbox = []measure.InboxEntry{}
	for _, entry := range p.entries {
		trial.Inbox = append(trial.Inbox, *entry)
	}
}
