// Package httpoutcome puts what came of an HTTP request in the engine's terms.
// It reports facts: contract.EffectOf decides from them whether a write happened.
package httpoutcome

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
)

// FromReply reads a reply, whose status is 0 if it is not known. The body is searched only for a wait:
// the surface sets Error and Output, since what they are depends on its protocol.
func FromReply(status int, header http.Header, body string, now time.Time) engine.Outcome {
	out := engine.Outcome{
		Failed: status >= http.StatusBadRequest, HTTPStatus: status, Headers: lowerCase(header),
		// A success is read for a wait too, since a classify rule may yet fail it.
		RetryAfter: retryAfter(header, body, now),
	}
	switch strings.ToLower(cmp.Or(out.Headers["x-should-retry"], out.Headers["stripe-should-retry"])) {
	case "false":
		out.NoRetry = true
	case "true":
		if soundsPermanent(status) {
			out.Class = failure.TransientInfrastructure
		}
		// Another request holds a lock, and may be an earlier attempt at this one.
		if status == http.StatusConflict {
			out.Fate = contract.Unanswered
		}
	}
	return out
}

// soundsPermanent reports whether a status blames the request.
func soundsPermanent(status int) bool {
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError && status != http.StatusTooManyRequests
}

func lowerCase(header http.Header) map[string]string {
	if len(header) == 0 {
		return nil
	}
	lowered := make(map[string]string, len(header))
	for name, values := range header {
		if len(values) > 0 {
			lowered[strings.ToLower(name)] = values[0]
		}
	}
	return lowered
}

// FromError reads the error of a request that got no whole reply. unsent needs proof that the server did not act
// on it, which the error alone never gives. Class is "" unless the connection is at fault.
func FromError(err error, unsent bool) engine.Outcome {
	out := engine.Outcome{Failed: true, Fate: contract.Unanswered, Error: err.Error(), Cause: err}
	if unsent {
		out.Fate = contract.Unsent
	}
	switch {
	case IsUntrusted(err):
		out.Class = failure.MissingDependency
	case brokeConnection(err):
		out.Class = failure.TransientInfrastructure
	}
	return out
}

// IsUntrusted reports whether the server's certificate was refused, which no wait cures.
func IsUntrusted(err error) bool { return errors.As(err, new(*tls.CertificateVerificationError)) }

func brokeConnection(err error) bool {
	if errors.As(err, new(net.Error)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return true
	}
	// net/http exports no types for these.
	text := err.Error()
	return strings.Contains(text, "http2: ") || strings.Contains(text, "stream error") || strings.Contains(text, "server closed idle connection")
}
