package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
)

// listenOn binds the value of --listen. Without a host it is loopback, where Go would take every interface.
func listenOn(ctx context.Context, address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("--listen: an address is HOST:PORT or :PORT, not %q", address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return listener, nil
}
