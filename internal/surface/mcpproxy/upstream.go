package mcpproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/pause"
)

// upstream is a server's Streamable HTTP endpoint.
type upstream struct {
	url       *url.URL
	header    http.Header
	transport http.RoundTripper
	limits    *limits
	log       func(format string, args ...any)
}

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
		DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, TLSHandshakeTimeout: 10 * time.Second,
		// Node and uvicorn close a connection after five idle seconds. A write that crossed with that would be in doubt.
		IdleConnTimeout: 4 * time.Second, MaxIdleConnsPerHost: 256,
	}
}

// do sends one HTTP request, once. After an error, unsent means that no connection was ever made.
func (u *upstream) do(ctx context.Context, method string, header http.Header, body string) (response *http.Response, unsent bool, err error) {
	maps.Copy(header, u.header)
	password, hasPassword := u.url.User.Password()
	urlHasLogin := hasPassword || u.url.User.Username() != ""
	if urlHasLogin && header.Get("Authorization") == "" {
		(&http.Request{Header: header}).SetBasicAuth(u.url.User.Username(), password)
	}
	const mostRedirects = 3
	for target, redirects := u.url, 0; ; redirects++ {
		var connected atomic.Bool
		traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
		r := (&http.Request{Method: method, URL: target, Header: header, Host: header.Get("Host")}).WithContext(traced)
		if body != "" {
			// Without GetBody, the transport cannot resend on its own.
			r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		}
		if response, err = u.transport.RoundTrip(r); err != nil {
			_, traces := u.transport.(*http.Transport)
			return nil, traces && !connected.Load(), fmt.Errorf("the request to the server failed: %w", err)
		}
		if !httpkit.RedirectsUnchanged(response.StatusCode) {
			return response, false, nil
		}
		_ = response.Body.Close()
		next, err := target.Parse(response.Header.Get("Location"))
		if err != nil || !httpkit.SameOrigin(next, u.url) || redirects == mostRedirects {
			return nil, true, errors.New("the server redirects to another host, or in a loop, which is not followed: give --upstream its final address")
		}
		target = next
	}
}

// exchange posts a request and reads to its reply. opened, if set, sees the response's headers first.
func (u *upstream) exchange(ctx context.Context, header http.Header, r *request, opened func(http.Header)) *reply {
	response, unsent, err := u.do(ctx, http.MethodPost, header, r.text)
	if err != nil {
		return &reply{lost: err, unsent: unsent}
	}
	got := &reply{status: response.StatusCode, header: response.Header}
	if opened != nil {
		opened(response.Header)
	}
	each := func(m *message, err error) bool { return u.sort(m, err, r, got) }
	switch {
	case got.status >= http.StatusMultipleChoices:
		const longest = 1 << 20
		body, _ := io.ReadAll(io.LimitReader(response.Body, longest))
		_ = response.Body.Close()
		got.body = string(body)
		if m, err := parse(got.body); err == nil && m.code() != 0 && m.root.Has("jsonrpc") {
			got.message = m.withID(r.id)
		}
	case mediaType(response.Header) == typeEvents:
		u.follow(ctx, header, response, each, !r.isModern())
		if got.message == nil && got.lost == nil {
			got.lost = errors.New("the connection to the server was reset before it replied")
		}
	default:
		f := frame{limit: u.limits.message, spills: true}
		_, err := io.Copy(&f, response.Body)
		_ = response.Body.Close()
		if err != nil {
			got.lost = fmt.Errorf("the server's reply broke off: %w", err)
		} else if m, err := f.take(); err != nil {
			got.lost = fmt.Errorf("the server's reply (HTTP %d) could not be read (%w)", got.status, err)
		} else if each(m, nil) {
			got.lost = errors.New("the server's response held no reply to this request")
		}
	}
	return got
}

// sort deals with one message of a response, and reports whether the reply is still to come.
func (u *upstream) sort(m *message, err error, r *request, got *reply) bool {
	switch {
	case err != nil:
		problem := asInvalid(err)
		u.log("dropped an event from the server: %s", problem.reason)
		if problem.isReply && sameID(problem.id) == sameID(r.id) {
			got.lost = fmt.Errorf("the server's reply could not be read (%w)", problem)
		}
	case m.isBatch():
		parts, _ := m.parts()
		for _, part := range parts {
			u.sort(part, nil, r, got)
		}
	case !m.isReply():
		if m.isRequest() && m.method != "ping" {
			r.to.asking()
		}
		r.to.heard(m)
	case sameID(m.id) == sameID(r.id):
		got.message = m
	case m.id == "" && m.code() != 0:
		got.message = m.withID(r.id)
	default:
		u.log("dropped a reply to no request that is out: id %.80s", m.id)
	}
	return got.message == nil && got.lost == nil
}

// follow reads a stream until each returns false. A legacy stream whose events have ids is resumed where it breaks off.
func (u *upstream) follow(ctx context.Context, header http.Header, response *http.Response, each func(*message, error) bool, resumes bool) {
	const mostFailures = 3
	stream := events{frame: frame{limit: u.limits.message, spills: true}, retry: time.Second}
	session := response.Header.Get(headerSession)
	for failures := 0; failures < mostFailures; {
		if response != nil {
			err := stream.read(response.Body, each)
			if err == nil {
				finish(response.Body)
				return
			}
			_ = response.Body.Close()
		}
		if stream.lastID == "" || !resumes || pause.For(ctx, max(stream.retry, 10*time.Millisecond)) != nil {
			return
		}
		again := forwarded(header, true)
		again.Del("Content-Type")
		again.Set("Accept", typeEvents)
		again.Set(headerResume, stream.lastID)
		if session := cmp.Or(session, header.Get(headerSession)); session != "" {
			again.Set(headerSession, session)
		}
		response, _, _ = u.do(ctx, http.MethodGet, again, "")
		switch {
		case response == nil:
			failures++
		case isEventStream(response):
			failures = 0
		default:
			_ = response.Body.Close()
			if response.StatusCode < http.StatusInternalServerError {
				return
			}
			response = nil
			failures++
		}
	}
}

func isEventStream(response *http.Response) bool {
	return response.StatusCode == http.StatusOK && mediaType(response.Header) == typeEvents
}

// finish gives a stream a moment to end by itself, so that its connection can be used again.
func finish(body io.ReadCloser) {
	limit := time.AfterFunc(20*time.Millisecond, func() { _ = body.Close() })
	_, _ = io.Copy(io.Discard, io.LimitReader(body, 4<<10))
	limit.Stop()
	_ = body.Close()
}
