package trace

import (
	"crypto/sha256"
	"fmt"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// MaxText is how much of one text is kept.
const MaxText = 64 << 10

// Clip keeps the head and tail of a long text. The mark between them carries a
// hash of the whole, so clipped texts are equal only if the originals were.
func Clip(text string) string {
	if len(text) <= MaxText {
		return text
	}
	const kept = (MaxText - 128) / 2
	head, tail := kept, len(text)-kept
	for head > kept-utf8.UTFMax && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text)-kept+utf8.UTFMax && !utf8.RuneStart(text[tail]) {
		tail++
	}
	hash, chunk := sha256.New(), make([]byte, 32<<10)
	for rest := text; rest != ""; {
		n := copy(chunk, rest)
		hash.Write(chunk[:n])
		rest = rest[n:]
	}
	return fmt.Sprintf("%s\n[%d bytes left out, sha256 %x]\n%s", text[:head], tail-head, hash.Sum(nil)[:12], text[tail:])
}

// ClipOutput is Clip for a result. JSON is shortened string by string where that
// is enough, so that conditions can still read its fields.
func ClipOutput(text string) string {
	if len(text) > MaxText && (text[0] == '{' || text[0] == '[') {
		if v := jsontree.Parse(text); v.Exists() {
			if clipped := ClipJSON(v); len(clipped) <= 4*MaxText {
				return clipped
			}
		}
	}
	return Clip(text)
}

// ClipJSON returns v as compact JSON with each of its strings clipped.
func ClipJSON(v jsontree.Value) string {
	if len(v.Raw()) <= MaxText {
		return v.JSON()
	}
	return v.Rewrite(func(_, text string) string { return Clip(text) })
}
