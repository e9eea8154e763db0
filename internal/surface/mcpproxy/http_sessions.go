package mcpproxy

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// sessionIdle is how long a server is kept for an HTTP client that has gone quiet.
const sessionIdle = 30 * time.Minute

// web holds the links of HTTP clients. A stdio server knows one legacy session, so each gets a
// server of its own. Modern requests say all that there is to know, and share one.
type web struct {
	p *Proxy

	mu sync.Mutex
	// sessions is keyed by id, and holds the shared one under "".
	sessions map[string]*hosted
	link     link
	ending   sync.WaitGroup
}

// hosted is a session with a server that the proxy has started.
type hosted struct {
	session
	// users counts its HTTP requests. It is guarded by the web's lock, as are used and idle.
	users int
	used  time.Time
	idle  *time.Timer

	mu sync.Mutex
	// listening is the client's own stream, or nil. unheard waits for one.
	listening *stream
	unheard   []*message
}

func (web *web) remote() link {
	web.mu.Lock()
	defer web.mu.Unlock()
	if web.link == nil {
		web.link = web.p.intercepted(newRemote(web.p, nil))
	}
	return web.link
}

func (web *web) serveLocal(w http.ResponseWriter, r *http.Request, m *message) {
	id, version := r.Header.Get(headerSession), r.Header.Get(headerVersion)
	modernHeaders := version >= firstModern && id == ""
	var requestID string
	if m != nil {
		requestID = m.id
	}
	starts := true
	switch {
	case m != nil && m.method == methodInitialize && m.isRequest():
		id = rand.Text()
	case m != nil && (m.isModern() || modernHeaders):
		if code, problem := web.p.checkModern(r.Header, m); problem != "" {
			refuse(w, http.StatusBadRequest, requestID, code, problem)
			return
		}
		id = ""
	case id == "" && m == nil:
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, "", codeInvalidRequest, "without a session, the endpoint takes only POST")
		return
	case id == "":
		refuse(w, http.StatusBadRequest, requestID, codeInvalidRequest, "send initialize first, and then the Mcp-Session-Id of its response")
		return
	case version != "" && !isRevision(version):
		refuse(w, http.StatusBadRequest, requestID, codeInvalidRequest, "MCP-Protocol-Version is not a protocol revision")
		return
	default:
		starts = false
	}
	h, err := web.acquire(id, starts)
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, requestID, codeOverload, err.Error())
		return
	}
	if h == nil {
		refuse(w, http.StatusNotFound, requestID, codeInvalidRequest, "the session has ended: send initialize again")
		return
	}
	defer web.release(h)
	switch out := (&response{w: w, r: r}); {
	case r.Method == http.MethodDelete:
		web.end(h)
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodGet:
		h.listen(out)
	case starts && id != "":
		web.initialize(h, m, out)
	default:
		out.status = statusFor(m)
		converse(&h.session, m, r.Header, out)
	}
}

func isRevision(version string) bool {
	_, err := time.Parse(time.DateOnly, version)
	return err == nil
}

// checkModern does for a stdio server what an HTTP one does for itself. It returns an error's code and text, or "".
func (p *Proxy) checkModern(h http.Header, m *message) (int, string) {
	switch {
	case m.isBatch() || m.isReply():
		return codeInvalidRequest, "this revision takes one request or notification at a time"
	case !m.isRequest():
		return 0, ""
	case m.version() == "":
		return codeInvalidParams, "params._meta needs " + metaVersion
	case m.method == methodCall:
		return codeHeaderMismatch, mismatch(h, m, p.catalog.tool(m.params.Get("name").Str()).bindings)
	}
	return codeHeaderMismatch, mismatch(h, m, nil)
}

// initialize starts a session, which lasts only if the server accepts it.
func (web *web) initialize(h *hosted, m *message, out *response) {
	out.w.Header().Set(headerSession, h.sessionID)
	refused := false
	out.status = func(answer *message) int {
		refused = answer.code() != 0
		if refused {
			out.w.Header().Del(headerSession)
		}
		return statusFor(m)(answer)
	}
	converse(&h.session, m, nil, out)
	if refused || !out.answered {
		web.end(h)
	}
}

// acquire returns a session, which it may start, or nil if there is none. The caller releases it.
func (web *web) acquire(id string, starts bool) (*hosted, error) {
	web.mu.Lock()
	defer web.mu.Unlock()
	h := web.sessions[id]
	if h == nil {
		if !starts || web.p.closing.Err() != nil {
			return nil, nil
		}
		if web.isFull() {
			web.evict()
		}
		if web.isFull() {
			return nil, fmt.Errorf("too many sessions in use (the limit is %d): try again shortly", web.p.limits.sessions)
		}
		h = web.start(id)
	}
	h.users++
	return h, nil
}

