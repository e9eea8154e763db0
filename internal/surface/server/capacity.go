package server

import (
	"io"
	"net/http"

	"golang.org/x/sync/semaphore"

	"github.com/setback-dev/setback/internal/surface/server/problem"
)

// capacity bounds the requests in flight and the bytes of their bodies.
type capacity struct {
	mostRequests, mostBytes int64
	requests, bytes         *semaphore.Weighted
}

func newCapacity(requests, bytes int64) *capacity {
	return &capacity{requests, bytes, semaphore.NewWeighted(requests), semaphore.NewWeighted(bytes)}
}

// admit counts a request in. Its body is charged as it is read, or all at once if its length is known.
func (c *capacity) admit(r *http.Request) (leave func(), err error) {
	if !c.requests.TryAcquire(1) {
		return nil, problem.Overloaded("%d requests are in flight, which is the limit", c.mostRequests)
	}
	body := &meteredBody{ReadCloser: r.Body, capacity: c}
	switch {
	case r.ContentLength < 0:
		r.Body = body
	case r.ContentLength > c.mostBytes:
		err = problem.TooLarge("the body has %d bytes, which is more than any route takes", r.ContentLength)
	default:
		err = body.charge(r.ContentLength)
	}
	if err != nil {
		c.requests.Release(1)
		return nil, err
	}
	return func() {
		c.requests.Release(1)
		c.bytes.Release(body.charged)
	}, nil
}

type meteredBody struct {
	io.ReadCloser
	capacity *capacity
	charged  int64
	// refused means that some of the body found no room, so the rest is of no use.
	refused bool
}

func (b *meteredBody) charge(n int64) error {
	if b.refused || !b.capacity.bytes.TryAcquire(n) {
		b.refused = true
		return problem.Overloaded("the bodies of the requests in flight have reached the limit of %d MiB", b.capacity.mostBytes>>20)
	}
	b.charged += n
	return nil
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if full := b.charge(int64(n)); full != nil {
		return 0, full
	}
	return n, err
}
