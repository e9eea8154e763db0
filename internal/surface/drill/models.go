package drill

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/pause"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/strategy"
)

// The faults of models, between the gateway and the provider.

// faultyProvider is a transport to a provider, with the trial's faults in it.
type faultyProvider struct {
	*witness
	next http.RoundTripper
}

func (p faultyProvider) RoundTrip(r *http.Request) (*http.Response, error) {
	asked, err := readModelRequest(r)
	if err != nil {
		return nil, err
	}
	if asked == nil {
		return p.next.RoundTrip(r)
	}
	c := &seenCall{target: target{name: asked.Model, model: true}, request: strategy.Hash(asked.body), size: len(asked.body)}
	due := p.arrive(c)
	if due != nil && !due.fault.Kind.hidesEffect() && due.fault.Kind != cutStream {
		p.strike(c, due)
		return asked.refuse(due, p.schedule.speed), nil
	}
	response, err := p.next.RoundTrip(asked.Request)
	switch {
	case err != nil || response.StatusCode != http.StatusOK:
		return response, err
	case due == nil:
		return asked.follow(response, func(reply modelReply) { p.recordModelReply(c, reply) }), nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody))
	if err != nil {
		return nil, err
	}
	p.strike(c, due)
	return asked.spoil(due.fault, p.schedule.speed, response, body)
}

func (w *witness) recordModelReply(c *seenCall, reply modelReply) {
	w.locked(func() {
		c.answered = true
		if reply.problem != "" {
			c.class = failure.Unknown
		} else {
			w.said = reply.answer
		}
	})
}

// refuse answers in the provider's stead.
func (m *modelRequest) refuse(o *onset, speed float64) *http.Response {
	f := o.fault
	fail := func(status int, code, message string) *http.Response {
		return m.respond(status, "application/json", dialect.ErrorBody(m.dialect, status, code, message))
	}
	switch f.Kind {
	case timeout:
		_ = pause.For(m.Context(), f.delay(speed))
		return m.respond(http.StatusGatewayTimeout, "text/plain", []byte(timedOut))
	case rateLimit:
		response := fail(http.StatusTooManyRequests, "rate_limit_exceeded", "Rate limit reached for requests per minute.")
		response.Header.Set("Retry-After", strconv.Itoa(int(math.Ceil(f.delay(speed).Seconds()))))
		response.Header.Set("Retry-After-Ms", strconv.FormatInt(max(f.delay(speed).Milliseconds(), 1), 10))
		return response
	case unavailable:
		return fail(http.StatusServiceUnavailable, "server_is_overloaded", "The server is overloaded.")
	case forbidden:
		return fail(http.StatusForbidden, "permission_denied", "Your API key does not have permission to use this model.")
	case overflow:
		const bytesPerToken = 4
		tokens, window := len(m.body)/bytesPerToken, o.first.size/bytesPerToken*3/4
		if m.dialect == dialect.Messages {
			return fail(http.StatusBadRequest, "context_length_exceeded", fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window))
		}
		return fail(http.StatusBadRequest, "context_length_exceeded", fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, tokens))
	case empty:
		return m.succeed(dialect.TextReply(m.dialect, "empty", m.Model, "", trace.Tokens{}, time.Now()))
	}
	return fail(cmp.Or(f.Status, http.StatusInternalServerError), "error", f.Message)
}

// spoil damages a reply that the provider has given in full.
func (m *modelRequest) spoil(f *Fault, speed float64, real *http.Response, body []byte) (*http.Response, error) {
	kind := real.Header.Get("Content-Type")
	head, whole := body[:len(body)/2], body
	if isStream(real) {
		head, whole = firstEvents(m.dialect, body), dialect.StreamToWhole(m.dialect, body)
	}
	switch f.Kind {
	case lostReply:
		_ = pause.For(m.Context(), f.delay(speed))
		return nil, errors.New("connection reset by peer")
	case cutStream:
		response := m.respond(http.StatusOK, kind, nil)
		response.Body, response.ContentLength = io.NopCloser(io.MultiReader(bytes.NewReader(head), brokenBy{io.ErrUnexpectedEOF})), -1
		return response, nil
	}
	// Half of a prose reply would pass for a whole one, so there it is the envelope that breaks.
	if reply, err := dialect.ParseReply(m.dialect, whole); err == nil && strings.HasPrefix(strings.TrimSpace(reply.Text), "{") {
		return m.succeed(dialect.WithText(m.dialect, whole, firstHalf(reply.Text))), nil
	}
	if isStream(real) {
		head = append(head, "data: {\"id\": <\n\n"...)
	}
	return m.respond(http.StatusOK, kind, head), nil
}

// firstEvents returns a stream up to the middle of its content.
func firstEvents(d dialect.Dialect, stream []byte) []byte {
	ends, reader := []int{0}, dialect.Stream{Dialect: d}
	for at := 0; ; {
		n := new(dialect.StreamSplitter).Next(stream[at:])
		if n == 0 {
			return stream[:ends[len(ends)/2]:ends[len(ends)/2]]
		}
		at += n
		event := reader.Read(stream[at-n : at])
		if event == dialect.StreamContent && !reader.Finished() {
			ends = append(ends, at)
		}
	}
}

type brokenBy struct{ err error }

func (b brokenBy) Read([]byte) (int, error) { return 0, b.err }

func (m *modelRequest) succeed(whole []byte) *http.Response {
	if m.Streams {
		return m.respond(http.StatusOK, "text/event-stream", dialect.WholeToStream(m.dialect, whole))
	}
	return m.respond(http.StatusOK, "application/json", whole)
}

func (m *modelRequest) respond(status int, kind string, body []byte) *http.Response {
	return &http.Response{
		StatusCode: status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{"Content-Type": {kind}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)), Request: m.Request,
	}
}
