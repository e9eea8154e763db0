package notify

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Kind is the protocol of a destination.
type Kind string

// The kinds.
const (
	Webhook Kind = "webhook"
	Slack   Kind = "slack"
)

// Destination is where one route's messages go. Its URL may be a secret, so it is never shown or stored.
type Destination struct {
	// Name stays the same when the URL is changed, so that queued messages follow a correction.
	Name  string
	Kind  Kind
	Route string
	url   string
}

// AddDestination appends the destination that "URL" or "ROUTE=URL" describes.
func AddDestination(list []Destination, kind Kind, text string) ([]Destination, error) {
	route, address, named := strings.Cut(text, "=")
	if !named || strings.Contains(route, "://") {
		route, address = contract.DefaultRoute, text
	}
	if route == "" {
		return nil, errors.New("the route's name before = is empty")
	}
	if httpkit.ParseWebURL(address) == nil {
		return nil, errors.New("give URL or ROUTE=URL, where the URL starts with https:// or http://")
	}
	first := string(kind) + ":" + route
	name := first
	for n := 2; slices.ContainsFunc(list, func(d Destination) bool { return d.Name == name }); n++ {
		name = fmt.Sprint(first, "#", n)
	}
	return append(list, Destination{name, kind, route, address}), nil
}

// Serves reports whether a route has a destination of its own.
func Serves(list []Destination, route string) bool {
	return slices.ContainsFunc(list, func(d Destination) bool { return d.Route == route })
}

// destinationsFor sends what a route without a destination would get to the default route.
func destinationsFor(list []Destination, routes []string) (chosen []Destination) {
	unserved := slices.ContainsFunc(routes, func(route string) bool { return !Serves(list, route) })
	for _, d := range list {
		again := slices.ContainsFunc(chosen, func(c Destination) bool { return c.url == d.url })
		standsIn := unserved && d.Route == contract.DefaultRoute
		if !again && (slices.Contains(routes, d.Route) || standsIn) {
			chosen = append(chosen, d)
		}
	}
	return chosen
}
