package runpool

import (
	"net/http"
	"strings"
	"testing"
)

func TestWhatNamesARun(t *testing.T) {
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	const parent = "00-" + traceID + "-00f067aa0ba902b7-01"
	session := http.Header{"X-Claude-Code-Session-Id": {"s1"}}
	for _, c := range []struct {
		given, traceparent string
		header             http.Header
		want               Name
	}{
		{"", "", nil, Name{}},
		{"T6", parent, session, Name{ID: "T6"}},
		{"", parent, session, Name{traceID, true, false}},
		{"", "", http.Header{"Traceparent": {parent}, "Session_id": {"s2"}}, Name{traceID, true, false}},
		{"", "00-" + strings.Repeat("0", 32) + "-00f067aa0ba902b7-01", session, Name{"s1", true, true}},
		{"", "nonsense", http.Header{"X-Session-Id": {"s3"}}, Name{"s3", true, true}},
		{"", "", http.Header{"Session-Id": {strings.Repeat("long", 1000)}}, Name{}},
	} {
		if got, err := NameOf(c.given, c.traceparent, c.header); got != c.want || err != nil {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
	for _, bad := range []string{"two\nlines", "\xff", strings.Repeat("long", 1000)} {
		if _, err := NameOf(bad, parent, session); err == nil {
			t.Errorf("%.20q was taken", bad)
		}
	}
}
