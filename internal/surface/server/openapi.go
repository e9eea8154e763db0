package server

import (
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"net/http"

	"go.yaml.in/yaml/v4"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/stepapi"
)

//go:embed openapi.yaml
var openAPI []byte

// serveOpenAPI describes the server's own routes and the step API's in one document.
func serveOpenAPI(w http.ResponseWriter, _ *http.Request, _ store.Token) error {
	type object = map[string]any
	var all object
	var steps struct {
		Security          any
		Paths, Components map[string]object
	}
	if err := errors.Join(yaml.Unmarshal(openAPI, &all), json.Unmarshal(stepapi.OpenAPI(), &steps)); err != nil {
		return err
	}
	for path, item := range steps.Paths {
		for _, member := range item {
			if operation, ok := member.(object); ok && operation["security"] == nil {
				operation["security"] = steps.Security
			}
		}
		all["paths"].(object)[path] = item
	}
	components := all["components"].(object)
	for kind, merged := range steps.Components {
		ours, _ := components[kind].(object)
		maps.Copy(merged, ours)
		components[kind] = merged
	}
	return writeJSON(w, all)
}
