package stepapi

import (
	_ "embed"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/setback-dev/setback/internal/live/steps"
)

//go:embed openapi.yaml
var descriptionYAML []byte

var description = sync.OnceValue(func() []byte {
	var document map[string]any
	if err := yaml.Unmarshal(descriptionYAML, &document); err != nil {
		panic(err)
	}
	return steps.Encode(document)
})

// OpenAPI returns the routes' OpenAPI 3.1 description, as JSON that the caller must not change.
func OpenAPI() []byte { return description() }
