package mcpproxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
)

// serveRemote joins an HTTP client to an HTTP server, which keeps the sessions. Only tool calls are taken apart.
func (web *web) serveRemote(w http.ResponseWriter, r *http.Request, m *message) {
	p := web.p
	s := &session{p: p, link: web.remote(), peer: peer{sessionID: r.Header.Get(headerSession)}}
	if credential := r.Header.Get("Authorization"); credential != "" && p.options.ForwardAuthorization {
		s.caller = callerOf(credential)
	}
	if m != nil && needsSession(m) {
		converse(s, m, r.Header, &response{w: w, r: r, status: statusFor(m)})
		return
	}
	if m != nil {
		if taken := s.takeOwn(m); taken {
			w.WriteHeader(http.StatusAccepted)
			return
		}
	}
	status := p.pass(w, r, m, s.peer)
	sessionEnded := r.Method == http.MethodDelete && status < http.StatusMultipleChoices
	if sessionEnded && s.sessionID != "" {
		p.retireRun(s.peer)
	}
}

// needsSession reports whether a message cannot be passed on as it is: a tool call, or a batch that must be taken apart.
func needsSession(m *message) bool {
	if !m.isBatch() {
		return m.method == methodCall
	}
	parts, problems := m.parts()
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
		p.noteInitialize(response.Header.Get(headerSession), m)
	}
	p.noteGreeting(m, r.Header, response.Header.Get(headerSession))
	w.WriteHeader(response.StatusCode)
	err = p.copyBody(w, response, m, from)
	if err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil {
		// A response that broke off must not reach the client as a whole one.
		panic(http.ErrAbortHandler)
	}
	return response.StatusCode
}

// copyBody passes on the response to m, and learns from it on the way.
func (p *Proxy) copyBody(w http.ResponseWriter, response *http.Response, m *message, from peer) (err error) {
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
		_, _ = w.Write(head)
		if err == nil {
			_, err = io.Copy(w, response.Body)
		}
	}
	return err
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
	l.behind = append(l.behind[:0], p[:n]...)
	if n > 0 {
		return n, nil
	}
	return 0, l.err
}
