package mcpproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

// local is a link to a server that the proxy starts, and starts again when it is next needed after a crash.
type local struct {
	p *Proxy
	// unprompted takes a message that names no request. latest is the newest tool call out, or else the newest request, or nil.
	unprompted func(m *message, latest listener)
	// shared means that unrelated clients use the link, so their ids and tokens may clash.
	shared bool

	mu    sync.Mutex
	child *child
	// starting means that a server is on its way. What is sent meanwhile is held.
	starting bool
	held     []outgoing
	closed   bool
	// pending and tokens are keyed by sameID of what the server was given.
	pending, tokens map[string]*request
	sent            uint64
	// asked maps the id that the client was given for a server's request to the server's own.
	asked map[string]string
	setup setup

	// lives counts the servers started, and crashes those in a row that died young.
	lives, crashes int
	born           time.Time
	restart        *time.Timer
	reading        sync.WaitGroup
}

// outgoing is a line for the server. request is nil if no reply is expected.
type outgoing struct {
	text    string
	request *request
}

const (
	// A server that dies younger than this is restarted after a delay, which doubles.
	infancy      = 10 * time.Second
	firstRestart = 50 * time.Millisecond
	lastRestart  = 5 * time.Second
	// startLimit is how long a restarted server has to answer initialize.
	startLimit = 30 * time.Second
)

var errClosed = errors.New("the connection to the server was closed")

func newLocal(p *Proxy, shared bool, unprompted func(*message, listener)) *local {
	return &local{p: p, shared: shared, unprompted: unprompted, pending: map[string]*request{}, tokens: map[string]*request{}, asked: map[string]string{}}
}

// start starts the first server, so that a bad command is found at once.
func (l *local) start() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.spawn()
}

func (l *local) spawn() error {
	l.lives++
	l.born = time.Now()
	process, err := l.p.options.Start()
	if err != nil {
		return fmt.Errorf("cannot start the server: %w", err)
	}
	c := newChild(process)
	l.child = c
	l.reading.Go(func() {
		c.read(&frame{limit: l.p.limits.message, spills: true}, l.receive)
		l.died(c.cause)
	})
	return nil
}

func (l *local) request(r *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.send(l.enter(r))
}

// enter gives a request an id and a token that no other has.
func (l *local) enter(r *request) outgoing {
	m := r.message
	if l.shared || l.pending[sameID(m.id)] != nil {
		m = m.withID(l.p.newID())
	}
	if token := m.progressToken(); token != "" {
		if l.shared || l.tokens[sameID(token)] != nil {
			token = l.p.newID()
			m = m.with(token, "params", "_meta", "progressToken")
		}
		r.wireToken = token
		l.tokens[sameID(token)] = r
	}
	l.sent++
	r.wireID, r.order = m.id, l.sent
	l.pending[sameID(m.id)] = r
	return outgoing{m.text, r}
}

func (l *local) isPending(r *request) bool { return l.pending[sameID(r.wireID)] == r }

func (l *local) remove(r *request) {
	if l.isPending(r) {
		delete(l.pending, sameID(r.wireID))
		delete(l.tokens, sameID(r.wireToken))
	}
}

func (l *local) send(o outgoing) {
	switch {
	case l.closed:
		l.fail(o, errClosed)
	case l.child != nil && !l.starting:
		l.write(o)
	case o.request == nil && (!l.starting || len(l.held) > maxRequests):
		// Nothing that a notification could be about is left.
	default:
		l.held = append(l.held, o)
		if !l.starting {
			l.starting = true
			l.restart = time.AfterFunc(l.restartDelay(), l.revive)
		}
	}
}

func (l *local) restartDelay() time.Duration {
	if l.crashes == 0 {
		return 0
	}
	return min(firstRestart<<min(l.crashes-1, 10), lastRestart) - time.Since(l.born)
}

func (l *local) write(o outgoing) {
	if err := l.child.write(bytesOf(o.text + "\n")); err != nil {
		l.child.Signal(false)
		l.fail(o, err)
	}
}

func (l *local) fail(o outgoing, err error) {
	if o.request != nil && l.isPending(o.request) {
		l.remove(o.request)
		go o.request.to.replied(&reply{lost: err, unsent: true})
	}
}

// revive starts a server, and brings it to where its client believes it to be.
func (l *local) revive() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if err := l.spawn(); err != nil {
		l.crashes++
		l.p.log("%v", err)
		l.release(err)
		return
	}
	if l.setup.initialize == nil {
		l.release(nil)
		return
	}
	c := l.child
	l.restart = time.AfterFunc(startLimit, func() { c.Signal(true) })
	l.write(l.enter(&request{message: l.setup.initialize.withID(l.p.newID()), to: callback(func(r *reply) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.child != c || r.message == nil {
			return
		}
		l.restart.Stop()
		for _, m := range l.setup.settings() {
			if m.id == "" {
				l.write(outgoing{text: m.text})
			} else {
				l.write(l.enter(&request{message: m.withID(l.p.newID()), to: callback(func(*reply) {})}))
			}
		}
		l.release(nil)
	})}))
}

// release sends what was held, or fails it.
func (l *local) release(err error) {
	held := l.held
	l.held, l.starting = nil, false
	for _, o := range held {
		if err != nil {
			l.fail(o, err)
		} else if o.request == nil || l.isPending(o.request) {
			l.write(o)
		}
	}
}

func (l *local) died(cause error) {
	l.mu.Lock()
	if l.restart != nil {
		l.restart.Stop()
	}
	l.crashes++
	if time.Since(l.born) > infancy {
		l.crashes = 0
	}
	l.child = nil
	l.release(cause)
	out := slices.SortedFunc(maps.Values(l.pending), func(a, b *request) int { return cmp.Compare(a.order, b.order) })
	asked, closed := slices.Sorted(maps.Keys(l.asked)), l.closed
	clear(l.pending)
	clear(l.tokens)
	clear(l.asked)
	l.mu.Unlock()

	if !closed {
		l.p.log("%v (requests in flight: %d); it will be started again when it is needed", cause, len(out))
		for _, id := range asked {
			l.unprompted(cancellation(id, cause.Error()), nil)
		}
	}
	for _, r := range out {
		r.to.replied(&reply{lost: fmt.Errorf("%w before it replied", cause)})
	}
}

func (l *local) tell(m *message, _ http.Header) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if m.isReply() && m.id != "" {
		id, found := l.asked[sameID(m.id)]
		if !found {
			return
		}
		delete(l.asked, sameID(m.id))
		m = m.withID(id)
	}
	l.setup.note(m)
	l.send(outgoing{text: m.text})
}

func (l *local) cancel(r *request, notice *message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.ContainsFunc(l.held, func(o outgoing) bool { return o.request == r }) {
		l.fail(outgoing{request: r}, errors.New("not sent: the server was still starting"))
	} else if notice != nil && l.isPending(r) {
		l.send(outgoing{text: notice.with(r.wireID, "params", "requestId").text})
	}
}

func (l *local) forget(r *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(r)
}

func (l *local) close(ctx context.Context) {
	l.mu.Lock()
	l.closed = true
	if l.restart != nil {
		l.restart.Stop()
	}
	l.release(errClosed)
	c := l.child
	l.mu.Unlock()
	if c != nil {
		c.stop(ctx)
	}
	l.reading.Wait()
}
