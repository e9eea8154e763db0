package httpkit

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Gate turns away strangers, and web pages: one can reach even loopback, from its own origin or by
// rebinding its own name. The zero Gate admits what is addressed to loopback and comes from no other host's page.
type Gate struct {
	// Hosts, if nil, accepts loopback's names. Origins, if nil, accepts pages that come from loopback.
	Hosts   HostRule
	Origins OriginRule
	// Token, if set, must come as Authorization: Bearer, or in one of TokenHeaders, where it needs no scheme.
	Token        string
	TokenHeaders []string
}

// Refusal is why a gate turned a request away. Each surface has its own words for it.
type Refusal uint8

// The refusals, in the order in which they are looked for.
const (
	Admitted Refusal = iota
	ForeignHost
	ForeignOrigin
	Unauthorized
)

// Check returns the first reason to turn a request away, or Admitted.
func (g *Gate) Check(r *http.Request) Refusal {
	switch {
	case !g.acceptsHost(r):
		return ForeignHost
	case !g.acceptsOrigins(r):
		return ForeignOrigin
	case g.Token != "" && !g.bringsToken(r.Header):
		return Unauthorized
	}
	return Admitted
}

// HostRule reports whether a request's Host is acceptable.
type HostRule func(*http.Request) bool

// AnyHost is the HostRule that accepts them all.
func AnyHost(*http.Request) bool { return true }

// OwnHosts accepts the given names with any port, loopback's, and the address on which the request arrived.
func OwnHosts(hosts ...string) HostRule {
	names := []string{"localhost"}
	for _, host := range hosts {
		names = append(names, hostName(host))
	}
	return func(r *http.Request) bool {
		name := hostName(r.Host)
		if slices.Contains(names, name) {
			return true
		}
		address, err := netip.ParseAddr(name)
		return err == nil && (address.IsLoopback() || arrivedOn(r, address))
	}
}

func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

func arrivedOn(r *http.Request, address netip.Addr) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return local != nil && local.AddrPort().Addr().Unmap() == address.Unmap()
}

func (g *Gate) acceptsHost(r *http.Request) bool {
	if g.Hosts == nil {
		return IsLoopback(r.Host)
	}
	return g.Hosts(r)
}

// OriginRule reports whether a page from an origin may make a request.
type OriginRule func(r *http.Request, origin string) bool

// AnyOrigin is the OriginRule that accepts them all.
func AnyOrigin(*http.Request, string) bool { return true }

// OwnOrigin accepts only the server's own pages: those from the request's Host, and those from public, which may be "".
func OwnOrigin(public string) OriginRule {
	return func(r *http.Request, origin string) bool {
		ours := []string{"", "http://" + r.Host, "https://" + r.Host, public}
		return slices.ContainsFunc(ours, func(own string) bool { return strings.EqualFold(origin, own) })
	}
}

func loopbackOrigin(_ *http.Request, origin string) bool { return !IsForeign(origin) }

func (g *Gate) acceptsOrigins(r *http.Request) bool {
	accepts := g.Origins
	if accepts == nil {
		accepts = loopbackOrigin
	}
	for _, origin := range r.Header["Origin"] {
		if !accepts(r, origin) {
			return false
		}
	}
	return true
}

// Bearer returns what follows the scheme in Authorization: Bearer, or "".
func Bearer(h http.Header) string {
	token, _ := cutBearer(h.Get("Authorization"))
	return token
}

func cutBearer(value string) (token string, found bool) {
	scheme, token, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", false
	}
	return token, true
}

// IsToken reports whether a header's value is the gate's token, with or without the scheme Bearer.
func (g *Gate) IsToken(value string) bool {
	if token, found := cutBearer(value); found {
		value = token
	}
	return g.matches(value)
}

func (g *Gate) bringsToken(h http.Header) bool {
	return g.matches(Bearer(h)) || slices.ContainsFunc(g.TokenHeaders, func(name string) bool { return g.IsToken(h.Get(name)) })
}

// matches compares digests, so that timing does not show even the token's length.
func (g *Gate) matches(given string) bool {
	if given == "" {
		return false
	}
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(g.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
