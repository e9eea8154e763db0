package mcpproxy

import (
	"context"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
	"github.com/setback-dev/setback/internal/live/store"
)

// The proxy has no session of its own with the server, so an approved undo goes out in a client's, ahead of that client's call.

// cleanupWait is the longest that a client's call waits for undos. One that is out by then runs on.
const cleanupWait = 10 * time.Second

func newUndoRuns(guard *engine.Guard) *runpool.Pool[string, *engine.Run] {
	return runpool.New[string](guard.Clock(), runpool.Limits{Idle: runIdle}, func(ctx context.Context, run *engine.Run, _ runpool.Reason) {
		run.Finish(ctx, engine.Ending{})
	})
}

// undosFor lists those that a client's session may turn out to be able to make.
func (p *Proxy) undosFor(client peer) (undos []engine.Undo) {
	if p.options.Observe {
		return nil
	}
	for _, undo := range p.guard.UndosIfDue(context.Background(), client.caller) {
		mayHaveTool := !p.catalog.knows(undo.Step.Tool) || p.canUndo(client, &undo.Write)
		if undo.Write.Caller == client.caller && mayHaveTool {
			undos = append(undos, undo)
		}
	}
	return undos
}

// canUndo keeps an undo from a server that only looks like the write's own, as a sandbox does.
func (p *Proxy) canUndo(client peer, write *store.Effect) bool {
	hasUndo, toolsAreKnown := p.catalog.lists(write.Undo.Tool)
	if write.Scope == store.ServerScope(p.options.Name, client.caller) {
		return hasUndo || !toolsAreKnown
	}
	hasWrite, _ := p.catalog.lists(write.Via)
	return hasUndo && !hasWrite
}

func (p *Proxy) cleanUp(ctx context.Context, beside *exchange, undos []engine.Undo) {
	ctx, cancel := context.WithTimeout(ctx, cleanupWait)
	defer cancel()
	for i := range undos {
		undo := &undos[i]
		p.catalog.fetch(ctx, beside.session.link, undo.Step.Tool, beside.message, beside.header)
		if ctx.Err() != nil || !p.canUndo(beside.session.peer, &undo.Write) {
			continue
		}
		select {
		case <-p.startUndo(ctx, beside, undo):
		case <-ctx.Done():
		}
	}
}

// startUndo makes a call of the proxy's own. The channel is closed once it has been answered.
func (p *Proxy) startUndo(ctx context.Context, beside *exchange, undo *engine.Undo) <-chan struct{} {
	params := `{"name":` + jsontree.Quote(undo.Step.Tool) + `}`
	if beside.isModern() {
		params = set(params, without(beside.params.Get("_meta"), "progressToken", metaRun), "_meta")
	}
	m := read(`{"jsonrpc":"2.0","id":` + p.newID() + `,"method":"` + methodCall + `","params":` + params + `}`)
	answered := make(ownClient)
	if err := p.admit(1, len(m.text)); err != nil {
		close(answered)
		return answered
	}
	entry := p.undoRuns.Acquire(undo.Run.ID, func() *engine.Run { return p.guard.Run(ctx, undo.Run) })
	// It is finished as soon as the call has ended.
	entry.Retire()

	ex := &exchange{message: m, session: beside.session, header: beside.header, client: answered}
	c := newCall(ex, undo.Step)
	c.run = heldRun{entry.Value, entry}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open(ex)
	c.describe()
	return answered
}

// ownClient stands where a client would, for a call whose result is in the ledger.
type ownClient chan struct{}

func (ownClient) notify(*message) bool { return false }
func (c ownClient) abandon()           { close(c) }

func (c ownClient) answer(_ *reply, sent func(bool)) {
	if sent != nil {
		sent(true)
	}
	close(c)
}
