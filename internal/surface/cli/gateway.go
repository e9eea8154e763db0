package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/relay"
	"github.com/setback-dev/setback/internal/surface/gateway"
)

type gatewayFlags struct {
	liveFlags
	listen, upstream, run string
}

// gatewayGrace is how long requests have to finish after a signal.
const gatewayGrace = 15 * time.Second

func gatewayCommand(streams Streams) *cobra.Command {
	var f gatewayFlags
	cmd := &cobra.Command{
		Use:   "gateway --upstream URL",
		Short: "Recover an agent's model requests; only its base URL changes",
		Long: `Stands between an agent and its model provider, for OpenAI's Chat Completions and Responses,
Anthropic's Messages and Google's Gemini. A healthy request passes unchanged. A failed one is retried, sent
to a fallback or rewritten, as the contract allows. Other routes pass through.

Callers bring their own API keys. Two environment variables change that:
  ` + gateway.TokenVariable + `  a secret that every caller must present, in Setback-Token or as its API key;
                         required once the gateway holds any key
  ` + gateway.KeyVariable + `   the upstream's key, for callers who bring none`,
		Example: `  setback gateway --upstream https://api.openai.com
  setback gateway --upstream https://api.anthropic.com --contract recovery.yaml --trace models.jsonl`,
		Args:        needs(0, 0, "no arguments"),
		Annotations: map[string]string{windsDown: "yes"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.upstream == "" {
				return usageError(cmd, errors.New("gateway needs --upstream, the provider's base URL"))
			}
			return f.serve(cmd.Context(), streams)
		},
	}
	f.register(cmd)
	cmd.Flags().StringVar(&f.upstream, "upstream", "", "the provider's base `URL`")
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1:7435", "the `ADDRESS` to serve on; without a host, loopback")
	runFlag(cmd, &f.run, "their trace, their session or a run for each request")
	return cmd
}

func (f *gatewayFlags) serve(ctx context.Context, streams Streams) (err error) {
	upstream, err := contract.ParseUpstreamURL(f.upstream)
	if err != nil {
		return fmt.Errorf("--upstream: %w", err)
	}
	if f.run, err = defaultRun(f.run); err != nil {
		return err
	}
	listener, err := listenOn(ctx, f.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	bound := listener.Addr().(*net.TCPAddr)
	if gateway.Reaches(upstream, bound) {
		return errors.New("--upstream is the gateway's own address; give the provider's")
	}

	l, err := f.open(ctx, streams, engine.Options{Journal: true, OnProgress: func(p engine.Progress) { streams.say("%s: %s", p.Run, p.Text) }})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	g, err := gateway.New(l.guard, gateway.Options{
		Upstream: upstream, AnyHost: !bound.IP.IsLoopback(), Run: f.run,
		OnGiveUp: func(r relay.Report) { streams.say("%s: %v", r.Run, r.Failure) },
	})
	if err != nil {
		return err
	}
	defer g.Close()
	if !bound.IP.IsLoopback() && !g.Authenticates() {
		streams.say("other machines can reach the gateway, and it asks nobody for a token; set %s", gateway.TokenVariable)
	}
	if _, err := fmt.Fprintf(streams.Out, "Setback's gateway is on http://%s, in front of %s\n", bound, upstream.Host); err != nil {
		return err
	}
	return g.Serve(ctx, listener, gatewayGrace)
}
