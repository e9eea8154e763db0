// Package redact makes trace text fit to show: secrets masked, control characters defused.
package redact

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

const maskOpening = "[secret:"

// salt keeps a security code or a PIN from being found by hashing every possible one.
var salt = rand.Text()

// mask keeps 16 bits of hash: enough that different secrets stay different, too few to guess one from.
func mask(secret string) string {
	if strings.HasPrefix(secret, maskOpening) {
		return secret
	}
	if isCode(secret) {
		secret = salt + secret
	}
	sum := sha256.Sum256([]byte(secret))
	return maskOpening + hex.EncodeToString(sum[:2]) + "]"
}

// Field masks a value by its shape, and by the names of the fields that hold it: path is one name, or
// several as [jsontree.Value.Rewrite] gives them. A value that holds JSON is masked as JSON, and stays valid.
func Field(path, value string) string { return field(ordinary, path, value) }

// field takes what the names around the path said.
func field(named secrecy, path, value string) string {
	// A name that tells of no secret matters only where the value could be taken for one.
	if named != ordinary || anyMayTell(path) || leadingDigits(value) >= 4 {
		named = secrecyOfPath(named, path)
	}
	if opensStructure(value) {
		if masked, done := maskJSON(named, value); done {
			return masked
		}
	}
	switch {
	case named == identifier && isCardLength(value):
		return value
	case named == cardNumber && isCardLength(value):
		return maskCard(value)
	case named.covers(value):
		return mask(value)
	}
	return Secrets(value)
}

func opensStructure(text string) bool {
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

// maskJSON returns a text as it is, spaces and all, unless it holds a secret. It gives up on one that does not parse.
func maskJSON(outer secrecy, text string) (masked string, done bool) {
	// Most results hold nothing, which a scan shows sooner than parsing does.
	if outer <= identifier {
		if scanned, telling := scan(text); scanned == text && !telling {
			return text, true
		}
	}
	v, changed := jsontree.Parse(text), false
	masked = v.Rewrite(func(path, value string) string {
		shown := field(outer, path, value)
		changed = changed || shown != value
		return shown
	})
	if !changed {
		return text, v.Exists()
	}
	return masked, true
}
