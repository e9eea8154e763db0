package track

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/cond"
	"github.com/setback-dev/setback/internal/jsontree"
	"github.com/setback-dev/setback/internal/shell"
	"github.com/setback-dev/setback/internal/words"
)

// input holds what is worked out from a call's arguments, each part when first needed.
type input struct {
	arguments jsontree.Value
	name      *toolName
	variables *cond.Variables

	targetsKnown bool
	targets      []string
	targetKey    string

	meaning              string
	pairs, content, said words.Set
}

func (s *Step) lazy() *input {
	if s.input == nil {
		s.input = &input{}
	}
	return s.input
}

func (s *Step) arguments() jsontree.Value {
	in := s.lazy()
	if !in.arguments.Exists() && s.Call.Arguments != "" {
		in.arguments = jsontree.Parse(s.Call.Arguments)
	}
	return in.arguments
}

func (s *Step) name() *toolName {
	in := s.lazy()
	if in.name == nil {
		in.name = new(parseName(s.Operation()))
	}
	return in.name
}

// HasInput reports whether the trace shows what the call was given.
func (s *Step) HasInput() bool {
	return s.Call.Arguments != "" || s.Call.ArgumentsHash != "" || s.Command != nil
}

// Targets returns the files, the URL or the record that a call is about.
func (s *Step) Targets() []string {
	in := s.lazy()
	if !in.targetsKnown {
		in.targetsKnown = true
		in.targetKey, in.targets = s.findTargets()
	}
	return in.targets
}

func (s *Step) target() string { return strings.Join(s.Targets(), "\n") }

func (s *Step) findTargets() (key string, targets []string) {
	switch {
	case s.Call.Target != "":
		return "", strings.Split(s.Call.Target, "\n")
	case s.Command != nil:
		return "", nil
	case s.Tool.Identity != nil:
		return s.Tool.Identity.Arguments[0], []string{s.arguments().Get(s.Tool.Identity.Arguments[0]).Text()}
	case s.Kind == EditFile && strings.Contains(s.Call.Arguments, "*** Begin Patch"):
		return "", shell.PatchedFiles(s.arguments().Any("input", "patch", "patchText").Or(s.arguments()).Str())
	}
	if place := jsontree.Leading(s.Call.Arguments, "file_path"); place != "" && s.Kind != SearchCode {
		return "", []string{place}
	}
	arguments := s.arguments()
	if place := arguments.Any("file_path", "filePath", "path", "absolute_path", "notebook_path", "target_file", "filename", "file", "url", "uri").Str(); place != "" && s.Kind != SearchCode {
		return "", []string{place}
	}
	best := 0
	for name, field := range arguments.Fields() {
		if rank := s.rankAsTarget(name); (field.Kind() == jsontree.String || field.Kind() == jsontree.Number) && rank > 0 && (rank > best || rank == best && name < key) {
			best, key, targets = rank, name, []string{field.Text()}
		}
	}
	return key, targets
}

// rankAsTarget prefers the id of the thing that the tool is named for. 0 is no id.
func (s *Step) rankAsTarget(argument string) int {
	var space [8]string
	parts := words.AppendSplit(space[:0], argument)
	if len(parts) == 0 || s.ignores(argument) {
		return 0
	}
	isID := slices.Contains([]string{"id", "number", "key", "code", "name"}, parts[len(parts)-1])
	switch {
	case isID && words.SetOf(parts).Shared(s.name().nouns) > 0 && !slices.Contains(parts, "payment") && !slices.Contains(parts, "new"):
		return 4
	case argument == "id":
		return 3
	case slices.Contains(parts, "payment") || slices.Contains(parts, "new"):
		return 0
	case parts[len(parts)-1] == "id" || slices.Contains([]string{"to", "recipient", "channel", "customer", "account"}, argument):
		return 2
	}
	return 0
}

