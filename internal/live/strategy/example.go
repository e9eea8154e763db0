package strategy

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// example returns JSON that the schema accepts, or "" if none could be made up.
func (s *schema) example() string {
	root := jsontree.Parse(s.source)
	for _, optional := range []bool{true, false} {
		maker := exampleMaker{root: root, optional: optional, left: 1000}
		if text := maker.value(root, 0); maker.left > 0 && json.Valid([]byte(text)) && s.violations(text) == "" {
			return text
		}
	}
	return ""
}

type exampleMaker struct {
	root jsontree.Value
	// optional means that properties and elements which could be left out are shown.
	optional bool
	// left bounds the work on a schema that refers to itself.
	left int
}

func (m *exampleMaker) showsOptional(depth int) bool { return m.optional && depth < 4 }

var formatExamples = map[string]string{
	"date": "2030-01-31", "time": "09:30:00Z", "date-time": "2030-01-31T09:30:00Z", "duration": "P1D",
	"email": "name@example.com", "hostname": "example.com", "uri": "https://example.com/",
	"uuid": "00000000-0000-4000-8000-000000000000", "ipv4": "192.0.2.1", "ipv6": "2001:db8::1",
}

func (m *exampleMaker) value(s jsontree.Value, depth int) string {
	m.left--
	if m.left <= 0 {
		return "null"
	}
	for _, given := range []jsontree.Value{s.Get("const"), s.Get("examples").First(), s.Get("enum").First()} {
		if given.Exists() {
			m.left -= len(given.Raw()) / 16
			return given.JSON()
		}
	}
	if ref := s.Get("$ref").Str(); ref != "" {
		return m.value(resolve(m.root, ref), depth+1)
	}
	if choices := s.Any("anyOf", "oneOf"); choices.IsSet() && !s.Get("properties").IsSet() {
		// Deep down, the last choice is the likelier to end a recursion.
		if depth > 4 {
			return m.value(choices.Last(), depth+1)
		}
		return m.value(choices.First(), depth+1)
	}
	switch kind := s.Get("type").First().Or(s.Get("type")).Str(); {
	case s.Get("properties").IsSet() || s.Get("allOf").IsSet() || kind == "object":
		return m.object(s, depth)
	case kind == "array":
		return m.array(s, depth)
	case kind == "integer" || kind == "number":
		return exampleNumber(s, kind == "integer")
	case kind == "boolean":
		return "true"
	case kind == "null":
		return "null"
	}
	text := cmp.Or(formatExamples[s.Get("format").Str()], "text")
	text += strings.Repeat("x", max(int(min(s.Get("minLength").Count(), 200))-len(text), 0))
	if limit, set := s.Get("maxLength").Int(); set && limit >= 0 && limit < int64(len(text)) {
		text = text[:limit]
	}
	return jsontree.Quote(text)
}

// resolve follows a reference that is a JSON pointer.
func resolve(v jsontree.Value, ref string) jsontree.Value {
	for _, name := range strings.Split(ref, "/")[1:] {
		v = v.Get(strings.NewReplacer("~1", "/", "~0", "~").Replace(name))
	}
	return v
}

func (m *exampleMaker) object(s jsontree.Value, depth int) string {
	var names, members []string
	add := func(name, value string) {
		if !slices.Contains(names, name) {
			names, members = append(names, name), append(members, jsontree.Quote(name)+":"+value)
		}
	}
	for part := range s.Get("allOf").Items() {
		made := jsontree.Parse(m.value(part, depth+1))
		if made.Kind() != jsontree.Object && !s.Get("properties").IsSet() {
			return made.JSON()
		}
		for name, v := range made.Fields() {
			add(name, v.JSON())
		}
	}
	var required []string
	for name := range s.Get("required").Items() {
		required = append(required, name.Str())
	}
	for name, property := range s.Get("properties").Fields() {
		if m.left > 0 && (m.showsOptional(depth) || slices.Contains(required, name)) {
			add(name, m.value(property, depth+1))
		}
	}
	for _, name := range required {
		if m.left > 0 && !slices.Contains(names, name) {
			add(name, m.value(s.Get("additionalProperties"), depth+1))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (m *exampleMaker) array(s jsontree.Value, depth int) string {
	var elements []string
	for element := range s.Get("prefixItems").Items() {
		elements = append(elements, m.value(element, depth+1))
	}
	count := s.Get("minItems").Count()
	if m.showsOptional(depth) {
		count = max(count, 1)
	}
	for int64(len(elements)) < count && m.left > 0 {
		elements = append(elements, m.value(s.Get("items"), depth+1))
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func exampleNumber(s jsontree.Value, whole bool) string {
	bound := func(name string, otherwise float64) float64 {
		if f, set := s.Get(name).Float(); set {
			return f
		}
		return otherwise
	}
	least, above := bound("minimum", math.Inf(-1)), bound("exclusiveMinimum", math.Inf(-1))
	most, below := bound("maximum", math.Inf(1)), bound("exclusiveMaximum", math.Inf(1))
	step := bound("multipleOf", 1)
	low, high := max(least, above), min(most, below)
	for _, n := range []float64{step, math.Ceil(low/step) * step, (math.Floor(low/step) + 1) * step, math.Floor(high/step) * step, (math.Ceil(high/step) - 1) * step, (low + high) / 2} {
		inRange := n >= least && n > above && n <= most && n < below
		if inRange && (!whole || n == math.Trunc(n)) {
			return strconv.FormatFloat(n, 'f', -1, 64)
		}
	}
	return "0"
}
