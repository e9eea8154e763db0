package mcpproxy

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// crossing is how long after an answer a cancellation is taken to have crossed with it.
const crossing = time.Second

// pingMark tells the ids of the pings that follow results.
const pingMark = "read-"

// receipts holds the results of writes that are being delivered. It decides whether the same call again is a new
// action, so a result counts as delivered only once it has been written and the client has had time to say that
// it had given up. That client's equal call cuts the time short, if it was sent after the answer.
//
// A client that cancels every call gets a ping behind the answer. If its pong comes before its cancellation, it read
// the answer while it still wanted it. If the cancellation comes first, the two may have crossed.
type receipts struct {
	// unread counts the messages that have arrived and wait their turn. Any could be a repeat from before an answer.
	unread atomic.Int64
	// events numbers arrivals and answers in one order.
	events atomic.Uint64

	mu sync.Mutex
	// open is keyed by the name of the action.
	open map[string][]*receipt
}

type receipt struct {
	request requestKey
	action  string
	issued  uint64
	// ping is the id of the ping behind the answer, or "".
	ping string
	// done is told once whether the result was delivered.
	done func(delivered bool)
	// written is closed once the write has ended, one way or the other, and settled once done has returned.
	written, settled chan struct{}
	timer            *time.Timer
	once             sync.Once
}

// issue opens a receipt before its answer is written, and returns the function that learns how the write went.
func (rs *receipts) issue(request requestKey, action, ping string, done func(delivered bool)) func(bool) {
	r := &receipt{
		request: request, action: action, issued: rs.events.Add(1), ping: ping, done: done,
		written: make(chan struct{}), settled: make(chan struct{}),
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.open == nil {
		rs.open = map[string][]*receipt{}
	}
	rs.open[action] = append(rs.open[action], r)
	return func(written bool) {
		defer close(r.written)
		switch {
		case !written:
			rs.settle(r, false)
		case ping != "":
			rs.settleAfter(r, patience)
		default:
			rs.settleAfter(r, crossing)
		}
	}
}

func (rs *receipts) settleAfter(r *receipt, wait time.Duration) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if !slices.Contains(rs.open[r.action], r) {
		return
	}
	r.timer = time.AfterFunc(wait, func() {
		if rs.unread.Load() > 0 {
			rs.settleAfter(r, crossing/10)
		} else {
			rs.settle(r, true)
		}
	})
}

func (rs *receipts) settle(r *receipt, delivered bool) {
	r.once.Do(func() {
		r.done(delivered)
		close(r.settled)
	})
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
	}
	rs.open[r.action] = slices.DeleteFunc(rs.open[r.action], func(other *receipt) bool { return other == r })
	if len(rs.open[r.action]) == 0 {
		delete(rs.open, r.action)
	}
}

func (rs *receipts) all() (found []*receipt) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, open := range rs.open {
		found = append(found, open...)
	}
	return found
}

// revoke reports whether a cancelled request had just been answered.
func (rs *receipts) revoke(request requestKey) bool {
	found := slices.DeleteFunc(rs.all(), func(r *receipt) bool { return r.request != request })
	for _, r := range found {
		rs.settle(r, false)
	}
	return len(found) > 0
}

// acknowledge counts as delivered the result that a ping followed, unless it has been revoked.
func (rs *receipts) acknowledge(ping string) {
	for _, r := range rs.all() {
		if r.ping == ping {
			rs.settle(r, true)
		}
	}
}

// confirm counts as delivered the results of an action that a client had been sent before it made the same call again.
// It returns the receipts that were out to other clients by then, which only time or those clients can settle.
func (rs *receipts) confirm(from peer, action string, arrival uint64) (others []*receipt) {
	rs.mu.Lock()
	open := slices.Clone(rs.open[action])
	rs.mu.Unlock()
	for _, r := range open {
		switch {
		case arrival < r.issued:
		case r.request.peer != from:
			others = append(others, r)
		default:
			// A client can read an answer and call again before its write has returned.
			select {
			case <-r.written:
				rs.settle(r, true)
			case <-time.After(crossing / 10):
			}
		}
	}
	return others
}

func (rs *receipts) confirmAll() {
	for _, r := range rs.all() {
		select {
		case <-r.written:
			rs.settle(r, true)
		default:
			rs.settle(r, false)
		}
	}
}
