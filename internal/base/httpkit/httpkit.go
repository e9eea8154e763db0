// Package httpkit reads the parts of HTTP that several surfaces must read alike.
package httpkit

import (
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// RetryAfter returns the wait that a response asks for, or 0.
func RetryAfter(h http.Header, now time.Time) time.Duration {
	const longest = 365 * 24 * time.Hour
	count := func(name string, unit time.Duration) time.Duration {
		n, err := strconv.ParseFloat(strings.TrimSpace(h.Get(name)), 64)
		if err != nil || !(n > 0) {
			return 0
		}
		return time.Duration(min(n*float64(unit), float64(longest)))
	}
	// Azure sends a whole second beside 0 milliseconds.
	if wait := count("Retry-After-Ms", time.Millisecond); wait > 0 {
		return wait
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		// The server's own clock is the one that its date refers to.
		if sent, err := http.ParseTime(h.Get("Date")); err == nil {
			now = sent
		}
		return min(max(at.Sub(now), 0), longest)
	}
	return count("Retry-After", time.Second)
}

// IsLoopback reports whether a host, with or without its port, is this machine's loopback.
func IsLoopback(host string) bool {
	if net.ParseIP(host) == nil {
		host = (&url.URL{Host: host}).Hostname()
	}
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// IsForeign reports whether an Origin is a page that does not come from this machine.
func IsForeign(origin string) bool {
	u, err := url.Parse(origin)
	return err != nil || !IsLoopback(u.Host)
}

// RedirectsUnchanged reports whether a status asks for the same request, body and all, to be sent elsewhere.
func RedirectsUnchanged(status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

// ParseWebURL returns nil for anything but an http or https URL with a host.
func ParseWebURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil
	}
	return u
}

// SameOrigin reports whether two URLs spell their scheme, host and port alike.
func SameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

// IsPrintable reports whether a text is all printable ASCII, which any header can carry.
func IsPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
