package mcpproxy

import (
	"fmt"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
)

// receive takes a line of the server's output to whoever it is for.
func (l *local) receive(m *message, err error) {
	switch {
	case err != nil:
		l.garbled(asInvalid(err))
	case m.isBatch():
		parts, problems := m.parts()
		for _, part := range parts {
			l.receive(part, nil)
		}
		for _, problem := range problems {
			l.receive(nil, problem)
		}
	case m.bulk == nil && !m.root.Has("jsonrpc"):
		// A line of a structured log can have an id, and a method or an error.
		l.garbled(&invalid{reason: "not JSON-RPC: " + redact.Excerpt(m.text, 160)})
	case m.isReply() && m.id != "":
		l.answered(m)
	default:
		l.told(m)
	}
}

// garbled drops a line that is no message. If it was meant as a reply, its request does not wait for another.
func (l *local) garbled(problem *invalid) {
	l.p.log("dropped a line of the server's output: %s", problem.reason)
	if r := l.take(problem.id, problem.isReply); r != nil {
		r.to.replied(&reply{lost: fmt.Errorf("the server's reply could not be read (%w)", problem)})
	}
}

func (l *local) take(id string, isReply bool) *request {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.pending[sameID(id)]; isReply && r != nil {
		l.remove(r)
		return r
	}
	return nil
}

func (l *local) answered(m *message) {
	r := l.take(m.id, true)
	if r == nil {
		if !l.p.isOwnID(m.id) {
			l.p.log("dropped a reply to no request that is out: id %s", redact.Excerpt(m.id, 80))
		}
		return
	}
	if r.method != methodCall && m.result().Exists() {
		l.mu.Lock()
		l.setup.note(r.message)
		l.mu.Unlock()
	}
	if r.wireID != r.id {
		m = m.withID(r.id)
		if m.result().Get("_meta", metaSubscription).Exists() {
			m = m.with(r.id, "result", "_meta", metaSubscription)
		}
	}
	r.to.replied(&reply{message: m})
}

// told routes a notification or a request of the server's.
func (l *local) told(m *message) {
	l.mu.Lock()
	var about *request
	var waiting []*request
	switch subscription, cancelled := m.params.Get("_meta", metaSubscription), m.params.Get("requestId"); {
	case m.isRequest():
		m = l.ask(m)
		for _, r := range l.pending {
			if m.method != "ping" {
				waiting = append(waiting, r)
			}
		}
	case m.method == methodProgress:
		token := raw(m.params.Get("progressToken"))
		about = l.tokens[sameID(token)]
		if about != nil && about.wireToken != about.progressToken() {
			m = m.with(about.progressToken(), "params", "progressToken")
		} else if about == nil && l.p.isOwnID(token) {
			m = nil
		}
	case subscription.IsSet():
		about = l.pending[sameID(raw(subscription))]
		if about != nil && about.wireID != about.id {
			m = m.with(about.id, "params", "_meta", metaSubscription)
		} else if about == nil && l.shared {
			m = nil
		}
	case m.method == methodCancelled:
		for given, own := range l.asked {
			if sameID(own) == sameID(raw(cancelled)) {
				delete(l.asked, given)
				m = m.with(given, "params", "requestId")
			}
		}
	}
	var latest listener
	if about == nil {
		latest = l.latest()
	}
	l.mu.Unlock()

	for _, r := range waiting {
		r.to.asking()
	}
	if about != nil {
		about.to.heard(m)
	} else if m != nil {
		l.unprompted(m, latest)
	}
}

// ask notes a request of the server's. A restarted server counts from the start again, so its
// requests get new ids: a person's answer to its predecessor must not pass for an answer to it.
func (l *local) ask(m *message) *message {
	own := m.id
	if l.lives > 1 {
		m = m.withID(l.p.newID())
	}
	if len(l.asked) >= maxRequests {
		for unanswered := range l.asked {
			delete(l.asked, unanswered)
			break
		}
	}
	l.asked[sameID(m.id)] = strings.Clone(own)
	return m
}

// latest guesses which request a message is about. On a shared link a guess could
// show one client another's log, so there it must be the only one.
func (l *local) latest() listener {
	var best *request
	for _, r := range l.pending {
		switch _, own := r.to.(callback); {
		case own || r.method == methodListen:
		case best != nil && l.shared:
			return nil
		case best == nil || r.outranks(best):
			best = r
		}
	}
	if best == nil {
		return nil
	}
	return best.to
}

// outranks prefers a tool call to any other request, and then the newer.
func (r *request) outranks(other *request) bool {
	if isCall := r.method == methodCall; isCall != (other.method == methodCall) {
		return isCall
	}
	return r.order > other.order
}
