package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/surface/mcpproxy"
)

const proxyTokenVariable = "SETBACK_PROXY_TOKEN"

type proxyFlags struct {
	liveFlags
	upstream, listen string
	headers          []string
	lease            time.Duration
	options          mcpproxy.Options
}

func proxyCommand(streams Streams) *cobra.Command {
	f := proxyFlags{lease: engine.DefaultLease}
	cmd := &cobra.Command{
		Use:   "proxy [flags] (-- SERVER [ARG...] | --upstream URL)",
		Short: "Enforce the contract on an MCP server's tools; only the client's settings change",
		Long: `Stands between an MCP client and a server, which it starts or reaches over Streamable HTTP. Every message
passes unchanged but tools/call, which is retried, verified, held for approval or refused as the contract says.
Errors go back to the model with a diagnosis.

The client speaks to it on standard input and output or, with --listen, over HTTP. HTTP clients must
present ` + proxyTokenVariable + ` as a bearer token if it is set, which it must be for an address other than loopback.`,
		Example: `  setback proxy -- npx -y @modelcontextprotocol/server-filesystem ./notes
  setback proxy --contract recovery.yaml --name billing -- ./billing-server
  setback proxy --upstream https://tools.example.com/mcp --header 'Authorization: Bearer ${TOOLS_TOKEN}'
  setback proxy --listen :7434 --observe --trace tools.jsonl -- ./billing-server`,
		DisableFlagsInUseLine: true,
		Annotations:           map[string]string{windsDown: "yes"},
		RunE: func(cmd *cobra.Command, server []string) error {
			// The server's standard error and the proxy's own lines come from several goroutines.
			streams := streams
			if _, isFile := streams.Err.(*os.File); !isFile {
				streams.Err = &proxyLog{Streams: streams}
			}
			if err := f.resolve(server, streams); err != nil {
				return usageError(cmd, err)
			}
			return f.serve(cmd.Context(), streams)
		},
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&f.upstream, "upstream", "", "the `URL` of a Streamable HTTP server, in place of a command")
	flags.StringArrayVar(&f.headers, "header", nil, "a `'NAME: VALUE'` to send upstream, where ${VAR} is read from the environment (repeatable)")
	flags.BoolVar(&f.options.ForwardAuthorization, "forward-auth", false, "pass each HTTP client's Authorization header upstream")
	flags.StringVar(&f.listen, "listen", "", "serve Streamable HTTP on this `ADDRESS`; without a host, loopback")
	flags.StringVar(&f.options.Name, "name", "", "the server's `NAME` in the ledger, under which repeats are recognised (default from its command or URL)")
	runFlag(cmd, &f.options.Run, "their trace or their session")
	flags.BoolVar(&f.options.Observe, "observe", false, "record calls, and change nothing")
	flags.BoolVar(&f.options.TrustAnnotations, "trust-annotations", false, "take the server's word on tools that the contract does not describe")
	flags.DurationVar(&f.options.Timeout, "timeout", 0, "the `TIME` that a call may go without a reply or progress (default 50s for a described tool, 30m for others)")
	flags.Var(lengthFlag{&f.lease}, "lease", "on PostgreSQL, a write whose proxy gives no sign of life for this long has an unknown effect")
	flags.DurationVar(&f.options.ApprovalWait, "approval-wait", mcpproxy.UsualApprovalWait, "the `TIME` for which a call is held for approval before it is answered as waiting")
	return cmd
}

type proxyLog struct {
	Streams
	mu sync.Mutex
}

func (l *proxyLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Err.Write(p)
}

