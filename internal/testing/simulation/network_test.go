package simulation

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"syscall"
	"time"
)

// address is that of every server. Nothing dials it: a virtual clock needs connections in memory.
var address = &url.URL{Scheme: "http", Host: "127.0.0.1"}

var errConnectionRefused = &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}

// oneConnection is a listener that accepts it, and no other.
type oneConnection struct{ conn net.Conn }

func (l *oneConnection) Accept() (conn net.Conn, _ error) {
	if l.conn == nil {
		return nil, net.ErrClosed
	}
	conn, l.conn = l.conn, nil
	return conn, nil
}
func (*oneConnection) Close() error   { return nil }
func (*oneConnection) Addr() net.Addr { return &net.TCPAddr{} }

// transportTo joins net/http's own client and server. refuses may be nil.
func (p *process) transportTo(handler http.Handler, refuses func() bool) *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		if refuses != nil && refuses() {
			return nil, errConnectionRefused
		}
		client, server := net.Pipe()
		// Serve returns at the second Accept, and the connection lives on.
		_ = (&http.Server{Handler: handler}).Serve(&oneConnection{p.tap(server)})
		return client, nil
	}}
}

// protocol answers a request to the tool: with what the world made of it, and the status and body that say so.
type protocol func(*http.Request) (f fate, status int, body []byte)

// toolTransport leads to the tool as an HTTP server.
func (p *process) toolTransport(answer protocol) *http.Transport {
	return p.transportTo(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f, status, body := answer(r)
		if f.Late {
			time.Sleep(slowWork)
		}
		if f.Reply == dropped {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(body)
	}), p.refusesConnection)
}

// inPlainHTTP gives a status to the replies that have none.
func inPlainHTTP(f fate) (_ fate, status int, body []byte) {
	switch {
	case f.Status != 0:
		status = f.Status
	case f.Reply == success:
		status = http.StatusOK
	case f.Reply == anError && f.Work == slowly:
		status = http.StatusGatewayTimeout
	case f.Reply == anError:
		status = http.StatusInternalServerError
	default:
		status = http.StatusTooManyRequests
	}
	return f, status, []byte(f.Text)
}
