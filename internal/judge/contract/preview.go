package contract

import (
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/cond"
)

// A preview is a call to a write whose arguments make it a read.

// MayPreview reports whether some calls to the tool are previews.
func (t *Tool) MayPreview() bool { return t.readWhen != nil }

// Previews reports whether this call certainly is one. Any doubt leaves it a write.
func (t *Tool) Previews(name string, arguments jsontree.Value) bool {
	if t.readWhen == nil || arguments.Kind() != jsontree.Object || mayBeMisread(t.readWhen, arguments) {
		return false
	}
	return t.readWhen.MustHold(cond.Variables{Tool: name, Args: arguments.Native()})
}

// mayBeMisread reports whether a tool that ignores letter case could find another value than the condition does.
func mayBeMisread(when *cond.Expression, v jsontree.Value) bool {
	for name, field := range v.Fields() {
		if when.SpellsOtherwise(name) || mayBeMisread(when, field) {
			return true
		}
	}
	for item := range v.Items() {
		if mayBeMisread(when, item) {
			return true
		}
	}
	return differOnlyInCase(v)
}

// AsPreview returns the tool as it is for a preview: a read, with none of the write's guards.
func (t *Tool) AsPreview() Tool {
	return Tool{
		Effect: trace.Read, Described: true, Polls: t.Polls, Ignore: t.Ignore, Timeout: t.Timeout,
		maxAttempts: t.maxAttempts, backoff: t.backoff,
	}
}
