package mcpproxy

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// keepAlive is the longest that an HTTP client hears nothing. Some give up on a response that has not begun.
	keepAlive = 5 * time.Second
	// writeLimit is how long an HTTP client may take to accept a piece of a response.
	writeLimit = time.Minute
)

// stream is an HTTP client's response. Others queue what it is to carry, and its own
// goroutine writes, so that a slow client holds up nobody else.
type stream struct {
	wake chan struct{}

	mu     sync.Mutex
	queue  []*message
	queued int
	// ended means that it takes nothing more. reply is then the answer, if there is one.
	ended bool
	reply *reply
	sent  func(bool)
}

func newStream() *stream { return &stream{wake: make(chan struct{}, 1)} }

func (s *stream) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// notify queues a message, unless the client has fallen far behind.
func (s *stream) notify(m *message) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended || s.queued > maxMessage || len(s.queue) >= 16*maxRequests {
		return false
	}
	s.queue, s.queued = append(s.queue, m), s.queued+len(m.text)
	s.signal()
	return true
}

func (s *stream) abandon() { s.answer(nil, nil) }

func (s *stream) answer(r *reply, sent func(bool)) {
	s.mu.Lock()
	late := s.ended
	if !late {
		s.ended = true
		s.reply, s.sent = r, sent
	}
	s.mu.Unlock()
	s.signal()
	if late && sent != nil {
		sent(false)
	}
}

// response writes a stream.
type response struct {
	w http.ResponseWriter
	r *http.Request
	// status gives that of an answer which has none of its own.
	status func(*message) int
	// events means that the response has begun, as server-sent events.
	events bool
	// answered means that the client has been sent the answer.
	answered bool
}

// serve writes the stream until it ends, and reports whether the client stayed for that.
func (out *response) serve(s *stream) (stayed bool) {
	quiet := time.NewTimer(keepAlive)
	defer quiet.Stop()
	for stayed = true; ; {
		select {
		case <-s.wake:
		case <-quiet.C:
			stayed = !out.begin() || out.write(&message{}, ":", "\n\n")
			quiet.Reset(keepAlive)
		case <-out.r.Context().Done():
		}
		s.mu.Lock()
		stayed = stayed && out.r.Context().Err() == nil
		queue, ended := s.queue, s.ended
		s.queue, s.queued = nil, 0
		s.ended = ended || !stayed
		s.mu.Unlock()
		for _, m := range queue {
			stayed = stayed && (!out.begin() || out.event(m))
		}
		if ended {
			out.answered = stayed && out.finish(s.reply)
			if s.sent != nil {
				s.sent(out.answered)
			}
			return out.answered
		}
		if !stayed {
			// An answer may have come while the last write was failing.
			s.abandon()
			if s.sent != nil {
				s.sent(false)
			}
			return false
		}
	}
}

// begin reports whether the response is one of events, which it becomes if the client takes them.
func (out *response) begin() bool {
	if !out.events && slices.ContainsFunc(out.r.Header["Accept"], func(accept string) bool { return strings.Contains(accept, typeEvents) }) {
		h := out.w.Header()
		h.Set("Content-Type", typeEvents)
		h.Set("Cache-Control", "no-cache, no-transform")
		h.Set("X-Accel-Buffering", "no")
		out.w.WriteHeader(http.StatusOK)
		out.events = true
	}
	return out.events
}

func (out *response) event(m *message) bool { return out.write(m, "event: message\ndata: ", "\n\n") }

func (out *response) write(m *message, before, after string) bool {
	return m.writeTo(flushing{out.w}, before, after) == nil
}

func (out *response) finish(r *reply) bool {
	switch {
	case r == nil:
		if !out.begin() {
			out.w.WriteHeader(http.StatusNoContent)
		}
		return true
	case out.events:
		return out.event(r.message)
	}
	h := out.w.Header()
	m, status := r.message, r.status
	returnHeaders(h, r.header)
	if status < http.StatusMultipleChoices {
		status = out.status(m)
	}
	if r.body != "" {
		m = &message{text: r.body}
	} else {
		h.Set("Content-Type", typeJSON)
	}
	if m.bulk == nil {
		h.Set("Content-Length", strconv.Itoa(len(m.text)))
	}
	out.w.WriteHeader(status)
	return out.write(m, "", "")
}

// flushing sends each write at once, and gives up on a client that does not read.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(p []byte) (int, error) {
	control := http.NewResponseController(f.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeLimit))
	defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // Not every writer has deadlines.
	n, err := f.w.Write(p)
	if err == nil {
		err = control.Flush()
	}
	return n, err
}
