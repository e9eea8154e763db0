package simulation

import (
	"net"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/testing/transcript"
)

// tappedConn keeps the bytes that a server has read and written.
type tappedConn struct {
	net.Conn
	mu            sync.Mutex
	read, written []byte
}

func (p *process) tap(conn net.Conn) net.Conn {
	if !transcript.Wanted() {
		return conn
	}
	tapped := &tappedConn{Conn: conn}
	p.locked(func() { p.tapped = append(p.tapped, tapped) })
	return tapped
}

func (c *tappedConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.read = append(c.read, into[:n]...)
	return n, err
}

func (c *tappedConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	c.written = append(c.written, data...)
	c.mu.Unlock()
	return c.Conn.Write(data)
}

// transcript is the story, then every exchange over HTTP, then the ledger.
func (pl *player) transcript() string {
	parts := []string{pl.String()}
	for _, c := range pl.tapped {
		c.mu.Lock()
		parts = append(parts, string(c.read), string(c.written))
		c.mu.Unlock()
	}
	return strings.Join(append(parts, transcript.Ledger(store.New(pl.ledger))), "\n")
}
