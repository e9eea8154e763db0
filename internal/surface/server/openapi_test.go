package server

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

type description struct {
	operations map[string]bool
	mux        *http.ServeMux
	mutex      sync.Mutex
	compiler   *jsonschema.Compiler
}

var described = sync.OnceValue(func() *description {
	var fromYAML map[string]any
	if err := yaml.Unmarshal(openAPI, &fromYAML); err != nil {
		panic(err)
	}
	document := must(jsonschema.UnmarshalJSON(strings.NewReader(string(must(json.Marshal(fromYAML)))))).(map[string]any)
	forbidOtherFields(document)
	d := &description{operations: map[string]bool{}, mux: http.NewServeMux(), compiler: jsonschema.NewCompiler()}
	d.compiler.AssertFormat()
	if err := d.compiler.AddResource("api.json", document); err != nil {
		panic(err)
	}
	for path, item := range document["paths"].(map[string]any) {
		for method := range item.(map[string]any) {
			if pattern := strings.ToUpper(method) + " " + path; method != "parameters" {
				d.operations[pattern] = true
				d.mux.Handle(pattern, http.NotFoundHandler())
			}
		}
	}
	return d
})

// forbidOtherFields makes a field that is sent but not described an error.
func forbidOtherFields(node any) {
	if object, ok := node.(map[string]any); ok {
		for _, child := range object {
			forbidOtherFields(child)
		}
		if object["type"] == "object" && object["properties"] != nil {
			object["additionalProperties"] = false
		}
	}
}

func checkSchema(t testing.TB, pointer, body string) {
	t.Helper()
	d := described()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if err := must(d.compiler.Compile("api.json#" + pointer)).Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(body)))); err != nil {
		t.Errorf("%v\n%.1000s", err, body)
	}
}

func checkDescribed(t testing.TB, request *http.Request, r reply) {
	t.Helper()
	_, pattern := described().mux.Handler(request)
	switch method, path, _ := strings.Cut(pattern, " "); {
	case r.header.Get("Content-Type") != "application/json" || request.URL.Path == tracesPath:
	case r.status >= 400:
		checkSchema(t, "/components/schemas/Refusal", r.body)
	case !strings.HasPrefix(request.URL.Path, "/v1/steps/"):
		checkSchema(t, "/paths/"+strings.ReplaceAll(path, "/", "~1")+"/"+strings.ToLower(method)+"/responses/"+strconv.Itoa(r.status)+"/content/application~1json/schema", r.body)
	}
}

func TestEveryRouteIsDescribed(t *testing.T) {
	s := startSite(t, siteOptions{})
	want := append(slices.Collect(maps.Keys(described().operations)), "GET /{$}", "GET /assets/{name}", "/v1/runs/", "/v1/steps/")
	var got []string
	for _, route := range s.server.routes(nil) {
		got = append(got, route.pattern)
	}
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the routes are %q, and the description has %q", got, want)
	}
	s.expect(s.send(agentToken, "GET /openapi.json", ""), 200, `"openapi":"3.1.0"`, `"200":`, `"operationId":"beginStep"`, `"StepCall":`, `"Escalation":`)
}
