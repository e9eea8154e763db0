package strategy

import (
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

func compile(source string) *schema {
	const location = "setback:///schema"
	s := &schema{source: source}
	root, err := new(jsontree.Parser).Whole([]byte(source), 1)
	if s.err = err; err != nil {
		return s
	}
	if s.err = checkNumbers(root); s.err != nil {
		return s
	}
	if (&expansion{root, map[string]int{}}).heaviest(root) > maxExpansion {
		s.err = fmt.Errorf("its references apply more than %d schemas to one value", maxExpansion)
		return s
	}
	var document any
	if document, s.err = jsonschema.UnmarshalJSON(strings.NewReader(source)); s.err != nil {
		return s
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if s.err = compiler.AddResource(location, document); s.err == nil {
		s.compiled, s.err = compiler.Compile(location)
	}
	return s
}

// checkNumbers keeps from the validator, which computes exactly, the numbers on which it would stall or panic.
func checkNumbers(root jsontree.Value) error {
	const most = 1000
	for _, v := range root.Leaves() {
		if v.Kind() != jsontree.Number {
			continue
		}
		digits, exponent, scaled := strings.Cut(strings.ToLower(string(v.Raw())), "e")
		if n, err := strconv.Atoi(exponent); len(digits) > most || scaled && (err != nil || n > most || n < -most) {
			return fmt.Errorf("the number %s is out of range", excerpt(string(v.Raw()), 10))
		}
	}
	return nil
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
	root, err := new(jsontree.Parser).Whole([]byte(text), 1)
	if err == nil {
		err = checkNumbers(root)
	}
	var value any
	if err == nil {
		value, err = jsonschema.UnmarshalJSON(strings.NewReader(text))
	}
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
	s = compile(strings.Clone(source))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || c.size > maxCachedSource {
		c.entries, c.size = map[string]*schema{}, 0
	}
	c.entries[s.source], c.size = s, c.size+len(source)
	return s
}
