package httpkit

import (
	"net/http"
	"net/url"
	"testing"
	"time"
)

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	date := func(d time.Duration) []string { return []string{now.Add(d).Format(http.TimeFormat)} }
	for _, c := range []struct {
		header http.Header
		want   time.Duration
	}{
		{http.Header{"Retry-After": {"1.5"}}, 1500 * time.Millisecond},
		{http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"20"}}, 20 * time.Millisecond},
		{http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"0"}}, time.Second},
		{http.Header{"Retry-After": date(time.Minute)}, time.Minute},
		{http.Header{"Retry-After": date(time.Hour), "Date": date(59 * time.Minute)}, time.Minute},
		{http.Header{"Retry-After": date(-time.Minute)}, 0},
		{http.Header{"Retry-After": {"NaN"}}, 0},
		{http.Header{"Retry-After": {"1e300"}}, 365 * 24 * time.Hour},
	} {
		if got := RetryAfter(c.header, now); got != c.want {
			t.Errorf("%v gives %s", c.header, got)
		}
	}
}

func TestWhatIsThisMachine(t *testing.T) {
	for host, want := range map[string]bool{
		"127.0.0.1:80": true, "LocalHost": true, "::1": true, "[::1]:80": true,
		"": false, "0.0.0.0": false, "localhost.example.com": false, "127.0.0.1.example.com:80": false,
	} {
		if IsLoopback(host) != want {
			t.Errorf("IsLoopback(%q) is %t", host, !want)
		}
	}
	for origin, want := range map[string]bool{"http://localhost:3000": false, "null": true, "https://localhost@example.com": true} {
		if IsForeign(origin) != want {
			t.Errorf("IsForeign(%q) is %t", origin, !want)
		}
	}
}

func TestWhichRedirectsAreSafeToFollow(t *testing.T) {
	for status, want := range map[int]bool{200: false, 301: false, 302: false, 303: false, 307: true, 308: true} {
		if RedirectsUnchanged(status) != want {
			t.Errorf("RedirectsUnchanged(%d) is %t", status, !want)
		}
	}
	from := &url.URL{Scheme: "https", Host: "api.example"}
	for location, want := range map[string]bool{"/moved": true, "http://api.example/": false, "//api.example:8443/": false, "//other.example/": false} {
		if to, err := from.Parse(location); err != nil || SameOrigin(to, from) != want {
			t.Errorf("SameOrigin(%q) is %t: %v", location, !want, err)
		}
	}
}

func TestWhatAHeaderCanCarry(t *testing.T) {
	for text, want := range map[string]bool{"": true, "sk-1 ~": true, "a\nb": false, "\x7f": false, "é": false, "\xff": false} {
		if IsPrintable(text) != want {
			t.Errorf("IsPrintable(%q) is %t", text, !want)
		}
	}
}
