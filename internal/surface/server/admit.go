package server

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// checkPlace refuses a request that another site's page has made, or has aimed here by rebinding its own name.
func (s *Server) checkPlace(r *http.Request) error {
	if !s.isOurHost(r) {
		return problem.New(http.StatusForbidden, "foreign_host", "this server does not answer to the host %q: name it with --public-url or --allow-host", redact.Excerpt(r.Host, 100))
	}
	origin := r.Header.Get("Origin")
	for _, ours := range []string{"", "http://" + r.Host, "https://" + r.Host, s.publicOrigin} {
		if strings.EqualFold(origin, ours) {
			return nil
		}
	}
	return problem.New(http.StatusForbidden, "foreign_origin", "requests from the origin %q are refused", redact.Excerpt(origin, 100))
}

func (s *Server) isOurHost(r *http.Request) bool {
	name := hostName(r.Host)
	if slices.Contains(s.hosts, name) {
		return true
	}
	address, err := netip.ParseAddr(name)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && (address.IsLoopback() || local != nil && local.AddrPort().Addr().Unmap() == address.Unmap())
}
