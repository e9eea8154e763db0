package call

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/shell"
)

// ignores reports whether a change in an argument is no change in the request.
func (c *Call) ignores(argument string) bool {
	switch strings.ToLower(strings.ReplaceAll(argument, "_", "")) {
	case "requestid", "traceid", "correlationid", "nonce", "timestamp", "idempotencykey", "thought", "explanation", "justification", "securityrisk":
		return true
	case "description":
		// To a tool that creates something, the description is the content.
		return !c.Tool.Effect.Accumulates()
	}
	return slices.Contains(c.Tool.Ignore, argument) || (c.Tool.Idempotency != nil && c.Tool.Idempotency.Argument == argument)
}

// IdempotencyKey returns the idempotency key that the call carries, or "".
func (c *Call) IdempotencyKey() string {
	argument := "idempotency_key"
	if c.Tool.Idempotency != nil {
		argument = cmp.Or(c.Tool.Idempotency.Argument, argument)
	}
	return cmp.Or(c.Call.IdempotencyKey, c.Arguments().Any(argument, "idempotencyKey").Text())
}

// LooseKey is equal for two calls that ask the same thing. Key order, the spacing, case
// and word order of a query, and volatile arguments do not count; spacing in code does.
func (c *Call) LooseKey() string {
	in := c.lazy()
	switch {
	case in.looseKey != "":
	case c.Call.ArgumentsHash != "":
		in.looseKey = "#" + c.Call.ArgumentsHash
	case c.Command != nil:
		in.looseKey = c.commandLooseKey()
	case c.Arguments().Kind() == jsontree.String && c.Kind == EditFile:
		in.looseKey = c.Call.Arguments
	default:
		in.looseKey = string(c.canonical(append(make([]byte, 0, len(c.Call.Arguments)+8), '='), "", c.Arguments(), true))
	}
	return in.looseKey
}

// QuickKey is cheap to find, and equal for any two calls that have one loose key or one target.
func (c *Call) QuickKey() string {
	if c.Command == nil || c.Call.Target != "" || c.Call.ArgumentsHash != "" {
		return ""
	}
	for i := range c.Command.Segments {
		if g := &c.Command.Segments[i]; g.Role != shell.Trivial {
			return g.Words[len(g.Words)-1]
		}
	}
	return ""
}

// SameArguments is the exact comparison that an idempotency key needs.
func (c *Call) SameArguments(other *Call) bool {
	if c.Call.ArgumentsHash != "" || c.Command != nil {
		return c.LooseKey() == other.LooseKey()
	}
	return string(c.canonical(nil, "", c.Arguments(), false)) == string(other.canonical(nil, "", other.Arguments(), false))
}

// Identity is equal for two calls that are the same action.
func (c *Call) Identity() string {
	if c.Command != nil && c.Command.Main != nil {
		// What a command takes from a pipe or a variable is elsewhere in the line.
		if slices.ContainsFunc(c.Command.Main.Words, refersToInput) {
			return c.Command.Line
		}
		return strings.Join(c.Command.Main.Words, "\x00") + c.Command.Main.Inline
	}
	if c.Tool.Identity == nil || c.Call.Arguments == "" {
		return c.LooseKey()
	}
	var values []byte
	for _, name := range c.Tool.Identity.Arguments {
		values = append(c.canonical(values, name, c.Arguments().Get(strings.Split(name, ".")...), false), 0)
	}
	return string(values)
}

func refersToInput(word string) bool {
	return word == "-" || word == "@-" || strings.Contains(word, "$")
}

func (c *Call) canonical(out []byte, key string, v jsontree.Value, loose bool) []byte {
	switch v.Kind() {
	case jsontree.Object:
		out = append(out, '{')
		for _, f := range v.SortedFields(make([]jsontree.Field, 0, 8)) {
			if key != "" || !c.ignores(f.Name) {
				out = append(c.canonical(jsontree.AppendQuoted(out, f.Name), f.Name, f.Value, loose), ',')
			}
		}
		return append(out, '}')
	case jsontree.Array:
		out = append(out, '[')
		for item := range v.Items() {
			out = append(c.canonical(out, key, item, loose), ',')
		}
		return append(out, ']')
	case jsontree.String:
		isQuery := loose && slices.Contains(queryArguments, key)
		// Only these escapes give a text a second spelling.
		if raw := v.Raw(); !isQuery && !bytes.Contains(raw, []byte(`\u`)) && !bytes.Contains(raw, []byte(`\/`)) {
			return append(out, raw...)
		}
		text := v.Str()
		if isQuery && !looksLikeCode(text) {
			terms := strings.Fields(strings.ToLower(text))
			slices.Sort(terms)
			text = strings.Join(terms, " ")
		}
		return jsontree.AppendQuoted(out, text)
	case jsontree.Number:
		if whole, ok := v.Int(); ok {
			return strconv.AppendInt(out, whole, 10)
		}
	default:
	}
	return append(out, v.Raw()...)
}

// looksLikeCode tells SQL and the like, where order and case matter, from search terms.
func looksLikeCode(query string) bool {
	first, _, _ := strings.Cut(strings.ToUpper(strings.TrimSpace(query)), " ")
	return strings.ContainsAny(query, "(){}=;*<>\n") || slices.Contains([]string{"SELECT", "INSERT", "UPDATE", "DELETE", "WITH"}, first)
}

// commandLooseKey leaves out the output filters, which Filters returns.
func (c *Call) commandLooseKey() string {
	arguments := c.Arguments()
	parts := append(make([]string, 0, 48), "$", arguments.Any("workdir", "cwd", "directory", "dir_path").Text())
	// These change what a command may do, or how long it may take.
	for _, name := range []string{"timeout", "timeout_ms", "run_in_background", "dangerouslyDisableSandbox", "sandbox_permissions", "with_escalated_permissions"} {
		parts = append(parts, arguments.Get(name).Text())
	}
	if c.Command.Broken || c.Command.Garbled {
		return strings.Join(append(parts, c.Command.Line), "\x00")
	}
	for i := range c.Command.Segments {
		if g := &c.Command.Segments[i]; g.Role != shell.Trivial {
			parts = append(append(append(parts, g.Context, g.Inline), g.Words...), g.Writes...)
		}
	}
	return strings.Join(parts, "\x00")
}

// Filters lists what a command line does to its output, which is no part of its meaning.
func (c *Call) Filters() (list []string) {
	if c.Command != nil {
		for _, g := range c.Command.Segments {
			list = append(append(list, g.Filters...), strconv.FormatBool(g.Quiet))
		}
	}
	return list
}