// resolve checks the flags against each other, and completes the options.
func (f *proxyFlags) resolve(server []string, streams Streams) error {
	o := &f.options
	o.Token, o.Log = os.Getenv(proxyTokenVariable), func(line string) { streams.say("%s", line) }
	switch {
	case (len(server) == 0) == (f.upstream == ""):
		return errors.New("proxy takes a server's command after --, or --upstream, but not both")
	case o.Timeout < 0 || o.ApprovalWait < 0:
		return errors.New("--timeout and --approval-wait cannot be negative")
	case f.upstream == "" && len(f.headers) > 0:
		return errors.New("--header needs --upstream; a command takes its credentials from the environment")
	case o.ForwardAuthorization && (f.upstream == "" || f.listen == ""):
		return errors.New("--forward-auth needs --listen and --upstream")
	case o.ForwardAuthorization && o.Token != "":
		return errors.New("--forward-auth would send " + proxyTokenVariable + " upstream; use one or the other")
	case o.Name != "" && (len(o.Name) > 100 || notInProxyName().MatchString(o.Name)):
		return errors.New("--name takes up to 100 letters, digits, dots, dashes and underscores")
	}
	var err error
	if o.Run, err = defaultRun(o.Run); err != nil {
		return err
	}
	o.ClaudeSession = os.Getenv("CLAUDE_CODE_SESSION_ID")
	o.Secrets = append(o.Secrets, secretsInEnvironment()...)
	if f.upstream != "" {
		return f.resolveUpstream()
	}
	if _, err := exec.LookPath(server[0]); err != nil {
		return fmt.Errorf("cannot start the server: %w", err)
	}
	o.Start = mcpproxy.Command(server, slices.DeleteFunc(os.Environ(), isSetbackCredential), streams.Err)
	o.Name = cmp.Or(o.Name, proxyName(filepath.Base(server[0]), server...))
	return nil
}

func secretsInEnvironment() (secrets []string) {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if isSecret(name, value) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

func isSecret(name, value string) bool { return redact.Field(name, value) != value }

// isSetbackCredential knows the variables that a server must not inherit: with the ledger or the inbox, it could approve its own calls.
func isSetbackCredential(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return strings.HasPrefix(name, "SETBACK_") && slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(name, word) })
}

var credentialWords = []string{"TOKEN", "KEY", "SECRET", "LEDGER", "WEBHOOK", "SLACK"}

func (f *proxyFlags) resolveUpstream() error {
	o := &f.options
	o.Upstream = httpkit.ParseWebURL(f.upstream)
	// The URL is not quoted, since it may hold a credential.
	if o.Upstream == nil {
		return errors.New("--upstream takes an http:// or https:// URL")
	}
	password, _ := o.Upstream.User.Password()
	o.Secrets, o.Header = append(o.Secrets, password), http.Header{}
	for name, values := range o.Upstream.Query() {
		if isSecret(name, values[0]) || name == "key" {
			o.Secrets = append(o.Secrets, values[0])
		}
	}
	for i, header := range f.headers {
		name, value, found := strings.Cut(header, ":")
		if !found || !mcpproxy.IsHeaderName(name) {
			return fmt.Errorf("--header number %d is not of the form 'NAME: VALUE'", i+1)
		}
		if err := f.addHeader(name, strings.TrimSpace(value)); err != nil {
			return fmt.Errorf("--header %s %w", name, err)
		}
	}
	if o.ForwardAuthorization && o.Header["Authorization"] != nil {
		return errors.New("--forward-auth and an Authorization --header contradict each other")
	}
	o.Name = cmp.Or(o.Name, proxyName(o.Upstream.Hostname(), o.Upstream.Host, o.Upstream.Path, o.Upstream.RawQuery))
	return nil
}

var variableReference = words.Pattern(`\$\{\w+\}`)

// addHeader fills in each ${VAR}, and notes what must be masked.
func (f *proxyFlags) addHeader(name, value string) error {
	o := &f.options
	var unset string
	value = variableReference().ReplaceAllStringFunc(value, func(reference string) string {
		variable := strings.Trim(reference, "${}")
		text := os.Getenv(variable)
		if text == "" {
			unset = variable
		}
		o.Secrets = append(o.Secrets, text)
		return text
	})
	if unset != "" {
		return fmt.Errorf("needs the variable %s, which is not set", unset)
	}
	if strings.ContainsFunc(value, func(r rune) bool { return (r < ' ' && r != '\t') || r == 0x7f }) {
		return errors.New("has a line break or another control character")
	}
	o.Header.Add(name, value)
	if isSecret(name, value) || strings.EqualFold(name, "Cookie") {
		o.Secrets = append(o.Secrets, value[strings.LastIndexByte(value, ' ')+1:])
	}
	return nil
}

