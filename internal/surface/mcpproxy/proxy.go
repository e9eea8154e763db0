// Package mcpproxy stands between an MCP client and its server. It relays JSON-RPC as it comes, over
// stdio or Streamable HTTP on either side, and makes each tools/call a step of the engine. It holds no policy.
//
// A front (stdio.go, http.go) hands a client's messages to a session, which sends them down a link
// (local.go, remote.go). A tools/call becomes a call, a state machine with no goroutine of its own:
// the goroutine that brings an event takes the call as far as it can go.
package mcpproxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
)

// Options says which server to stand in front of, and how. Set Start or Upstream.
type Options struct {
	// Name is the server's. Calls to servers of one name count as repeats of each other, across restarts.
	Name string
	// Run is the run of calls that name none. Left "", that is their trace or agent's session, or else their MCP session.
	Run string
	// ClaudeSession is the session of the Claude Code that started the proxy, if one did.
	ClaudeSession string
	// Life, if set, names this try at the task for clients that have no session.
	Life string

	// Start starts a stdio server: one for each client session, and again after a crash.
	Start func() (*Process, error)
	// Upstream is an HTTP server's endpoint. Header is added to every request, and Transport may be nil.
	Upstream  *url.URL
	Header    http.Header
	Transport http.RoundTripper
	// ForwardAuthorization passes on an HTTP client's Authorization header.
	ForwardAuthorization bool

	// Token, if set, is the bearer token that HTTP clients must present.
	Token string
	// AnyHost accepts HTTP requests that are addressed to other names than loopback's.
	AnyHost bool

	// Observe records calls, and changes nothing.
	Observe bool
	// TrustAnnotations takes the server's word on tools that the contract does not describe.
	TrustAnnotations bool
	// Timeout is how long a call may go without a reply or progress. With 0 it depends on whether the tool is described.
	Timeout time.Duration
	// ApprovalWait is how long a call is held for an approval before it is answered as waiting.
	ApprovalWait time.Duration

	// Intercept, if set, stands between each attempt and the server.
	Intercept Intercept
	// Secrets are kept out of traces and logs, wherever they turn up.
	Secrets []string
	// Log takes one masked, plain line at a time, from any goroutine. It may be nil.
	Log func(line string)
}

// Limits on what the proxy holds.
const (
	maxMessage  = 64 << 20
	maxBulk     = 1 << 30
	maxBuffered = 1 << 30
	maxRequests = 4096
	maxSessions = 64
)

// limits is a field so that tests can reach them cheaply.
type limits struct{ message, buffered, requests, sessions int }

// Proxy serves any number of clients. It is safe for concurrent use.
type Proxy struct {
	guard    *engine.Guard
	options  Options
	limits   limits
	gate     httpkit.Gate
	upstream *upstream

	// idPrefix opens the JSON of every id that the proxy makes up.
	idPrefix string
	ids      atomic.Uint64
	// requests and buffered count what has been admitted and not yet answered.
	requests, buffered atomic.Int64
	// timing means that timeSlowAttempts is due to run.
	timing atomic.Bool

	catalog  catalog
	runs     *runpool.Pool[peer, *engine.Run]
	named    *runpool.Named
	undoRuns *runpool.Pool[string, *engine.Run]
	// sessionStarts has how each recent session began.
	sessionStarts *lru.Cache[string, sessionStart]
	// clientLeft means that the one client on standard streams has gone.
	clientLeft atomic.Bool
	receipts   receipts
	parked     parking
	questions  questions
	web        web

	// closing is done once Close has been called.
	closing context.Context
	close   context.CancelFunc

	mu sync.Mutex
	// open holds the requests that a client could cancel by id.
	open map[requestKey]*exchange
	// calls holds those that have not ended, whether or not a client waits for them.
	calls map[*call]struct{}
	// deserted has those of them whose clients left while an attempt was out.
	deserted map[*call]struct{}
}

