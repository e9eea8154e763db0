package surfacetest

import (
	"net/http"
	"strings"

	"github.com/setback-dev/setback/internal/base/httpkit"
)

// Visitor is a request to a surface that listens on loopback and has a token.
type Visitor struct {
	Name, Host string
	Origins    []string
	// Authorization has TOKEN in place of the token.
	Authorization string
	Want          httpkit.Refusal
}

const bearer = "Bearer TOKEN"

// Visitors are for the surfaces that serve HTTP.
var Visitors = []Visitor{
	{"by address", "127.0.0.1:7000", nil, bearer, httpkit.Admitted},
	{"by IPv6 address", "[::1]:7000", nil, bearer, httpkit.Admitted},
	{"by name", "LocalHost", nil, bearer, httpkit.Admitted},
	{"the surface's own page", "localhost:7000", []string{"http://localhost:7000"}, bearer, httpkit.Admitted},
	{"a scheme in lower case", "localhost", nil, "bearer TOKEN", httpkit.Admitted},

	{"a rebound name", "rebound.example", nil, bearer, httpkit.ForeignHost},
	{"a name that starts like loopback's", "localhost.rebound.example", nil, bearer, httpkit.ForeignHost},
	{"another machine's address", "192.0.2.1", nil, bearer, httpkit.ForeignHost},
	{"everything wrong", "rebound.example", []string{"http://rebound.example"}, "", httpkit.ForeignHost},

	{"another site's page", "localhost", []string{"https://pages.example"}, bearer, httpkit.ForeignOrigin},
	{"a sandboxed page", "localhost", []string{"null"}, bearer, httpkit.ForeignOrigin},
	{"loopback as a user's name", "localhost", []string{"http://localhost@pages.example"}, bearer, httpkit.ForeignOrigin},
	{"a second origin", "localhost", []string{"http://localhost", "https://pages.example"}, bearer, httpkit.ForeignOrigin},
	{"a page without the token", "localhost", []string{"https://pages.example"}, "", httpkit.ForeignOrigin},

	{"no token", "localhost", nil, "", httpkit.Unauthorized},
	{"only a scheme", "localhost", nil, "Bearer", httpkit.Unauthorized},
	{"a longer token", "localhost", nil, bearer + "x", httpkit.Unauthorized},
	{"another scheme", "localhost", nil, "Basic TOKEN", httpkit.Unauthorized},
}

// Apply makes a request the visitor's. Where it is sent stays as it is.
func (v Visitor) Apply(r *http.Request, token string) {
	r.Host = v.Host
	r.Header["Origin"] = v.Origins
	r.Header.Del("Authorization")
	if v.Authorization != "" {
		r.Header.Set("Authorization", strings.Replace(v.Authorization, "TOKEN", token, 1))
	}
}

// RefusalIn reads the reply of a surface.
func RefusalIn(status int, body string) httpkit.Refusal {
	switch {
	case status == http.StatusUnauthorized:
		return httpkit.Unauthorized
	case status != http.StatusForbidden:
		return httpkit.Admitted
	case strings.Contains(body, "foreign_host") || strings.Contains(body, "Host header"):
		return httpkit.ForeignHost
	}
	return httpkit.ForeignOrigin
}
