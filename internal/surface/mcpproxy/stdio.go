package mcpproxy

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/setback-dev/setback/internal/base/pause"
)

// drainLimit is how long requests in flight get to end once the client has closed its output.
const drainLimit = 10 * time.Second

// terminal is a client on standard streams.
type terminal struct {
	// left means that the client has begun to shut down. It is still answered, but may not be reading.
	left atomic.Bool

	mu  sync.Mutex
	out io.Writer
	// broken is closed once a write has failed.
	broken chan struct{}
}

// ServeStdio serves one client until its input ends, its output breaks or ctx is done, and then stops its server.
func (p *Proxy) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	t := &terminal{out: out, broken: make(chan struct{})}
	s := &session{p: p, peer: peer{sessionID: strings.Trim(p.newID(), `"`)}}
	p.sessionStarts.Add(s.sessionID, sessionStart{at: p.guard.Clock().Now()})
	unprompted := func(m *message) {
		p.overhear(s.peer, nil, m)
		t.notify(m)
	}
	if p.upstream != nil {
		s.link = p.intercepted(newRemote(p, unprompted))
	} else {
		l := newLocal(p, false, func(m *message, _ listener) { unprompted(m) })
		if err := l.start(); err != nil {
			return err
		}
		s.link = p.intercepted(l)
	}

	err := t.listen(ctx, s, in)
	t.left.Store(true)
	p.clientLeft.Store(true)
	s.drain(ctx)
	s.end(ctx)
	if err != nil {
		return fmt.Errorf("cannot read from the client: %w", err)
	}
	return nil
}

// line is a client's message, or why a line is none.
type line struct {
	*message
	problem error
	size    int64
}

// stampedReader numbers each read among the events, so that messages which came together arrive together.
type stampedReader struct {
	io.Reader
	events *atomic.Uint64
	latest uint64
}

func (r *stampedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.latest = r.events.Add(1)
	return n, err
}

// listen hands the client's messages to the session. It reads ahead, so as to know which were sent before an answer.
func (t *terminal) listen(ctx context.Context, s *session, in io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	queue, room := make(chan line, maxRequests), semaphore.NewWeighted(maxMessage)
	unread := &s.p.receipts.unread
	var handling sync.Mutex
	handle := func(next line) {
		handling.Lock()
		defer handling.Unlock()
		switch {
		case ctx.Err() != nil:
		case next.problem != nil:
			t.notify(asInvalid(next.problem).reply())
		default:
			s.accept(next.message, nil, t)
		}
		unread.Add(-1)
		room.Release(next.size)
	}
	// A read cannot be interrupted, so the reader may outlive the session, and is shut out instead.
	defer func() {
		cancel()
		handling.Lock()
		defer handling.Unlock()
		unread.Store(0)
	}()
	var readErr error
	go func() {
		defer close(queue)
		stamped := &stampedReader{Reader: in, events: &s.p.receipts.events}
		readErr = readLines(stamped, &frame{limit: s.p.limits.message}, func(m *message, problem error) {
			next := line{message: m, problem: problem}
			if problem == nil {
				m.arrival, next.size = stamped.latest, int64(len(m.text))
			}
			if room.Acquire(ctx, next.size) != nil {
				return
			}
			// No write can be answered while a lone read is handled, so that is spared the queue.
			if isNext := unread.Add(1) == 1; isNext && problem == nil && s.p.isLoneRead(m) {
				handle(next)
				return
			}
			select {
			case queue <- next:
			case <-ctx.Done():
			}
		})
	}()
	for {
		select {
		case <-t.broken:
			return nil
		case <-ctx.Done():
			return nil
		case next, more := <-queue:
			if !more {
				return readErr
			}
			handle(next)
		}
	}
}

// isLoneRead reports whether a message calls a read while no other call is under way.
func (p *Proxy) isLoneRead(m *message) bool {
	p.mu.Lock()
	idle := len(p.calls) == 0
	p.mu.Unlock()
	if !idle || m.method != methodCall {
		return false
	}
	name := strings.Clone(m.params.Get("name").Str())
	return p.guard.TakesForRead(name) && !p.catalog.tool(name).mayWrite
}

// drain waits for the session's requests, so that a write in flight has a known outcome.
func (s *session) drain(ctx context.Context) { drain(ctx, s.isBusy) }

func drain(ctx context.Context, busy func() bool) {
	const poll = 10 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, drainLimit)
	defer cancel()
	for busy() && pause.For(ctx, poll) == nil {
	}
}

func (s *session) isBusy() bool {
	s.p.mu.Lock()
	defer s.p.mu.Unlock()
	for _, ex := range s.p.open {
		if ex.session == s && ex.method != methodListen {
			return true
		}
	}
	return false
}

func (t *terminal) notify(m *message) bool { return t.write(m, "\n") }

func (t *terminal) write(m *message, after string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.out == nil {
		return false
	}
	if err := m.writeTo(t.out, "", after); err != nil {
		t.out = nil
		close(t.broken)
	}
	return t.out != nil
}

func (t *terminal) abandon() {}

func (t *terminal) answer(r *reply, sent func(bool)) {
	present := !t.left.Load()
	after := "\n"
	// In one write with the answer, the ping is read before the client has had time to act on that.
	if r.ping != "" {
		after += `{"jsonrpc":"2.0","id":` + r.ping + `,"method":"ping"}` + "\n"
	}
	if written := t.write(r.message, after); sent != nil {
		sent(written && present)
	}
}
