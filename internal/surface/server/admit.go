package server

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

// newGate leaves tokens to the keyring, since a server has many, each with a name and a role.
func newGate(publicURL string, hosts []string) httpkit.Gate {
	publicOrigin := ""
	if u, err := url.Parse(publicURL); err == nil {
		publicOrigin = u.Scheme + "://" + u.Host
		hosts = append([]string{u.Host}, hosts...)
	}
	return httpkit.Gate{Hosts: httpkit.OwnHosts(hosts...), Origins: httpkit.OwnOrigin(publicOrigin)}
}

// admit has a route answer a request, unless it comes from the wrong place or the wrong token, or finds no room.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, route route) error {
	// A load balancer probes by whatever name it has.
	if r.URL.Path != healthPath {
		if err := gateProblem(s.gate.Check(r), r); err != nil {
			return err
		}
	}
	who, err := s.authorize(r, route.roles)
	if err != nil {
		return err
	}
	// Each role has room of its own, so that busy agents cannot lock out the people whom they wait for.
	leave, err := s.capacity[who.Role].admit(r)
	if err != nil {
		return err
	}
	defer leave()
	return route.handle(w, r, who)
}

func gateProblem(refusal httpkit.Refusal, r *http.Request) error {
	switch refusal {
	case httpkit.Admitted:
		return nil
	case httpkit.ForeignHost:
		return problem.New(http.StatusForbidden, "foreign_host", "this server does not answer to the host %q: name it with --public-url or --allow-host", redact.Excerpt(r.Host, 100))
	default:
		origins := strings.Join(r.Header.Values("Origin"), ", ")
		return problem.New(http.StatusForbidden, "foreign_origin", "requests from the origin %q are refused", redact.Excerpt(origins, 100))
	}
}

// authorize returns the request's token, which must have one of the roles. With no roles, it needs none.
func (s *Server) authorize(r *http.Request, roles []store.Role) (store.Token, error) {
	if roles == nil {
		return store.Token{}, nil
	}
	who, err := s.keys.identify(r)
	if err == nil && !slices.Contains(roles, who.Role) {
		err = problem.New(http.StatusForbidden, "forbidden", "this route is for the role %s, and the token has the role %s", roles[0], who.Role)
	}
	return who, err
}
