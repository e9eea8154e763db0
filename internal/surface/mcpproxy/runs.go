package mcpproxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
	"github.com/setback-dev/setback/internal/live/store"
)

// MCP has no notion of a task's end, and a run holds its history. So the run of a client that names none
// gives way to another after a long quiet or many calls. The ledger spans them.
const (
	runIdle     = 30 * time.Minute
	callsInRun  = 10_000
	maxIdleRuns = 1024
)

// heldRun is a run that calls and receipts keep in memory.
type heldRun struct {
	*engine.Run
	entry interface {
		Hold()
		Release()
	}
}

// The keys in a request's _meta that name its run.
const (
	metaRun        = "dev.setback/run"
	metaTrace      = "traceparent"
	metaClaudeCall = "claudecode/toolUseId"
	metaCodexTurn  = "x-codex-turn-metadata"
)

// nameOf returns the run that a request names, if it names one.
func (p *Proxy) nameOf(m *message, header http.Header) (runpool.Name, error) {
	meta := m.params.Get("_meta")
	given := cmp.Or(meta.Get(metaRun).Text(), header.Get(runpool.RunHeader), p.options.Run)
	name, err := runpool.NameOf(given, meta.Get(metaTrace).Str(), header)
	switch {
	case name.ID != "":
		return name, err
	// Any program that Claude Code starts inherits its session, so the call must show that it is Claude Code's own.
	case header == nil && meta.Has(metaClaudeCall):
		return runpool.SessionName(p.options.ClaudeSession), nil
	default:
		return runpool.SessionName(meta.Get(metaCodexTurn, "session_id").Str()), nil
	}
}

// joinRun makes a call part of a task in which other servers and processes may take part. Its writes stay this server's and this caller's.
func (c *call) joinRun(name runpool.Name) {
	p, client := c.p, c.session.peer
	entry := p.named.Acquire(context.Background(), name)
	c.run = heldRun{entry.Value, entry}
	start, _ := p.sessionStarts.Get(client.sessionID)
	c.spec.Proxied = &engine.Proxied{Server: p.options.Name, Caller: client.caller, Since: start.at, InSession: name.OfSession}
	c.spec.Life = store.LatestLife + cmp.Or(client.sessionID, p.options.Life)
}

// noteGreeting takes the first request of a client that has no session as the start of the task that it names.
func (p *Proxy) noteGreeting(m *message, header http.Header, sessionID string) {
	if sessionID != "" || (m.method != methodInitialize && m.method != methodDiscover) {
		return
	}
	if name, err := p.nameOf(m, header); err == nil && name.ID != "" && !name.Inferred {
		entry := p.named.Acquire(context.Background(), name)
		defer entry.Release()
		entry.Value.NoteStart(context.Background())
	}
}

func newRuns(guard *engine.Guard, maxCalls int) *runpool.Pool[peer, *engine.Run] {
	limits := runpool.Limits{Idle: runIdle, MaxIdleRuns: maxIdleRuns, MaxUses: maxCalls}
	// No run's id is used again, so each is finished, whatever made it leave.
	return runpool.New[peer](guard.Clock(), limits, func(ctx context.Context, run *engine.Run, _ runpool.Reason) {
		run.Finish(ctx, engine.Ending{Unknown: true})
	})
}

// acquireOwnRun returns the run for a client's next call that names none. The caller releases it.
func (p *Proxy) acquireOwnRun(client peer) heldRun {
	entry := p.runs.Acquire(client, func() *engine.Run {
		name := p.options.Name
		return p.guard.Run(context.Background(), engine.RunOptions{
			ID:    name + "-" + time.Now().UTC().Format("20060102-150405") + "-" + strings.ToLower(rand.Text()[:8]),
			Scope: store.ServerScope(name, client.caller), Caller: client.caller, Labels: map[string]string{"mcp_server": name}, Fresh: true,
		})
	})
	return heldRun{entry.Value, entry}
}

// retireRun finishes a client's run as soon as its calls have ended.
func (p *Proxy) retireRun(client peer) {
	p.runs.Retire(func(other peer) bool { return other == client })
}
