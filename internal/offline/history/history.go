// Package history answers questions about what had happened in a run by a given event.
// Most runs ask none, so each index is built only when it is first needed.
package history

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
)

// Run is the past of one run.
type Run struct {
	events []trace.Event
	calls  []*call.Call
	// now is the event being judged. Only earlier ones are known.
	now int
	// coming is where the search for the next answer has got to.
	coming int

	work     work
	mentions mentions
	edits    edits
}

// New returns the history of a run. calls has an entry for each event that is a call.
func New(events []trace.Event, calls []*call.Call) *Run { return &Run{events: events, calls: calls} }

// Reach moves on to an event.
func (h *Run) Reach(index int) { h.now = index }

// ComingAnswer looks ahead, to the text of the next final answer, or "".
func (h *Run) ComingAnswer() string {
	for h.coming = max(h.coming, h.now); h.coming < len(h.events); h.coming++ {
		if e := &h.events[h.coming]; e.Type == trace.FinalAnswer {
			return e.Text
		}
	}
	return ""
}

// kept bounds the lists of results and writes that are searched one by one.
const kept = 32

// work is what the calls that worked have done.
type work struct {
	indexed int
	// firstRead has the first read of each file, by its last two path elements.
	firstRead map[string]int
	// passed has the latest check of each kind that did not fail.
	passed map[shell.Role]int
	// results has the latest calls that worked, of tools other than files and shells.
	results []*call.Call
	// writes has the latest success of each such tool that may write, and of an edit to each file.
	writes     []*call.Call
	lastAnswer int
	// lastRequest is the person's latest message.
	lastRequest int
	anyWorked   bool
}

// workSoFar brings the index up to the present event.
func (h *Run) workSoFar() *work {
	w := &h.work
	if w.firstRead == nil {
		w.firstRead, w.passed = map[string]int{}, map[shell.Role]int{}
	}
	for ; w.indexed < h.now; w.indexed++ {
		switch h.events[w.indexed].Type {
		case trace.FinalAnswer:
			if !h.events[w.indexed].Detail.Held {
				w.lastAnswer = w.indexed
			}
		case trace.UserMessage:
			w.lastRequest = w.indexed
		case trace.ToolCall:
			w.add(h.calls[w.indexed])
		default:
		}
	}
	return w
}

func (w *work) add(c *call.Call) {
	if c.Command != nil && !c.Refused() {
		w.addChecks(c)
	}
	if c.Class != "" || c.Pending {
		return
	}
	w.anyWorked = w.anyWorked || c.Kind != call.Think
	switch c.Kind {
	case call.General:
		w.results = append(w.results[max(len(w.results)-kept, 0):], c)
		if !c.Reads() {
			w.addWrite(c)
		}
	case call.EditFile:
		w.addWrite(c)
	case call.ReadFile, call.Shell:
		read, _ := c.Files()
		for _, file := range read {
			if _, found := w.firstRead[fileKey(file)]; !found {
				w.firstRead[fileKey(file)] = c.Index
			}
		}
	default:
	}
}

func (w *work) addWrite(c *call.Call) {
	w.writes = slices.DeleteFunc(w.writes, func(earlier *call.Call) bool {
		return earlier.Name() == c.Name() && (c.Kind == call.General || earlier.Target() == c.Target())
	})
	w.writes = append(w.writes[max(len(w.writes)-kept, 0):], c)
}

func (w *work) addChecks(c *call.Call) {
	passed := c.Command.Segments
	if c.Failed() {
		passed = c.Command.Ran()
	}
	for i := range passed {
		if g := &passed[i]; call.IsTest(g) {
			w.passed[shell.Test] = c.Index
		} else if g.Role.Checks() {
			w.passed[g.Role] = c.Index
		}
	}
}

func fileKey(file string) string {
	file = call.CleanPath(file)
	folderEnd := max(strings.LastIndexByte(file, '/'), 0)
	return file[strings.LastIndexByte(file[:folderEnd], '/')+1:]
}

// ReadBefore reports whether a file had been read before an event.
func (h *Run) ReadBefore(file string, index int) bool {
	at, found := h.workSoFar().firstRead[fileKey(file)]
	return found && at < index
}

// Served reports whether c's tool has lately worked on c's record.
func (h *Run) Served(c *call.Call) bool {
	return slices.ContainsFunc(h.Results(), func(done *call.Call) bool {
		// Most calls can be ruled out without reading their arguments.
		mayMatch := done.Name() == c.Name() && done.Agent == c.Agent && strings.Contains(done.Call.Arguments+done.Call.Target, c.Target())
		return mayMatch && done.Target() == c.Target()
	})
}

// Returned reports whether a recent call succeeded on a record, or gave it in its result.
func (h *Run) Returned(id string) bool {
	return slices.ContainsFunc(h.Results(), func(c *call.Call) bool { return c.Target() == id || strings.Contains(given(c.Event), id) })
}

// Results lists the latest calls that worked, of tools other than files and shells.
func (h *Run) Results() []*call.Call { return h.workSoFar().results }

// Writes lists the latest success of each tool that may write, and the latest edit to each file.
func (h *Run) Writes() []*call.Call { return h.workSoFar().writes }

// LastPassed returns the event of the latest check of a kind that is not known to have failed, or 0.
func (h *Run) LastPassed(role shell.Role) int { return h.workSoFar().passed[role] }

// LastAnswer returns the event of the latest final answer, or 0.
func (h *Run) LastAnswer() int { return h.workSoFar().lastAnswer }

// LearnedNothing reports whether no call has worked yet, and the person has said nothing since an event.
func (h *Run) LearnedNothing(since int) bool {
	w := h.workSoFar()
	return !w.anyWorked && w.lastRequest <= since
}
