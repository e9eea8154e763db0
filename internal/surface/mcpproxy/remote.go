package mcpproxy

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/pause"
)

// remote is a link to an HTTP server. For an HTTP client it uses that client's headers and session.
// For a stdio client it does what an HTTP client would: it makes the headers, and keeps the session.
type remote struct {
	p *Proxy
	// unprompted takes the messages of the session's own stream. It is nil if the clients speak HTTP.
	unprompted func(*message)

	ctx    context.Context
	hangUp context.CancelFunc
	busy   sync.WaitGroup

	mu               sync.Mutex
	session, version string
	setup            setup
	// turn is closed once the latest message that others must not overtake has been accepted.
	turn          chan struct{}
	stopListening context.CancelFunc
	closed        bool
	// renewing is held while an expired session is replaced.
	renewing sync.Mutex
}

// noticeLimit is how long the server has to accept a notification.
const noticeLimit = 10 * time.Second

func newRemote(p *Proxy, unprompted func(*message)) *remote {
	l := &remote{p: p, unprompted: unprompted, turn: make(chan struct{}), stopListening: func() {}}
	l.ctx, l.hangUp = context.WithCancel(context.Background())
	close(l.turn)
	return l
}

// inTurn runs work after the handshake so far. If it is part of the handshake, later work waits for it.
func (l *remote) inTurn(ctx context.Context, handshake bool, work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	turn, done := l.turn, func() {}
	if handshake {
		next := make(chan struct{})
		l.turn, done = next, func() { close(next) }
	}
	run := func() {
		defer done()
		select {
		case <-turn:
		case <-ctx.Done():
		}
		work()
	}
	if l.closed {
		go run()
	} else {
		l.busy.Go(run)
	}
}

func (l *remote) request(r *request) {
	var ctx context.Context
	ctx, r.hangUp = context.WithCancel(l.ctx)
	l.inTurn(ctx, r.method == methodInitialize, func() {
		defer r.hangUp()
		r.to.replied(l.exchange(ctx, r))
	})
}

// exchange sends a request. It sends it a second time only if the server turned
// it away for a fault that the proxy, as the HTTP client, has to mend.
func (l *remote) exchange(ctx context.Context, r *request) *reply {
	header := l.headerFor(ctx, r)
	got := l.post(ctx, header, r)
	switch session := header.Get(headerSession); {
	case r.header == nil && session != "" && got.status == http.StatusNotFound:
		if renewed := l.renew(ctx, session); !renewed {
			return got
		}
	case r.needsOwnHeaders() && r.method == methodCall && got.code() == codeHeaderMismatch:
		l.p.catalog.expire()
	default:
		return got
	}
	return l.post(ctx, l.headerFor(ctx, r), r)
}

func (l *remote) post(ctx context.Context, header http.Header, r *request) *reply {
	if r.header != nil || r.method == methodCall {
		return l.p.upstream.exchange(ctx, header, r, nil)
	}
	got := l.p.upstream.exchange(ctx, header, r, func(h http.Header) {
		if r.method == methodInitialize {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.session = h.Get(headerSession)
		}
	})
	if got.hasResult() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.setup.note(r.message)
		if r.method == methodInitialize {
			l.version = got.message.result().Get("protocolVersion").Str()
		}
	}
	return got
}

func (l *remote) headerFor(ctx context.Context, r *request) http.Header {
	h := l.header(r.message, r.header)
	if !r.isModern() || !r.needsOwnHeaders() {
		return h
	}
	var bindings []binding
	if r.method == methodCall {
		name := r.params.Get("name").Str()
		if !l.p.catalog.knows(name) {
			l.p.catalog.fetch(ctx, l, name, r.message, r.header)
		}
		bindings = l.p.catalog.tool(name).bindings
	}
	// Parameters that the proxy does not know are passed on, but only to the tool that they were meant for.
	if name, _ := subject(r.message); decodeHeader(h.Get(headerName)) != name {
		h.Del(headerName)
		for header := range h {
			if strings.HasPrefix(header, headerParam) {
				delete(h, header)
			}
		}
	}
	mirror(h, r.message, bindings)
	return h
}

