package setbackhttp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/httpoutcome"
)

// maxReply is how much of a reply is held, to be judged and stored.
const maxReply = 4 << 20

// heldBody is a reply's body, whose start has been read.
type heldBody struct {
	io.Reader
	start []byte
	// whole means that start is all of it, and err is why the rest will not come.
	whole bool
	err   error
	close func() error
}

func (b *heldBody) Close() error { return b.close() }

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }

// upgradedBody is the connection of a 101 reply.
type upgradedBody struct {
	*heldBody
	io.Writer
}

// holdReply reads the start of a reply, unless it is a successful stream, and gives it a body that starts afresh.
// release is called once the connection is done with.
func holdReply(reply *http.Response, stream bool, release func()) *heldBody {
	source := reply.Body
	held := &heldBody{Reader: source, close: func() error { defer release(); return source.Close() }}
	reply.Body = held
	if connection, writable := source.(io.Writer); writable && reply.StatusCode == http.StatusSwitchingProtocols {
		reply.Body = upgradedBody{held, connection}
		return held
	}
	kind, _ := mediaType(reply.Header)
	streams := stream || kind == "text/event-stream" || kind == "application/x-ndjson"
	if streams && reply.StatusCode < 400 {
		return held
	}
	held.start, held.err = io.ReadAll(io.LimitReader(source, maxReply+1))
	switch start := bytes.NewReader(held.start); {
	case held.err != nil:
		held.Reader = io.MultiReader(start, failingReader{held.err})
	case len(held.start) > maxReply:
		held.Reader = io.MultiReader(start, source)
		return held
	default:
		held.Reader, held.whole = start, true
	}
	_ = held.close()
	held.close = func() error { return nil }
	return held
}

// outcomeOf reads a reply for the engine, which classifies it.
func outcomeOf(reply *http.Response, start []byte) engine.Outcome {
	var text string
	if len(start) <= maxReply && utf8.Valid(start) {
		text = string(start)
	}
	out := httpoutcome.FromReply(reply.StatusCode, reply.Header, text, time.Now())
	out.Output = text
	if out.Failed && strings.TrimSpace(text) == "" {
		out.Error = statusLine(reply.StatusCode)
	}
	return out
}

func statusLine(code int) string { return fmt.Sprintf("%d %s", code, http.StatusText(code)) }

// storedReply is a reply as the ledger keeps it.
type storedReply struct {
	Status int         `json:"http_status"`
	Header http.Header `json:"http_header"`
	// A body is Text if it is UTF-8. Lost means that it was cut, streamed or too long.
	Text  string `json:"body,omitempty"`
	Bytes []byte `json:"body_base64,omitempty"`
	Lost  bool   `json:"body_lost,omitempty"`
}

// notKept is stored for a read whose body could not be.
const notKept = `{"http_reply_kept":false}`

func encodeReply(reply *http.Response, writes bool) string {
	stored := storedReply{Status: reply.StatusCode, Header: reply.Header}
	switch held, _ := reply.Body.(*heldBody); {
	case held == nil || !held.whole:
		if !writes {
			return notKept
		}
		stored.Lost = true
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

type resultKey struct{}

// ResultOf returns the Result of a reply from a Transport, and the zero Result for any other.
func ResultOf(reply *http.Response) Result {
	if reply == nil || reply.Request == nil {
		return Result{}
	}
	result, _ := reply.Request.Context().Value(resultKey{}).(Result)
	return result
}

func (x *exchange) respond(next *engine.Next) (*http.Response, error) {
	result := Result{Attempts: x.attempts, Degraded: next.Degraded}
	reply := x.reply
	switch stopped := next.Failure; {
	case next.Action == engine.Done && next.Replayed:
		reply, result.Lost = replayOf(next.Result)
		result.Replayed = true
		if json.Valid([]byte(next.Evidence)) {
			result.Evidence = json.RawMessage(next.Evidence)
		}
	case next.Action == engine.Done:
		x.reply = nil
	case x.request.Context().Err() != nil, !tellsAll(reply, stopped):
		return nil, stopped
	default:
		x.reply = nil
		result.Failure = stopped
		// An SDK's own retries would multiply ours.
		reply.Header.Set("X-Should-Retry", "false")
		if reply.Header.Get("Stripe-Should-Retry") != "" {
			reply.Header.Set("Stripe-Should-Retry", "false")
		}
	}
	reply.Request = x.request.WithContext(context.WithValue(x.request.Context(), resultKey{}, result))
	return reply, nil
}

// tellsAll reports whether the server's last reply is the whole story of a step that stopped: it is an error, and nothing is pending or in doubt.
func tellsAll(reply *http.Response, stopped *failure.Error) bool {
	if reply == nil || reply.StatusCode < 400 {
		return false
	}
	return !stopped.Waiting && stopped.Record.Effect == failure.EffectNotOccurred
}

// replayOf makes a reply of a stored result, which a person or another surface may have supplied.
func replayOf(result string) (reply *http.Response, lost bool) {
	var stored storedReply
	switch {
	case result == "":
		stored = storedReply{Status: http.StatusNoContent, Lost: true}
	case json.Unmarshal([]byte(result), &stored) != nil || stored.Status < 100 || stored.Header == nil:
		stored = storedReply{Status: http.StatusOK, Text: result}
	}
	body := append(stored.Bytes, stored.Text...) //nolint:gocritic // One of the two is empty.
	reply = &http.Response{
		Status: statusLine(stored.Status), StatusCode: stored.Status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
	for name, values := range stored.Header {
		if !stored.Lost || !strings.HasPrefix(name, "Content-") {
			reply.Header[name] = values
		}
	}
	return reply, stored.Lost
}
