// Package yamlform fills structs from YAML that people write, and says exactly
// where and how the YAML is wrong. One set of struct tags also gives the YAML
// back and a JSON Schema:
//
//	Field T `yaml:"name,required" doc:"What it means."`
package yamlform

import (
	"bytes"
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/setback-dev/setback/internal/base/words"
)

// Place is where a value was written. A struct that embeds it has it filled in.
type Place struct {
	File string
	Line int
}

func (p *Place) place() *Place { return p }

// Where returns the place, for code that takes any struct which embeds one.
func (p Place) Where() Place { return p }

// Errorf returns a problem at this place.
func (p Place) Errorf(format string, args ...any) error {
	if p.Line == 0 {
		return fmt.Errorf("%s: %w", p.File, fmt.Errorf(format, args...))
	}
	return fmt.Errorf("%s:%d: %w", p.File, p.Line, fmt.Errorf(format, args...))
}

// Unknown is the complaint about a word that is not one of the valid ones.
func Unknown[T ~string](kind, given string, valid []T) error {
	return fmt.Errorf("unknown %s %q; did you mean %q?", kind, given, words.Nearest(given, valid))
}

// OneOf parses a word of a closed set, in any letter case.
func OneOf[T ~string](into *T, kind string, text []byte, valid []T) error {
	*into = T(strings.ToLower(strings.TrimSpace(string(text))))
	if !slices.Contains(valid, *into) {
		return Unknown(kind, string(text), valid)
	}
	return nil
}

// Raw is a value of any shape, kept as JSON.
type Raw struct {
	Place
	JSON string
}

// Aliases can multiply a small file many times over, so visits are counted.
const (
	maxVisits   = 2_000_000
	maxDepth    = 64
	maxProblems = 20
)

type decoder struct {
	file          string
	visits, depth int
	problems      []error
	// checker is nil if the struct has no rules of its own.
	checker Checker
}

// Decode fills the struct that into points to. The error lists every problem, one a line.
func Decode(file string, text []byte, into any) error {
	d := &decoder{file: file}
	root, err := d.parse(text)
	if err != nil || root == nil {
		return err
	}
	d.checkMarks(root)
	if d.problems != nil {
		return errors.Join(d.problems...)
	}
	d.checker, _ = into.(Checker)
	d.value(root, reflect.ValueOf(into).Elem(), "the file")
	if d.visits > maxVisits {
		return Place{File: file}.Errorf("past a limit: its aliases expand too far")
	}
	return errors.Join(d.problems...)
}

func (d *decoder) parse(text []byte) (root *yaml.Node, _ error) {
	documents := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		var syntax *yaml.LoadError
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case errors.As(err, &syntax):
			return nil, Place{d.file, max(syntax.Mark.Line, 1)}.Errorf("not valid YAML: %s", explainSyntax(syntax, text))
		case err != nil:
			return nil, Place{File: d.file}.Errorf("not valid YAML: %w", err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, Place{d.file, document.Content[0].Line}.Errorf("a second YAML document starts here; keep one, or remove the --- between them")
		default:
			root = document.Content[0]
		}
	}
}

func explainSyntax(err *yaml.LoadError, text []byte) string {
	lines := bytes.Split(text, []byte("\n"))
	message := strings.TrimSpace(err.Message + " " + err.ContextMsg)
	if err.Mark.Line < 1 || err.Mark.Line > len(lines) {
		return message
	}
	line := lines[err.Mark.Line-1]
	if bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")) {
		return "this line is indented with a tab; use spaces"
	}
	return message + syntaxHint(line)
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func isEmpty(n *yaml.Node) bool { return isNull(cmp.Or(n.Alias, n)) }

func (d *decoder) fail(n *yaml.Node, format string, args ...any) {
	if len(d.problems) < maxProblems {
		d.problems = append(d.problems, Place{d.file, n.Line}.Errorf(format, args...))
	}
}

// enter follows an alias. It returns nil once the file has proved too large or too deep.
func (d *decoder) enter(n *yaml.Node) *yaml.Node {
	d.visits++
	if d.depth > maxDepth {
		d.visits = maxVisits + 1
	}
	if d.visits > maxVisits {
		return nil
	}
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (d *decoder) value(n *yaml.Node, into reflect.Value, name string) {
	n = d.enter(n)
	if n == nil || isNull(n) {
		return
	}
	d.depth++
	defer func() { d.depth-- }()
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	target := into.Addr().Interface()
	if located, ok := target.(interface{ place() *Place }); ok {
		*located.place() = Place{d.file, n.Line}
	}
	word, takesWord := target.(encoding.TextUnmarshaler)
	switch raw, isRaw := target.(*Raw); {
	case isRaw:
		raw.JSON = string(d.appendJSON(nil, n))
	case takesWord && n.Kind == yaml.ScalarNode:
		if err := word.UnmarshalText([]byte(n.Value)); err != nil {
			d.fail(n, "%s: %w%s", name, err, cutHint(n))
		}
	case into.Kind() == reflect.Slice:
		d.list(n, into, name)
	case into.Kind() == reflect.Map, hasKeys(into.Type()):
		switch {
		case n.Kind != yaml.MappingNode:
			d.fail(n, "%s must be a mapping of keys to values", name)
		case into.Kind() == reflect.Map:
			d.mapping(n, into, name)
		default:
			d.structure(n, into)
		}
	case n.Kind != yaml.ScalarNode:
		d.fail(n, "%s must be a single value", name)
	default:
		d.scalar(n, into, name)
	}
}

// list also takes a lone value for a list of one.
func (d *decoder) list(n *yaml.Node, into reflect.Value, name string) {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n}
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if isEmpty(item) {
			d.fail(item, "%s has an empty item", name)
		}
		d.value(item, into.Index(i), name)
	}
}

