package mcpproxy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/store"
)

// client is where the messages about one request go.
type client interface {
	// notify reports whether the message could be passed on.
	notify(*message) bool
	// answer ends the request with a reply that has a message. sent, if not nil, learns whether it was written.
	answer(r *reply, sent func(bool))
	// abandon ends a cancelled request, which gets no answer.
	abandon()
}

// peer tells clients apart, as far as the proxy can.
type peer struct {
	// sessionID is "" for HTTP clients that have none.
	sessionID string
	// caller is a hash of the credential that is passed on, or "".
	caller store.Caller
}

// callerOf stands for a credential. Ledgers store it, so it cannot take setbackhttp's form: earlier writes would pass for another caller's.
func callerOf(credential string) store.Caller {
	sum := sha256.Sum256([]byte(credential))
	return store.Caller(hex.EncodeToString(sum[:12]))
}

// session joins one client, or all that have no session, to a link.
type session struct {
	p *Proxy
	peer
	link link
}

// sessionStart is what is remembered of a session, whoever hosts it.
type sessionStart struct {
	at     time.Time
	habits habits
	// showsForms means that the client can put a question to its user.
	showsForms bool
}

func (p *Proxy) noteInitialize(sessionID string, m *message) {
	if sessionID != "" {
		p.sessionStarts.Add(sessionID, sessionStart{
			at: p.guard.Clock().Now(), habits: habitsOf(m.params.Get("clientInfo")), showsForms: showsForms(m.params.Get("capabilities")),
		})
	}
}

type requestKey struct {
	peer
	id string
}

// exchange is a client's request, until it is answered or cancelled.
type exchange struct {
	*message
	session *session
	header  http.Header
	client  client
	owner   owner
}

// owner is what deals with an exchange. Each method does nothing once the exchange has ended.
type owner interface {
	// cancelled takes the client's cancellation.
	cancelled(*exchange, *message)
	// deserted says that the client can no longer be answered, though it has cancelled nothing.
	deserted(*exchange)
}

// receive deals with a client's message. It returns the exchange if the message is a request that is now under way.
func (s *session) receive(m *message, header http.Header, to client) *exchange {
	if !m.isRequest() {
		if taken := s.takeOwn(m); !taken {
			s.link.tell(m, header)
		}
		return nil
	}
	if err := s.p.admit(1, len(m.text)); err != nil {
		to.answer(&reply{message: errorReply(m.id, codeOverload, err.Error()), status: http.StatusServiceUnavailable, header: http.Header{"Retry-After": {"1"}}}, nil)
		return nil
	}
	if m.method == methodInitialize {
		s.p.noteInitialize(s.sessionID, m)
	}
	s.p.noteGreeting(m, header, s.sessionID)
	ex := &exchange{message: m, session: s, header: header, client: to}
	if m.method == methodCall {
		s.p.startCall(ex)
	} else {
		r := &relayed{ex: ex}
		r.request = request{message: m, header: header, to: r}
		r.mu.Lock()
		defer r.mu.Unlock()
		ex.open(r)
		s.link.request(&r.request)
	}
	return ex
}

// takeOwn deals with a notification or a reply that is for the proxy and not the server, and reports whether it was one.
func (s *session) takeOwn(m *message) bool {
	if m.method == methodCancelled {
		return s.cancel(m)
	}
	return s.takeAnswer(m) || s.takePong(m)
}

// cancel reports whether the notice was about a request that the proxy knows.
func (s *session) cancel(notice *message) bool {
	key := requestKey{s.peer, sameID(raw(notice.params.Get("requestId")))}
	s.p.mu.Lock()
	ex := s.p.open[key]
	s.p.mu.Unlock()
	if ex != nil {
		ex.owner.cancelled(ex, notice)
	}
	// The answer may have crossed with the notice, and then the client ignores it.
	justAnswered := s.p.receipts.revoke(key)
	return justAnswered || ex != nil
}

