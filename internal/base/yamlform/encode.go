package yamlform

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// Encode returns a struct as YAML that Decode reads back, leaving out what is not set.
func Encode(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(encode(reflect.ValueOf(v))), encoder.Close())
	return out.Bytes(), err
}

// Differing lists the keys that a struct sets and another of its type does not set to the same.
func Differing[T any](v, other T) (keys []string) {
	ours, theirs := reflect.ValueOf(v), reflect.ValueOf(other)
	for _, f := range fieldsOf(ours.Type()) {
		a, b := ours.FieldByIndex(f.index), theirs.FieldByIndex(f.index)
		if a.IsZero() {
			continue
		}
		if b.IsZero() || !reflect.DeepEqual(encode(a), encode(b)) {
			keys = append(keys, f.name)
		}
	}
	return keys
}

// OneOrMore is a list that is printed as its item, if it has only one.
type OneOrMore []string

func word(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

func encode(v reflect.Value) *yaml.Node {
	v = reflect.Indirect(v)
	if marshaler, ok := v.Interface().(encoding.TextMarshaler); ok {
		// A type that is sometimes a word and sometimes a mapping gives no text for the latter.
		if text, _ := marshaler.MarshalText(); len(text) > 0 {
			return word(string(text))
		}
	}
	switch v.Kind() {
	case reflect.String:
		text := word(v.String())
		// Quotes show that a phrase is one value.
		if strings.Contains(text.Value, " ") {
			text.Style = yaml.DoubleQuotedStyle
		}
		return text
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[OneOrMore]() && v.Len() == 1 {
			return encode(v.Index(0))
		}
		list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for i := range v.Len() {
			item := encode(v.Index(i))
			list.Content = append(list.Content, item)
			if item.Kind != yaml.ScalarNode {
				list.Style = 0
			}
		}
		return list
	case reflect.Map:
		mapping, keys := &yaml.Node{Kind: yaml.MappingNode}, v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(encode(a).Value, encode(b).Value) })
		for _, key := range keys {
			mapping.Content = append(mapping.Content, encode(key), encode(v.MapIndex(key)))
		}
		return mapping
	case reflect.Struct:
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		for _, f := range fieldsOf(v.Type()) {
			if member := v.FieldByIndex(f.index); !member.IsZero() {
				mapping.Content = append(mapping.Content, word(f.name), encode(member))
			}
		}
		return mapping
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(v.Interface())}
	}
}

func (d *decoder) appendJSON(out []byte, n *yaml.Node) []byte {
	n = d.enter(n)
	if n == nil {
		return append(out, "null"...)
	}
	d.depth++
	defer func() { d.depth-- }()
	switch n.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		d.members(n, func(key, value *yaml.Node) {
			out = append(d.appendJSON(append(jsontree.AppendQuoted(out, key.Value), ':'), value), ',')
		})
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for _, item := range n.Content {
			out = append(d.appendJSON(out, item), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	default:
	}
	switch n.ShortTag() {
	case "!!null":
		return append(out, "null"...)
	case "!!bool":
		return strconv.AppendBool(out, strings.EqualFold(n.Value, "true"))
	case "!!int", "!!float":
		if jsontree.Parse(n.Value).Kind() == jsontree.Number {
			return append(out, n.Value...)
		}
	}
	return jsontree.AppendQuoted(out, n.Value)
}