// members visits a mapping's keys, each once, and then those that it merges in with "<<".
func (d *decoder) members(n *yaml.Node, visit func(key, value *yaml.Node)) {
	seen := map[string]bool{}
	for queue := []*yaml.Node{n}; len(queue) > 0; queue = queue[1:] {
		m := d.enter(queue[0])
		if m == nil {
			return
		}
		if m.Kind == yaml.SequenceNode {
			queue = append(queue, m.Content...)
			continue
		}
		if m.Kind != yaml.MappingNode {
			d.fail(queue[0], "<< takes a mapping, or its alias, as in <<: *name")
		}
		here := map[string]bool{}
		for i := 0; i+1 < len(m.Content); i += 2 {
			switch key, value := m.Content[i], m.Content[i+1]; {
			case key.Value == "<<" && key.Style == 0:
				queue = append(queue, value)
			case here[key.Value]:
				d.fail(key, "the key %q is given twice", key.Value)
			case seen[key.Value]:
				here[key.Value] = true
			default:
				seen[key.Value], here[key.Value] = true, true
				visit(key, value)
			}
		}
	}
}

func (d *decoder) mapping(n *yaml.Node, into reflect.Value, name string) {
	into.Set(reflect.MakeMap(into.Type()))
	d.members(n, func(key, value *yaml.Node) {
		k, v := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		if isEmpty(value) {
			d.fail(key, "%s has no value", key.Value)
		}
		d.value(key, k, name)
		d.value(value, v, key.Value)
		// Two spellings may be one word.
		if earlier := into.MapIndex(k); earlier.IsValid() && !reflect.DeepEqual(earlier.Interface(), v.Interface()) {
			d.fail(key, "the key %q is given twice, in two spellings", key.Value)
		}
		into.SetMapIndex(k, v)
	})
}

func (d *decoder) structure(n *yaml.Node, into reflect.Value) {
	fields, before := fieldsOf(into.Type()), len(d.problems)
	d.members(n, func(key, value *yaml.Node) {
		at := slices.IndexFunc(fields, func(f field) bool { return f.name == key.Value })
		if at >= 0 {
			if isEmpty(value) && d.checker != nil && !d.checker.MayBeEmpty(key.Value) {
				d.fail(key, "%s has no value; give it one, or remove the key", key.Value)
			}
			d.value(value, into.FieldByIndex(fields[at].index), key.Value)
			return
		}
		names := make([]string, len(fields))
		for i, f := range fields {
			names[i] = f.name
		}
		d.fail(key, "%w", Unknown("key", key.Value, names))
	})
	for _, f := range fields {
		if f.required && len(d.problems) == before && into.FieldByIndex(f.index).IsZero() {
			d.fail(n, "%s is missing", f.name)
		}
	}
}

func (d *decoder) scalar(n *yaml.Node, into reflect.Value, name string) {
	switch text := strings.TrimSpace(n.Value); into.Kind() {
	case reflect.Bool:
		lower := strings.ToLower(text)
		into.SetBool(lower == "true" || lower == "yes" || lower == "on")
		if !into.Bool() && lower != "false" && lower != "no" && lower != "off" {
			d.fail(n, "%s must be true or false, not %q", name, text)
		}
	case reflect.Int, reflect.Int64:
		count, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 53)
		into.SetInt(count)
		if err != nil || count < 0 {
			d.fail(n, "%s must be a whole number, 0 or more, not %q", name, text)
		} else if checked, ok := into.Addr().Interface().(interface{ CheckNumber() error }); ok && checked.CheckNumber() != nil {
			d.fail(n, "%s: %w", name, checked.CheckNumber())
		}
	case reflect.Float64:
		amount, err := strconv.ParseFloat(text, 64)
		into.SetFloat(amount)
		if err != nil || amount < 0 || math.IsNaN(amount) || math.IsInf(amount, 0) {
			d.fail(n, "%s must be a number, 0 or more, not %q", name, text)
		}
	default:
		into.SetString(n.Value)
		if d.checker == nil {
			return
		}
		if err := d.checker.CheckText(name, textOf(n)); err != nil {
			d.fail(n, "%s: %w", name, err)
		}
	}
}

type field struct {
	name, doc string
	index     []int
	required  bool
}

// hasKeys reports whether t is a struct that may be written as a mapping.
func hasKeys(t reflect.Type) bool { return t.Kind() == reflect.Struct && len(fieldsOf(t)) > 0 }

// fieldsOf lists the tagged fields, those of embedded structs included.
func fieldsOf(t reflect.Type) (fields []field) {
	for i := range t.NumField() {
		f := t.Field(i)
		if tag, tagged := f.Tag.Lookup("yaml"); tagged {
			name, required := strings.CutSuffix(tag, ",required")
			fields = append(fields, field{name, f.Tag.Get("doc"), f.Index, required})
		} else if f.Anonymous && f.Type.Kind() == reflect.Struct {
			for _, inner := range fieldsOf(f.Type) {
				inner.index = append([]int{i}, inner.index...)
				fields = append(fields, inner)
			}
		}
	}
	return fields
}
