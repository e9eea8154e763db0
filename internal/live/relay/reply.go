package relay

import (
	"bytes"
	"compress/gzip"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/dialect"
)

// reply is what an attempt brought back, or what we answer in its place.
type reply struct {
	status int
	header http.Header
	body   []byte
	// streamed means that the body is events.
	streamed bool
	// held, if set, is the memory under body.
	held *sharedBuffer
	// rest, if set, is what follows the body and was not looked at.
	rest *remainder
}

func ownError(d dialect.Dialect, status int, code, message string) *reply {
	return &reply{status: status, header: http.Header{"Content-Type": {"application/json"}}, body: dialect.ErrorBody(d, status, code, "setback: "+message)}
}

// discard frees a reply that will not be passed on.
func (r *reply) discard() {
	if r == nil {
		return
	}
	if r.held != nil {
		r.held.free()
	}
	if r.rest != nil {
		_ = r.rest.Close()
	}
}

// replace puts another body in place of the provider's.
func (r *reply) replace(body []byte) {
	r.discard()
	r.body = body
	r.held, r.rest = nil, nil
}

func (r *reply) conceal(secrets []string) {
	if len(secrets) == 0 {
		return
	}
	if masked := conceal(string(r.body), secrets); masked != string(r.body) {
		r.replace([]byte(masked))
	}
	for _, values := range r.header {
		for i := range values {
			values[i] = conceal(values[i], secrets)
		}
	}
}

// open returns a reader of the whole reply, whose Close frees it.
func (r *reply) open() io.ReadCloser {
	var whole io.Reader = bytes.NewReader(r.body)
	if r.held != nil {
		whole = &sharedReader{from: r.held, size: len(r.body)}
	}
	if r.rest != nil {
		whole = io.MultiReader(whole, r.rest)
	}
	return &body{Reader: whole, close: r.discard}
}

type body struct {
	io.Reader
	once  sync.Once
	close func()
}

func (b *body) Close() error {
	b.once.Do(b.close)
	return nil
}

func (r *reply) response(req *http.Request, report *Report) *http.Response {
	length := int64(len(r.body))
	if r.rest != nil {
		length = -1
	}
	return respond(req, r.status, r.header, r.open(), length, report)
}

func respond(req *http.Request, status int, header http.Header, body io.ReadCloser, length int64, report *Report) *http.Response {
	if length < 0 {
		delete(header, "Content-Length")
	} else if text := strconv.FormatInt(length, 10); header.Get("Content-Length") != text {
		header.Set("Content-Length", text)
	}
	if report != nil {
		report.disclose(header)
		req = withReport(req, report)
	}
	return &http.Response{
		Status: strconv.Itoa(status) + " " + http.StatusText(status), StatusCode: status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: body, ContentLength: length, Request: req,
	}
}

// disclose says in headers what was done. A healthy reply gets none.
func (r *Report) disclose(h http.Header) {
	if r.Attempts == 1 && r.Degraded == nil && r.Failure == nil {
		return
	}
	h.Set("Setback-Run", headerText(r.Run))
	h.Set("Setback-Attempts", strconv.Itoa(r.Attempts))
	if r.SentBack != "" {
		h.Set("Setback-Sent-Back", headerText(r.SentBack))
	}
	if r.Failure == nil {
		h.Set("Setback-Model", headerText(r.Model))
		for _, d := range r.Degraded {
			h.Add("Setback-Degraded", string(d.Decision)+"; detail="+strconv.Quote(headerText(d.Detail)))
		}
		return
	}
	if !r.callerDecides {
		h.Set("X-Should-Retry", "false")
	}
	h.Set("Setback-Error-Class", headerText(string(r.Failure.Class)))
	h.Set("Setback-Effect", string(r.Failure.Record.Effect))
	h.Set("Setback-Reason", headerText(r.Failure.Reason+" "+r.Failure.Lifts))
	if r.Failure.Escalation != "" {
		h.Set("Setback-Escalation", headerText(r.Failure.Escalation))
	}
	if r.wait > 0 && h.Get("Retry-After") == "" {
		h.Set("Retry-After", strconv.Itoa(int(math.Ceil(r.wait.Seconds()))))
	}
}

// headerText keeps a text to one short line of ASCII.
func headerText(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, redact.Excerpt(text, longestName)))
}

// readError reads an error's body, as much of it as arrives and any client would show.
func readError(r io.Reader) []byte {
	text, _ := io.ReadAll(io.LimitReader(r, 1<<20))
	return text
}

// decompress undoes gzip, which some servers apply unasked.
func decompress(response *http.Response) {
	if !strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
		return
	}
	response.Header.Del("Content-Encoding")
	response.Body, response.ContentLength = &gunzip{ReadCloser: response.Body}, -1
}

type gunzip struct {
	io.ReadCloser
	plain *gzip.Reader
}

func (g *gunzip) Read(p []byte) (_ int, err error) {
	if g.plain == nil {
		g.plain, err = gzip.NewReader(g.ReadCloser)
		if err != nil {
			return 0, err
		}
	}
	return g.plain.Read(p)
}
