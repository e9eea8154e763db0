package setbackhttp

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/setback-dev/setback/failure"
)

// warm leaves an idle connection, since Go resends only on one that is reused.
func (f *fixture) warm() {
	var idle atomic.Bool
	ctx := httptrace.WithClientTrace(f.Context(), &httptrace.ClientTrace{PutIdleConn: func(err error) { idle.Store(err == nil) }})
	for !idle.Load() {
		reply, err := f.options.Base.RoundTrip(f.request(Step{}, "GET", "/warm", "").WithContext(ctx))
		if err != nil {
			f.Fatal(err)
		}
		reply.Body.Close()
	}
}

// Each case is first sent bare, to show what Go does, and then as a step.
func TestGoDoesNotResendAWrite(t *testing.T) {
	for name, c := range map[string]struct {
		method, body, header     string
		noGetBody, stopListening bool
		bare                     int
	}{
		"no key":                {method: "POST", body: "x", header: "X-Other", bare: 1},
		"key":                   {method: "POST", body: "x", header: "Idempotency-Key", bare: 2},
		"other key":             {method: "POST", body: "x", header: "X-Idempotency-Key", bare: 2},
		"key, no GetBody":       {method: "POST", body: "x", header: "Idempotency-Key", noGetBody: true, bare: 1},
		"key, empty body":       {method: "POST", header: "Idempotency-Key", bare: 2},
		"key, server goes away": {method: "POST", body: "x", header: "Idempotency-Key", stopListening: true, bare: 1},
		"a GET that writes":     {method: "GET", header: "X-Other", bare: 2},
	} {
		start := func(t *testing.T) (f *fixture, req *http.Request) {
			f = newFixture(t, "", func(w http.ResponseWriter, r *http.Request) {
				if c.stopListening {
					f.server.Listener.Close()
				}
				hangsUp(w, r)
			}, says(200, ""))
			f.warm()
			if req = f.request(Step{Effect: "write"}, c.method, "/pay", c.body, c.header, "k"); c.noGetBody {
				req.GetBody = nil
			}
			return f, req
		}
		t.Run(name, func(t *testing.T) {
			f, req := start(t)
			if reply, err := f.options.Base.RoundTrip(req); err == nil {
				reply.Body.Close()
			}
			if len(f.requests()) != c.bare {
				t.Errorf("net/http alone sent %d requests, not %d", len(f.requests()), c.bare)
			}
			bare := f.requests()[0]
			f, req = start(t)
			f.expectStop(f.send(req), failure.EffectUnknown, 1)
			got := f.requests()[0]
			if got.Header.Get(c.header) != "k" || got.Header.Get("Content-Length") != bare.Header.Get("Content-Length") || got.TransferEncoding != nil {
				t.Errorf("the server saw %v %v, not %v", got.Header, got.TransferEncoding, bare.Header)
			}
		})
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestNeverSentIsToldFromUnknown(t *testing.T) {
	refused := &net.OpError{Op: "dial", Net: "tcp", Err: io.ErrClosedPipe}
	f := newFixture(t, "", says(200, ""))
	var dials atomic.Int32
	f.options.Base.(*http.Transport).DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1) == 1 {
			return nil, refused
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	if a := f.do(Step{}, "POST", "/", "x"); a.Attempts != 2 || len(f.requests()) != 1 {
		t.Errorf("after a refused connection: %+v", a)
	}
	f.resume()

	// The same error proves nothing from a transport that does not report its connections.
	f.options.Base = roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, refused })
	f.expectStop(f.do(Step{}, "POST", "/other", "x"), failure.EffectUnknown, 1)

	untrusted := httptest.NewUnstartedServer(f)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	f.url, f.options.Base = untrusted.URL, &http.Transport{TLSClientConfig: &tls.Config{}}
	a := f.do(Step{}, "POST", "/", "x")
	if f.expectStop(a, failure.EffectNotOccurred, 1); a.stopped.Attempts != 1 {
		t.Errorf("a bad certificate was tried %d times", a.stopped.Attempts)
	}
}

// serveFrames speaks just enough HTTP/2 to end the first request with a given frame, and to answer the rest with 200.
func serveFrames(t *testing.T, kind byte, payload ...byte) (url string, requests *atomic.Int32) {
	const headers, settings, goAway, endStream, endHeaders, status200 = 1, 4, 7, 1, 4, 0x88
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	requests = new(atomic.Int32)
	var serving sync.WaitGroup
	serve := func(conn net.Conn) {
		defer conn.Close()
		defer context.AfterFunc(t.Context(), func() { conn.Close() })()
		write := func(kind, flags byte, stream uint32, payload ...byte) {
			_, _ = conn.Write(append(binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(payload)), kind, flags}, stream), payload...))
		}
		_, _ = io.CopyN(io.Discard, conn, int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
		write(settings, 0, 0)
		for head := make([]byte, 9); ; {
			if _, err := io.ReadFull(conn, head); err != nil {
				return
			}
			_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head)>>8))
			switch stream := binary.BigEndian.Uint32(head[5:]); {
			case head[3] > headers || head[4]&endStream == 0:
			case requests.Add(1) > 1:
				write(headers, endStream|endHeaders, stream, status200)
			case kind == goAway:
				write(kind, 0, 0, payload...)
			default:
				write(kind, 0, stream, payload...)
			}
		}
	}
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() { serve(conn) })
		}
	})
	t.Cleanup(func() { listener.Close(); serving.Wait() })
	return "http://" + listener.Addr().String(), requests
}

func TestOverHTTP2(t *testing.T) {
	const reset, goAway = 3, 7
	for name, c := range map[string]struct {
		kind     byte
		payload  []byte
		requests int32
	}{
		"PROTOCOL_ERROR": {reset, []byte{0, 0, 0, 1}, 1},
		"REFUSED_STREAM": {reset, []byte{0, 0, 0, 7}, 2},
		"GOAWAY":         {goAway, make([]byte, 8), 2},
	} {
		for _, body := range []string{"", "x"} {
			t.Run(name+body, func(t *testing.T) {
				f := newFixture(t, "")
				base := f.options.Base.(*http.Transport)
				base.Protocols = new(http.Protocols)
				base.Protocols.SetUnencryptedHTTP2(true)
				var requests *atomic.Int32
				f.url, requests = serveFrames(t, c.kind, c.payload...)
				a := f.do(Step{}, "POST", "/", body)
				if requests.Load() != c.requests || c.requests == 2 && a.Attempts != 2 || c.requests == 1 && (a.stopped == nil || a.stopped.Record.Effect != failure.EffectUnknown) {
					t.Errorf("got %+v after %d requests", a, requests.Load())
				}
			})
		}
	}
}
