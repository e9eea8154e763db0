package shell

import (
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/setback-dev/setback/internal/base/words"
)

// Most of what agents run is commands of literal words and quoted here-documents, joined by &&, ||, | and ;.
// This file reads those lines without building a syntax tree, and declines any other.
// FuzzParse holds it to the full parser's result.

// plainCommand is a simple command and the operator after it, which is "" for the last.
type plainCommand struct {
	arguments []string
	outputs   []output
	input     string
	operator  string
}

// plainCommands appends the commands of a line to list, or returns nil if the line is not plain.
func plainCommands(line string, list []plainCommand) []plainCommand {
	if !utf8.ValidString(line) {
		return nil
	}
	const usualWords = 32
	words := make([]string, 0, min(strings.Count(line, " ")+1, usualWords))
	var next plainCommand
	for {
		for line != "" && line[0] == ' ' {
			line = line[1:]
		}
		if line == "\n" {
			line = ""
		}
		next.operator = operatorAt(line)
		if next.operator != "" || line == "" {
			if len(words) == 0 || isCompound(words[0]) || len(list) == maxPlainCommands {
				return nil
			}
			next.arguments = words[:len(words):len(words)]
			list = append(list, next)
			if line == "" {
				return list
			}
			line = line[len(next.operator):]
			words = words[len(words):]
			next = plainCommand{}
			continue
		}
		if strings.HasPrefix(line, "<<") {
			var ok bool
			next.input, line, ok = hereDocument(line)
			if !ok {
				return nil
			}
			continue
		}
		out, rest, redirects := outputAt(line)
		word, rest, ok := plainWord(rest, len(words) == 0)
		switch {
		case !ok, redirects && len(words) == 0:
			return nil
		case redirects:
			out.target = word
			next.outputs = append(next.outputs, out)
		default:
			words = append(words, word)
		}
		line = rest
	}
}

const maxPlainCommands = 32

func operatorAt(line string) string {
	switch {
	case line == "" || plainInArgument[line[0]]:
	case strings.HasPrefix(line, "&&"), strings.HasPrefix(line, "||"):
		return line[:2]
	case line[0] == '|':
		return "|"
	case line[0] == ';' || line[0] == '\n':
		return ";"
	}
	return ""
}

// outputAt reads a redirection of output or errors, up to its target.
func outputAt(line string) (out output, rest string, found bool) {
	out.errors = strings.HasPrefix(line, "2>")
	if !out.errors && !strings.HasPrefix(line, ">") {
		return output{}, line, false
	}
	_, rest, _ = strings.Cut(line, ">")
	out.op = syntax.RdrOut
	if after, duplicates := strings.CutPrefix(rest, "&"); duplicates {
		out.op, rest = syntax.DplOut, after
	}
	return out, strings.TrimLeft(rest, " "), true
}

// hereDocument reads <<'END' at the end of a line, and the text up to END. rest starts with the line break after that.
func hereDocument(line string) (text, rest string, ok bool) {
	opening, _, _ := strings.Cut(line, "\n")
	name, opens := strings.CutPrefix(strings.TrimLeft(opening[len("<<"):], " "), "'")
	name, closes := strings.CutSuffix(name, "'")
	if !opens || !closes || name == "" || strings.Trim(name, programBytes) != "" {
		return "", "", false
	}
	text, rest, ok = strings.Cut(line[len(opening):], "\n"+name)
	if !ok || (rest != "" && rest[0] != '\n') {
		return "", "", false
	}
	text = line[len(opening)+1:][:len(text)]
	// The parser drops these.
	if strings.Contains(text, "\x00") || strings.Contains(text, "\r") || strings.Contains(text, "\\\n") {
		return "", "", false
	}
	return literal(text), rest, true
}

func isCompound(program string) bool {
	switch program {
	case "elif", "export", "declare", "local", "readonly", "typeset", "nameref", "let":
		return true
	}
	return syntax.IsKeyword(program)
}

// plainWord unquotes the word that starts line, unless the shell would expand any of it.
func plainWord(line string, isProgram bool) (word, rest string, ok bool) {
	const mostParts = 8
	for parts := 0; parts < mostParts; parts++ {
		if line == "" || line[0] == ' ' || operatorAt(line) != "" {
			return word, line, parts > 0
		}
		end, part := 0, ""
		if quote := line[0]; !isProgram && (quote == '\'' || quote == '"') {
			part, end = quotedPart(line, quote)
		} else {
			plain := &plainInArgument
			if isProgram {
				plain = &plainInProgram
			}
			for end < len(line) && plain[line[end]] {
				end++
			}
			part = line[:end]
		}
		if end == 0 {
			break
		}
		line = line[end:]
		if word == "" {
			word = part
		} else {
			word += part
		}
	}
	return "", "", false
}

const programBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:_"

var plainInProgram, plainInArgument = words.BytesOf(programBytes), words.BytesOf(programBytes + "=@%~*?^")

// quotedPart returns the text inside the quotes that start line, and where they end, or 0.
func quotedPart(line string, quote byte) (part string, end int) {
	escaped := false
	for at := 1; at < len(line); at++ {
		switch c := line[at]; {
		case c == quote && escaped:
			return doubleQuoted.Replace(line[1:at]), at + 1
		case c == quote:
			return line[1:at], at + 1
		case c == '\\' && (at+1 == len(line) || line[at+1] < ' '), c < ' ' && c != '\n' && c != '\t':
			return "", 0
		case quote == '\'':
		case c == '\\':
			at, escaped = at+1, true
		case c == '$' || c == '`':
			return "", 0
		}
	}
	return "", 0
}

// plain follows the commands as list and binary follow a syntax tree.
func (w *walker) plain(commands []plainCommand, s scope) {
	for len(commands) > 0 {
		end, lastOr := 0, -1
		for ; commands[end].operator != ";" && commands[end].operator != ""; end++ {
			if commands[end].operator == "||" {
				lastOr = end
			}
		}
		isLastList := end == len(commands)-1
		masked := s.masked || (!isLastList && !w.errexit)
		pipeline, pipefail := 0, false
		for i, c := range commands[:end+1] {
			here, piped := len(w.script.Segments), i > 0 && commands[i-1].operator == "|"
			if !piped {
				pipeline, pipefail = here, w.pipefail
			}
			segment := Segment{Inline: c.input}
			inner := s
			inner.masked = masked || i <= lastOr || (c.operator == "|" && !pipefail)
			inner.quiet = segment.redirect(c.outputs) || s.quiet
			if here < maxSegments {
				w.command(segment, c.arguments, inner)
			}
			if piped {
				w.mergeFilter(pipeline, here)
			}
		}
		commands = commands[end+1:]
	}
}
