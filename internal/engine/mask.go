package engine

import (
	"github.com/setback-dev/setback/internal/jsontree"
	"github.com/setback-dev/setback/internal/redact"
	"github.com/setback-dev/setback/internal/trace"
)

const messageLength = 500

func masked(text string) string { return redact.Excerpt(text, messageLength) }

func maskedJSON(text string) string {
	if v := jsontree.Parse(text); v.Exists() {
		return v.Rewrite(func(key, text string) string { return redact.Field(key, trace.Clip(text)) })
	}
	return ""
}

func excerpt(arguments string) string { return masked(maskedJSON(arguments)) }
