package mcpproxy

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
	"github.com/setback-dev/setback/internal/live/store"
)

// MCP has no notion of a task's end, and a run holds its history. So a client's run
// gives way to another after a long quiet or many calls. The ledger spans them.
const (
	runIdle     = 30 * time.Minute
	callsInRun  = 10_000
	maxIdleRuns = 1024
)

// pooledRun is a client's run, which calls and receipts keep from being finished.
type pooledRun = runpool.Entry[peer, *engine.Run]

func newRuns(guard *engine.Guard, maxCalls int) *runpool.Pool[peer, *engine.Run] {
	limits := runpool.Limits{Idle: runIdle, MaxIdleRuns: maxIdleRuns, MaxUses: maxCalls}
	// No run's id is used again, so each is finished, whatever made it leave.
	return runpool.New[peer](guard.Clock(), limits, func(ctx context.Context, run *engine.Run, _ runpool.Reason) {
		run.Finish(ctx, engine.Ending{Unknown: true})
	})
}

// acquireRun returns the run for a client's next call. The caller releases it.
func (p *Proxy) acquireRun(client peer) *pooledRun {
	return p.runs.Acquire(client, func() *engine.Run {
		name := p.options.Name
		return p.guard.Run(context.Background(), engine.RunOptions{
			ID:    name + "-" + time.Now().UTC().Format("20060102-150405") + "-" + strings.ToLower(rand.Text()[:8]),
			Scope: store.ServerScope(name, client.caller), Caller: client.caller, Labels: map[string]string{"mcp_server": name}, Fresh: true,
		})
	})
}

// retireRun finishes a client's run as soon as its calls have ended.
func (p *Proxy) retireRun(client peer) {
	p.runs.Retire(func(other peer) bool { return other == client })
}