// ignores reports whether a change in an argument is no change in the request.
func (s *Step) ignores(argument string) bool {
	switch strings.ToLower(strings.ReplaceAll(argument, "_", "")) {
	case "requestid", "traceid", "correlationid", "nonce", "timestamp", "idempotencykey", "thought", "explanation", "justification", "securityrisk":
		return true
	case "description":
		// To a tool that creates something, the description is the content.
		return !s.Tool.Effect.Accumulates()
	}
	return slices.Contains(s.Tool.Ignore, argument) || s.Tool.Idempotency != nil && s.Tool.Idempotency.Argument == argument
}

var queryArguments = []string{"query", "q", "question", "search", "search_query", "queries", "keywords", "keyword", "topic", "term", "terms", "search_term"}

// query returns the words that a search was put in, or "".
func (s *Step) query() string {
	return s.arguments().Any(queryArguments...).Or(s.bareArgument()).Text()
}

func (s *Step) bareArgument() (bare jsontree.Value) {
	if s.arguments().Kind() == jsontree.String {
		return s.arguments()
	}
	return bare
}

// key returns the idempotency key that the call carries, or "".
func (s *Step) key() string {
	argument := "idempotency_key"
	if s.Tool.Idempotency != nil {
		argument = cmp.Or(s.Tool.Idempotency.Argument, argument)
	}
	return cmp.Or(s.Call.IdempotencyKey, s.arguments().Any(argument, "idempotencyKey").Text())
}

// meaning is equal for two calls that ask the same thing. Key order, the spacing, case
// and word order of a query, and volatile arguments do not count; spacing in code does.
func (s *Step) meaning() string {
	in := s.lazy()
	switch {
	case in.meaning != "":
	case s.Call.ArgumentsHash != "":
		in.meaning = "#" + s.Call.ArgumentsHash
	case s.Command != nil:
		in.meaning = s.commandMeaning()
	case s.arguments().Kind() == jsontree.String && s.Kind == EditFile:
		in.meaning = s.Call.Arguments
	default:
		in.meaning = string(s.canonical(append(make([]byte, 0, len(s.Call.Arguments)+8), '='), "", s.arguments(), true))
	}
	return in.meaning
}

// opening is cheap to find, and equal for any two calls that have one meaning or one target.
func (s *Step) opening() string {
	if s.Command == nil || s.Call.Target != "" || s.Call.ArgumentsHash != "" {
		return ""
	}
	for i := range s.Command.Segments {
		if g := &s.Command.Segments[i]; g.Role != shell.Trivial {
			return g.Words[len(g.Words)-1]
		}
	}
	return ""
}

// sameArguments is the exact comparison that an idempotency key needs.
func (s *Step) sameArguments(other *Step) bool {
	if s.Call.ArgumentsHash != "" || s.Command != nil {
		return s.meaning() == other.meaning()
	}
	return string(s.canonical(nil, "", s.arguments(), false)) == string(other.canonical(nil, "", other.arguments(), false))
}

