package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/testing/transcript"
	"github.com/setback-dev/setback/internal/testing/wire"
)

// player takes a task through its lives.
type player struct {
	*world
	drive  driver
	ledger store.Backend
	// latest is the last life's process.
	latest *process
	// memo and run count the rewordings and the starts over.
	memo, run int
	// questions has the order about which each escalation was first given to a caller.
	questions map[string]int
	// tapped has the connections, in the order in which they were made.
	tapped []*tappedConn
}

// call is one call of the task's, as a driver gets it. Its step is "" if it has no id.
type call struct {
	arguments
	tool, step string
	nth        int
	began      time.Time
}

func (c call) encoded() []byte { return must(json.Marshal(c.arguments)) }

func (w write) times() int {
	if w.Twice {
		return 2
	}
	return 1
}

func play(t *testing.T, on surface, s schedule) (verdict result) {
	synctest.Test(t, func(*testing.T) {
		w := &world{schedule: s, traits: on.traits, began: time.Now(), orders: make([]order, len(s.Writes)), keys: map[[2]string]payment{}}
		w.seen = map[string]int{}
		pl := &player{world: w, drive: on.drive, ledger: store.NewMemoryBackend(nil), questions: map[string]int{}}
		var calm life
		for _, l := range s.Lives {
			pl.live(l)
			calm = life{Identity: l.Identity, Ignored: l.Ignored, Pattern: l.Pattern}
		}
		// The first of these settles what it can, and puts the rest to a person.
		calm.PersonLooks, calm.Downtime = true, time.Minute
		time.Sleep(calm.Downtime)
		pl.live(calm)
		pl.live(calm)
		w.judgeEnd()
		verdict = w.result
		if transcript.Wanted() {
			verdict.transcript = pl.transcript()
		}
	})
	return verdict
}

func (pl *player) live(l life) {
	if l.Rewords {
		pl.memo++
	}
	if pl.memo > 0 {
		l.Ignored = strings.Trim(l.Ignored+",memo", ",")
	}
	if l.StartsOver {
		pl.run++
	}
	if pl.run > 0 {
		l.Identity = cmp.Or(l.Identity, "order")
	}
	p := &process{player: pl, life: l, number: 1, runID: fmt.Sprint("task-", pl.run), contract: contractText(pl.Tool, l), told: pl.toldBefore(l)}
	if pl.latest != nil {
		p.number += pl.latest.number
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	pl.latest = p
	p.locked(func() { p.note("life %d", p.number) })
	pl.drive(p)
	p.cancel()
	time.Sleep(l.Downtime)
	if l.PersonLooks {
		pl.answerQuestions()
	}
}

// toldBefore is what a new life remembers as done. A program remembers nothing, and is run again from its start.
func (pl *player) toldBefore(l life) map[int]bool {
	if pl.agent && pl.latest != nil && !l.StartsOver {
		return pl.latest.told
	}
	return map[int]bool{}
}

// task makes each write through a driver's function. It gives up on one after the life's repeats, and goes on to the next.
func (p *process) task(do func(call) wire.Answer) {
	for i, w := range p.Writes {
		c := call{tool: primary, arguments: arguments{Order: i, Line: 1, Amount: 25, Memo: fmt.Sprint("wording ", p.memo), Signature: "Ann"}}
		if p.CallsFallback && p.Tool.HasFallback {
			c.tool = fallback
		}
		for c.nth = 1; c.nth <= w.times() && !p.told[i]; c.nth++ {
			if w.Named {
				c.step = fmt.Sprintf("pay-%d.%d", i, c.nth)
			}
			if !p.insist(c, do) {
				break
			}
			p.told[i] = c.nth == w.times()
		}
	}
}

func (p *process) insist(c call, do func(call) wire.Answer) (done bool) {
	for try := 0; try <= p.Repeats && !done && p.ctx.Err() == nil; try++ {
		if try > 0 {
			time.Sleep(p.Pause)
		}
		c.began = time.Now()
		p.locked(func() {
			p.calling, p.requestsOfCall = c, 0
			p.orders[c.Order].asked = max(p.orders[c.Order].asked, c.nth)
			p.note("calls %s for order %d, payment %d", c.tool, c.Order, c.nth)
		})
		answer := do(c)
		p.locked(func() { done = p.hear(c, answer) })
	}
	return done
}

// hear takes an answer, unless the process has died before it.
func (p *process) hear(c call, a wire.Answer) (done bool) {
	if p.ctx.Err() != nil {
		return false
	}
	if f := a.Failure; f == nil {
		p.note("  is told: %s", a.Text)
	} else {
		p.note("  is told %s: %s", f.Record.Effect, f)
		if _, known := p.questions[f.Escalation]; !known {
			p.questions[f.Escalation] = c.Order
		}
	}
	p.judgeAnswer(c, a)
	return a.TookEffect()
}

// answerQuestions is a person who waits for slow work to end, looks at the tool's books, and tells the truth.
func (pl *player) answerQuestions() {
	time.Sleep(slowWork)
	ctx, inbox := context.Background(), store.New(pl.ledger)
	for _, e := range must(inbox.Escalations(ctx, store.Filter{OnlyOpen: true})) {
		pl.forbid(e.Kind == store.KindContradiction, "a contradiction was reported, though everyone told the truth")
		about := arguments{Order: pl.questions[e.ID]}
		// The gateway records no arguments.
		_ = json.Unmarshal([]byte(e.Brief.Arguments), &about)
		if _, told := pl.questions[e.ID]; !told || e.Kind != store.KindUnknownEffect {
			continue
		}
		o, choice := &pl.orders[about.Order], store.NotDone
		if len(o.payments) == o.asked {
			choice = store.Done
		}
		// The inbox takes no decision while a dead process's lease runs.
		if _, err := inbox.Decide(ctx, e.ID, store.Decision{Choice: choice, By: "operator"}); err != nil {
			pl.note("a person is turned away: %v", err)
			continue
		}
		pl.note("a person says of order %d: %s", about.Order, choice)
		pl.seen["person says "+string(choice)]++
		o.doubts = nil
	}
}
