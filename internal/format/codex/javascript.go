package codex

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// invocation is a call as a script's text has it.
type invocation struct {
	tool string
	// arguments is JSON of the part that is written out, or "" if all of it is computed.
	arguments string
}

func (i invocation) isCommand() bool { return i.tool == "exec_command" || i.tool == "shell_command" }

// command returns the command line, or "".
func (i invocation) command() string {
	if !i.isCommand() {
		return ""
	}
	return jsontree.Parse(i.arguments).Any("cmd", "command").Str()
}

// is reports whether an item of this tool could be the invocation's. A script spells an MCP server's name as an identifier.
func (i invocation) is(tool string) bool {
	if strings.HasPrefix(tool, "mcp__") {
		return strings.HasPrefix(i.tool, "mcp__")
	}
	return strings.HasSuffix(i.tool, tool) || (i.isCommand() && tool == "exec_command")
}

// Beyond this many, a script is generated text that is not worth following.
const maxInvocations = 256

// invocations finds each tools.NAME(…) in a script. It runs nothing, and knows only literals and the names given to strings.
func invocations(code string) (found []invocation) {
	s := scanner{rest: code, strings: map[string]string{}}
	var before [3]string
	for s.next(); s.token != "" && len(found) < maxInvocations; s.next() {
		switch {
		case s.isString && before[2] == "=":
			s.strings[before[1]] = s.text
		case s.token == "(" && before[0] == "tools" && before[1] == ".":
			ahead := s
			ahead.next()
			found = append(found, invocation{before[2], ahead.argument()})
		}
		before = [3]string{before[1], before[2], s.token}
	}
	return found
}

// isConditional reports whether a call in a script's text may have been made never, or many times.
func isConditional(code string) bool {
	s, branches := scanner{rest: code}, false
	for s.next(); s.token != ""; s.next() {
		switch s.token {
		case "if", "for", "while", "switch", "try", "function", "map", "forEach", "?":
			branches = true
		case "tools":
			if branches {
				return true
			}
		}
	}
	return false
}

// scanner splits JavaScript into names, numbers, strings and single other characters.
type scanner struct {
	rest  string
	token string
	// text is the value of a token that is a string.
	text     string
	isString bool
	strings  map[string]string
}

func (s *scanner) next() {
	s.skipSpace()
	size := 0
	for size < len(s.rest) && isNamePart(s.rest[size]) {
		size++
	}
	s.isString = size == 0 && s.rest != "" && strings.IndexByte("\"'`", s.rest[0]) >= 0
	if s.isString {
		s.text, size = unquote(s.rest)
	}
	size = min(max(size, 1), len(s.rest))
	s.token, s.rest = s.rest[:size], s.rest[size:]
}

func (s *scanner) skipSpace() {
	for {
		s.rest = strings.TrimLeft(s.rest, " \t\r\n")
		switch {
		case strings.HasPrefix(s.rest, "//"):
			_, s.rest, _ = strings.Cut(s.rest, "\n")
		case strings.HasPrefix(s.rest, "/*"):
			_, s.rest, _ = strings.Cut(s.rest, "*/")
		default:
			return
		}
	}
}

func isNamePart(c byte) bool {
	isLetter := c|0x20 >= 'a' && c|0x20 <= 'z'
	isDigit := c >= '0' && c <= '9'
	return isLetter || isDigit || c == '_' || c == '$'
}

// unquote reads the string at the start of code. A template's ${…} stays as it is written.
func unquote(code string) (text string, size int) {
	var out strings.Builder
	quote, rest := code[0], code[1:]
	stops := string([]byte{quote, '\\'})
	for {
		at := strings.IndexAny(rest, stops)
		if at < 0 {
			return "", len(code)
		}
		out.WriteString(rest[:at])
		rest = rest[at:]
		if rest[0] == quote {
			return out.String(), len(code) - len(rest) + 1
		}
		r, _, tail, err := strconv.UnquoteChar(rest, quote)
		if err != nil {
			// An escape that means nothing stands for its character.
			r, size = utf8.DecodeRuneInString(rest[1:])
			tail = rest[1+size:]
		}
		out.WriteRune(r)
		rest = tail
	}
}

// argument returns as JSON a string, or those members of an object that are strings, numbers or booleans.
func (s *scanner) argument() string {
	if s.token != "{" {
		return s.scalar()
	}
	var members []string
	for s.token == "{" || s.token == "," {
		s.next()
		name, value := strings.Trim(s.token, `"'`), *s
		// A name alone is short for name: name.
		if s.token != "}" {
			s.next()
		}
		if s.token == ":" {
			s.next()
			value = *s
		}
		if literal := value.scalar(); literal != "" {
			members = append(members, jsontree.Quote(name)+":"+literal)
		}
		s.skipValue()
	}
	if members == nil {
		return ""
	}
	return "{" + strings.Join(members, ",") + "}"
}

// scalar returns the current token as JSON if it is a whole value, and otherwise "".
func (s *scanner) scalar() string {
	after := *s
	after.next()
	if after.token != "," && after.token != "}" && after.token != ")" {
		return ""
	}
	if s.isString {
		return jsontree.Quote(trace.Clip(s.text))
	}
	if text, named := s.strings[s.token]; named {
		return jsontree.Quote(trace.Clip(text))
	}
	return jsontree.Parse(s.token).JSON()
}

// skipValue moves to the comma or bracket that ends a member.
func (s *scanner) skipValue() {
	for depth := 0; s.token != ""; s.next() {
		switch s.token {
		case "{", "[", "(":
			depth++
		case "}", "]", ")":
			depth--
		}
		if depth < 0 || (depth == 0 && s.token == ",") {
			return
		}
	}
}
