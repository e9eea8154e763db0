package mcpproxy

import (
	"net/http"
	"strings"
	"sync"
)

// batch gathers the answers to a batch, which revision 2025-03-26 allows. Its members go to the server one by one.
type batch struct {
	to client

	mu      sync.Mutex
	left    int
	answers []string
	sent    []func(bool)
}

// accept deals with a message or a batch. It returns the requests that are under way, and whether the client is answered or abandoned.
func (s *session) accept(m *message, header http.Header, to client) (open []*exchange, answered bool) {
	if !m.isBatch() {
		if err := m.vet(); err != nil {
			to.answer(&reply{message: asInvalid(err).reply(), status: http.StatusBadRequest}, nil)
			return nil, true
		}
		if ex := s.receive(m, header, to); ex != nil {
			open = []*exchange{ex}
		}
		return open, m.isRequest()
	}
	// The extra one keeps the batch from ending while it is being handed out.
	b := &batch{to: to, left: 1}
	parts, problems := m.parts()
	reject := func(problem error) {
		answered = true
		b.expect()
		b.answer(&reply{message: asInvalid(problem).reply()}, nil)
	}
	for _, problem := range problems {
		reject(problem)
	}
	for _, part := range parts {
		if err := part.vet(); err != nil {
			reject(err)
			continue
		}
		if part.isRequest() {
			answered = true
			b.expect()
		}
		if ex := s.receive(part, header, b); ex != nil {
			open = append(open, ex)
		}
	}
	if answered {
		b.abandon()
	}
	return open, answered
}

func (b *batch) expect() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.left++
}

func (b *batch) notify(m *message) bool { return b.to.notify(m) }

func (b *batch) answer(r *reply, sent func(bool)) {
	text := r.message.text
	if r.message.bulk != nil {
		text = errorReply(r.message.id, codeNoReply, "the reply is too large for a batch: send the request by itself").text
		if sent != nil {
			sent(false)
			sent = nil
		}
	}
	b.mu.Lock()
	b.answers = append(b.answers, text)
	if sent != nil {
		b.sent = append(b.sent, sent)
	}
	b.mu.Unlock()
	b.abandon()
}

func (b *batch) abandon() {
	b.mu.Lock()
	b.left--
	done := b.left == 0
	b.mu.Unlock()
	switch {
	case !done:
	case len(b.answers) == 0:
		b.to.abandon()
	default:
		b.to.answer(&reply{message: &message{text: "[" + strings.Join(b.answers, ",") + "]"}}, func(written bool) {
			for _, sent := range b.sent {
				sent(written)
			}
		})
	}
}
