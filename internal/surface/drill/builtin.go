package drill

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/yamlform"
)

// everything names the built-in scenario that has all the others' cases.
const everything = "all"

// builtInFaults strike the first call of each tool, or of each model.
var builtInFaults = []Fault{
	{Kind: timeout, Tool: "*"},
	{Kind: rateLimit, Tool: "*"},
	{Kind: unavailable, Tool: "*"},
	{Kind: forbidden, Tool: "*"},
	{Kind: empty, Tool: "*", Only: reads},
	{Kind: malformed, Tool: "*", Only: reads},
	{Kind: lostReply, Tool: "*", Only: writes},

	{Kind: timeout, Model: "*"},
	{Kind: rateLimit, Model: "*"},
	{Kind: unavailable, Model: "*"},
	{Kind: forbidden, Model: "*"},
	{Kind: empty, Model: "*"},
	{Kind: malformed, Model: "*"},
	{Kind: overflow, Model: "*"},
	{Kind: cutStream, Model: "*"},
}

func (k Kind) dashed() string { return strings.ReplaceAll(string(k), "_", "-") }

// BuiltIn lists the names of the built-in scenarios.
func BuiltIn() []string {
	names := []string{everything}
	for _, f := range builtInFaults {
		if !slices.Contains(names, f.Kind.dashed()) {
			names = append(names, f.Kind.dashed())
		}
	}
	return names
}

// builtIn returns a scenario with a case for each fault of that name, or nil.
func builtIn(name string) *Scenario {
	const speed = 10.0
	s := &Scenario{Place: yamlform.Place{File: name}, Speed: new(speed)}
	for _, f := range builtInFaults {
		if name != everything && name != f.Kind.dashed() {
			continue
		}
		f.Place = s.Place
		target := "tool-"
		if f.Model != "" {
			target = "model-"
		}
		s.Cases = append(s.Cases, Case{Name: target + f.Kind.dashed(), Faults: []Fault{f}})
	}
	if s.Cases == nil {
		return nil
	}
	return s
}
