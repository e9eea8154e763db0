package gateway

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/relay"
)

// The headers by which a caller speaks to the gateway. They go no further.
const (
	runHeader   = "Setback-Run"
	tokenHeader = "Setback-Token"
)

type refusal struct {
	status        int
	code, message string
}

func (r *refusal) write(w http.ResponseWriter, d dialect.Dialect) {
	w.Header().Set("Content-Type", "application/json")
	switch r.status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("Www-Authenticate", "Bearer")
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(dialect.ErrorBody(d, r.status, r.code, "setback: "+r.message))
}

// admit returns why a request may not go upstream, or nil.
func (g *Gateway) admit(r *http.Request) *refusal {
	switch badRun := CheckRun(r.Header.Get(runHeader)); {
	// A web page can reach loopback, under its own name or from its own origin.
	case !g.options.AnyHost && !httpkit.IsLoopback(r.Host):
		return &refusal{http.StatusForbidden, "foreign_host", "The Host header must name this machine's loopback address."}
	case !g.options.AnyHost && slices.ContainsFunc(r.Header["Origin"], httpkit.IsForeign):
		return &refusal{http.StatusForbidden, "foreign_origin", "Web pages from other hosts may not use the gateway."}
	case g.token != "" && !g.isToken(r.Header.Get(tokenHeader)) && !g.keyIsToken(r.Header):
		return &refusal{http.StatusUnauthorized, "unauthorized", fmt.Sprintf("Present the gateway's token (%s) in the %s header, or as the API key.", TokenVariable, tokenHeader)}
	case !strings.HasPrefix(r.URL.Path, "/") || strings.Contains(r.URL.Path+"/", "/../"):
		return &refusal{http.StatusBadRequest, "invalid_request", "The path must start with / and have no .. in it."}
	case badRun != nil:
		return &refusal{http.StatusBadRequest, "invalid_request", fmt.Sprintf("%s: %v.", runHeader, badRun)}
	}
	return nil
}

// CheckRun says what is wrong with a run's id.
func CheckRun(id string) error {
	const longest = 200
	if len(id) > longest || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) {
		return fmt.Errorf("a run's id is at most %d bytes of UTF-8, without control characters", longest)
	}
	return nil
}

// Reaches reports whether a URL plainly names the address of a listener on this machine.
func Reaches(u *url.URL, listener *net.TCPAddr) bool {
	host := net.ParseIP(u.Hostname())
	if strings.EqualFold(u.Hostname(), "localhost") {
		host = net.IPv4(127, 0, 0, 1)
	}
	return u.Port() == strconv.Itoa(listener.Port) && (listener.IP.Equal(host) || listener.IP.IsUnspecified() && host.IsLoopback())
}

func (g *Gateway) isToken(value string) bool {
	if scheme, rest, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Bearer") {
		value = rest
	}
	return subtle.ConstantTimeCompare([]byte(value), []byte(g.token)) == 1
}

func (g *Gateway) keyIsToken(h http.Header) bool {
	return slices.ContainsFunc(relay.CredentialHeaders, func(name string) bool { return slices.ContainsFunc(h[name], g.isToken) })
}

// credit takes the token out of a header. The primary's key goes where the token stood as the caller's key, or where none did.
func (g *Gateway) credit(h http.Header, d dialect.Dialect) {
	delete(h, runHeader)
	delete(h, tokenHeader)
	if g.token == "" {
		return
	}
	place, bringsKey := "Authorization", false
	if d == dialect.Messages || h["Anthropic-Version"] != nil {
		place = "X-Api-Key"
	}
	for _, name := range relay.CredentialHeaders {
		if slices.ContainsFunc(h[name], g.isToken) {
			// Anthropic takes a bearer token only from its own login, so its key always goes in its own header.
			if delete(h, name); name != "Authorization" {
				place = name
			}
		}
		bringsKey = bringsKey || h.Get(name) != ""
	}
	switch {
	case g.key == "" || bringsKey:
	case place == "Authorization":
		h.Set(place, "Bearer "+g.key)
	default:
		h.Set(place, g.key)
	}
}
