package server

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// checkPlace refuses a request that another site's page has made, or has aimed here by rebinding its own name.
func (s *Server) checkPlace(r *http.Request) error {
	if !s.isOurHost(r) {
		return problem.New(http.StatusForbidden, "foreign_host", "this server does not answer to the host %q: name it with --public-url or --allow-host", redact.Excerpt(r.Host, 100))
	}
	origin := r.Header.Get("Origin")
	for _, ours := range []string{"", "http://" + r.Host, "https://" + r.Host, s.publicOrigin} {
		if strings.EqualFold(origin, ours) {
			return nil
		}
	}
	return problem.New(http.StatusForbidden, "foreign_origin", "requests from the origin %q are refused", redact.Excerpt(origin, 100))
}

func (s *Server) isOurHost(r *http.Request) bool {
	name := hostName(r.Host)
	if slices.Contains(s.hosts, name) {
		return true
	}
	address, err := netip.ParseAddr(name)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && (address.IsLoopback() || local != nil && local.AddrPort().Addr().Unmap() == address.Unmap())
}

// capacity bounds the requests in flight and the bytes of their bodies.
type capacity struct {
	mostRequests, mostBytes int64
	requests, bytes         atomic.Int64
}

// admit counts a request in. Its body is charged as it is read, or all at once if its length is known.
func (c *capacity) admit(r *http.Request) (leave func(), err error) {
	body := &meteredBody{ReadCloser: r.Body, capacity: c}
	leave = func() {
		c.requests.Add(-1)
		c.bytes.Add(-body.charged)
	}
	switch {
	case c.requests.Add(1) > c.mostRequests:
		err = problem.Overloaded("%d requests are in flight, which is the limit", c.mostRequests)
	case r.ContentLength > c.mostBytes:
		err = problem.TooLarge("the body has %d bytes, which is more than any route takes", r.ContentLength)
	default:
		err = body.charge(r.ContentLength)
	}
	if err != nil {
		leave()
		return nil, err
	}
	if r.ContentLength < 0 {
		r.Body = body
	}
	return leave, nil
}

type meteredBody struct {
	io.ReadCloser
	capacity *capacity
	charged  int64
}

func (b *meteredBody) charge(n int64) error {
	if n <= 0 {
		return nil
	}
	if b.charged += n; b.capacity.bytes.Add(n) > b.capacity.mostBytes {
		return problem.Overloaded("the bodies of the requests in flight have reached the limit of %d MiB", b.capacity.mostBytes>>20)
	}
	return nil
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if full := b.charge(int64(n)); full != nil {
		return 0, full
	}
	return n, err
}
