package yamlform

import (
	"encoding"
	"reflect"
)

// chooser is a word with well-known values, which editors can offer.
type chooser interface {
	// Choices returns the values, and whether any other is wrong.
	Choices() (values []string, closed bool)
}

// Schema returns the JSON Schema of what Decode accepts for v's type.
func Schema(v any) map[string]any { return schemaOf(reflect.TypeOf(v)) }

type object = map[string]any

func schemaOf(t reflect.Type) object {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	sample := reflect.New(t).Interface()
	if _, takesWord := sample.(encoding.TextUnmarshaler); takesWord {
		word := object{"type": "string"}
		if known, ok := sample.(chooser); ok {
			values, closed := known.Choices()
			word["examples"] = values
			if closed {
				word = object{"enum": values}
			}
		}
		if hasKeys(t) {
			return object{"anyOf": []object{word, structSchema(t)}}
		}
		return word
	}
	switch t.Kind() {
	case reflect.Struct:
		return structSchema(t)
	case reflect.Slice:
		item := schemaOf(t.Elem())
		if item["type"] == "object" {
			// A section whose entries are all commented out is null.
			return object{"type": []string{"array", "null"}, "items": item}
		}
		return object{"anyOf": []object{{"type": "array", "items": item}, item}}
	case reflect.Map:
		return object{"type": "object", "propertyNames": schemaOf(t.Key()), "additionalProperties": schemaOf(t.Elem())}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Int, reflect.Int64:
		return object{"type": "integer", "minimum": 0}
	case reflect.Float64:
		return object{"type": "number", "minimum": 0}
	default:
		return object{"type": "string"}
	}
}

func structSchema(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, f := range fieldsOf(t) {
		property := schemaOf(t.FieldByIndex(f.index).Type)
		properties[f.name] = property
		if f.doc != "" {
			property["description"] = f.doc
		}
		if f.required {
			required = append(required, f.name)
		}
	}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

// Strings converts a list of words for Choices.
func Strings[T ~string](list []T) []string {
	out := make([]string, len(list))
	for i, item := range list {
		out[i] = string(item)
	}
	return out
}