var notInProxyName = words.Pattern(`[^\w.-]+`)

// proxyName is the same whenever a server is reached in the same way, and shows none of its arguments.
func proxyName(label string, address ...string) string {
	label = notInProxyName().ReplaceAllString(label, "_")
	sum := sha256.Sum256([]byte(strings.Join(address, "\x00")))
	return fmt.Sprintf("%.60s-%x", label, sum[:4])
}

func (f *proxyFlags) serve(ctx context.Context, streams Streams) (err error) {
	var listener net.Listener
	if f.listen != "" {
		address, err := f.address()
		if err == nil {
			listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
		}
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		defer listener.Close()
	}
	// Go ends a process that writes to a closed standard output. A write in flight must still be recorded.
	broken := make(chan os.Signal, 1)
	signal.Notify(broken, syscall.SIGPIPE)
	defer signal.Stop(broken)

	l, err := f.open(ctx, streams, engine.Options{Journal: true, Lease: f.lease, OnProgress: func(p engine.Progress) { streams.say("%s", p.Text) }})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	p, err := mcpproxy.New(l.guard, f.options)
	if err != nil {
		return err
	}
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if !f.options.Observe {
		sweeping.Go(func() { sweepWhileProxying(ctx, l.guard, streams) })
	}
	if listener == nil {
		defer p.Close(ctx)
		return p.ServeStdio(ctx, streams.In, streams.Out)
	}
	return serveProxy(ctx, p, listener, streams)
}

// address checks --listen, and decides which hosts clients may name.
func (f *proxyFlags) address() (string, error) {
	host, port, err := net.SplitHostPort(f.listen)
	if err != nil {
		return "", errors.New("an address is HOST:PORT or :PORT")
	}
	o := &f.options
	host = cmp.Or(host, "127.0.0.1")
	// With --forward-auth alone the proxy has no credential to lend, and the server checks each caller.
	lendsNothing := o.ForwardAuthorization && len(o.Header) == 0 && o.Upstream.User == nil && o.Upstream.RawQuery == ""
	o.AnyHost = o.Token != "" || !httpkit.IsLoopback(host)
	if o.AnyHost && o.Token == "" && !lendsNothing {
		return "", fmt.Errorf("other machines could use the server through %s; set %s to a secret that clients must present", host, proxyTokenVariable)
	}
	if o.Upstream != nil && o.Upstream.Port() == port && isSameHost(o.Upstream.Hostname(), host) {
		return "", errors.New("that is the address of --upstream")
	}
	return net.JoinHostPort(host, port), nil
}

func isSameHost(a, b string) bool { return a == b || (httpkit.IsLoopback(a) && httpkit.IsLoopback(b)) }

func serveProxy(ctx context.Context, p *mcpproxy.Proxy, listener net.Listener, streams Streams) error {
	server := &http.Server{Handler: p, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: log.New(streams.Err, "setback: ", 0)}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	_, err := fmt.Fprintf(streams.Out, "Setback's MCP proxy is on http://%s/mcp\n", listener.Addr())
	if err == nil {
		select {
		case err = <-failed:
		case <-ctx.Done():
		}
	}
	const grace = 15 * time.Second
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	p.Close(ending)
	if server.Shutdown(ending) != nil {
		_ = server.Close()
	}
	return err
}

// sweepWhileProxying tells a person of the writes that a proxy left in doubt when it died.
func sweepWhileProxying(ctx context.Context, guard *engine.Guard, streams Streams) {
	for ticks := time.Tick(time.Minute); ; {
		if err := guard.Sweep(ctx); err != nil && ctx.Err() == nil {
			streams.say("cannot look for abandoned writes: %v", err)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
