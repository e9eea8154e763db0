package gateway

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/relay"
	"github.com/setback-dev/setback/internal/live/runpool"
)

// tokenHeader, like the one that names a run, goes no further than the gateway.
const tokenHeader = "Setback-Token"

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

// newGate takes the token in the gateway's own header, or wherever a client puts its API key.
func newGate(token string, anyHost bool) httpkit.Gate {
	gate := httpkit.Gate{Token: token, TokenHeaders: append([]string{tokenHeader}, relay.CredentialHeaders...)}
	if anyHost {
		gate.Hosts, gate.Origins = httpkit.AnyHost, httpkit.AnyOrigin
	}
	return gate
}

// admit returns why a request may not go upstream, or nil.
func (g *Gateway) admit(r *http.Request) *refusal {
	switch g.gate.Check(r) {
	case httpkit.ForeignHost:
		return &refusal{http.StatusForbidden, "foreign_host", "The Host header must name this machine's loopback address."}
	case httpkit.ForeignOrigin:
		return &refusal{http.StatusForbidden, "foreign_origin", "Web pages from other hosts may not use the gateway."}
	case httpkit.Unauthorized:
		return &refusal{http.StatusUnauthorized, "unauthorized", fmt.Sprintf("Present the gateway's token (%s) in the %s header, or as the API key.", TokenVariable, tokenHeader)}
	case httpkit.Admitted:
	}
	if !strings.HasPrefix(r.URL.Path, "/") || strings.Contains(r.URL.Path+"/", "/../") {
		return &refusal{http.StatusBadRequest, "invalid_request", "The path must start with / and have no .. in it."}
	}
	if err := runpool.CheckID(r.Header.Get(runpool.RunHeader)); err != nil {
		return &refusal{http.StatusBadRequest, "invalid_request", fmt.Sprintf("%s: %v.", runpool.RunHeader, err)}
	}
	return nil
}

// Reaches reports whether a URL plainly names the address of a listener on this machine.
func Reaches(u *url.URL, listener *net.TCPAddr) bool {
	host := net.ParseIP(u.Hostname())
	if strings.EqualFold(u.Hostname(), "localhost") {
		host = net.IPv4(127, 0, 0, 1)
	}
	onEveryAddress := listener.IP.IsUnspecified() && host.IsLoopback()
	return u.Port() == strconv.Itoa(listener.Port) && (listener.IP.Equal(host) || onEveryAddress)
}

// swapCredentials takes the token out of a header. The primary's key goes where the token stood as the caller's key, or where none did.
func (g *Gateway) swapCredentials(r *http.Request, d dialect.Dialect) {
	h := r.Header
	delete(h, runpool.RunHeader)
	delete(h, tokenHeader)
	if g.gate.Token == "" {
		return
	}
	place, bringsKey := relay.KeyHeader(d), r.URL.Query().Has("key")
	if h["Anthropic-Version"] != nil {
		place = "X-Api-Key"
	}
	for _, name := range relay.CredentialHeaders {
		if slices.ContainsFunc(h[name], g.gate.IsToken) {
			delete(h, name)
			// Anthropic takes a bearer token only from its own login, so its key always goes in its own header.
			if name != "Authorization" {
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