func (web *web) isFull() bool { return len(web.sessions) >= web.p.limits.sessions }

func (web *web) start(id string) *hosted {
	h := &hosted{session: session{p: web.p, peer: peer{sessionID: id}}}
	h.link = web.p.intercepted(newLocal(web.p, id == "", h.unprompted))
	h.idle = time.AfterFunc(sessionIdle, func() {
		web.mu.Lock()
		defer web.mu.Unlock()
		if h.isUnused() {
			web.drop(context.Background(), h)
		} else {
			h.idle.Reset(sessionIdle)
		}
	})
	if web.sessions == nil {
		web.sessions = map[string]*hosted{}
	}
	web.sessions[id] = h
	return h
}

func (web *web) release(h *hosted) {
	web.mu.Lock()
	defer web.mu.Unlock()
	h.users--
	h.used = time.Now()
	if web.sessions[h.sessionID] == h {
		h.idle.Reset(sessionIdle)
	}
}

// evict ends the session that has been unused the longest, if there is one. Many clients never say goodbye.
func (web *web) evict() {
	var stalest *hosted
	for _, h := range web.sessions {
		staler := stalest == nil || h.used.Before(stalest.used)
		if staler && h.isUnused() {
			stalest = h
		}
	}
	if stalest != nil {
		web.drop(context.Background(), stalest)
	}
}

// isUnused reports whether a session has no HTTP request and no call under way. It needs the web's lock.
func (h *hosted) isUnused() bool {
	return h.users == 0 && !h.p.hasCalls(&h.session)
}

func (p *Proxy) hasCalls(s *session) bool {
	return len(p.callsWhere(func(c *call) bool { return c.session == s })) > 0
}

func (web *web) end(h *hosted) {
	web.mu.Lock()
	defer web.mu.Unlock()
	web.drop(context.Background(), h)
}

func (web *web) drop(ctx context.Context, h *hosted) {
	if web.sessions[h.sessionID] != h {
		return
	}
	delete(web.sessions, h.sessionID)
	h.idle.Stop()
	web.ending.Go(func() {
		h.attach(nil)
		h.drain(ctx)
		h.end(ctx)
	})
}

func (web *web) close(ctx context.Context) {
	web.mu.Lock()
	for _, h := range web.sessions {
		web.drop(ctx, h)
	}
	remote := web.link
	web.mu.Unlock()
	if remote != nil {
		drain(ctx, func() bool { return web.p.requests.Load() > 0 })
		remote.close(ctx)
	}
	web.ending.Wait()
}

// unprompted finds a stream for a message that names no request. News of
// changes belongs on the client's own stream; the rest is likely about a call.
func (h *hosted) unprompted(m *message, latest listener) {
	h.p.overhear(h.peer, nil, m)
	news := strings.HasSuffix(m.method, "/list_changed") || m.method == "notifications/resources/updated"
	shared := h.sessionID == ""
	h.mu.Lock()
	listening := h.listening
	h.mu.Unlock()
	switch {
	case m.isReply():
		h.p.log("the server reports an error about no request: %.200s", m.fault().Get("message").Str())
	case shared:
		if latest != nil && m.method == "notifications/message" {
			latest.heard(m)
		}
	case latest == nil, news && listening != nil:
		h.notify(m)
	default:
		if passed := latest.heard(m); !passed {
			h.notify(m)
		}
	}
}

// notify sends a message on the client's own stream, or keeps it until there is one.
func (h *hosted) notify(m *message) {
	const mostUnheard = 256
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listening != nil && h.listening.notify(m) {
		return
	}
	excess := max(len(h.unheard)+1-mostUnheard, 0)
	h.unheard = append(slices.Delete(h.unheard, 0, excess), m)
}

// attach makes a stream, or none, the client's own. An earlier one is ended: its client has reconnected.
func (h *hosted) attach(s *stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listening != nil {
		h.listening.abandon()
	}
	h.listening = s
	if s != nil {
		for _, m := range h.unheard {
			s.notify(m)
		}
	}
	h.unheard = nil
}

func (h *hosted) listen(out *response) {
	if !out.begin() {
		refuse(out.w, http.StatusNotAcceptable, "", codeInvalidRequest, "Accept must list text/event-stream")
		return
	}
	s := newStream()
	h.attach(s)
	defer context.AfterFunc(h.p.closing, s.abandon)()
	_ = http.NewResponseController(out.w).Flush()
	out.serve(s)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listening == s {
		h.listening = nil
	}
}
