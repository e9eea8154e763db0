package setbackhttp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
)

// apiMaxReply is how much of a reply is held, to be judged and stored.
const apiMaxReply = 4 << 20

// apiBody is a reply's body, whose start has been read.
type apiBody struct {
	io.Reader
	start []byte
	// whole means that start is all of it, and err is why the rest will not come.
	whole bool
	err   error
	close func() error
}

func (b *apiBody) Close() error { return b.close() }

type apiFailingReader struct{ err error }

func (r apiFailingReader) Read([]byte) (int, error) { return 0, r.err }

// apiUpgraded is the connection of a 101 reply.
type apiUpgraded struct {
	*apiBody
	io.Writer
}

// apiHold reads the start of a reply, unless it is a successful stream, and gives it a body that starts afresh.
// release is called once the connection is done with.
func apiHold(reply *http.Response, stream bool, release func()) *apiBody {
	source := reply.Body
	held := &apiBody{Reader: source, close: func() error { defer release(); return source.Close() }}
	reply.Body = held
	if connection, writable := source.(io.Writer); writable && reply.StatusCode == http.StatusSwitchingProtocols {
		reply.Body = apiUpgraded{held, connection}
		return held
	}
	kind, _ := apiMediaType(reply.Header)
	if reply.StatusCode < 400 && (stream || kind == "text/event-stream" || kind == "application/x-ndjson") {
		return held
	}
	held.start, held.err = io.ReadAll(io.LimitReader(source, apiMaxReply+1))
	switch start := bytes.NewReader(held.start); {
	case held.err != nil:
		held.Reader = io.MultiReader(start, apiFailingReader{held.err})
	case len(held.start) > apiMaxReply:
		held.Reader = io.MultiReader(start, source)
		return held
	default:
		held.Reader, held.whole = start, true
	}
	_ = held.close()
	held.close = func() error { return nil }
	return held
}

// apiJudge reads a reply for the engine, which classifies it.
func apiJudge(reply *http.Response, start []byte) engine.Outcome {
	status := reply.StatusCode
	out := engine.Outcome{Failed: status >= 400, HTTPStatus: status, Headers: make(map[string]string, len(reply.Header))}
	if len(start) <= apiMaxReply && utf8.Valid(start) {
		out.Output = string(start)
	}
	for name := range reply.Header {
		out.Headers[strings.ToLower(name)] = reply.Header.Get(name)
	}
	// A classify rule may yet fail a reply under 200.
	out.RetryAfter = apiRetryAfter(reply.Header, out.Output, time.Now())
	if !out.Failed {
		return out
	}
	if strings.TrimSpace(out.Output) == "" {
		out.Error = apiStatus(status)
	}
	switch strings.ToLower(cmp.Or(out.Headers["x-should-retry"], out.Headers["stripe-should-retry"])) {
	case "false":
		out.NoRetry = true
	case "true":
		if status >= 500 || status == http.StatusTooManyRequests {
			break
		}
		// The header says that a retry may succeed. With a 409, that is because another request holds a lock.
		out.Class = failure.TransientInfrastructure
		if status == http.StatusConflict {
			out.Fate = contract.Unanswered
		}
	}
	return out
}

func apiStatus(code int) string { return fmt.Sprintf("%d %s", code, http.StatusText(code)) }

// apiStored is a reply as the ledger keeps it.
type apiStored struct {
	Status int         `json:"http_status"`
	Header http.Header `json:"http_header"`
	// A body is Text if it is UTF-8. Lost means that it was cut, streamed or too long.
	Text  string `json:"body,omitempty"`
	Bytes []byte `json:"body_base64,omitempty"`
	Lost  bool   `json:"body_lost,omitempty"`
}

// apiNotKept is stored for a read whose body could not be.
const apiNotKept = `{"http_reply_kept":false}`

func apiStore(reply *http.Response, writes bool) string {
	stored := apiStored{Status: reply.StatusCode, Header: reply.Header}
	switch held, _ := reply.Body.(*apiBody); {
	case held == nil || !held.whole:
		if stored.Lost = true; !writes {
			return apiNotKept
		}
	case utf8.Valid(held.start):
		stored.Text = string(held.start)
	default:
		stored.Bytes = held.start
	}
	text, _ := json.Marshal(stored)
	return string(text)
}

// Result says how a Transport came by a reply.
type Result struct {
	// Attempts counts those that this request made.
	Attempts int
	// Replayed means that the reply comes from the ledger or a status check, and not from the server.
	Replayed bool
	// Lost means that the step took effect, but its body is gone. If its status is gone too, the reply is a 204.
	// Evidence is then the body of the status check that showed it, if one did.
	Lost     bool
	Evidence json.RawMessage
	// Degraded lists the fallbacks that stood in.
	Degraded []failure.Degradation
	// Failure is why the step stopped, or nil if it succeeded.
	Failure *failure.Error
}

type apiResultKey struct{}

// ResultOf returns the Result of a reply from a Transport, and the zero Result for any other.
func ResultOf(reply *http.Response) Result {
	if reply == nil || reply.Request == nil {
		return Result{}
	}
	result, _ := reply.Request.Context().Value(apiResultKey{}).(Result)
	return result
}

func (x *apiExchange) respond(next *engine.Next) (*http.Response, error) {
	result := Result{Attempts: x.attempts, Degraded: next.Degraded}
	reply := x.reply
	switch stopped := next.Failure; {
	case next.Action == engine.Done && next.Replayed:
		reply, result.Lost = apiReplay(next.Result)
		if result.Replayed = true; json.Valid([]byte(next.Evidence)) {
			result.Evidence = json.RawMessage(next.Evidence)
		}
	case next.Action == engine.Done:
		x.reply = nil
	case x.request.Context().Err() != nil, reply == nil || reply.StatusCode < 400 || stopped.Waiting || stopped.Record.Effect != failure.EffectNotOccurred:
		return nil, stopped
	default:
		x.reply, result.Failure = nil, stopped
		// An SDK's own retries would multiply ours.
		reply.Header.Set("X-Should-Retry", "false")
		if reply.Header.Get("Stripe-Should-Retry") != "" {
			reply.Header.Set("Stripe-Should-Retry", "false")
		}
	}
	reply.Request = x.request.WithContext(context.WithValue(x.request.Context(), apiResultKey{}, result))
	return reply, nil
}

// apiReplay makes a reply of a stored result, which a person or another surface may have supplied.
func apiReplay(result string) (reply *http.Response, lost bool) {
	var stored apiStored
	switch {
	case result == "":
		stored = apiStored{Status: http.StatusNoContent, Lost: true}
	case json.Unmarshal([]byte(result), &stored) != nil || stored.Status < 100 || stored.Header == nil:
		stored = apiStored{Status: http.StatusOK, Text: result}
	}
	body := append(stored.Bytes, stored.Text...) //nolint:gocritic // One of the two is empty.
	reply = &http.Response{
		Status: apiStatus(stored.Status), StatusCode: stored.Status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
	for name, values := range stored.Header {
		if !stored.Lost || !strings.HasPrefix(name, "Content-") {
			reply.Header[name] = values
		}
	}
	return reply, stored.Lost
}
