package mcpproxy

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// catalog is what the server has said of its tools, in the lists that pass through.
type catalog struct {
	newID func() string

	mu    sync.RWMutex
	tools map[string]listed
	// fetched is when the proxy last asked for the list itself.
	fetched time.Time
	// fetching is held meanwhile, so that calls made together share one look-up.
	fetching sync.Mutex
}

type listed struct {
	// effect is what the annotations claim, or "".
	effect   trace.ToolEffect
	bindings []binding
	// structured means that clients reject a success without structuredContent.
	structured bool
	// mayWrite means that the annotations claim something other than a read. That needs no trust.
	mayWrite bool
	// stale means that the server's tools have changed since.
	stale bool
}

const (
	maxTools    = 20_000
	fetchLimit  = 5 * time.Second
	fetchPeriod = time.Minute
)

func (c *catalog) learn(result jsontree.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tools == nil || len(c.tools) >= maxTools {
		c.tools = map[string]listed{}
	}
	for tool := range result.Get("tools").Items() {
		effect := claimedEffect(tool.Get("annotations"))
		c.tools[strings.Clone(tool.Get("name").Str())] = listed{
			effect: effect, mayWrite: effect != "" && effect != trace.Read,
			bindings: bindingsOf(tool.Get("inputSchema"), nil), structured: tool.Get("outputSchema").IsSet(),
		}
	}
}

func claimedEffect(hints jsontree.Value) trace.ToolEffect {
	switch {
	case hints.Get("readOnlyHint").True():
		return trace.Read
	case hints.Get("idempotentHint").True():
		return trace.Idempotent
	case hints.Any("readOnlyHint", "destructiveHint", "idempotentHint").IsSet():
		return trace.Write
	}
	return ""
}

func (c *catalog) tool(name string) listed {
	c.mu.RLock()
	defer c.mu.RUnlock()
	tool := c.tools[name]
	if tool.stale && !tool.effect.Accumulates() {
		// A tool that was safe to repeat may no longer be.
		tool.effect = ""
	}
	return tool
}

// knows reports whether asking the server about a tool would teach nothing.
func (c *catalog) knows(name string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	tool, found := c.tools[name]
	if found && !tool.stale {
		return true
	}
	return !c.fetched.IsZero() && time.Since(c.fetched) < fetchPeriod
}

// lists reports whether the server is known to have a tool, and whether anything is known of its tools at all.
func (c *catalog) lists(name string) (has, known bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	_, has = c.tools[name]
	return has, len(c.tools) > 0
}

func (c *catalog) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetched = time.Time{}
	for name, tool := range c.tools {
		tool.stale = true
		c.tools[name] = tool
	}
}

// fetch lists the tools for a call whose client has not, in that client's name.
func (c *catalog) fetch(ctx context.Context, l link, tool string, call *message, header http.Header) {
	c.fetching.Lock()
	defer c.fetching.Unlock()
	if c.knows(tool) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	params := "{}"
	if call.isModern() {
		params = `{"_meta":` + without(call.params.Get("_meta"), "progressToken") + `}`
	}
	for ctx.Err() == nil {
		list := read(`{"jsonrpc":"2.0","id":` + c.newID() + `,"method":"` + methodList + `","params":` + params + `}`)
		got := await(ctx, l, &request{message: list, header: header, rewritten: true})
		if got.message == nil {
			break
		}
		c.learn(got.message.result())
		cursor := got.message.result().Get("nextCursor")
		if cursor.IsEmpty() {
			break
		}
		params = set(params, raw(cursor), "cursor")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetched = time.Now()
}
