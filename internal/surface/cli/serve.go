package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/server"
	"github.com/setback-dev/setback/internal/surface/stepapi"
)

const defaultServeAddress = "127.0.0.1:7433"

type serveFlags struct {
	Streams
	liveFlags
	options             server.Options
	listen, operator    string
	logFormat, logLevel string
	webhooks, slack     []string
	lease               time.Duration
	noSignIn            bool
}

// lengthFlag is a length of time as a contract writes it, so that days can be given.
type lengthFlag struct{ value *time.Duration }

func (lengthFlag) Type() string { return "TIME" }

func (l lengthFlag) Set(text string) error {
	return (*contract.Duration)(l.value).UnmarshalText([]byte(text))
}

func (l lengthFlag) String() string {
	const day = 24 * time.Hour
	if *l.value == 0 {
		return ""
	} else if *l.value%day == 0 {
		return fmt.Sprint(int64(*l.value/day), "d")
	}
	return contract.Duration(*l.value).String()
}

func serveCommand(s Streams) *cobra.Command {
	f := &serveFlags{Streams: s, logFormat: "text", logLevel: "info", lease: engine.DefaultLease}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the inbox and its page, the step API, and an OTLP receiver",
		Long: `Serve runs the step API for agents in any language, the inbox and its web page for people,
notifications by webhook and Slack, and a receiver that audits OpenTelemetry spans.

It needs no set-up: it prints a sign-in link and, the first time, a token for agents. Secrets come
from the environment:

  SETBACK_AGENT_TOKEN      tokens for agents, besides those in the ledger, separated by spaces
  SETBACK_OPERATOR_TOKENS  NAME=TOKEN for operators, likewise
  SETBACK_WEBHOOK_SECRET   whsec_... to sign webhooks with
  SETBACK_WEBHOOK_URL      as --webhook, separated by spaces
  SETBACK_SLACK_URL        as --slack, separated by spaces`,
		Example: `  setback serve
  setback serve --contract recovery.yaml --webhook ops=https://hooks.example.com/setback
  setback serve --listen 0.0.0.0:7433 --public-url https://setback.example.com --no-sign-in`,
		Args: noOtherCommand, Annotations: map[string]string{windsDown: "yes"},
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd.Context()) },
	}
	f.register(cmd)
	flags, o := cmd.Flags(), &f.options
	o.Quiet = 10 * time.Second
	o.Idle = 30 * time.Minute
	o.Retention = 30 * 24 * time.Hour
	flags.StringVar(&f.listen, "listen", defaultServeAddress, "the `ADDRESS` to listen on; :PORT is loopback, and 0.0.0.0:PORT every interface")
	flags.StringVar(&o.PublicURL, "public-url", "", "the `URL` at which people reach the server, for links (default: the address)")
	flags.StringArrayVar(&o.Hosts, "allow-host", nil, "also answer to this host `NAME`")
	flags.StringVar(&f.operator, "operator", "", "the `NAME` that the sign-in link is for (default: your login name)")
	flags.BoolVar(&f.noSignIn, "no-sign-in", false, "print no sign-in link and no token, for output that goes to a log")
	flags.StringArrayVar(&f.webhooks, "webhook", nil, "send signed notifications to `[ROUTE=]URL`")
	flags.StringArrayVar(&f.slack, "slack", nil, "send notifications to the Slack incoming webhook at `[ROUTE=]URL`")
	flags.StringVar(&o.RunKey, "run-key", "gen_ai.conversation.id", "join the traces whose spans share this `ATTRIBUTE` into one run")
	flags.Var(lengthFlag{&o.Quiet}, "audit-after", "audit a received run that has ended once it has had no spans for this long")
	flags.Var(lengthFlag{&o.Idle}, "audit-idle", "audit one that has not ended, as unknown, after this long")
	flags.Var(lengthFlag{&o.Retention}, "retention", "keep finished runs and received spans for this long")
	flags.Var(lengthFlag{&f.lease}, "lease", "a write whose agent gives no sign of life for this long has an unknown effect")
	choiceFlag(cmd, &f.logFormat, "log-format", "format", []string{"text", "json"}, "the log's format: text, json")
	choiceFlag(cmd, &f.logLevel, "log-level", "level", []string{"debug", "info", "warn", "error"}, "the least level to log; debug has every request")
	cmd.AddCommand(tokenCommand(s, &f.ledger))
	return cmd
}

// prepare checks every setting, so that a mistake leaves no ledger or token behind.
func (f *serveFlags) prepare() (err error) {
	o := &f.options
	o.Log = f.logger()
	if o.PublicURL != "" {
		o.PublicURL, err = server.BaseURL(o.PublicURL)
		if err != nil {
			return fmt.Errorf("--public-url: %w", err)
		}
	}
	f.operator = cmp.Or(f.operator, loginName())
	if err := server.CheckName(f.operator); err != nil {
		return fmt.Errorf("--operator: %w", err)
	}
	o.Tokens, err = tokensFromEnvironment()
	if err != nil {
		return err
	}
	return f.prepareNotifications()
}

func (f *serveFlags) logger() *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.logLevel))
	options := &slog.HandlerOptions{Level: level}
	if f.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(f.Err, options))
	}
	return slog.New(slog.NewTextHandler(f.Err, options))
}

