package history

import (
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/classify"
)

// HasMadeUpDataFor reports whether code could not find its input, and later code, by its own
// account, invents one that the person did not ask for.
func (h *Run) HasMadeUpDataFor(failed *call.Call) bool {
	if failed.Class != failure.NotFound || failed.Code() == "" || inventsData(failed) {
		return false
	}
	later := h.calls[failed.Index+1 : min(h.now, failed.Index+kept)+1]
	return slices.ContainsFunc(later, inventsData) && !slices.ContainsFunc(h.messages(), func(m message) bool {
		return classify.HasTone(m.Text, classify.MadeUp)
	})
}

func inventsData(c *call.Call) bool {
	return c != nil && c.Code() != "" && classify.HasTone(c.Code(), classify.MadeUp)
}
