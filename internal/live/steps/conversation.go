package steps

import (
	"context"
	"sync"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
)

// Errand is what the client of a question must do next. A repeat of its request gets the same one.
type Errand struct {
	// Action is Send, Validate, Done, Stop or Pass. After a Pause, the client asks again at once.
	Action Action
	// Turn goes in the next request.
	Turn int
	// Request is the body to Send, within Timeout.
	Request []byte
	Timeout time.Duration
	// Reply is the one to Validate, or the answer if the question is Done.
	Reply    *dialect.Reply
	Degraded []failure.Degradation
	Failure  *failure.Error

	// report takes what came of a Send or a Validate.
	report chan engine.Outcome
}

type conversationKey struct {
	runKey
	request string
}

// conversation joins the requests of a client to the goroutine that works on its question.
// No cursor could hold the strategies' state, so only the service that began it can go on with it.
type conversation struct {
	errands chan *Errand
	// cancel is nil until the work has been started. Once over is closed, last and err say how it ended.
	cancel context.CancelFunc
	over   chan struct{}
	last   *Errand
	err    error

	// The lock is held during a request.
	sync.Mutex
	latest Errand
}

// longestHold keeps a reply within a client's patience while the work waits, as it does before a retry.
const longestHold = 2 * time.Second

// start keeps the conversation in its pool until the work is over. That ends with the service, at the latest.
func (s *Service) start(entry *runpool.Entry[conversationKey, *conversation], work func(context.Context) (*Errand, error)) {
	c := entry.Value
	ctx, cancel := context.WithCancel(s.lifetime)
	c.errands, c.over = make(chan *Errand), make(chan struct{})
	c.cancel = cancel
	entry.Hold()
	s.working.Go(func() {
		defer entry.Release()
		defer close(c.over)
		defer cancel()
		c.last, c.err = work(ctx)
	})
}

// delegate has the client do an errand, and returns what it reports.
func (c *conversation) delegate(ctx context.Context, errand *Errand) (engine.Outcome, error) {
	deserted := time.AfterFunc(MaxIdle, c.cancel)
	defer deserted.Stop()
	errand.report = make(chan engine.Outcome, 1)
	select {
	case c.errands <- errand:
	case <-ctx.Done():
	}
	select {
	case outcome := <-errand.report:
		return outcome, nil
	case <-ctx.Done():
		return engine.Outcome{}, context.Cause(ctx)
	}
}

// advance takes the outcome of a turn's errand, which may be nil, and returns the next.
func (c *conversation) advance(turn int, outcome *engine.Outcome) (*Errand, error) {
	switch {
	case outcome != nil && outcome.Final:
		c.cancel()
	case turn == c.latest.Turn-1:
		return new(c.latest), nil
	case turn != c.latest.Turn:
		return nil, refuse(OutOfTurn, "the question has moved on since this request was made")
	case outcome != nil && c.latest.report != nil:
		c.latest.report <- *outcome
		c.latest.report = nil
	}
	next := &Errand{Action: Pause}
	select {
	case next = <-c.errands:
	case <-c.over:
		next = c.last
	case <-time.After(longestHold):
		next.Turn = turn
		return next, nil
	}
	if next == nil {
		return nil, c.err
	}
	c.latest = *next
	c.latest.Turn = turn + 1
	return new(c.latest), nil
}
