//go:build unix

package crashtest

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/surface/cli"
	"github.com/setback-dev/setback/internal/surface/mcpproxy"
	"github.com/setback-dev/setback/internal/testing/wire"
)

// The children that serve others. Their Contract is a file, and each prints its address first.

const agentToken = "the-token-of-every-caller"

var servedRoles = map[string]func(context.Context, orders) error{"proxy": runProxy, "serve": runServer}

// servedContract has no irreversible tool, since one doubt about that would hold up all its calls through a proxy.
var servedContract = strings.NewReplacer("irreversible", "write", "idempotency: {", "idempotency: {argument: key, ").Replace(contractWith(false)) +
	"backoff: {initial: 5ms}\nbudget: {cooldown: 100ms}\nbreaker: {failures: 0}\n"

func runServer(ctx context.Context, o orders) error {
	args := []string{"serve", "--no-sign-in", "--listen", "127.0.0.1:0", "--contract", o.Contract, "--ledger", o.Ledger, "--lease", replicaLease.String()}
	return fmt.Errorf("exit %d", cli.Run(ctx, args, cli.Streams{Out: os.Stdout, Err: os.Stderr}))
}

// runProxy is the command but for its lease, for which there is no flag.
func runProxy(ctx context.Context, o orders) error {
	c, err := contract.Load(o.Contract)
	if err != nil {
		return err
	}
	db, err := sqlstore.Open(ctx, o.Ledger)
	if err != nil {
		return err
	}
	upstream, err := url.Parse(o.Server + "?from=" + o.Name)
	if err != nil {
		return err
	}
	guard := engine.New(engine.Options{Contract: c, Store: db, Journal: true, Lease: replicaLease})
	proxy, err := mcpproxy.New(guard, mcpproxy.Options{Name: "shop", Upstream: upstream})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	return http.Serve(listener, proxy)
}

// servedReplica is one of a pair, through all its lives.
type servedReplica struct {
	t *testing.T
	orders
	life atomic.Pointer[servedLife]
}

type servedLife struct {
	wire.Endpoint
	process *os.Process
	exited  chan struct{}
}

func (r *servedReplica) start() {
	cmd, messages := child(r.t, r.orders)
	cmd.Env = append(cmd.Env, "SETBACK_AGENT_TOKEN="+agentToken)
	out, err := cmd.StdoutPipe()
	check(r.t, err)
	check(r.t, cmd.Start())
	first, err := bufio.NewReader(out).ReadString('\n')
	life := &servedLife{wire.Endpoint{URL: regexp.MustCompile(`http://[\d.:]+`).FindString(first), Token: agentToken}, cmd.Process, make(chan struct{})}
	go func() {
		defer close(life.exited)
		_ = cmd.Wait()
		if cmd.ProcessState.Exited() {
			r.t.Errorf("replica %s ended by itself:\n%s", r.Name, messages)
		}
	}()
	r.t.Cleanup(func() { <-life.exited })
	check(r.t, err)
	r.life.Store(life)
}

func (r *servedReplica) kill() {
	life := r.life.Load()
	_ = life.process.Kill()
	<-life.exited
}
