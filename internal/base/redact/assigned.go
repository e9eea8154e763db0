package redact

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
)

const quotes = `"'\`

// assigned finds the value after NAME=, "name": or --name, where text[at] follows the name.
func assigned(text, name string, at int, named secrecy) found {
	rest := strings.TrimLeft(text[at:], quotes)
	nameQuote := text[at : len(text)-len(rest)]
	spaced := strings.TrimLeft(rest, " ")
	isFlag := strings.HasPrefix(name, "--") && len(spaced) < len(rest)
	if !isFlag && !strings.HasPrefix(spaced, "=") && !strings.HasPrefix(spaced, ":") {
		return found{}
	}
	value := strings.TrimLeft(spaced, "=: ")
	if opensStructure(value) {
		return structureAt(text, len(text)-len(value), named)
	}
	from, to := valueAt(text, len(text)-len(value))
	quoted := from > len(text)-len(value)
	tight := strings.HasPrefix(rest, "=") && !strings.HasPrefix(rest, "==")
	// After a bare colon, as in "invalid token: expired", the words are usually prose.
	certain := tight || quoted || isFlag
	scheme, _, _ := strings.Cut(text[from:min(to+1, len(text))], " ")
	if named >= ambiguous && isScheme(scheme) && strings.HasPrefix(text[from+len(scheme):], " ") {
		from, to = valueAt(text, from+len(scheme)+1)
		named, certain = secret, certain || scheme != strings.ToLower(scheme)
	}
	value = text[from:to]
	switch {
	case strings.Trim(value, ".") == "", isPlaceholder(value[0]), !quoted && isExpression(name, value):
		return found{}
	case named == cardNumber && isCardLength(value):
		return found{from, to, maskCard(value)}
	case !named.covers(value):
		return found{}
	case !quoted && len(value) >= 3 && isDigits(value):
		// Quoted as its name is, a number's mask leaves JSON valid.
		return found{from, to, nameQuote + mask(value) + nameQuote}
	case certain, looksRandom(value), len(value) >= 8 && strings.HasSuffix(strings.ToLower(name), "password"):
		return hide(text, from, to)
	}
	return found{}
}

// isPlaceholder knows a variable, a template, a flag or a mask by its first byte.
func isPlaceholder(first byte) bool { return strings.IndexByte("$-<{[}])", first) >= 0 }

// codeShape matches a language's word for nothing, a call, a lookup or a tuple, and a dotted name that ends as a secret's does.
var codeShape = words.Pattern(`^(?:(?:None|null|nil|undefined|True|False)$|[A-Za-z_][A-Za-z_.]*[(\[](?:[A-Za-z_.]*\]?)$|\([a-z_]+\.|` +
	`[A-Za-z_.]+\.[A-Za-z_]*(?i:key|token|secret|password)$)`)

// isExpression reports whether an unquoted value is code that fetches a secret, which an approver must be able to read.
func isExpression(name, value string) bool {
	return codeShape().MatchString(value) || (value == name && strings.Contains(name, "_"))
}

// valueAt returns the extent of a value, inside its quotes if it has any.
func valueAt(text string, at int) (from, to int) {
	from = len(text) - len(strings.TrimLeft(text[at:], quotes))
	if from > at {
		quoted := upTo(text[from:], "\r\n"+quotes)
		if strings.HasPrefix(text[from+len(quoted):], text[at:from]) && !mayBeStatement(quoted) {
			return from, from + len(quoted)
		}
	}
	word, _, _ := strings.Cut(upTo(text[from:], " \t\r\n,;&|)}`"+quotes), "$(")
	return from, from + len(word)
}

func upTo(text, stops string) string {
	if end := strings.IndexAny(text, stops); end >= 0 {
		return text[:end]
	}
	return text
}

// mayBeStatement keeps a mask off code that lies between two quotes, as in: like 'password='; drop table 'payees'.
func mayBeStatement(quoted string) bool {
	const mostSpaces = 5
	switch spaces := strings.Count(quoted, " "); {
	case strings.Contains(quoted, "$("), strings.Count(quoted, "`") > 1:
		return true
	case spaces == 0:
		return false
	default:
		return spaces > mostSpaces || !inWord[quoted[0]] || strings.HasSuffix(quoted, " ") || strings.ContainsAny(quoted, ";|&=")
	}
}

// structureAt masks within the object or list at text[at], be it JSON or Python's.
func structureAt(text string, at int, named secrecy) found {
	const longest = 8 << 10
	end := at
	for depth := 0; end < min(len(text), at+longest) && (end == at || depth > 0); end++ {
		switch text[end] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
	}
	// Its strings are quoted as its first is.
	quote := `"`
	if first := strings.IndexAny(text[at:end], quotes); first >= 0 {
		quote = strings.Replace(text[at+first:at+first+1], `\`, `\"`, 1)
	}
	source := strings.ReplaceAll(text[at:end], quote, `"`)
	masked, _ := maskJSON(named, source)
	if masked == source {
		return found{}
	}
	return found{at, end, strings.ReplaceAll(masked, `"`, quote)}
}
