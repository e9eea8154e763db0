package scripted

import (
	"context"
	"net"
	"net/http"
	"sync"
	"syscall"
)

// Network joins HTTP clients to servers in memory. It uses no socket, so it runs on testing/synctest's clock.
// The zero value is ready. It is an http.RoundTripper for http:// URLs.
type Network struct {
	mu        sync.Mutex
	listeners map[string]*listener
	servers   []*http.Server
	transport *http.Transport
}

// Serve answers requests for a host, and returns its URL.
func (n *Network) Serve(host string, h http.Handler) string {
	server := &http.Server{Handler: h}
	n.mu.Lock()
	n.servers = append(n.servers, server)
	n.mu.Unlock()
	l := n.Listen(host)
	go func() { _ = server.Serve(l) }()
	return "http://" + host
}

// Listen accepts the connections made to a host.
func (n *Network) Listen(host string) net.Listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners == nil {
		n.listeners = map[string]*listener{}
	}
	l := &listener{arrivals: make(chan net.Conn), closed: make(chan struct{})}
	n.listeners[host] = l
	return l
}

// RoundTrip sends a request. A host that nobody serves refuses the connection.
func (n *Network) RoundTrip(r *http.Request) (*http.Response, error) {
	return n.client().RoundTrip(r)
}

func (n *Network) client() *http.Transport {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.transport == nil {
		n.transport = &http.Transport{DialContext: n.dial, DisableCompression: true}
	}
	return n.transport
}

// Close stops every server and connection.
func (n *Network) Close() {
	n.client().CloseIdleConnections()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, server := range n.servers {
		_ = server.Close()
	}
}

func (n *Network) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	n.mu.Lock()
	l := n.listeners[host]
	n.mu.Unlock()
	if l != nil {
		client, server := net.Pipe()
		select {
		case l.arrivals <- server:
			return client, nil
		case <-l.closed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
}

type listener struct {
	arrivals chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }
