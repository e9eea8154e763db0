package httpkit_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/testing/surfacetest"
)

const token = "open-sesame"

func TestEveryGateRefusesStrangers(t *testing.T) {
	for name, gate := range map[string]httpkit.Gate{
		"loopback": {Token: token},
		"by key":   {Token: token, TokenHeaders: []string{"X-Api-Key", "Authorization"}},
		"own":      {Token: token, Hosts: httpkit.OwnHosts("ops.example"), Origins: httpkit.OwnOrigin("https://ops.example")},
	} {
		for _, c := range surfacetest.Visitors {
			r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
			c.Apply(r, token)
			if got := gate.Check(r); got != c.Want {
				t.Errorf("%s, %s: got %d, want %d", name, c.Name, got, c.Want)
			}
		}
	}
}

func TestWhereGatesDiffer(t *testing.T) {
	loopback, open := httpkit.Gate{}, httpkit.Gate{Hosts: httpkit.AnyHost, Origins: httpkit.AnyOrigin}
	own := httpkit.Gate{Hosts: httpkit.OwnHosts("Ops.example:443"), Origins: httpkit.OwnOrigin("https://ops.example")}
	bearer, byKey := httpkit.Gate{Token: token}, httpkit.Gate{Token: token, TokenHeaders: []string{"X-Api-Key"}}
	for i, c := range []struct {
		gate              httpkit.Gate
		host, name, value string
		want              httpkit.Refusal
	}{
		{loopback, "localhost.", "", "", httpkit.ForeignHost},
		{loopback, "192.0.2.7", "", "", httpkit.ForeignHost},
		{loopback, "localhost", "Origin", "http://127.0.0.1:3000", httpkit.Admitted},
		{loopback, "localhost", "Origin", "", httpkit.ForeignOrigin},
		{open, "any.example", "Origin", "https://pages.example", httpkit.Admitted},
		{httpkit.Gate{Hosts: httpkit.AnyHost}, "any.example", "Origin", "https://any.example", httpkit.ForeignOrigin},
		{own, "localhost.", "", "", httpkit.Admitted},
		{own, "OPS.example.:8", "", "", httpkit.Admitted},
		{own, "192.0.2.7:80", "", "", httpkit.Admitted},
		{own, "192.0.2.8:80", "", "", httpkit.ForeignHost},
		{own, "localhost", "Origin", "http://127.0.0.1:3000", httpkit.ForeignOrigin},
		{own, "localhost", "Origin", "https://OPS.example", httpkit.Admitted},
		{own, "localhost", "Origin", "http://ops.example", httpkit.ForeignOrigin},
		{bearer, "localhost", "Authorization", token, httpkit.Unauthorized},
		{bearer, "localhost", "Authorization", "Bearer Bearer " + token, httpkit.Unauthorized},
		{bearer, "localhost", "X-Api-Key", token, httpkit.Unauthorized},
		{byKey, "localhost", "X-Api-Key", token, httpkit.Admitted},
		{byKey, "localhost", "X-Api-Key", "bearer " + token, httpkit.Admitted},
		{byKey, "localhost", "X-Api-Key", "Bearer", httpkit.Unauthorized},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 7)})
		r := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
		r.Host = c.host
		r.Header.Set(c.name, c.value)
		if got := c.gate.Check(r); got != c.want {
			t.Errorf("case %d, %s with %s: %s: got %d, want %d", i, c.host, c.name, c.value, got, c.want)
		}
	}
}
