package yamlform

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/setback-dev/setback/internal/base/words"
)

// YAML takes some characters for its own, and drops them without a word. This file notices where it has.

// Text is a string value, as it was typed.
type Text struct {
	Value  string
	Quoted bool
	// Cut is what followed an unquoted value from a # on, if no space after the # marks it as a comment.
	Cut string
}

// Checker is a struct that has rules of its own for the keys at any depth in it.
type Checker interface {
	// CheckText judges a string. That of a list's item or a map's key comes with the list's or the map's name.
	CheckText(key string, text Text) error
	// MayBeEmpty reports whether the key with no value can only mean the same as leaving it out.
	MayBeEmpty(key string) bool
}

const quoteIt = "put the whole value in single quotes"

var (
	coreTags   = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq", "!!merge", "!!timestamp"}
	anchorName = words.Pattern(`^[\pL\pN_-]*$`)
)

// checkMarks finds each value whose start YAML took for a tag or an anchor.
func (d *decoder) checkMarks(root *yaml.Node) {
	var anchored []*yaml.Node
	used := map[*yaml.Node]bool{}
	for queue := []*yaml.Node{root}; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		queue = append(queue, n.Content...)
		used[n.Alias] = true
		if !anchorName().MatchString(n.Anchor) {
			anchored = append(anchored, n)
		}
		tagged := n.Tag == "!" || n.Style&yaml.TaggedStyle != 0
		if tagged && !slices.Contains(coreTags, n.Tag) {
			d.fail(n, "YAML takes a leading ! for a tag, and drops it; %s", quoteIt)
		}
	}
	for _, n := range anchored {
		if !used[n] {
			d.fail(n, "YAML takes %q for an anchor, and drops it; %s", "&"+n.Anchor, quoteIt)
		}
	}
}

func textOf(n *yaml.Node) Text {
	text := Text{Value: n.Value, Quoted: n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0}
	comment := strings.TrimLeft(n.LineComment, "#")
	if n.Style == 0 && comment != "" && strings.TrimSpace(comment[:1]) != "" {
		text.Cut = n.LineComment
	}
	return text
}

// cutHint explains a bad value that ends inside a string of its own, where a # began a comment.
func cutHint(n *yaml.Node) string {
	unclosed := strings.Count(n.Value, `"`)%2 == 1 || strings.Count(n.Value, `'`)%2 == 1
	if n.Style == 0 && n.LineComment != "" && unclosed {
		return "; YAML ends the value at the #, so " + quoteIt
	}
	return ""
}

// startsWithMark matches a line with a value that starts with one of YAML's own characters, or goes on after its quotes.
var startsWithMark = words.Pattern("(: +|- +|\\[)([!*&@%`]|\"[^\"]*\" *[^ ,:#}\\]\r]|'[^']*' *[^ ,:#}\\]\r'])")

func syntaxHint(line []byte) string {
	if startsWithMark().Match(line) {
		return "; if a value starts with a quote or one of ! * & @ %, " + quoteIt
	}
	return ""
}
