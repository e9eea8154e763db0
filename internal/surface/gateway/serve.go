package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/relay"
	"github.com/setback-dev/setback/internal/live/runpool"
)

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.serving.RLock()
	defer g.serving.RUnlock()
	d, asksModel := dialect.ForPath(r.URL.Path)
	defer g.inFlight.Add(-1)
	busy := g.inFlight.Add(1) > int64(g.options.MaxInFlight)
	switch refused := g.admit(r); {
	case refused != nil:
		refused.write(w, d)
	case busy:
		message := fmt.Sprintf("The limit of %d requests in flight has been reached. Try again shortly.", g.options.MaxInFlight)
		(&refusal{http.StatusTooManyRequests, "overloaded", message}).write(w, d)
	case asksModel && r.Method == http.MethodPost:
		g.serveModel(w, r, d)
	default:
		g.others.ServeHTTP(w, r)
	}
}

func (g *Gateway) serveModel(w http.ResponseWriter, r *http.Request, d dialect.Dialect) {
	var call relay.Call
	// admit has refused an id that cannot be used.
	if name, _ := runpool.NameOf(cmp.Or(r.Header.Get(runpool.RunHeader), g.options.Run), "", r.Header); name.ID != "" {
		named := g.runs.Acquire(r.Context(), name)
		defer named.Release()
		call.Run, call.Answers = named.Value, true
	}
	control := http.NewResponseController(w)
	if r.ContentLength != 0 {
		// The server lifts this deadline itself once the body has been read.
		_ = control.SetReadDeadline(time.Now().Add(callerPatience))
	}

	response, err := g.relay.Do(g.upstreamRequest(r, d), call)
	_ = control.SetWriteDeadline(time.Now().Add(callerPatience))
	if err != nil {
		if stopped, ok := errors.AsType[*failure.Error](err); ok && stopped.Record.Effect.Unsettled() {
			w.Header().Set("X-Should-Retry", "false")
			w.Header().Set("Setback-Effect", string(stopped.Record.Effect))
		}
		unanswered(r.Context(), http.StatusBadRequest, "invalid_request", err).write(w, d)
		return
	}
	defer response.Body.Close()
	if report := relay.ReportOf(response); report.Failure != nil && g.options.OnGiveUp != nil {
		g.options.OnGiveUp(report)
	}
	writeResponse(r.Context(), w, response, d)
}

// upstreamRequest addresses a caller's request to the primary.
func (g *Gateway) upstreamRequest(r *http.Request, d dialect.Dialect) *http.Request {
	out := r.WithContext(r.Context())
	out.URL = g.upstreamURL(r.URL)
	out.Host, out.RequestURI = "", ""
	out.Header = maps.Clone(r.Header)
	dropHopByHop(out.Header)
	delete(out.Header, "Expect")
	if out.Header["User-Agent"] == nil {
		out.Header["User-Agent"] = []string{""}
	}
	g.swapCredentials(out, d)
	return out
}

func writeResponse(ctx context.Context, w http.ResponseWriter, response *http.Response, d dialect.Dialect) {
	control := http.NewResponseController(w)
	dropHopByHop(response.Header)
	maps.Copy(w.Header(), response.Header)
	if response.Header["Content-Type"] == nil {
		w.Header()["Content-Type"] = nil
	}
	w.WriteHeader(response.StatusCode)
	betweenEvents, err := copyBody(w, control, response)
	_ = control.SetWriteDeadline(time.Now().Add(callerPatience))
	switch {
	case err == nil:
	case betweenEvents && errors.Is(context.Cause(ctx), errShuttingDown):
		_, _ = w.Write((&dialect.Stream{Dialect: d}).Failure(string(failure.Cancelled), "setback: The gateway is shutting down. The reply is incomplete."))
	default:
		// Ending the body in good order would pass a part off as the whole.
		panic(http.ErrAbortHandler)
	}
}

var copyBuffers = sync.Pool{New: func() any { return new([4 << 10]byte) }}

// copyBody sends each part of a body of unknown length as it comes. It reports whether it stopped at the end of an event.
func copyBody(w io.Writer, control *http.ResponseController, response *http.Response) (betweenEvents bool, _ error) {
	buffer := copyBuffers.Get().(*[4 << 10]byte)
	defer copyBuffers.Put(buffer)
	for {
		n, err := response.Body.Read(buffer[:])
		if n > 0 {
			open := response.ContentLength < 0 && err == nil
			if open {
				_ = control.SetWriteDeadline(time.Now().Add(callerPatience))
			}
			if _, err := w.Write(buffer[:n]); err != nil {
				return false, err
			}
			if open {
				_ = control.Flush()
			}
			betweenEvents = open && (bytes.HasSuffix(buffer[:n], []byte("\n\n")) || bytes.HasSuffix(buffer[:n], []byte("\n\r\n")))
		}
		if errors.Is(err, io.EOF) {
			return betweenEvents, nil
		} else if err != nil {
			return betweenEvents, err
		}
	}
}

func unanswered(ctx context.Context, status int, code string, err error) *refusal {
	if errors.Is(context.Cause(ctx), errShuttingDown) {
		return &refusal{http.StatusServiceUnavailable, "shutting_down", "The gateway is shutting down."}
	}
	return &refusal{status, code, redact.Secrets(err.Error())}
}

func (g *Gateway) upstreamURL(asked *url.URL) *url.URL {
	joined := relay.Join(g.options.Upstream, asked.Path, asked.RawQuery)
	if asked.RawPath != "" {
		joined.RawPath = relay.Join(g.options.Upstream, asked.RawPath, "").Path
	}
	return joined
}

// newProxy passes on the routes that ask no model, upgrades included.
func (g *Gateway) newProxy() *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport: g.relay, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host = g.upstreamURL(r.In.URL), ""
			g.swapCredentials(r.Out, "")
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			unanswered(r.Context(), http.StatusBadGateway, string(failure.TransientInfrastructure), fmt.Errorf("the upstream could not be reached: %w", err)).write(w, "")
		},
	}
}

var hopByHop = []string{"Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer", "Transfer-Encoding", "Upgrade", "Alt-Svc"}

func dropHopByHop(h http.Header) {
	for _, list := range h["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			h.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range hopByHop {
		delete(h, name)
	}
}
