package redact

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
)

// found is the extent of a secret in a text, and what takes its place. The zero value is none.
type found struct {
	from, to int
	mask     string
}

func hide(text string, from, to int) found {
	if from == to {
		return found{}
	}
	return found{from, to, mask(text[from:to])}
}

// Secrets masks known token shapes, private keys, card numbers, passwords in URLs, and the
// values of settings, flags and headers whose names say that they are secret.
func Secrets(text string) string {
	masked, _ := scan(text)
	return masked
}

// scan also reports whether it met a name that tells of a secret, or the value of a pair, whose name may.
func scan(text string) (masked string, telling bool) {
	var out strings.Builder
	copied := 0
	for at := 0; at < len(text); {
		if !inWord[text[at]] {
			at++
			continue
		}
		end := at
		for end < len(text) && inWord[text[end]] {
			end++
		}
		// In JSON that is still escaped, a word may follow "\n".
		if at > 0 && text[at-1] == '\\' && end-at > 1 {
			at++
		}
		if isOrdinary(text[at:end], text[end:]) {
			at = end
			continue
		}
		word, named := text[at:end], ordinary
		if mayTell(word) {
			named = secrecyOf(wholeName(text, at, end))
		}
		telling = telling || named > identifier || word == "value" || word == "Value"
		if f := secretAt(text, at, end, named); f.mask != "" {
			out.WriteString(text[copied:f.from])
			out.WriteString(f.mask)
			copied, end = f.to, f.to
		}
		at = end
	}
	if copied == 0 {
		return text, telling
	}
	return out.String() + text[copied:], telling
}

// wholeName returns the word at text[at:end], with those before it if it ends a quoted name such as "API key".
func wholeName(text string, at, end int) string {
	if at > 0 && text[at-1] == ' ' && strings.HasPrefix(strings.TrimPrefix(text[end:], `\`), `":`) {
		start := max(end-longestName, 0)
		at = start + strings.LastIndexByte(text[start:end], '"') + 1
	}
	return text[at:end]
}

var (
	inWord     = words.BytesOf("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.")
	introduces = words.BytesOf(`=:"'\`)
)

// isOrdinary is a quick test that spares most words a closer look: it is too short
// for a token or a card, and neither it nor what follows could introduce a value.
func isOrdinary(word, rest string) bool {
	switch {
	case len(word) >= shortestToken || word[0] == '-':
		return false
	case isDigit(word[0]):
		return len(word) < shortestCard && (len(word) != 4 || !startsSpacedDigits(rest))
	case len(rest) < 2:
		return true
	case rest[0] == ' ':
		return !introduces[rest[1]] && rest[1] != ' ' && !isSpokenLabel(word)
	case rest[0] == '"':
		return !mayTell(word)
	case rest[0] == '/':
		return word != "hooks.slack.com"
	}
	return !introduces[rest[0]]
}

func startsSpacedDigits(text string) bool { return len(text) > 1 && text[0] == ' ' && isDigit(text[1]) }

// isSpokenLabel knows the words that a secret follows after a mere space.
func isSpokenLabel(word string) bool {
	switch word {
	case "Basic", "Bearer", "bearer", "BEARER", "cvv", "cvc", "CVV", "CVC", "cvv2", "CVV2", "CVC2", "PIN", "security", "Security":
		return true
	}
	return false
}

var spokenCode = words.Pattern(`^(?i:cv[vc]2?|pin|security code)(?i: code| number)?(?: is|:| =)? (\d{3,8})\b`)

// secretAt finds the secret that the word at text[at:end] is or introduces.
func secretAt(text string, at, end int, named secrecy) found {
	word, rest := text[at:end], text[end:]
	spaced := strings.HasPrefix(rest, " ")
	switch {
	case strings.HasSuffix(text[:at], "[") && word == "secret":
		return found{}
	case leadingDigits(word) >= 4:
		return cardAt(text, at)
	case isToken(word):
		return hide(text, at, at+len(strings.TrimRight(word, ".")))
	case word == "-----BEGIN":
		return keyBody(text, at)
	case strings.HasPrefix(rest, "://"):
		return urlPassword(text, end+len("://"))
	case word == "hooks.slack.com" && strings.HasPrefix(rest, "/services/"):
		from, to := valueAt(text, end+1)
		return hide(text, from, to)
	case strings.HasPrefix(rest, "=") && isWeakName(text[:at], word):
		from, to := valueAt(text, end+1)
		return hideIfRandom(text, from, to, shortestToken/2)
	case spaced && (strings.EqualFold(word, "bearer") || word == "Basic"):
		from, to := valueAt(text, end+1)
		return hideIfRandom(text, from, to, 1)
	case spaced && (word == "-u" || word == "--user") && !strings.HasPrefix(rest, " +"):
		from, to := valueAt(text, end+1)
		_, password, _ := strings.Cut(text[from:to], ":")
		return hideIfRandom(text, to-len(password), to, 1)
	case spaced && isSpokenLabel(word):
		if match := spokenCode().FindStringSubmatchIndex(text[at:]); match != nil {
			return hide(text, at+match[2], at+match[3])
		}
	}
	if named <= identifier {
		return found{}
	}
	return assigned(text, word, end, named)
}

func hideIfRandom(text string, from, to, shortest int) found {
	if to-from < shortest || isPlaceholder(text[from]) || !looksRandom(text[from:to]) {
		return found{}
	}
	return hide(text, from, to)
}

// isWeakName knows the names that are too common to trust unless their value looks random.
func isWeakName(before, name string) bool {
	switch {
	case strings.HasSuffix(before, "?"), strings.HasSuffix(before, "&"):
		return name == "key" || name == "sig" || strings.HasSuffix(name, "ignature")
	case strings.HasSuffix(before, "; "):
		// A header's later cookies, within the size that browsers allow.
		const longestHeader = 4096
		line := before[max(0, len(before)-longestHeader):]
		if strings.Contains(line[strings.LastIndexAny(line, "\n\"'")+1:], "ookie: ") && secrecyOf(name) != secret {
			return name != "Path" && name != "Domain"
		}
	}
	return strings.HasSuffix(name, "_PASS")
}
