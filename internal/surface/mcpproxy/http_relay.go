package mcpproxy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/live/store"
)

// serveRemote joins an HTTP client to an HTTP server, which keeps the sessions. Only tool calls are taken apart.
func (web *web) serveRemote(w http.ResponseWriter, r *http.Request, m *message) {
	p := web.p
	s := &session{p: p, link: web.remote(), peer: peer{sessionID: r.Header.Get(headerSession)}}
	if credential := r.Header.Get("Authorization"); credential != "" && p.options.ForwardAuthorization {
		sum := sha256.Sum256([]byte(credential))
		s.caller = store.Caller(hex.EncodeToString(sum[:12]))
	}
	switch {
	case m == nil:
	case m.method == methodCall, m.isBatch() && needsParting(m):
		converse(s, m, r.Header, &response{w: w, r: r, status: statusFor(m)})
		return
	case m.method == methodCancelled && s.cancel(m), s.takeAnswer(m):
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if status := p.pass(w, r, m, s.peer); r.Method == http.MethodDelete && status < http.StatusMultipleChoices && s.sessionID != "" {
		p.runs.retire(func(r *run) bool { return r.peer == s.peer })
	}
}

func needsParting(batch *message) bool {
	parts, problems := batch.parts()
	return len(problems) > 0 || slices.ContainsFunc(parts, func(part *message) bool {
		return part.method == methodCall || part.method == methodCancelled || part.vet() != nil
	})
}

// pass relays a request and its response byte for byte, and returns the status. m is nil unless it is a POST.
func (p *Proxy) pass(w http.ResponseWriter, r *http.Request, m *message, from peer) int {
	m = cmp.Or(m, &message{})
	if err := p.admit(1, len(m.text)); err != nil {
		refuse(w, http.StatusServiceUnavailable, m.id, codeOverload, err.Error())
		return http.StatusServiceUnavailable
	}
	defer p.leave(1, len(m.text))
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(p.closing, cancel)()
	response, _, err := p.upstream.do(ctx, r.Method, forwarded(r.Header, p.options.ForwardAuthorization), m.text)
	if err != nil {
		refuse(w, http.StatusBadGateway, m.id, codeNoReply, p.trouble(&reply{lost: err}))
		return http.StatusBadGateway
	}
	defer response.Body.Close()
	returnHeaders(w.Header(), response.Header)
	if m.method == methodInitialize {
		p.questions.learn(response.Header.Get(headerSession), m)
	}
	w.WriteHeader(response.StatusCode)

	overhear := func(heard *message, err error) bool {
		if err == nil && heard.isReply() {
			p.overhear(from, m, heard)
		} else if err == nil {
			p.overhear(from, nil, heard)
		}
		return true
	}
	f := frame{limit: p.limits.message}
	switch {
	case mediaType(response.Header) == typeEvents:
		_ = http.NewResponseController(w).Flush()
		copied := &lagging{from: response.Body, to: flushing{w}}
		err = (&events{frame: f}).read(copied, overhear)
	case m.method != methodList && !strings.HasPrefix(m.method, "tasks/"):
		_, err = io.Copy(w, response.Body)
	default:
		var head []byte
		head, err = io.ReadAll(io.LimitReader(response.Body, int64(f.limit)))
		overhear(parse(string(head)))
		if _, _ = w.Write(head); err == nil {
			_, err = io.Copy(w, response.Body)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil {
		// A response that broke off must not reach the client as a whole one.
		panic(http.ErrAbortHandler)
	}
	return response.StatusCode
}

// lagging copies what is read, but only when more is asked for. So the
// proxy has learnt from a message by the time that the client can act on it.
type lagging struct {
	from   io.Reader
	to     io.Writer
	behind []byte
	err    error
}

func (l *lagging) Read(p []byte) (n int, err error) {
	if len(l.behind) > 0 {
		if _, err := l.to.Write(l.behind); err != nil {
			return 0, err
		}
	}
	for n == 0 && l.err == nil {
		n, l.err = l.from.Read(p)
	}
	if l.behind = append(l.behind[:0], p[:n]...); n > 0 {
		return n, nil
	}
	return 0, l.err
}
