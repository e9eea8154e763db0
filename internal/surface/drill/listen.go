package drill

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/relay"
	"github.com/setback-dev/setback/internal/live/strategy"
)

// Listening in on model requests, without changing them.

// maxBody is the most of a request or a reply that is looked at.
const maxBody = 64 << 20

// modelRequest is a request for a model, ready to be sent on.
type modelRequest struct {
	*http.Request
	dialect.Head
	dialect dialect.Dialect
	body    []byte
}

// readModelRequest returns nil for any other request, which it leaves fit to send.
func readModelRequest(r *http.Request) (*modelRequest, error) {
	d, asksModel := dialect.ForPath(r.URL.Path)
	// A drill has no faults for Gemini's API.
	if !asksModel || d == dialect.Gemini || r.Method != http.MethodPost || r.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	_ = r.Body.Close()
	if err != nil {
		return nil, err
	}
	if len(body) > maxBody {
		return nil, errors.New("past a limit: a model request larger than 64 MiB")
	}
	m := &modelRequest{Request: r.Clone(r.Context()), dialect: d, body: body}
	m.Body, m.GetBody = io.NopCloser(bytes.NewReader(body)), nil
	m.ContentLength = int64(len(body))
	m.Header.Set("Accept-Encoding", "identity")
	// The provider is left to say what is wrong with a body that cannot be read.
	m.Head, _ = dialect.ReadHead(d, body)
	m.Model = cmp.Or(m.Model, "model")
	return m, nil
}

func isStream(r *http.Response) bool {
	return strings.HasPrefix(r.Header.Get("Content-Type"), "text/event-stream")
}

// modelReply is how a reply ended.
type modelReply struct {
	// problem is "" for one that is whole. broken means that it was cut off or could not be read.
	problem string
	broken  bool
	tokens  *trace.Tokens
	// answer is its text, unless it asks for a tool.
	answer string
}

// follow calls ended once, before the reply's last bytes are passed on, so that nothing that the agent does next comes first.
func (m *modelRequest) follow(response *http.Response, ended func(modelReply)) *http.Response {
	f := &follower{ReadCloser: response.Body, stream: dialect.Stream{Dialect: m.dialect}, ended: ended}
	if isStream(response) {
		response.Body = f
		return response
	}
	var err error
	f.seen, err = io.ReadAll(io.LimitReader(f.ReadCloser, maxBody))
	var rest io.Reader = f.ReadCloser
	if err != nil {
		rest = brokenBy{err}
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(f.seen), rest), f.ReadCloser}
	switch {
	case response.StatusCode >= http.StatusBadRequest:
		ended(modelReply{problem: cmp.Or(string(f.seen), http.StatusText(response.StatusCode))})
	case err != nil:
		f.breakOff("the connection closed in the middle of the reply")
	default:
		f.finish(f.seen)
	}
	return response
}

type follower struct {
	io.ReadCloser
	stream   dialect.Stream
	splitter dialect.StreamSplitter

	// mu orders Read and Close. ended is nil once it has been called.
	mu    sync.Mutex
	seen  []byte
	read  int
	ended func(modelReply)
}

func (f *follower) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended != nil && len(f.seen) > maxBody {
		f.end(modelReply{})
	} else if f.ended != nil {
		f.seen = append(f.seen, p[:n]...)
	}
	for f.ended != nil {
		size := f.splitter.Next(f.seen[f.read:])
		if size == 0 {
			break
		}
		f.read += size
		switch f.stream.Read(f.seen[f.read-size : f.read]) {
		case dialect.StreamEnd:
			f.conclude()
		case dialect.StreamFailure:
			f.end(modelReply{problem: f.stream.Problem})
		case dialect.StreamGarbage:
			f.breakOff("the stream has an event that is not JSON")
		default:
		}
	}
	if err != nil {
		f.conclude()
	}
	return n, err
}

func (f *follower) Close() error {
	err := f.ReadCloser.Close()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.conclude()
	return err
}

func (f *follower) conclude() {
	if f.ended != nil && f.stream.Finished() {
		f.finish(dialect.StreamToWhole(f.stream.Dialect, f.seen[:f.read]))
	}
	f.breakOff("the connection closed in the middle of the stream")
}

func (f *follower) finish(whole []byte) {
	ending, err := dialect.ReadEnding(whole)
	if err != nil {
		f.breakOff("the reply is not JSON")
		return
	}
	got := modelReply{problem: ending.Problem, tokens: ending.Usage}
	if reply, err := dialect.ParseReply(f.stream.Dialect, whole); err == nil && len(reply.Calls) == 0 {
		got.answer = reply.Text
	}
	f.end(got)
}

func (f *follower) breakOff(problem string) { f.end(modelReply{problem: problem, broken: true}) }

func (f *follower) end(reply modelReply) {
	if ended := f.ended; ended != nil {
		f.ended = nil
		ended(reply)
	}
}

// recorder is a transport that writes each model request into a trace, as its caller saw it.
type recorder struct {
	run  *engine.Run
	next http.RoundTripper
}

func (t recorder) RoundTrip(r *http.Request) (*http.Response, error) {
	asked, err := readModelRequest(r)
	if err != nil {
		return nil, err
	}
	if asked == nil {
		return t.next.RoundTrip(r)
	}
	call, started := engine.StepSpec{Tool: asked.Model, Model: true, Effect: trace.Read, Hash: strategy.Hash(asked.body)}, time.Now()
	response, err := t.next.RoundTrip(asked.Request)
	if err != nil {
		t.run.Observe(call, started, engine.Outcome{Failed: true, Class: failure.TransientInfrastructure, Error: err.Error()})
		return nil, err
	}
	return asked.follow(response, func(reply modelReply) {
		outcome := engine.Outcome{Failed: reply.problem != "", Error: reply.problem, Tokens: reply.tokens}
		if response.StatusCode >= http.StatusBadRequest {
			outcome.HTTPStatus = response.StatusCode
		} else if reply.broken {
			outcome.Class = failure.TransientInfrastructure
		}
		t.run.Observe(call, started, outcome)
	}), nil
}

// passThrough stands where the gateway would, and recovers nothing.
func passThrough(upstream *url.URL, transport http.RoundTripper) http.Handler {
	return &httputil.ReverseProxy{
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0), FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host = relay.Join(upstream, r.In.URL.Path, r.In.URL.RawQuery), ""
		},
		// The agent meets a broken connection, as it would with nothing in between.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
}
