package mcpproxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/httpkit"
)

// Intercept stands between an attempt and the server, where a drill injects its faults. It sees every tools/call
// that is about to reach the server, enforced or observed: first attempts, retries, fallbacks and status checks.
// It may call forward once, to send the call and wait for the reply, or not at all. It may block, as a slow
// server would, and must return once ctx is done: by then nobody waits for the reply. Calls are concurrent.
type Intercept func(ctx context.Context, call ToolCall, forward func() Reply) Reply

// ToolCall is what the server would be sent.
type ToolCall struct {
	Tool string
	// Arguments is JSON, with the idempotency key if there is one.
	Arguments string
	// Check marks the proxy's own status check, and Continuation a client's answer to the server's request for input.
	Check, Continuation bool
}

// Reply is what the proxy takes the server to have answered. The zero Reply is a connection that broke.
type Reply struct {
	// Result or Error is the JSON of that member of a JSON-RPC reply.
	Result, Error string
	// Status, if it is an error's, makes this an HTTP response with Body.
	Status     int
	Body       string
	RetryAfter time.Duration

	original *reply
}

// TextReply returns a tool's result with one text.
func TextReply(text string, isError bool) Reply {
	result := `{"content":[` + textBlock(text) + `]}`
	if isError {
		result = set(result, "true", "isError")
	}
	return Reply{Result: result}
}

// Failed reports whether the reply is an error of any kind, or is missing.
func (r Reply) Failed() bool {
	return outcomeOf("", r.reply(read(`{"id":0}`))).Failed
}

func exported(got *reply) Reply {
	r := Reply{Body: got.body, RetryAfter: httpkit.RetryAfter(got.header, time.Now()), original: got}
	if got.status >= http.StatusMultipleChoices {
		r.Status = got.status
	}
	if got.message != nil {
		r.Result, r.Error = raw(got.message.result()), raw(got.message.fault())
	}
	return r
}

func (r Reply) reply(to *message) *reply {
	if r.original != nil && r == exported(r.original) {
		return r.original
	}
	got := &reply{status: r.Status, body: r.Body, header: http.Header{}}
	if r.RetryAfter > 0 {
		got.header.Set("Retry-After", strconv.FormatFloat(r.RetryAfter.Seconds(), 'f', -1, 64))
	}
	switch {
	case r.Result != "":
		got.message, got.lost = parse(`{"jsonrpc":"2.0","id":` + to.id + `,"result":` + inEra(r.Result, to) + `}`)
	case r.Error != "":
		got.message, got.lost = parse(`{"jsonrpc":"2.0","id":` + to.id + `,"error":` + r.Error + `}`)
	case r.Status < http.StatusMultipleChoices:
		got.lost = errors.New("the connection to the server was reset before it replied")
	}
	return got
}

// interceptor is a link with an Intercept in front of it.
type interceptor struct {
	link
	intercept Intercept

	mu      sync.Mutex
	flights map[*request]*flight
	busy    sync.WaitGroup
}

// flight is an intercepted call.
type flight struct {
	listener
	end     context.CancelFunc
	replies chan *reply
	// sent is the request that was forwarded, or nil.
	sent *request
}

func (f *flight) replied(got *reply) { f.replies <- got }

func (p *Proxy) intercepted(l link) link {
	if p.options.Intercept == nil {
		return l
	}
	return &interceptor{link: l, intercept: p.options.Intercept, flights: map[*request]*flight{}}
}

func (l *interceptor) request(r *request) {
	if r.method != methodCall {
		l.link.request(r)
		return
	}
	ctx, end := context.WithCancel(context.Background())
	f := &flight{listener: r.to, end: end, replies: make(chan *reply, 1)}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flights[r] = f
	l.busy.Go(func() {
		defer end()
		call := ToolCall{
			Tool: r.params.Get("name").Str(), Arguments: cmp.Or(raw(r.params.Get("arguments")), "{}"),
			Check: r.check, Continuation: isContinuation(r.message),
		}
		got := l.intercept(ctx, call, sync.OnceValue(func() Reply { return exported(l.forward(ctx, r, f)) }))
		l.mu.Lock()
		delete(l.flights, r)
		l.mu.Unlock()
		r.to.replied(got.reply(r.message))
	})
}

func (l *interceptor) forward(ctx context.Context, r *request, f *flight) *reply {
	if ctx.Err() != nil {
		return &reply{lost: errClosed, unsent: true}
	}
	l.mu.Lock()
	f.sent = &request{message: r.message, to: f, header: r.header, rewritten: r.rewritten}
	l.link.request(f.sent)
	l.mu.Unlock()
	select {
	case got := <-f.replies:
		return got
	case <-ctx.Done():
		l.link.forget(f.sent)
		return &reply{lost: errClosed}
	}
}

func (l *interceptor) cancel(r *request, notice *message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.method != methodCall {
		l.link.cancel(r, notice)
	} else if f := l.flights[r]; f != nil && f.sent != nil {
		l.link.cancel(f.sent, notice)
	}
}

func (l *interceptor) forget(r *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.method != methodCall {
		l.link.forget(r)
	} else if f := l.flights[r]; f != nil {
		f.end()
	}
}

func (l *interceptor) close(ctx context.Context) {
	l.link.close(ctx)
	l.mu.Lock()
	for _, f := range l.flights {
		f.end()
	}
	l.mu.Unlock()
	l.busy.Wait()
}
