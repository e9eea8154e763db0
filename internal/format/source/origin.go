package source

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Identity is a hash of values that stay the same when a harness copies a record to
// another session, and that no other record has. The index stores it, so it must not change.
type Identity uint64

// With adds a value.
func (id Identity) With(v jsontree.Value) Identity {
	const oddMultiplier = 0x9e3779b97f4a7c15
	return id*oddMultiplier + Identity(xxhash.Sum64(v.Raw()))
}

// UUID returns the identity of a value that has the length of a UUID. A redacted or made-up id identifies nothing.
func UUID(v jsontree.Value) (id Identity, ok bool) {
	const quotedLength = 38
	if len(v.Raw()) != quotedLength {
		return 0, false
	}
	return id.With(v), true
}

// Origin names the record that the next events come from. A prompt goes with the record after it.
func (b *Builder) Origin(id Identity) {
	if b.overflow {
		return
	}
	from := len(b.Run.Events)
	if prompt := slices.IndexFunc(b.Run.Events[b.originEnd:], func(e trace.Event) bool { return e.Type == trace.UserMessage }); prompt >= 0 {
		from = b.originEnd + prompt
	}
	b.originEnd = len(b.Run.Events)
	b.Run.Lineage.Origins = append(b.Run.Lineage.Origins, trace.Origin{ID: uint64(id), From: from})
}