// header returns the client's headers, or those of the session that the link keeps. m is nil for a GET or a DELETE.
func (l *remote) header(m *message, given http.Header) http.Header {
	if given != nil {
		return forwarded(given, l.p.options.ForwardAuthorization)
	}
	h := http.Header{"Accept": {typeEvents}, "User-Agent": {"setback-proxy"}}
	if m != nil {
		h["Accept"], h["Content-Type"] = []string{typeJSON + ", " + typeEvents}, []string{typeJSON}
		if m.method == methodInitialize || m.isModern() {
			return h
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != "" {
		h.Set(headerSession, l.session)
	}
	if l.version != "" {
		h.Set(headerVersion, encodeHeader(l.version))
	}
	return h
}

// renew replaces a session that the server has forgotten, and reports whether there is a new one.
func (l *remote) renew(ctx context.Context, expired string) bool {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	l.mu.Lock()
	current := l.session
	initialize, settings := l.setup.initialize, l.setup.settings()
	l.mu.Unlock()
	if current != expired || initialize == nil {
		return current != expired
	}
	l.p.log("the server has forgotten the session; starting another")
	for _, m := range append([]*message{initialize}, settings...) {
		if m.id == "" {
			l.notify(m, nil)
			continue
		}
		got := l.post(ctx, l.header(m, nil), &request{message: m.withID(l.p.newID()), to: callback(nil)})
		if m == initialize && !got.hasResult() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.session = expired
			return false
		}
	}
	return true
}

func (l *remote) tell(m *message, header http.Header) {
	if m.isReply() {
		// The server may be holding up its handshake for this.
		l.inTurn(cancelledContext, false, func() { l.notify(m, header) })
		return
	}
	l.inTurn(l.ctx, header == nil && m.method == methodInitialized, func() { l.notify(m, header) })
}

var cancelledContext = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (l *remote) notify(m *message, given http.Header) {
	ctx, cancel := context.WithTimeout(l.ctx, noticeLimit)
	defer cancel()
	header := l.header(m, given)
	if m.isModern() {
		mirror(header, m, nil)
	}
	response, _, err := l.p.upstream.do(ctx, http.MethodPost, header, m.text)
	if err != nil {
		if l.ctx.Err() == nil {
			l.p.log("could not pass on a notification or a reply: %v", err)
		}
		return
	}
	finish(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		l.p.log("the server refused a notification or a reply: HTTP %d", response.StatusCode)
	}
	if given == nil && m.method == methodInitialized {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.setup.note(m)
		l.stopListening()
		var listening context.Context
		listening, l.stopListening = context.WithCancel(l.ctx)
		if !l.closed {
			l.busy.Go(func() { l.listen(listening) })
		}
	}
}

// listen holds open the stream on which a legacy server speaks unprompted, if it offers one.
func (l *remote) listen(ctx context.Context) {
	const longestDelay = 30 * time.Second
	stream := events{frame: frame{limit: l.p.limits.message, spills: true}, retry: time.Second}
	for failures := 0; ; failures++ {
		header := l.header(nil, nil)
		if stream.lastID != "" {
			header.Set(headerResume, stream.lastID)
		}
		if response, _, err := l.p.upstream.do(ctx, http.MethodGet, header, ""); err == nil {
			if isEventStream(response) {
				failures = 0
				_ = stream.read(response.Body, func(m *message, err error) bool {
					if err != nil {
						l.p.log("dropped an event from the server: %v", err)
					} else if !m.isReply() {
						l.unprompted(m)
					}
					return true
				})
			} else if response.StatusCode < http.StatusInternalServerError {
				_ = response.Body.Close()
				return
			}
			_ = response.Body.Close()
		}
		if pause.For(ctx, min(max(stream.retry, 100*time.Millisecond)<<min(failures, 8), longestDelay)) != nil {
			return
		}
	}
}

// cancel hangs up on a modern request, which is how that is cancelled.
func (l *remote) cancel(r *request, notice *message) {
	switch {
	case notice == nil:
	case r.isModern():
		r.hangUp()
	default:
		l.tell(notice.with(r.id, "params", "requestId"), r.header)
	}
}

func (l *remote) forget(r *request) { r.hangUp() }

func (l *remote) close(ctx context.Context) {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.hangUp()
	l.busy.Wait()
	if header := l.header(nil, nil); header.Get(headerSession) != "" {
		ctx, cancel := context.WithTimeout(ctx, exitGrace)
		defer cancel()
		if response, _, err := l.p.upstream.do(ctx, http.MethodDelete, header, ""); err == nil {
			_ = response.Body.Close()
		}
	}
}
