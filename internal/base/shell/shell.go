// Package shell works out what a command line does: its segments, once cd,
// variables, wrappers and output filters are parsed away.
package shell

import (
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// Script is a command line.
type Script struct {
	Segments []Segment
	// Broken means that it does not parse, and its one segment is a guess.
	Broken bool
	// Detaches means that it leaves a command running with &.
	Detaches bool
	// substitutions are the command lines inside each $(...), which have no segments.
	substitutions []string
	// translated means that it gives a command line to a Windows shell.
	translated bool
}

// Commands returns the segments, and then those of the commands whose output the line substitutes.
func (s *Script) Commands() []Segment {
	all := slices.Clip(s.Segments)
	for _, line := range s.substitutions {
		inner := parsePOSIX(line)
		all = append(all, inner.Segments...)
	}
	return all
}

// Segment is one simple command.
type Segment struct {
	// Name is the program with its subcommand, such as "git rebase", or the script that it runs.
	Name string
	Role Role
	// Words is the command without wrappers and redirections.
	Words    []string
	Operands []string
	// Selection holds the flags that narrow a test run, with their values.
	Selection []string
	// Script is the file that an interpreter runs, and Inline the code or input given in place.
	Script, Inline string
	// Context is the directory, variables and wrappers under which it runs.
	Context string
	// Dir is the end of Context: where a cd of the same command line led, or "".
	Dir string
	// Writes lists the files that it is known to change.
	Writes []string
	// Filters are the commands that its output passes through.
	Filters []string

	// Task means that a task runner runs it.
	Task bool
	// Masked means that its exit status is not the command line's.
	Masked bool
	// Quiet means that its errors are thrown away.
	Quiet bool
	// Asked means that the script itself tests whether it fails.
	Asked bool
}

// Program returns the first word of the name.
func (s *Segment) Program() string {
	program, _, _ := strings.Cut(s.Name, " ")
	return program
}

// Interpreter returns the program that runs the segment's script, such as python for python3.12, or "".
func (s *Segment) Interpreter() string {
	if s.Script == "" || s.Script == s.Words[0] {
		return ""
	}
	return programName(s.Words[0])
}

// Beyond these, a command line is generated text that is not worth following.
const (
	maxSegments = 256
	maxNesting  = 4
	maxBrackets = 2000
)

var parsers = sync.Pool{New: func() any { return syntax.NewParser() }}

// Parse never fails: a command line that the shell would reject is Broken.
func Parse(command string) Script {
	// On Windows, a harness gives PowerShell's lines to a tool of the same name as elsewhere.
	if !opensAsPowerShell(command) {
		if script := parsePOSIX(command); !hasCmdlet(command, script) {
			return script
		}
	}
	return ParsePowerShell(command)
}

func parsePOSIX(command string) Script {
	w := &walker{}
	w.source(command, scope{})
	return w.script
}

type walker struct {
	script    Script
	variables map[string]string
	dir       string
	// The options that make every failure the script's.
	errexit, pipefail bool
	// alwaysParse turns the short cut for plain lines off.
	alwaysParse bool
}

// scope is what the constructs around a command do to it.
type scope struct {
	text                 string
	nesting              int
	masked, quiet, asked bool
}

func (w *walker) source(text string, s scope) {
	var space [4]plainCommand
	if commands := plainCommands(text, space[:0]); commands != nil && !w.alwaysParse {
		w.script.Segments = slices.Grow(w.script.Segments, len(commands))
		w.plain(commands, s)
	} else {
		w.parse(text, s)
	}
}

func (w *walker) parse(text string, s scope) {
	var file *syntax.File
	var err error
	// The parser recurses on brackets.
	tooDeep := len(text) > maxBrackets && strings.Count(text, "(")+strings.Count(text, "{") > maxBrackets && !strings.Contains(text, "<<")
	if !tooDeep {
		parser := parsers.Get().(*syntax.Parser)
		file, err = parser.Parse(strings.NewReader(text), "")
		parsers.Put(parser)
	}
	s.text = text
	if tooDeep || err != nil {
		w.script.Broken = true
		w.guess(text, s)
		return
	}
	w.list(file.Stmts, s)
}

var unquote = strings.NewReplacer(`"`, "", "'", "", "`", "", `\`, "")

func (w *walker) guess(text string, s scope) {
	for text = strings.TrimSpace(text); strings.HasPrefix(text, "#"); text = strings.TrimSpace(text) {
		_, text, _ = strings.Cut(text, "\n")
	}
	if after, found := strings.CutPrefix(text, "cd "); found {
		if _, rest, chained := strings.Cut(after, "&&"); chained {
			text = rest
		}
	}
	s.nesting = maxNesting
	w.command(Segment{}, strings.Fields(unquote.Replace(text)), s)
}

func (w *walker) list(statements []*syntax.Stmt, s scope) {
	for i, statement := range statements {
		inner := s
		isLast := i == len(statements)-1
		inner.masked = s.masked || (!isLast && !w.errexit)
		w.statement(statement, inner)
	}
}

func (w *walker) statement(statement *syntax.Stmt, s scope) {
	if len(w.script.Segments) >= maxSegments {
		return
	}
	s.asked = s.asked || statement.Negated
	s.masked = s.masked || statement.Background
	w.script.Detaches = w.script.Detaches || statement.Background
	var segment Segment
	s.quiet = w.redirections(statement.Redirs, &segment, s) || s.quiet
	conditional, looped := s, s
	conditional.masked, conditional.asked = true, true
	looped.masked = !w.errexit
	switch c := statement.Cmd.(type) {
	case *syntax.CallExpr:
		w.call(c, segment, s)
		return
	case *syntax.BinaryCmd:
		w.binary(c, s)
	case *syntax.Subshell:
		dir := w.dir
		w.list(c.Stmts, s)
		w.dir = dir
	case *syntax.Block:
		w.list(c.Stmts, s)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			w.statement(c.Stmt, s)
		}
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			w.list(c.Cond, conditional)
			w.list(c.Then, s)
		}
	case *syntax.WhileClause:
		w.list(c.Cond, conditional)
		w.list(c.Do, looped)
	case *syntax.ForClause:
		w.list(c.Do, looped)
	case *syntax.DeclClause:
		w.assign(c.Args, s)
		w.command(segment, []string{"export"}, s)
	case *syntax.TestClause:
		w.command(segment, []string{"[["}, s)
	}
	if len(segment.Writes) > 0 {
		w.command(segment, []string{"tee"}, s)
	}
}

func (w *walker) binary(c *syntax.BinaryCmd, s scope) {
	left := s
	switch c.Op {
	case syntax.AndStmt:
	case syntax.OrStmt:
		left.masked = true
	default:
		left.masked = s.masked || !w.pipefail
	}
	start := len(w.script.Segments)
	w.statement(c.X, left)
	middle := len(w.script.Segments)
	w.statement(c.Y, s)
	if c.Op != syntax.AndStmt && c.Op != syntax.OrStmt {
		w.mergeFilter(start, middle)
	}
}

// mergeFilter folds the segment at middle into the one piped to it, if it only trims the output.
func (w *walker) mergeFilter(start, middle int) {
	segments := w.script.Segments
	if middle == start || len(segments) != middle+1 {
		return
	}
	if filter, source := &segments[middle], &segments[middle-1]; filter.filters() && source.Role != Trivial {
		source.Filters = append(source.Filters, strings.Join(filter.Words, " "))
		w.script.Segments = segments[:middle]
	}
}

// redirections notes the files written and the inline input, and reports whether errors are discarded.
func (w *walker) redirections(list []*syntax.Redirect, segment *Segment, s scope) (quiet bool) {
	var outputs []output
	for _, r := range list {
		switch target := w.word(r.Word, s); r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			segment.Inline = w.word(r.Hdoc, s)
		case syntax.WordHdoc:
			segment.Inline = target
		default:
			outputs = append(outputs, output{r.Op, target, r.N != nil && r.N.Value == "2"})
		}
	}
	return segment.redirect(outputs)
}

// output is a redirection of what a command prints, or of its errors alone.
type output struct {
	op     syntax.RedirOperator
	target string
	errors bool
}

func (s *Segment) redirect(outputs []output) (quiet bool) {
	outputLost := false
	for _, o := range outputs {
		switch o.op {
		case syntax.DplOut:
			quiet = quiet || (o.errors && outputLost)
		case syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll:
			outputLost = outputLost || !o.errors
			quiet = quiet || o.errors || o.op == syntax.RdrAll || o.op == syntax.AppAll
			if !strings.HasPrefix(o.target, "/dev/") && !o.errors {
				s.Writes = append(s.Writes, o.target)
			}
		default:
		}
	}
	return quiet
}

func (w *walker) call(c *syntax.CallExpr, segment Segment, s scope) {
	if len(c.Args) == 0 {
		w.assign(c.Assigns, s)
		return
	}
	for _, a := range c.Assigns {
		segment.Context += w.text(a, s) + " "
	}
	arguments := make([]string, len(c.Args))
	for i, argument := range c.Args {
		arguments[i] = w.word(argument, s)
	}
	w.command(segment, arguments, s)
}

func (w *walker) assign(list []*syntax.Assign, s scope) {
	const longestValue = 4096
	for _, a := range list {
		if value := w.word(a.Value, s); a.Name != nil && len(value) <= longestValue {
			if w.variables == nil {
				w.variables = map[string]string{}
			}
			w.variables[a.Name.Value] = value
		}
	}
}

func (w *walker) text(node syntax.Node, s scope) string {
	from, to := int(node.Pos().Offset()), int(node.End().Offset())
	if from > to || to > len(s.text) {
		return ""
	}
	return s.text[from:to]
}

// word unquotes a word and fills in the variables that the script itself set.
func (w *walker) word(word *syntax.Word, s scope) string {
	if word == nil {
		return ""
	}
	return w.parts(word.Parts, s, false)
}

func (w *walker) parts(parts []syntax.WordPart, s scope, quoted bool) string {
	if len(parts) == 1 {
		return w.part(parts[0], s, quoted)
	}
	var out strings.Builder
	for _, part := range parts {
		if out.Len() <= 2*len(s.text)+4096 {
			out.WriteString(w.part(part, s, quoted))
		}
	}
	return out.String()
}

var doubleQuoted = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\$`, "$", "\\`", "`")

// A backslash before anything else is kept: it may be part of a Windows path, or of a here-document's code.
var unquoted = strings.NewReplacer(`\'`, "'", `\ `, " ")

func literal(text string) string {
	if !strings.Contains(text, `\'`) && !strings.Contains(text, `\ `) {
		return text
	}
	return unquoted.Replace(text)
}

func (w *walker) part(part syntax.WordPart, s scope, quoted bool) string {
	switch p := part.(type) {
	case *syntax.Lit:
		if quoted && strings.Contains(p.Value, `\`) {
			return doubleQuoted.Replace(p.Value)
		}
		return literal(p.Value)
	case *syntax.SglQuoted:
		return p.Value
	case *syntax.DblQuoted:
		return w.parts(p.Parts, s, true)
	case *syntax.ParamExp:
		if p.Param != nil && p.Exp == nil && w.variables[p.Param.Value] != "" {
			return w.variables[p.Param.Value]
		}
	case *syntax.CmdSubst:
		if len(w.script.substitutions) < maxSegments {
			for _, statement := range p.Stmts {
				w.script.substitutions = append(w.script.substitutions, w.text(statement, s))
			}
		}
	}
	return w.text(part, s)
}

// Join quotes an argument list into a command line.
func Join(arguments []string) string {
	quoted := make([]string, len(arguments))
	for i, argument := range arguments {
		quoted[i] = quote(argument)
	}
	return strings.Join(quoted, " ")
}

func quote(word string) string {
	if word != "" && !strings.ContainsAny(word, " \t\n\"'\\$`|&;<>()*?[]{}#~!") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