func (s *Step) canonical(out []byte, key string, v jsontree.Value, loose bool) []byte {
	switch v.Kind() {
	case jsontree.Object:
		out = append(out, '{')
		for _, f := range v.SortedFields(make([]jsontree.Field, 0, 8)) {
			if key != "" || !s.ignores(f.Name) {
				out = append(s.canonical(jsontree.AppendQuoted(out, f.Name), f.Name, f.Value, loose), ',')
			}
		}
		return append(out, '}')
	case jsontree.Array:
		out = append(out, '[')
		for item := range v.Items() {
			out = append(s.canonical(out, key, item, loose), ',')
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

// commandMeaning leaves out the output filters, which filters returns.
func (s *Step) commandMeaning() string {
	arguments := s.arguments()
	parts := append(make([]string, 0, 48), "$", arguments.Any("workdir", "cwd", "directory", "dir_path").Text())
	// These change what a command may do, or how long it may take.
	for _, name := range []string{"timeout", "timeout_ms", "run_in_background", "dangerouslyDisableSandbox", "sandbox_permissions", "with_escalated_permissions"} {
		parts = append(parts, arguments.Get(name).Text())
	}
	if s.Command.Broken || s.Command.garbled {
		return strings.Join(append(parts, s.Command.Line), "\x00")
	}
	for i := range s.Command.Segments {
		if g := &s.Command.Segments[i]; g.Role != shell.Trivial {
			parts = append(append(append(parts, g.Context, g.Inline), g.Words...), g.Writes...)
		}
	}
	return strings.Join(parts, "\x00")
}

func (s *Step) filters() (list []string) {
	if s.Command != nil {
		for _, g := range s.Command.Segments {
			list = append(append(list, g.Filters...), strconv.FormatBool(g.Quiet))
		}
	}
	return list
}

// pairs returns each "name=value" among the arguments, at any depth.
func (s *Step) pairs() words.Set {
	in := s.lazy()
	if in.pairs == nil {
		list := []string{}
		for name, leaf := range s.arguments().Leaves() {
			if !s.ignores(name) {
				list = append(list, name+"="+leaf.Text())
			}
		}
		in.pairs = words.Exactly(list)
	}
	return in.pairs
}

// content returns the words of the arguments' values, or of the command line.
func (s *Step) content() words.Set {
	const enough = 2048
	in := s.lazy()
	switch {
	case in.content != nil:
	case s.Command != nil:
		in.content = words.Of(s.Command.Line[:min(len(s.Command.Line), enough)])
	default:
		var values []string
		for _, pair := range s.pairs() {
			_, value, _ := strings.Cut(pair, "=")
			values = append(values, value[:min(len(value), enough)])
		}
		in.content = words.Of(values...)
	}
	return in.content
}

// changedNames lists the arguments that differ between two calls: the kind of change that was made.
func changedNames(before, after *Step) string {
	var names []string
	for _, pair := range slices.Concat(before.pairs().Without(after.pairs()), after.pairs().Without(before.pairs())) {
		name, _, _ := strings.Cut(pair, "=")
		names = append(names, name)
	}
	return strings.Join(words.Exactly(names), ",")
}

func cleanPath(file string) string {
	if isClean(file) {
		return file
	}
	return path.Clean(strings.ReplaceAll(file, `\`, "/"))
}

// isClean is a quick test that most paths pass: no element is empty or starts with a dot, and there is no backslash.
func isClean(file string) bool {
	return file != "" && file[0] != '.' && file[len(file)-1] != '/' &&
		!strings.Contains(file, "/.") && !strings.Contains(file, "//") && !strings.Contains(file, `\`)
}

// SamePath reports whether two paths can name one file, though one may be relative.
func SamePath(a, b string) bool {
	if a, b = cleanPath(a), cleanPath(b); len(a) < len(b) {
		a, b = b, a
	}
	return a == b || strings.HasSuffix(a, "/"+strings.TrimLeft(b, "./")) && !path.IsAbs(b)
}

// alikePath reports whether b could be what a wrong path a was meant to be.
func alikePath(a, b string) bool {
	nameA, nameB := path.Base(cleanPath(a)), path.Base(cleanPath(b))
	stem := func(name string) string {
		return strings.TrimSuffix(strings.ToLower(strings.TrimSuffix(name, path.Ext(name))), "s")
	}
	const shortestTypo = 8
	return stem(nameA) == stem(nameB) && len(stem(nameA)) > 1 ||
		len(nameA) >= shortestTypo && len(nameA) < 64 && len(nameB) < 64 && !words.HasDigit(nameA) && words.Distance(nameA, nameB) <= 2
}

func anyPair(as, bs []string, related func(a, b string) bool) bool {
	const most = 64
	for _, a := range as[:min(len(as), most)] {
		if slices.ContainsFunc(bs[:min(len(bs), most)], func(b string) bool { return related(a, b) }) {
			return true
		}
	}
	return false
}

// sameValue compares decoded JSON, in which 7 and "7" name the same record.
func sameValue(a, b any) bool { return fmt.Sprint(a) == fmt.Sprint(b) }
