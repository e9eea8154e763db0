package engine

import (
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
)

const messageLength = 500

func masked(text string) string { return redact.Excerpt(text, messageLength) }

// maskedJSON returns arguments as JSON, whole however long they are: a person approves what it shows.
func maskedJSON(text string) string {
	if text == "" {
		return ""
	}
	if v := jsontree.Parse(text); v.Exists() {
		return v.Rewrite(redact.Field)
	}
	return jsontree.Quote(redact.Secrets(text))
}

func excerpt(arguments string) string { return masked(maskedJSON(arguments)) }
