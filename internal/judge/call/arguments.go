package call

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/cond"
)

// input holds what is worked out from a call's arguments, each part when first needed.
type input struct {
	// routed is the part of arguments that a router passes on.
	arguments, routed jsontree.Value
	variables         *cond.Variables

	targetsKnown bool
	targets      []string
	targetKey    string

	looseKey              string
	pairs, content, topic words.Set
}

func (c *Call) lazy() *input {
	if c.input == nil {
		c.input = &input{}
	}
	return c.input
}

// Arguments returns the arguments as they were sent.
func (c *Call) Arguments() jsontree.Value {
	in := c.lazy()
	if !in.arguments.Exists() && c.Call.Arguments != "" {
		in.arguments = jsontree.Parse(c.Call.Arguments)
	}
	return in.arguments
}

// Input returns the arguments of the tool that does the work.
func (c *Call) Input() jsontree.Value { return c.lazy().routed.Or(c.Arguments()) }

// Phrase returns the operation's name, read as words.
func (c *Call) Phrase() *Phrase { return ParseName(c.Operation()) }

// HasInput reports whether the trace shows what the call was given.
func (c *Call) HasInput() bool {
	return c.Call.Arguments != "" || c.Fingerprinted() || c.Command != nil
}

var queryArguments = []string{"query", "q", "question", "search", "search_query", "queries", "keywords", "keyword", "topic", "term", "terms", "search_term"}

// Query returns the words that a search was put in, or "".
func (c *Call) Query() string {
	if c.Input().Kind() == jsontree.String {
		return c.Input().Str()
	}
	return c.Input().Any(queryArguments...).Text()
}

// Code returns the program that a code runner was given, or "".
func (c *Call) Code() string {
	if c.Kind != General {
		return ""
	}
	// A code with no space and no bracket is a voucher's or a country's.
	if code := c.Input().Any("code", "script", "source_code", "python_code").Str(); strings.ContainsAny(code, " (\n") {
		return code
	}
	return ""
}

// Pairs returns each "name=value" among the arguments, at any depth.
func (c *Call) Pairs() words.Set {
	in := c.lazy()
	if in.pairs == nil {
		list := []string{}
		for name, leaf := range c.Input().Leaves() {
			if !c.ignores(name) {
				list = append(list, name+"="+leaf.Text())
			}
		}
		in.pairs = words.Exactly(list)
	}
	return in.pairs
}

// Content returns the words of the arguments' values, or of the command line.
func (c *Call) Content() words.Set {
	const enough = 2048
	in := c.lazy()
	switch {
	case in.content != nil:
	case c.Command != nil:
		in.content = words.Of(c.Command.Line[:min(len(c.Command.Line), enough)])
	default:
		var values []string
		for _, pair := range c.Pairs() {
			_, value, _ := strings.Cut(pair, "=")
			values = append(values, value[:min(len(value), enough)])
		}
		in.content = words.Of(values...)
	}
	return in.content
}

// ChangedNames lists the arguments that differ between two calls: the kind of change that was made.
func ChangedNames(before, after *Call) string {
	var names []string
	for _, pair := range slices.Concat(before.Pairs().Without(after.Pairs()), after.Pairs().Without(before.Pairs())) {
		name, _, _ := strings.Cut(pair, "=")
		names = append(names, name)
	}
	return strings.Join(words.Exactly(names), ",")
}
