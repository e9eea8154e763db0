package history

import (
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
)

// edits follows the state of the files through a run. The state is a hash in which an edit and its reverse cancel out.
type edits struct {
	// before has the state before each event.
	before []uint64
	state  uint64
	// contents has the hash of what was last written whole to each file.
	contents map[string]uint64
}

// StateBefore is equal for two events if every change between them was taken back.
func (h *Run) StateBefore(index int) uint64 {
	e := &h.edits
	for i := len(e.before); i <= index; i++ {
		e.before = append(e.before, e.state)
		if c := h.calls[i]; h.events[i].Type == trace.ToolCall && c.Changed() {
			e.state ^= e.changeBy(c)
		}
	}
	return e.before[index]
}

func (e *edits) changeBy(c *call.Call) uint64 {
	file := xxhash.Sum64String(c.Target()) | 1
	hash := func(text string) uint64 { return file * xxhash.Sum64String(text) }
	removed := c.Input().Any("old_string", "old_str", "oldString", "old_text", "oldText", "old")
	added := c.Input().Any("new_string", "new_str", "newString", "new_text", "newText", "new")
	whole := c.Input().Any("content", "file_text", "contents")
	switch {
	case c.Kind == call.EditFile && removed.Exists() && added.Exists():
		return hash(removed.Str()) ^ hash(added.Str())
	case c.Kind == call.EditFile && whole.Exists():
		if e.contents == nil {
			e.contents = map[string]uint64{}
		}
		was := e.contents[c.Target()]
		e.contents[c.Target()] = hash(whole.Str())
		return was ^ e.contents[c.Target()]
	}
	// Nothing can be shown to take any other change back.
	return hash(strconv.Itoa(c.Index))
}