// New returns a proxy whose calls are steps of the guard.
func New(guard *engine.Guard, options Options) (*Proxy, error) {
	if (options.Start == nil) == (options.Upstream == nil) {
		return nil, errors.New("a proxy needs either a server to start or an upstream URL")
	}
	options.Name = cmp.Or(options.Name, "mcp")
	p := &Proxy{
		guard: guard, options: options, gate: httpkit.Gate{Token: options.Token}, runs: newRuns(guard, callsInRun),
		limits:   limits{maxMessage, maxBuffered, maxRequests, maxSessions},
		idPrefix: `"setback-` + strings.ToLower(rand.Text()[:8]) + "-",
		open:     map[requestKey]*exchange{}, calls: map[*call]struct{}{}, deserted: map[*call]struct{}{},
	}
	p.named, p.undoRuns = runpool.NewNamed(guard), newUndoRuns(guard)
	// No size above 0 is an error.
	p.sessionStarts, _ = lru.New[string, sessionStart](maxRequests)
	p.closing, p.close = context.WithCancel(context.Background())
	p.catalog.newID = p.newID
	p.web.p = p
	if options.AnyHost {
		p.gate.Hosts = httpkit.AnyHost
	}
	if options.Upstream != nil {
		p.upstream = &upstream{url: options.Upstream, header: options.Header, transport: options.Transport, limits: &p.limits, log: p.log}
		if options.Transport == nil {
			p.upstream.transport = newTransport()
		}
	}
	return p, nil
}

// Close ends the HTTP sessions and their servers, and finishes the runs. A call that is
// still out has an unknown outcome. Once ctx is done, servers get no more time to end.
func (p *Proxy) Close(ctx context.Context) {
	p.close()
	p.web.close(ctx)
	p.endCalls(func(*call) bool { return true })
	p.receipts.confirmAll()
	p.runs.Retire(func(peer) bool { return true })
	p.runs.Close()
	p.undoRuns.Close()
	p.named.Close(p.clientLeft.Load())
	if p.upstream != nil && p.options.Transport == nil {
		p.upstream.transport.(*http.Transport).CloseIdleConnections()
	}
}

func (p *Proxy) callsWhere(chosen func(*call) bool) (calls []*call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.calls {
		if chosen(c) {
			calls = append(calls, c)
		}
	}
	return calls
}

func (p *Proxy) endCalls(chosen func(*call) bool) {
	for _, c := range p.callsWhere(chosen) {
		c.terminate()
	}
}

// hasDeserted reports whether a call to a tool is still under way though its client has gone. It needs the lock.
func (p *Proxy) hasDeserted(tool string) bool {
	for c := range p.deserted {
		if c.spec.Tool == tool {
			return true
		}
	}
	return false
}

// newID returns the JSON of a request id or a progress token that no peer uses.
func (p *Proxy) newID() string { return p.markedID("") }

// markedID returns one by which the reply can be told from others.
func (p *Proxy) markedID(mark string) string {
	return p.idPrefix + mark + strconv.FormatUint(p.ids.Add(1), 10) + `"`
}

func (p *Proxy) isOwnID(id string) bool { return strings.HasPrefix(id, p.idPrefix) }

// admit counts a request and its bytes against the limits, until leave is called with the same numbers.
func (p *Proxy) admit(requests, size int) error {
	count, bytes := p.requests.Add(int64(requests)), p.buffered.Add(int64(size))
	switch {
	case requests > 0 && count > int64(p.limits.requests):
		p.leave(requests, size)
		return fmt.Errorf("too many requests in flight (the limit is %d): try again shortly", p.limits.requests)
	case bytes > int64(p.limits.buffered):
		p.leave(requests, size)
		return fmt.Errorf("too much is buffered (the limit is %g MiB): try again shortly", float64(p.limits.buffered)/(1<<20))
	}
	return nil
}

func (p *Proxy) leave(requests, size int) {
	p.requests.Add(-int64(requests))
	p.buffered.Add(-int64(size))
}

func (p *Proxy) log(format string, args ...any) {
	if p.options.Log != nil {
		p.options.Log(redact.Plain(redact.Secrets(p.conceal(fmt.Sprintf(format, args...), ""))))
	}
}

// conceal masks the configured secrets, and the credential in a client's Authorization header.
func (p *Proxy) conceal(text, authorization string) string {
	// A shorter one is likely to be an ordinary word.
	const shortest = 8
	mask := func(secret string) {
		if len(secret) >= shortest {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	for _, secret := range p.options.Secrets {
		mask(secret)
	}
	mask(authorization[strings.LastIndexByte(authorization, ' ')+1:])
	return text
}
