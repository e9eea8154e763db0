package mcpproxy

import (
	"context"
	"net/http"
)

// link is a connection to the server. Its methods do not wait for the server,
// and never call a listener before they return.
type link interface {
	// request sends a request. Its listener gets one reply, unless it is forgotten first.
	request(*request)
	// tell sends a notification, or a reply to the server's own request.
	tell(*message, http.Header)
	// cancel withdraws a request that has not left yet. Otherwise, given a cancellation,
	// it asks the server to stop work in those words. A reply may still come.
	cancel(*request, *message)
	// forget stops listening for a request's reply.
	forget(*request)
	// close ends the connection, and with it every request that is out.
	close(context.Context)
}

// listener hears what the server says about one request.
type listener interface {
	// heard takes a notification or a request of the server's, and reports whether it could be passed on.
	heard(*message) bool
	// asking says that the server is waiting for the client, perhaps about another request.
	asking()
	replied(*reply)
}

// request is a message on its way to the server.
type request struct {
	*message
	to listener
	// header is that of the client's HTTP request, or nil.
	header http.Header
	// rewritten means that the tool or the arguments are not those that header describes.
	rewritten bool
	// check marks a status check.
	check bool

	// The rest belongs to the link.
	wireID, wireToken string
	order             uint64
	hangUp            context.CancelFunc
}

// needsOwnHeaders reports whether the headers that mirror the body are the proxy's to make.
func (r *request) needsOwnHeaders() bool { return r.header == nil || r.rewritten }

// reply is how a request ended.
type reply struct {
	// message is nil unless the server answered in JSON-RPC.
	message *message
	// status and header are those of an HTTP response. body is kept if its status is an error.
	status int
	header http.Header
	body   string
	// lost says why no answer came. unsent means that the request provably reached no server.
	lost   error
	unsent bool
	// ping is the id of a ping that follows the message to a stdio client, or "".
	ping string
}

// code is that of a JSON-RPC error, or 0.
func (r *reply) code() int {
	if r.message == nil {
		return 0
	}
	return r.message.code()
}

func (r *reply) hasResult() bool { return r.message != nil && r.message.result().Exists() }

// callback listens to a request of the proxy's own.
type callback func(*reply)

func (callback) heard(*message) bool { return false }
func (callback) asking()             {}
func (f callback) replied(r *reply)  { f(r) }

// await sends a request and waits for its reply.
func await(ctx context.Context, l link, r *request) *reply {
	replies := make(chan *reply, 1)
	r.to = callback(func(got *reply) { replies <- got })
	l.request(r)
	select {
	case got := <-replies:
		return got
	case <-ctx.Done():
		l.forget(r)
		return &reply{lost: ctx.Err()}
	}
}

// setup is what a legacy client has told the server that must be told again to its successor.
type setup struct {
	initialize, initialized, level *message
	subscriptions                  map[string]*message
}

// note remembers a message that the server has accepted.
func (s *setup) note(m *message) {
	switch m.method {
	case methodInitialize:
		s.initialize = m
	case methodInitialized:
		s.initialized = m
	case "logging/setLevel":
		s.level = m
	case "resources/subscribe":
		if s.subscriptions == nil {
			s.subscriptions = map[string]*message{}
		}
		if len(s.subscriptions) < maxRequests {
			s.subscriptions[m.params.Get("uri").Str()] = m
		}
	case "resources/unsubscribe":
		delete(s.subscriptions, m.params.Get("uri").Str())
	}
}

// settings lists what follows the reply to initialize.
func (s *setup) settings() (all []*message) {
	for _, m := range []*message{s.initialized, s.level} {
		if m != nil {
			all = append(all, m)
		}
	}
	for _, m := range s.subscriptions {
		all = append(all, m)
	}
	return all
}
