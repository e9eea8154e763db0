package strategy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// schema is a JSON Schema. One that did not compile passes everything: the provider is its judge.
type schema struct {
	source   string
	compiled *jsonschema.Schema
	err      error
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("$ref may point only inside the schema")
}

func newSchema(source string) *schema {
	compiled, err := compile(source)
	return &schema{source: source, compiled: compiled, err: err}
}

func compile(source string) (*jsonschema.Schema, error) {
	const location = "setback:///schema"
	root, document, err := decode(source)
	if err != nil {
		return nil, err
	}
	if (&expansion{root, map[string]int{}}).heaviest(root) > maxExpansion {
		return nil, fmt.Errorf("its references apply more than %d schemas to one value", maxExpansion)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

// decode reads a JSON text as a tree, and as the value that the validator takes.
func decode(text string) (jsontree.Value, any, error) {
	root, err := new(jsontree.Parser).Whole([]byte(text), 1)
	if err != nil {
		return root, nil, err
	}
	if err := checkNumbers(root); err != nil {
		return root, nil, err
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	return root, value, err
}

// checkNumbers keeps from the validator, which computes exactly, the numbers on which it would stall or panic.
func checkNumbers(root jsontree.Value) error {
	for _, v := range root.Leaves() {
		if v.Kind() == jsontree.Number && isOutOfRange(string(v.Raw())) {
			return fmt.Errorf("the number %s is out of range", excerpt(string(v.Raw()), 10))
		}
	}
	return nil
}

func isOutOfRange(number string) bool {
	const most = 1000
	digits, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	scale, err := strconv.Atoi(cmp.Or(exponent, "0"))
	return err != nil || len(digits) > most || scale > most || scale < -most
}

const maxExpansion = 10_000

// expansion counts the schemas that apply to one value. References that share a target can double that at each level.
type expansion struct {
	root  jsontree.Value
	known map[string]int
}

func (e *expansion) heaviest(v jsontree.Value) int {
	most := e.weight(v)
	for _, field := range v.Fields() {
		most = max(most, e.heaviest(field))
	}
	for element := range v.Items() {
		most = max(most, e.heaviest(element))
	}
	return most
}

func (e *expansion) weight(s jsontree.Value) int {
	if s.Kind() != jsontree.Object {
		return 0
	}
	total := 1
	if ref := s.Get("$ref").Str(); ref != "" {
		if _, seen := e.known[ref]; !seen {
			// The validator reports a cycle itself.
			e.known[ref] = 0
			e.known[ref] = e.weight(resolve(e.root, ref))
		}
		total += e.known[ref]
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else"} {
		total += e.weight(s.Get(keyword))
		for part := range s.Get(keyword).Items() {
			total += e.weight(part)
		}
	}
	return min(total, maxExpansion+1)
}

// violations lists how a JSON text breaks the schema, or returns "".
func (s *schema) violations(text string) string {
	if s == nil || s.err != nil {
		return ""
	}
	_, value, err := decode(text)
	if err == nil {
		err = s.compiled.Validate(value)
	}
	var invalid *jsonschema.ValidationError
	if !errors.As(err, &invalid) {
		if err != nil {
			return err.Error()
		}
		return ""
	}
	lines := leaves(invalid, nil)
	slices.Sort(lines)
	lines = slices.Compact(lines)
	const most = 8
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("and %d more", len(lines)-most))
	}
	return strings.Join(lines, "; ")
}

func leaves(err *jsonschema.ValidationError, lines []string) []string {
	if len(err.Causes) == 0 {
		return append(lines, excerpt(strings.TrimPrefix(err.Error(), "at '': "), 75))
	}
	for _, cause := range err.Causes {
		lines = leaves(cause, lines)
	}
	return lines
}

// schemaCache spares an agent loop from compiling the same tools on every turn.
type schemaCache struct {
	mu      sync.Mutex
	entries map[string]*schema
	size    int
}

const maxCachedSource = 1 << 20

func (c *schemaCache) get(source string) *schema {
	c.mu.Lock()
	s := c.entries[source]
	c.mu.Unlock()
	if s != nil {
		return s
	}
	// The source may be part of a large request, which the cache must not keep alive.
	s = newSchema(strings.Clone(source))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || c.size > maxCachedSource {
		c.entries, c.size = map[string]*schema{}, 0
	}
	c.entries[s.source], c.size = s, c.size+len(source)
	return s
}
