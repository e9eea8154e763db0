package contract

import (
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/failure"
)

func TestABadUpstreamIsRefusedWithoutQuotingItsKey(t *testing.T) {
	for entry, want := range map[string]string{
		`{model: a}`:                                      "c.yaml:1: url is missing",
		`{url: "models.example/hunter2"}`:                 "not an http:// or https:// URL",
		`{url: "https://me:hunter2@models.example"}`:      "holds a credential",
		`{url: "http://a", api_key_env: "sk-hunter2"}`:    "name of an environment variable",
		`{url: "http://a", api_key_header: "a: hunter2"}`: "a header's name",
		`{url: "http://a", api: antropic}`:                `did you mean "anthropic"`,
	} {
		_, err := Parse("c.yaml", []byte("models: {upstreams: {b: "+entry+"}}"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %q", entry, err, want)
		}
	}
}

func TestStrategiesAreOptedInto(t *testing.T) {
	for _, c := range []struct {
		text    string
		optedIn bool
		want    []failure.Decision
	}{
		{"", false, nil},
		{"", true, strategies},
		{"models: {strategies: []}", true, nil},
		{"models: {strategies: [mutate_prompt]}", false, []failure.Decision{failure.MutatePrompt}},
	} {
		parsed, err := Parse("c.yaml", []byte(c.text))
		if err != nil {
			t.Fatal(err)
		}
		if got := parsed.ModelPolicy(c.optedIn).Strategies; !slices.Equal(got, c.want) {
			t.Errorf("%q, opted in %t: got %v, want %v", c.text, c.optedIn, got, c.want)
		}
	}
}