// takePong reports whether a client's message answers the ping behind a result. Even an error shows that the client has read so far.
func (s *session) takePong(m *message) bool {
	if !m.isReply() || !strings.HasPrefix(m.id, s.p.idPrefix+pingMark) {
		return false
	}
	s.p.receipts.acknowledge(m.id)
	return true
}

// end closes the link, and ends what the session has left.
func (s *session) end(ctx context.Context) {
	own := func(c *call) bool { return c.session == s }
	for _, c := range s.p.callsWhere(own) {
		c.sessionEnding.Store(true)
	}
	s.link.close(ctx)
	s.p.endCalls(own)
	s.p.retireRun(s.peer)
}

func (ex *exchange) key() requestKey { return requestKey{ex.session.peer, sameID(ex.id)} }

func (ex *exchange) open(o owner) {
	ex.owner = o
	// Without a session an id does not say whose request is meant.
	if ex.session.sessionID != "" {
		p := ex.session.p
		p.mu.Lock()
		defer p.mu.Unlock()
		p.open[ex.key()] = ex
	}
}

func (ex *exchange) close() {
	p := ex.session.p
	p.leave(1, len(ex.text))
	if key := ex.key(); key.sessionID != "" {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.open[key] == ex {
			delete(p.open, key)
		}
	}
}

// relayed is a request other than tools/call.
type relayed struct {
	request request
	ex      *exchange

	mu    sync.Mutex
	ended bool
}

// end reports whether the exchange was still open.
func (r *relayed) end() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return false
	}
	r.ended = true
	r.ex.close()
	return true
}

func (r *relayed) asking() {}

func (r *relayed) heard(m *message) bool {
	r.ex.session.p.overhear(r.ex.session.peer, nil, m)
	return r.ex.client.notify(m)
}

func (r *relayed) replied(got *reply) {
	if r.end() {
		if got.message != nil {
			r.ex.session.p.overhear(r.ex.session.peer, r.ex.message, got.message)
		}
		r.ex.client.answer(r.ex.session.p.asAnswer(got, r.ex.id), nil)
	}
}

func (r *relayed) cancelled(ex *exchange, notice *message) {
	if r.end() {
		ex.session.link.cancel(&r.request, notice)
		ex.session.link.forget(&r.request)
		ex.client.abandon()
	}
}

func (r *relayed) deserted(ex *exchange) {
	if r.end() {
		ex.session.link.forget(&r.request)
		ex.client.abandon()
	}
}

// asAnswer returns a reply as it came or, if the server said nothing in JSON-RPC, with an error that says why.
func (p *Proxy) asAnswer(got *reply, id string) *reply {
	answer := *got
	if got.message != nil {
		answer.message = got.message.withID(id)
	} else {
		answer.message = errorReply(id, codeNoReply, p.trouble(got))
	}
	return &answer
}

// trouble says why a reply has no message.
func (p *Proxy) trouble(got *reply) string {
	if got.lost != nil {
		return redact.Secrets(p.conceal(got.lost.Error(), ""))
	}
	text := fmt.Sprintf("the server answered HTTP %d %s: %s", got.status, http.StatusText(got.status), redact.Excerpt(p.conceal(got.body, ""), 2000))
	return strings.TrimSuffix(text, ": ")
}

// overhear learns from a server's message on its way to the client. asked is the request that it answers, or nil.
func (p *Proxy) overhear(from peer, asked, m *message) {
	switch method := cmp.Or(asked, m).method; method {
	case methodList:
		p.catalog.learn(m.result())
	case methodToolsChanged:
		p.catalog.expire()
	case "tasks/get", "tasks/result", "tasks/cancel":
		if asked != nil {
			p.taskNews(from, asked.params.Get("taskId").Str(), method, m)
		}
	case "notifications/tasks", "notifications/tasks/status":
		p.taskNews(from, m.params.Get("taskId").Str(), method, m)
	}
}
