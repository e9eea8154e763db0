// Package notify tells people of escalations, by signed webhook and Slack, through the ledger's outbox.
package notify

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// Options configures a Notifier.
type Options struct {
	Outbox       store.Outbox
	Contract     *contract.Contract
	Destinations []Destination
	Signer       Signer
	// PublicURL has no slash at its end.
	PublicURL string
	Log       *slog.Logger
	// OnAttempt is told how each attempt ended: "sent", "failed" or "abandoned".
	OnAttempt func(destination, result string, news store.News, about []Escalation)
}

// pace is every length of time that the notifier keeps to.
type pace struct {
	// poll finds what other processes have put in the ledger.
	poll time.Duration
	// An outage's first message gathers for a moment, and later ones are spaced out.
	gather, spacing time.Duration
	// Slack takes about one message a second.
	slackGap                time.Duration
	timeout                 time.Duration
	firstRetry, latestRetry time.Duration
	giveUp                  time.Duration
}

// Notifier queues and sends messages. Several may share an outbox, if they have the same destinations.
type Notifier struct {
	Options
	pace   pace
	client *http.Client
	news   signal
	queued map[string]signal
}

type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// await reports false once the context has ended.
func (s signal) await(ctx context.Context, most time.Duration) bool {
	select {
	case <-s:
	case <-time.After(most):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// New returns a notifier that does nothing until Run.
func New(opts Options) *Notifier {
	n := &Notifier{
		Options: opts, news: make(signal, 1), queued: map[string]signal{},
		pace: pace{
			poll: 250 * time.Millisecond, gather: 2 * time.Second, spacing: time.Minute, slackGap: time.Second,
			timeout: 15 * time.Second, firstRetry: time.Second, latestRetry: 30 * time.Second, giveUp: 72 * time.Hour,
		},
		client: &http.Client{
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute},
			// A redirect would carry the message to a place that nobody configured.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	for _, d := range opts.Destinations {
		n.queued[d.Name] = make(signal, 1)
	}
	return n
}

// Wake says that an escalation has changed, so that it need not wait for the next look.
func (n *Notifier) Wake() { n.news.raise() }

// Run works until the context ends. With no destination it leaves the news to a process that has one.
func (n *Notifier) Run(ctx context.Context) {
	if len(n.Destinations) == 0 {
		return
	}
	defer n.client.CloseIdleConnections()
	var senders sync.WaitGroup
	defer senders.Wait()
	for _, d := range n.Destinations {
		senders.Go(func() { n.serve(ctx, d) })
	}
	for pause := time.Duration(0); n.news.await(ctx, pause); {
		count, err := n.Outbox.Announce(ctx, n.Contract.Timing().RemindAfter, n.letters)
		switch {
		case err != nil:
			pause = n.outboxFailed(ctx, err)
		case count == 0:
			pause = n.pace.poll
		default:
			pause = 0
			for _, queued := range n.queued {
				queued.raise()
			}
		}
	}
}

// outboxFailed logs a fault of the ledger, and says how long to leave it alone.
func (n *Notifier) outboxFailed(ctx context.Context, err error) time.Duration {
	if ctx.Err() == nil {
		n.Log.Error("the outbox cannot be used", "error", err)
	}
	return 8 * n.pace.poll
}

// The most escalations in one message. A webhook carries them all, and Slack counts them.
const (
	mostInWebhook = 100
	mostInSlack   = 5000
)

func (n *Notifier) letters(news store.News, e *store.Escalation) (letters []store.Letter) {
	text, _ := json.Marshal(abridged(Describe(e, n.PublicURL)))
	for _, d := range destinationsFor(n.Destinations, e.Routes) {
		if d.Kind == Slack && news == store.NewsResolved {
			continue
		}
		letter := store.Letter{Destination: d.Name, Text: string(text), Most: mostInWebhook}
		alike := strings.Join([]string{string(e.Kind), string(e.Class), redact.Excerpt(e.Tool, 200)}, " ")
		if d.Kind == Slack {
			// Whatever is alike and has to queue for Slack anyway goes together.
			letter.Group, letter.Most = alike, mostInSlack
		}
		if n.isOutage(e.Class) {
			letter.Group = alike
			letter.Gather, letter.Spacing = n.pace.gather, n.pace.spacing
		}
		letters = append(letters, letter)
	}
	if letters == nil && len(e.Routes) > 0 && news == store.NewsOpened {
		n.Log.Warn("nobody is notified: no route of this escalation has a destination", "escalation", e.ID, "routes", e.Routes)
	}
	return letters
}

// isOutage reports whether a class is about the dependency, so that every caller meets it at once.
func (n *Notifier) isOutage(class failure.Class) bool {
	family := n.Contract.Family(class)
	return family == failure.FamilyTransient || family == failure.FamilyDependency || class == failure.AuthenticationFailed
}
