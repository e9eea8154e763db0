package httpoutcome

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/testing/surfacetest"
)

func TestReplies(t *testing.T) {
	for _, c := range surfacetest.Replies {
		c.Check(t, FromReply(c.Status, c.Header, c.Body, time.Now()))
	}
}

func TestAHeaderAloneMakesNoFailure(t *testing.T) {
	for _, status := range []int{0, http.StatusOK, http.StatusFound} {
		out := FromReply(status, http.Header{"X-Should-Retry": {"true"}, "Retry-After": {"1"}, "Empty": nil}, "", time.Now())
		if out.Failed || out.Class != "" || out.RetryAfter != time.Second {
			t.Errorf("%d: got %+v", status, out)
		}
	}
}

func TestErrors(t *testing.T) {
	for err, want := range map[error]failure.Class{
		&net.OpError{Op: "dial", Err: errors.New("connection refused")}: failure.TransientInfrastructure,
		fmt.Errorf("reading: %w", io.ErrUnexpectedEOF):                  failure.TransientInfrastructure,
		errors.New("http2: client connection lost"):                     failure.TransientInfrastructure,
		&tls.CertificateVerificationError{Err: errors.New("expired")}:   failure.MissingDependency,
		errors.New("the token could not be renewed"):                    "",
	} {
		for unsent, fate := range map[bool]contract.Fate{false: contract.Unanswered, true: contract.Unsent} {
			out := FromError(err, unsent)
			if !out.Failed || out.Class != want || out.Fate != fate || out.Effect != "" {
				t.Errorf("%v, unsent %t: got %+v", err, unsent, out)
			}
		}
	}
}

func TestWaitInError(t *testing.T) {
	for body, want := range map[string]time.Duration{
		`[{"error":{"message":"Please retry in 1.5s.","details":[{"retryDelay":"2s"}]}}]`: 2 * time.Second,
		`{"error":{"message":"Over the limit: 15\nPlease retry in 1.5s."}}`:               1500 * time.Millisecond,
		"Please try again in 1m20s.":    80 * time.Second,
		"Please try again in 5 months.": 0,
		"Please try again in 5months.":  0,
	} {
		if got := WaitInError(body); got != want {
			t.Errorf("%s: got %s", body, got)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Unix(1_800_000_000, 0).UTC()
	for text, want := range map[string]time.Duration{
		"Retry-After: 2":                    2 * time.Second,
		"Retry-After: 0.5":                  time.Second / 2,
		"Retry-After: 1|Retry-After-Ms: 0":  time.Second,
		"Retry-After: 9|Retry-After-Ms: 20": 20 * time.Millisecond,
		"X-Ms-Retry-After-Ms: 250":          time.Second / 4,
		"Retry-After: Sun, 06 Nov 1994 08:50:07 GMT|Date: Sun, 06 Nov 1994 08:49:37 GMT": 30 * time.Second,
		"Retry-After: " + now.Add(time.Minute).Format(time.ANSIC):                        time.Minute,
		"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1800000040":                         40 * time.Second,
		"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1800000040000":                      40 * time.Second,
		"X-RateLimit-Remaining: 7|X-RateLimit-Reset: 1800000040":                         0,
		"RateLimit-Remaining: 0|RateLimit-Reset: 12":                                     12 * time.Second,
		`RateLimit: "burst";r=0;t=30, "daily";r=900;t=7200`:                              30 * time.Second,
		"Retry-After: -4": 0, "Retry-After: soon": 0, "Retry-After: NaN": 0, "Retry-After: 1e300": 365 * 24 * time.Hour,
	} {
		h := http.Header{}
		for line := range strings.SplitSeq(text, "|") {
			name, value, _ := strings.Cut(line, ": ")
			h.Add(name, value)
		}
		if got := retryAfter(h, "", now); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
	if got := retryAfter(nil, `{"error":{"details":[{},{"retryDelay":"48s"}]}}`, now); got != 48*time.Second {
		t.Errorf("got %s from the body", got)
	}
}
