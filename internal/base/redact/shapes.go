package redact

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
)

// Credentials that announce themselves.
var tokenPrefixes = []string{
	"sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_",
	"glpat-", "xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-", "AKIA", "ASIA", "AIza", "ya29.", "hf_", "npm_", "pypi-", "gsk_",
	"xai-", "SG.", "shpat_", "dop_v1_", "lsv2_", "tvly-", "GOCSPX-", "dckr_pat_", "hvs.", "eyJ",
}

const shortestToken = 16

func isToken(word string) bool {
	if len(word) < shortestToken {
		return false
	}
	for _, prefix := range tokenPrefixes {
		if prefix[0] != word[0] || !strings.HasPrefix(word, prefix) {
			continue
		}
		// Without the dots of a JWT it is any JSON in base64, such as a page's cursor.
		if prefix == "eyJ" {
			return strings.Contains(strings.TrimRight(word, "."), ".")
		}
		if hasRandomPart(word[len(prefix):]) {
			return true
		}
	}
	return false
}

// hasRandomPart tells the tail of a token from that of a name, such as ASIA-PACIFIC-2026 or hf_dataset_v2.
func hasRandomPart(tail string) bool {
	for part := range strings.FieldsFuncSeq(tail, func(r rune) bool { return r == '-' || r == '_' || r == '.' }) {
		switch {
		case len(part) >= shortestToken:
			return true
		case len(part) >= 10 && words.HasDigit(part):
			return true
		case len(part) >= 5 && words.HasDigit(part) && hasLower(part) && hasUpper(part):
			return true
		}
	}
	return false
}

// looksRandom tells a credential from a word, a name or a number.
func looksRandom(value string) bool {
	const shortest = 6
	if len(value) < shortest || !strings.ContainsFunc(value, func(r rune) bool { return r > '9' }) {
		return false
	}
	return words.HasDigit(value) || (len(value) >= shortestToken && !strings.ContainsAny(value, "._(-"))
}

// notCredential matches a number, a date, a path, a URL, an email address, a coin's address,
// a dotted name, and a symbol or reference in capitals.
var notCredential = words.Pattern(`^(?:[\d.]*|\d{4}-\d\d-\d\d.*|/.*|https?://.*|[\w.+-]+@[\w-]+\.[a-z.]+|0x[[:xdigit:]]{40}|` +
	`[a-z_]+\.[a-z_.]+|[A-Z\d._-]{1,19})$`)

// mayBeCredential is false of what else is called a token or an authorization, such as USDC, wstETH or a sentence.
func mayBeCredential(value string) bool {
	const longestWord = 11
	if scheme, _, spaced := strings.Cut(value, " "); spaced {
		return isScheme(scheme) || strings.Contains(scheme, "=")
	}
	isWord := len(value) <= longestWord && !looksRandom(value) && !strings.ContainsAny(value, "=:")
	return !isWord && !notCredential().MatchString(value)
}

func isScheme(word string) bool {
	switch strings.ToLower(word) {
	case "bearer", "basic", "token", "digest", "negotiate", "ntlm", "oauth", "apikey", "api-key", "key", "bot", "ssws", "aws4-hmac-sha256":
		return true
	}
	return false
}

// isCode reports whether a value could be a card's security code, a PIN or a one-time password.
func isCode(value string) bool { return len(value) >= 3 && len(value) <= 8 && isDigits(value) }

func isDigit(c byte) bool        { return c >= '0' && c <= '9' }
func isDigits(value string) bool { return value != "" && leadingDigits(value) == len(value) }
func hasLower(word string) bool  { return strings.ToUpper(word) != word }
func hasUpper(word string) bool  { return strings.ToLower(word) != word }

func leadingDigits(text string) (count int) {
	for count < len(text) && isDigit(text[count]) {
		count++
	}
	return count
}

// Lines of a key may be quoted, escaped or numbered, but no word comes between them.
const keyGap = `(?:\\+[nrt]|[^A-Za-z]){0,24}?`

var privateKey = words.Pattern(`^-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----` +
	`(?:` + keyGap + `(?:(?:Proc-Type|DEK-Info): [\w,-]+\b|(?:Version|Comment): [^\n\\]*(?:\n|\\+[nr])))*` + keyGap +
	`([A-Za-z0-9+/=]{16,}(?:` + keyGap + `[A-Za-z0-9+/=]{16,})*` +
	`(?:` + keyGap + `[A-Za-z0-9+/=]*(?:` + keyGap + `=[A-Za-z0-9+/]{4})?` + keyGap + `-----END)?)`)

// keyBody finds the base64 after the header of a private key, and nothing else that follows it.
func keyBody(text string, at int) found {
	match := privateKey().FindStringSubmatchIndex(text[at:])
	if match == nil {
		return found{}
	}
	return hide(text, at+match[2], at+match[3])
}

func urlPassword(text string, at int) found {
	authority := text[at:]
	if end := strings.IndexAny(authority, "/ \n\"'"); end >= 0 {
		authority = authority[:end]
	}
	sign, colon := strings.LastIndexByte(authority, '@'), strings.IndexByte(authority, ':')
	if colon >= 0 && colon < sign && !strings.HasPrefix(authority[colon-min(colon, len(maskOpening)-1):], maskOpening) {
		return hide(text, at+colon+1, at+sign)
	}
	// A token may stand alone in the place of the user.
	if colon < 0 && sign >= shortestToken && looksRandom(authority[:sign]) {
		return hide(text, at, at+sign)
	}
	return found{}
}
