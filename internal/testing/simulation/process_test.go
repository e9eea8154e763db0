package simulation

import (
	"context"
	"math/rand/v2"
	"strconv"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

// process is one life of Setback and its caller. Once it has died its code runs on, but reaches neither the tool nor the ledger.
type process struct {
	*player
	life
	number          int
	guards          uint64
	runID, contract string
	// ctx ends with the process.
	ctx    context.Context
	cancel context.CancelFunc

	// calling is the latest call.
	calling        call
	requestsOfCall int
	// told has the orders that the caller knows to be paid.
	told map[int]bool
}

func (p *process) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *process) die() {
	p.cancel()
	p.note("  the process dies")
	p.seen["death"]++
	p.judgeDeath()
}

// jitter differs for each guard, which also makes its events' ids from it.
func (p *process) jitter() func() float64 {
	p.guards++
	return rand.New(rand.NewPCG(uint64(p.number), p.guards)).Float64
}

// engineGuard and libraryGuard drop the errors of a dead process's ledger.
func (p *process) engineGuard() *engine.Guard {
	return engine.New(engine.Options{Contract: engineContract(p.contract), Store: store.New(connection{p}), Rand: p.jitter(), OnError: func(error) {}})
}

func (p *process) libraryGuard() *setback.Guard {
	ledger := (*setback.Ledger)(store.NewHandle(store.New(connection{p})))
	return must(setback.New(setback.Options{Contract: libraryContract(p.contract), Ledger: ledger, Rand: p.jitter(), OnError: func(error) {}}))
}

// connection is a process's way to the ledger that all lives share.
type connection struct{ *process }

func (connection) Close() error { return nil }

func (c connection) View(ctx context.Context, read func(store.Rows)) error {
	if c.ctx.Err() != nil {
		return store.ErrClosed
	}
	return c.ledger.View(ctx, func(r store.Rows) { read(ownedRows{r, c.process}) })
}

func (c connection) Update(ctx context.Context, change func(store.Rows)) error {
	if !c.survivesMoment() {
		return store.ErrClosed
	}
	err := c.ledger.Update(ctx, func(r store.Rows) { change(ownedRows{r, c.process}) })
	c.survivesMoment()
	return err
}

func (p *process) survivesMoment() bool {
	p.locked(func() {
		p.DiesAt--
		if p.DiesAt == 0 && p.ctx.Err() == nil {
			p.die()
		}
	})
	return p.ctx.Err() == nil
}

type ownedRows struct {
	store.Rows
	p *process
}

func (r ownedRows) Owner() string {
	if !r.p.SeesDeaths {
		return ""
	}
	return strconv.Itoa(r.p.number)
}

// Dead holds for every other process, since lives do not overlap.
func (r ownedRows) Dead(owner string) bool { return owner != r.Owner() }
