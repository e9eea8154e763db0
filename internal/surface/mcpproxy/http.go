package mcpproxy

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/httpkit"
)

// readLimit is how long an HTTP client may take to send a request's body.
const readLimit = 2 * time.Minute

// ServeHTTP is the Streamable HTTP endpoint, at any path.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if refused := p.turnAway(w, r); refused {
		return
	}
	var m *message
	switch r.Method {
	case http.MethodPost:
		m = p.readRequest(w, r)
		if m == nil {
			return
		}
	case http.MethodGet, http.MethodDelete:
	default:
		w.Header().Set("Allow", "GET, POST, DELETE")
		refuse(w, http.StatusMethodNotAllowed, "", codeInvalidRequest, "an MCP endpoint takes POST, GET and DELETE")
		return
	}
	if p.upstream != nil {
		p.web.serveRemote(w, r, m)
	} else {
		p.web.serveLocal(w, r, m)
	}
}

func refuse(w http.ResponseWriter, status int, id string, code int, text string) {
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", typeJSON)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, errorReply(id, code, text).text)
}

// turnAway refuses web pages, strangers and latecomers, and reports whether it did.
func (p *Proxy) turnAway(w http.ResponseWriter, r *http.Request) bool {
	switch refusal := p.gate.Check(r); {
	case refusal == httpkit.ForeignHost:
		refuse(w, http.StatusForbidden, "", codeInvalidRequest, "the Host header must name this machine's loopback address")
	case refusal == httpkit.ForeignOrigin:
		refuse(w, http.StatusForbidden, "", codeInvalidRequest, "requests from web pages on other hosts are refused")
	case strings.Contains(r.URL.Path, "/.well-known/"):
		http.NotFound(w, r)
	case refusal != httpkit.Admitted:
		w.Header().Set("WWW-Authenticate", `Bearer realm="setback proxy"`)
		refuse(w, http.StatusUnauthorized, "", codeInvalidRequest, "send the proxy's token as Authorization: Bearer")
	case p.closing.Err() != nil:
		refuse(w, http.StatusServiceUnavailable, "", codeOverload, "shutting down")
	default:
		return false
	}
	return true
}

// readRequest returns the message in a POST, or answers and returns nil.
func (p *Proxy) readRequest(w http.ResponseWriter, r *http.Request) *message {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readLimit))
	body := &budgeted{p: p, from: r.Body}
	defer func() { p.leave(0, body.size) }()
	var err error
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); {
	case mediaType(r.Header) != typeJSON:
		refuse(w, http.StatusUnsupportedMediaType, "", codeInvalidRequest, "Content-Type must be application/json")
		return nil
	case encoding == "gzip":
		body.from, err = gzip.NewReader(r.Body)
	case encoding != "" && encoding != "identity":
		refuse(w, http.StatusUnsupportedMediaType, "", codeInvalidRequest, "Content-Encoding must be gzip or none")
		return nil
	}
	var text []byte
	if err == nil && r.ContentLength <= int64(p.limits.message) {
		text, err = io.ReadAll(io.LimitReader(body, int64(p.limits.message)+1))
	}
	switch {
	case body.refusal != nil:
		refuse(w, http.StatusServiceUnavailable, "", codeOverload, body.refusal.Error())
	case err != nil:
		refuse(w, http.StatusBadRequest, "", codeParse, fmt.Sprintf("cannot read the request: %v", err))
	case len(text) > p.limits.message || r.ContentLength > int64(p.limits.message):
		refuse(w, http.StatusRequestEntityTooLarge, "", codeInvalidRequest, tooLarge(p.limits.message))
	default:
		_ = control.SetReadDeadline(time.Time{})
		m, err := parse(string(text))
		if err == nil && !m.isBatch() {
			err = m.vet()
		}
		if err == nil {
			m.arrival = p.receipts.events.Add(1)
			return m
		}
		(&response{w: w}).finish(&reply{message: asInvalid(err).reply(), status: http.StatusBadRequest})
	}
	return nil
}

// budgeted counts what is read against the limit on buffered bytes.
type budgeted struct {
	p       *Proxy
	from    io.Reader
	size    int
	refusal error
}

func (b *budgeted) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	b.refusal = b.p.admit(0, n)
	if b.refusal != nil {
		return 0, b.refusal
	}
	b.size += n
	return n, err
}

// converse hands a POST's message to a session, and writes what comes of it.
func converse(s *session, m *message, header http.Header, out *response) {
	to := newStream()
	open, answered := s.accept(m, header, to)
	if !answered {
		out.w.WriteHeader(http.StatusAccepted)
		return
	}
	if out.serve(to) {
		return
	}
	for _, ex := range open {
		if ex.isModern() {
			ex.owner.cancelled(ex, cancellation(ex.id, "the client closed the connection"))
		} else {
			ex.owner.deserted(ex)
		}
	}
}

// statusFor gives the HTTP status of a server's answer that did not come over HTTP.
func statusFor(request *message) func(*message) int {
	return func(answer *message) int {
		switch code := answer.code(); {
		case code == codeNoReply:
			return http.StatusBadGateway
		case code == codeBadVersion:
			return http.StatusBadRequest
		case code == 0 || !request.isModern():
		case request.method == methodDiscover, code == codeInvalidParams, code == codeMissingCapability, code == codeHeaderMismatch:
			return http.StatusBadRequest
		case code == codeNoMethod:
			return http.StatusNotFound
		}
		return http.StatusOK
	}
}
