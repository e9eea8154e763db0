package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/pause"
	"github.com/setback-dev/setback/internal/live/store"
)

// refusal is a receiver's answer other than 2xx.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r *refusal) Error() string { return fmt.Sprintf("the receiver answered %d", r.status) }

// refusalIn returns the zero refusal for an error that is no answer.
func refusalIn(err error) refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return *refused
	}
	return refusal{}
}

// serve sends one destination's messages, one at a time, so that a slow receiver delays no other.
func (n *Notifier) serve(ctx context.Context, d Destination) {
	failures := 0
	for ctx.Err() == nil {
		m, err := n.Outbox.NextMessage(ctx, d.Name, 2*n.pace.timeout)
		if errors.Is(err, store.ErrNotFound) {
			n.queued[d.Name].await(ctx, n.pace.poll)
			continue
		} else if err != nil {
			_ = pause.For(ctx, n.outboxFailed(ctx, err))
			continue
		}
		var delay time.Duration
		err = n.deliver(ctx, d, &m)
		refused := refusalIn(err)
		switch {
		case err == nil:
			failures = 0
			if d.Kind == Slack {
				delay = n.pace.slackGap
			}
		case refused.status == http.StatusGone:
			n.Log.Error("the receiver is gone; its messages are kept until the server is restarted", "destination", d.Name)
			return
		case refused.status/100 == 4 && refused.status != http.StatusTooManyRequests:
			// The fault may lie in this one message, which must not hold up the rest.
			delay = n.pace.firstRetry
		default:
			failures++
			delay = max(n.backoff(failures), refused.retryAfter)
		}
		_ = pause.For(ctx, delay)
	}
}

func (n *Notifier) backoff(failures int) time.Duration {
	full := min(n.pace.firstRetry<<min(failures-1, 20), n.pace.latestRetry)
	return full/2 + rand.N(full/2)
}

// deliver makes one attempt, and records how it ended.
func (n *Notifier) deliver(ctx context.Context, d Destination, m *store.Message) error {
	about := make([]Escalation, len(m.Letters))
	for i, letter := range m.Letters {
		// A letter is JSON that this package wrote.
		_ = json.Unmarshal([]byte(letter), &about[i])
	}
	sendErr := n.post(ctx, d, m, about)
	stopping := ctx.Err() != nil
	// Unrecorded, the message would wait out its lease and be sent again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	log := n.Log.With("destination", d.Name, "message", m.ID, "news", m.News, "escalations", len(about), "attempt", m.Attempts)
	var err error
	switch {
	case sendErr == nil:
		log.Info("notified")
		err = n.Outbox.MessageSent(ctx, m.ID)
		n.OnAttempt(d.Name, "sent", m.News, about)
	case stopping:
		err = n.Outbox.MessageFailed(ctx, m.ID, 0)
	case m.Age > n.pace.giveUp:
		log.Error("a notification is abandoned", "error", sendErr)
		err = n.Outbox.MessageFailed(ctx, m.ID, -1)
		n.OnAttempt(d.Name, "abandoned", m.News, about)
	default:
		delay := max(n.backoff(m.Attempts), refusalIn(sendErr).retryAfter)
		log.Warn("a notification failed, and will be sent again", "error", sendErr)
		err = n.Outbox.MessageFailed(ctx, m.ID, delay)
		n.OnAttempt(d.Name, "failed", m.News, about)
	}
	if err != nil {
		n.outboxFailed(ctx, err)
	}
	return sendErr
}

func (n *Notifier) post(ctx context.Context, d Destination, m *store.Message, about []Escalation) error {
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"setback"}}
	var body []byte
	if d.Kind == Slack {
		body = slackBody(m.News, about, n.PublicURL)
	} else {
		body = webhookBody(m)
		n.Signer.sign(header, m.ID, time.Now(), body)
	}
	ctx, cancel := context.WithTimeout(ctx, n.pace.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.url, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header = header
	response, err := n.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
	if response.StatusCode/100 == 2 {
		return nil
	}
	const longestWait = 10 * time.Minute
	return &refusal{response.StatusCode, min(httpkit.RetryAfter(response.Header, time.Now()), longestWait)}
}

func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
