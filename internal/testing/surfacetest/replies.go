package surfacetest

import (
	"net/http"
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
)

// Reply is an HTTP error, and what a surface must tell the engine of it.
type Reply struct {
	Name   string
	Status int
	Header http.Header
	Body   string
	Want   Facts
}

// Facts are the parts of an engine.Outcome that come from a reply's status and headers.
type Facts struct {
	RetryAfter time.Duration
	NoRetry    bool
	Class      failure.Class
	Fate       contract.Fate
}

// sent is 1,800,000,000 seconds after the epoch.
const sent = "Fri, 15 Jan 2027 08:00:00 GMT"

// Replies are for the surfaces that make HTTP requests, or are told of them.
var Replies = []Reply{
	{"no advice", 503, header(), "busy", Facts{}},
	{"a wait in seconds", 429, header("Retry-After", "7"), "", Facts{RetryAfter: 7 * time.Second}},
	{"a wait in milliseconds", 429, header("Retry-After", "1", "Retry-After-Ms", "20"), "", Facts{RetryAfter: 20 * time.Millisecond}},
	{"a date", 503, header("Retry-After", "Fri, 15 Jan 2027 08:00:30 GMT", "Date", sent), "", Facts{RetryAfter: 30 * time.Second}},
	{"a spent quota", 403, header("X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "1800000040", "Date", sent), "", Facts{RetryAfter: 40 * time.Second}},
	{"a quota with room", 403, header("X-RateLimit-Remaining", "7", "X-RateLimit-Reset", "1800000040", "Date", sent), "", Facts{}},
	{"a wait and a spent quota", 429, header("Retry-After", "2", "RateLimit-Remaining", "0", "RateLimit-Reset", "12"), "", Facts{RetryAfter: 2 * time.Second}},
	{"a spent policy", 429, header("RateLimit", `"burst";r=0;t=30, "daily";r=900;t=7200`), "", Facts{RetryAfter: 30 * time.Second}},
	{"a wait in the body", 429, header(), `{"error":{"details":[{"retryDelay":"48s"}]}}`, Facts{RetryAfter: 48 * time.Second}},
	{"do not retry", 503, header("X-Should-Retry", "false"), "", Facts{NoRetry: true}},
	{"do not retry, from Stripe", 500, header("Stripe-Should-Retry", "False"), "", Facts{NoRetry: true}},
	{"retry a refusal", 400, header("X-Should-Retry", "true"), "", Facts{Class: failure.TransientInfrastructure}},
	{"retry a lock", 409, header("X-Should-Retry", "true"), "", Facts{Class: failure.TransientInfrastructure, Fate: contract.Unanswered}},
	{"retry a rate limit", 429, header("X-Should-Retry", "true"), "", Facts{}},
	{"retry what may have happened", 500, header("X-Should-Retry", "true"), "rate limit exceeded", Facts{}},
}

func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Set(pairs[i], pairs[i+1])
	}
	return h
}

// Check fails the test unless an outcome has the reply's facts, and leaves its effect to the contract.
func (r Reply) Check(t testing.TB, out engine.Outcome) {
	t.Helper()
	if got := (Facts{out.RetryAfter, out.NoRetry, out.Class, out.Fate}); got != r.Want {
		t.Errorf("%s: got %+v, want %+v", r.Name, got, r.Want)
	}
	if !out.Failed || out.HTTPStatus != r.Status || out.Effect != "" {
		t.Errorf("%s: got %+v", r.Name, out)
	}
	if got, want := out.Headers["retry-after"], r.Header.Get("Retry-After"); got != want {
		t.Errorf("%s: the classifier is shown Retry-After %q, want %q", r.Name, got, want)
	}
}
