package contract

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

const schemaPath = "../../../schema/contract.schema.json"

func asJSON(t *testing.T, v any) any {
	t.Helper()
	text, err := json.Marshal(v)
	if err == nil {
		v, err = jsonschema.UnmarshalJSON(strings.NewReader(string(text)))
	}
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestTheShippedSchemaIsCurrent(t *testing.T) {
	if diff := cmp.Diff(asJSON(t, Schema()), asJSON(t, json.RawMessage(fileText(t, schemaPath)))); diff != "" {
		t.Errorf("run: go run ./cmd/setback contract schema > schema/contract.schema.json\n%s", diff)
	}
}

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		string(defaultYAML): true, string(strictYAML): true, fileText(t, fullPath): true, shown(t, load(t, fullPath)): true,
		"tools:\n  # - {match: a}":               true,
		"budjet: {}":                             false,
		"budget: {max_retries: -1}":              false,
		"tools: [{match: a, effect: reed}]":      false,
		"fallback_rules: [{from: a}]":            false,
		"rules: {blind_rety: high}":              false,
		"tool: a\nconstraints: [{max_tries: 1}]": false,
	} {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		_, loadErr := Parse("c.yaml", []byte(text))
		if schemaErr := schema.Validate(asJSON(t, document)); (schemaErr == nil) != valid || (loadErr == nil) != valid {
			t.Errorf("the schema says %v and the loader %v of\n%s", schemaErr, loadErr, text)
		}
	}
}