func (f *serveFlags) prepareNotifications() (err error) {
	o := &f.options
	for _, from := range []struct {
		kind     notify.Kind
		given    []string
		variable string
	}{{notify.Webhook, f.webhooks, "SETBACK_WEBHOOK_URL"}, {notify.Slack, f.slack, "SETBACK_SLACK_URL"}} {
		for _, text := range slices.Concat(from.given, strings.Fields(os.Getenv(from.variable))) {
			o.Destinations, err = notify.AddDestination(o.Destinations, from.kind, text)
			if err != nil {
				return fmt.Errorf("--%s or %s: %w", from.kind, from.variable, err)
			}
		}
	}
	if slices.ContainsFunc(o.Destinations, func(d notify.Destination) bool { return d.Kind == notify.Webhook }) {
		o.Signer, err = notify.NewSigner(os.Getenv("SETBACK_WEBHOOK_SECRET"))
		if err != nil {
			return fmt.Errorf("SETBACK_WEBHOOK_SECRET is not usable (%w); make one with: echo whsec_$(openssl rand -base64 32)", err)
		}
	}
	return nil
}

func tokensFromEnvironment() (tokens []store.Token, _ error) {
	for variable, role := range map[string]store.Role{"SETBACK_AGENT_TOKEN": store.RoleAgent, "SETBACK_OPERATOR_TOKENS": store.RoleOperator} {
		for i, entry := range strings.Fields(strings.ReplaceAll(os.Getenv(variable), ",", " ")) {
			name, secret, named := strings.Cut(entry, "=")
			// A token may end in the = of base64.
			if role == store.RoleAgent && len(secret) < server.ShortestToken {
				name, secret = "agent", entry
				named = false
			} else if !named {
				return nil, fmt.Errorf("%s: each entry is NAME=TOKEN", variable)
			}
			token, err := server.GivenToken(name, role, secret)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", variable, err)
			}
			// Runs belong to a name, so tokens that were given none must not share one.
			if !named && i > 0 {
				token.Name += "-" + token.Digest[:8]
			}
			if slices.ContainsFunc(tokens, func(t store.Token) bool { return t.Digest == token.Digest }) {
				return nil, errors.New("the environment gives one token twice: each agent and operator needs its own")
			}
			tokens = append(tokens, token)
		}
	}
	return tokens, nil
}

func (f *serveFlags) serve(ctx context.Context) (err error) {
	if err := f.prepare(); err != nil {
		return err
	}
	listener, err := listenOn(ctx, f.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	o := f.options
	var site *server.Server
	l, err := f.open(ctx, f.Streams, engine.Options{
		Journal: true, Lease: f.lease,
		OnEscalation: func(e store.Escalation) { site.Escalated(e) },
		OnError:      func(err error) { o.Log.Error("the engine met a fault", "error", err) },
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()

	bound := listener.Addr().(*net.TCPAddr)
	if strings.HasPrefix(f.listen, ":") { // It becomes a name that the server answers to.
		f.listen = bound.String()
	}
	address := "http://" + bound.String()
	if bound.IP.IsUnspecified() {
		address = "http://localhost:" + strconv.Itoa(bound.Port)
	}
	o.Ledger = l.db
	o.Contract = l.guard.Contract()
	o.PublicURL = cmp.Or(o.PublicURL, address)
	o.Hosts = append(o.Hosts, f.listen)
	if err := f.greet(ctx, &o, address); err != nil {
		return err
	}
	o.Log.Info("serving", "address", bound.String(), "ledger", l.db.String(), "contract", f.contract, "version", currentVersion())
	if !bound.IP.IsLoopback() {
		o.Log.Warn("this address is open to the network, and speaks plain HTTP: put a proxy with TLS in front of it")
	}
	warnOfRoutes(&o)
	site = server.New(o)
	steps := stepapi.New(l.guard, stepapi.Options{})
	defer steps.Close()
	return site.Serve(ctx, listener, server.Engine{Steps: steps, Drain: steps.Drain, Sweep: l.guard.Sweep})
}

// greet writes to standard output, apart from the log, which never holds a secret.
func (f *serveFlags) greet(ctx context.Context, o *server.Options, address string) error {
	text := "Setback is serving on " + address + "\n"
	if !f.noSignIn {
		link, linkErr := server.SignInLink(ctx, o.Ledger, o.PublicURL, f.operator)
		tokens, err := o.Ledger.Tokens(ctx)
		if err := cmp.Or(linkErr, err); err != nil {
			return err
		}
		text += fmt.Sprintf("\nSign in as %s. The link works once, within an hour:\n  %s\n\n", f.operator, link)
		if slices.ContainsFunc(append(tokens, o.Tokens...), func(t store.Token) bool { return t.Role == store.RoleAgent }) {
			text += "Agents keep the tokens that they have. For another: setback serve token add NAME --role agent\n\n"
		} else {
			secret, err := server.Issue(ctx, o.Ledger, store.Token{Name: "agent", Role: store.RoleAgent, Form: store.FormToken})
			if err != nil {
				return err
			}
			text += fmt.Sprintf("For your agents. The token lasts, and is shown only now:\n  export SETBACK_URL=%s SETBACK_TOKEN=%s\n\n", address, secret)
		}
	}
	_, err := io.WriteString(f.Out, text)
	return err
}

func warnOfRoutes(o *server.Options) {
	if len(o.Destinations) == 0 {
		o.Log.Info("no notifications are sent: --webhook and --slack say where to")
		return
	}
	routes := append(o.Contract.RouteNames(), contract.DefaultRoute)
	for _, route := range routes {
		switch {
		case notify.Serves(o.Destinations, route):
		case notify.Serves(o.Destinations, contract.DefaultRoute):
			o.Log.Warn("this route has no destination, so the default route's is used", "route", route)
		default:
			o.Log.Warn("this route has no destination, so nobody is notified of its escalations", "route", route)
		}
	}
	for _, d := range o.Destinations {
		if !slices.Contains(routes, d.Route) {
			o.Log.Warn("the contract has no such route", "route", d.Route)
		}
	}
}
