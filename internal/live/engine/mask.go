package engine

import "github.com/setback-dev/setback/internal/base/redact"

const messageLength = 500

func masked(text string) string { return redact.Excerpt(text, messageLength) }

func excerpt(arguments string) string { return masked(redact.Arguments(arguments)) }
