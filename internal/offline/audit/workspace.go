package audit

import (
	"slices"
	"sync"

	"github.com/setback-dev/setback/internal/judge/call"
)

// workspace is the memory that lasts only as long as one audit, and is then used for the next.
type workspace struct {
	// steps and totals have an entry for each event.
	steps  []*call.Call
	totals []totals
	calls  []call.Call
}

var spareWorkspaces = sync.Pool{New: func() any { return new(workspace) }}

// keptEvents bounds what is kept, so that one long run does not hold its memory for good.
const keptEvents = 4096

func takeWorkspace(events int) *workspace {
	w := spareWorkspaces.Get().(*workspace)
	w.steps, w.totals = slices.Grow(w.steps[:0], events)[:events], slices.Grow(w.totals[:0], events)[:events]
	w.calls = slices.Grow(w.calls[:0], min(events, keptEvents))
	return w
}

func (w *workspace) newCall() *call.Call {
	if len(w.calls) == cap(w.calls) {
		return new(call.Call)
	}
	w.calls = w.calls[:len(w.calls)+1]
	return &w.calls[len(w.calls)-1]
}

func (w *workspace) release() {
	if len(w.steps) <= keptEvents {
		clear(w.steps)
		clear(w.calls)
		spareWorkspaces.Put(w)
	}
}
