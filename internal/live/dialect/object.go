package dialect

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// object is a JSON object whose members keep their order and their source. An edit returns a copy.
type object []member

type member struct{ name, json string }

func objectOf(v jsontree.Value) (o object) {
	for name, value := range v.Fields() {
		o = append(o, member{name, string(value.Raw())})
	}
	return o
}

// objectFrom takes names and JSON values in turn, and leaves out the values that are "".
func objectFrom(pairs ...string) (o object) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			o = append(o, member{pairs[i], pairs[i+1]})
		}
	}
	return o
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name == name })
}

func (o object) get(name string) jsontree.Value {
	if i := o.index(name); i >= 0 {
		return jsontree.Parse(o[i].json)
	}
	return jsontree.Value{}
}

func (o object) with(name, json string) object {
	i := o.index(name)
	if i < 0 {
		return append(slices.Clip(o), member{name, json})
	}
	return slices.Insert(o.without(name), i, member{name, json})
}

// merged returns the object with all the members of another.
func (o object) merged(from jsontree.Value) object {
	for _, m := range objectOf(from) {
		o = o.with(m.name, m.json)
	}
	return o
}

// spelling returns the name under which a member is there, or else its usual one.
func (o object) spelling(usual, other string) string {
	if o.index(other) >= 0 {
		return other
	}
	return usual
}

func (o object) without(names ...string) object {
	return slices.DeleteFunc(slices.Clone(o), func(m member) bool { return slices.Contains(names, m.name) })
}

func (o object) bytes() []byte {
	size := 2
	for _, m := range o {
		size += len(m.name) + len(m.json) + 4
	}
	out := append(make([]byte, 0, size), '{')
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(jsontree.AppendQuoted(out, m.name), ':'), m.json...)
	}
	return append(out, '}')
}

func (o object) String() string { return string(o.bytes()) }

func jsonObject(pairs ...string) string { return objectFrom(pairs...).String() }

func jsonArray(elements ...string) string { return "[" + strings.Join(elements, ",") + "]" }

func elementsOf(v jsontree.Value) (elements []string) {
	for element := range v.Items() {
		elements = append(elements, string(element.Raw()))
	}
	return elements
}

// quoteSet returns s as a JSON string, or "" if it is empty.
func quoteSet(s string) string {
	if s == "" {
		return ""
	}
	return jsontree.Quote(s)
}
