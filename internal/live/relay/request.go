package relay

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/setback-dev/setback/internal/live/dialect"
)

// refusal is why a request never became a step.
type refusal struct {
	status        int
	code, message string
}

func (r *refusal) Error() string { return r.message }

func (r *refusal) reply(d dialect.Dialect) *reply {
	own := ownError(d, r.status, r.code, r.message)
	if r.status == http.StatusServiceUnavailable {
		own.header.Set("Retry-After", "1")
	} else {
		own.header.Set("X-Should-Retry", "false")
	}
	return own
}

// longestName bounds what a caller can put in a breaker's name and a header.
const longestName = 512

// read takes in the request's body and its head.
func (x *exchange) read() error {
	err := x.readBody()
	switch {
	case errors.Is(err, errTooLarge):
		return &refusal{http.StatusRequestEntityTooLarge, "request_too_large", fmt.Sprintf("The request is past the limit of %s, decompressed.", size(x.relay.maxMessage))}
	case errors.Is(err, errNoRoom):
		return &refusal{http.StatusServiceUnavailable, "overloaded", fmt.Sprintf("Requests in flight have reached the limit of %s buffered. Try again shortly.", size(int(x.relay.memory.limit)))}
	case err != nil:
		return err
	}
	invalid := func(format string, args ...any) error {
		return &refusal{http.StatusBadRequest, "invalid_request", fmt.Sprintf(format, args...)}
	}
	x.head, err = dialect.ReadHead(x.dialect, x.body())
	if err != nil {
		return invalid("The request was not sent: %v.", err)
	}
	if x.dialect == dialect.Gemini {
		x.head.ReadGeminiURL(x.request.URL)
	}
	_, deployment, _ := strings.Cut(x.request.URL.Path, "/deployments/")
	deployment, _, _ = strings.Cut(deployment, "/")
	// Other APIs have paths that end in /messages, and a POST to one could be anything.
	if x.head.Model == "" && deployment == "" && x.dialect != dialect.Chat {
		x.head.Stores, x.head.Bound = true, true
	}
	x.name = cmp.Or(deployment, x.head.Model, "default")
	switch {
	case len(x.name) > longestName:
		return invalid("The model's name is past the limit of %d bytes.", longestName)
	case !x.relay.reaches(x.dialect, x.name):
		return invalid("The contract's upstream %q does not take %s requests.", x.name, x.dialect)
	}
	return nil
}

func size(n int) string {
	switch {
	case n%(1<<30) == 0:
		return fmt.Sprintf("%d GiB", n>>30)
	case n%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}

func (x *exchange) readBody() error {
	req, limit := x.request, x.relay.maxMessage
	x.received.meter, x.decoded.meter = &x.relay.memory, &x.relay.memory
	if req.Body == nil {
		return nil
	}
	defer req.Body.Close()
	if req.ContentLength > int64(limit) {
		return errTooLarge
	}
	if err := x.received.readAll(req.Body, req.ContentLength, limit); err != nil {
		return err
	}
	var plain io.Reader
	var err error
	encoding := strings.ToLower(req.Header.Get("Content-Encoding"))
	switch encoding {
	case "", "identity":
		return nil
	case "gzip":
		plain, err = gzip.NewReader(bytes.NewReader(x.received.data))
	case "zstd":
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(bytes.NewReader(x.received.data), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxMessage)); err == nil {
			defer decoder.Close()
			plain = decoder
		}
	default:
		return &refusal{http.StatusUnsupportedMediaType, "invalid_request", "The request's Content-Encoding must be gzip or zstd, or left out."}
	}
	if err == nil {
		err = x.decoded.readAll(plain, 0, limit)
	}
	if err != nil && !pastLimit(err) {
		return &refusal{http.StatusBadRequest, "invalid_request", fmt.Sprintf("The request's body is not valid %s: %v.", encoding, err)}
	}
	return err
}

// body returns the request's JSON, which is valid until release.
func (x *exchange) body() []byte {
	if x.decoded.data != nil {
		return x.decoded.data
	}
	return x.received.data
}

// attach gives an attempt its body: changed, or if that is nil, the bytes that were received.
func (x *exchange) attach(out *http.Request, changed []byte) {
	// The transport sends a body in one write with the header only if it knows the reader's type.
	const small = 3 << 10
	if changed != nil {
		out.Header.Del("Content-Encoding")
		out.Header.Del("Idempotency-Key")
	} else if len(x.received.data) <= small {
		changed = bytes.Clone(x.received.data)
	}
	var open func() (io.ReadCloser, error)
	if changed != nil {
		out.ContentLength = int64(len(changed))
		open = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(changed)), nil }
	} else {
		out.ContentLength = int64(len(x.received.data))
		fresh := *x.received.reader()
		open = func() (io.ReadCloser, error) { return new(fresh), nil }
	}
	out.Body, _ = open()
	// With GetBody the transport may resend by itself, which only a read can bear.
	if !x.writes {
		out.GetBody = open
	}
}
