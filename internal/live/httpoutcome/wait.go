package httpoutcome

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/words"
)

// retryAfter returns the wait that a reply asks for, or 0. Retry-After comes first,
// then the end of a quota that is spent, then Google's RetryInfo in the body.
func retryAfter(h http.Header, body string, now time.Time) time.Duration {
	if sent, err := http.ParseTime(h.Get("Date")); err == nil {
		now = sent
	}
	wait := cmp.Or(httpkit.RetryAfter(h, now), parseWait(h.Get("X-Ms-Retry-After-Ms"), now)/1000)
	for _, prefix := range []string{"X-Ratelimit-", "X-Rate-Limit-", "Ratelimit-"} {
		if wait <= 0 && h.Get(prefix+"Remaining") == "0" {
			wait = parseWait(h.Get(prefix+"Reset"), now)
		}
	}
	if wait <= 0 {
		wait = spentPolicyWait(h.Values("Ratelimit"), now)
	}
	if wait <= 0 {
		wait = retryDelay(body)
	}
	return min(max(wait, 0), longestWait)
}

const longestWait = 365 * 24 * time.Hour

// retryDelay reads Google's RetryInfo. An error in place of a stream comes as a list of one.
func retryDelay(body string) (wait time.Duration) {
	if !strings.Contains(body, "retryDelay") {
		return 0
	}
	root := jsontree.Parse(body)
	for detail := range root.Get("error").Or(root.First().Get("error")).Get("details").Items() {
		delay, _ := time.ParseDuration(detail.Get("retryDelay").Str())
		wait = max(wait, delay)
	}
	return wait
}

var waitInWords = words.Pattern(`(?:retry|try again) in ((?:[\d.]+(?:ms|s|m|h))+)\b`)

// WaitInError returns the wait that a model provider's error asks for in its body, or 0.
func WaitInError(body string) time.Duration {
	wait := retryDelay(body)
	if found := waitInWords().FindStringSubmatch(body); wait == 0 && found != nil {
		wait, _ = time.ParseDuration(found[1])
	}
	return min(wait, longestWait)
}

// spentPolicyWait reads the IETF RateLimit field, as in `"burst";r=0;t=30, "daily";r=900;t=7200`.
func spentPolicyWait(fields []string, now time.Time) (wait time.Duration) {
	for policy := range strings.SplitSeq(strings.Join(fields, ","), ",") {
		parameters := map[string]string{}
		for parameter := range strings.SplitSeq(policy, ";") {
			name, value, _ := strings.Cut(strings.TrimSpace(parameter), "=")
			parameters[name] = value
		}
		if parameters["r"] == "0" {
			wait = max(wait, parseWait(parameters["t"], now))
		}
	}
	return wait
}

// parseWait reads a wait in seconds or with units, or its end as an epoch in seconds or milliseconds, or in RFC 3339.
func parseWait(text string, now time.Time) time.Duration {
	if text == "" {
		return 0
	}
	if wait, err := time.ParseDuration(text); err == nil {
		return wait
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at.Sub(now)
	}
	n, _ := strconv.ParseFloat(text, 64)
	switch {
	case !(n > 0):
		return 0
	case n < 1e9:
		return time.Duration(n * float64(time.Second))
	case n < 1e12:
		return time.UnixMilli(int64(n * 1000)).Sub(now)
	default:
		return time.UnixMilli(int64(min(n, 1e15))).Sub(now)
	}
}
