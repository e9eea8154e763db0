// Package native reads Setback's own trace: an array, JSON Lines, or {"events": [...]}.
package native

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/spool"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// Format is the native trace.
var Format = source.Format{
	Name: "native", Detect: detect, Lists: []string{"events"},
	Open: func(f *source.File) source.Reader { return &reader{file: f, runs: map[*spool.Group]*heldRun{}} },
}

func detect(v jsontree.Value) bool {
	for event := range list(v, trace.TypeOf(v)).Items() {
		if isEvent(event) {
			return true
		}
	}
	return isEvent(v)
}

// list returns the events of a record that wraps them.
func list(v jsontree.Value, kind trace.Type) jsontree.Value {
	if v.Kind() == jsontree.Array {
		return v
	}
	if kind.Known() {
		return jsontree.Value{}
	}
	return v.Get("events")
}

func isEvent(v jsontree.Value) bool {
	switch t := trace.TypeOf(v); t {
	case trace.Message, trace.Progress, trace.UserMessage, trace.Note:
		// Other formats have these types, with other fields.
		return v.Has("text") && !v.Has("role")
	default:
		return t.Known()
	}
}

type state uint8

const (
	// unmarked is a run that has had neither a run_start nor a run_end.
	unmarked state = iota
	started
	ended
	waiting
)

// An ended run is held until this much has been read after it, in case more of it follows.
const lookAhead = 256 << 10

// Events are decoded as they are read until this much is held. Later ones wait in a spool, which can spill to disk.
const mostDecoded = 1 << 20

type reader struct {
	file   *source.File
	groups spool.Groups
	queue  []*heldRun
	runs   map[*spool.Group]*heldRun
	// decoded counts the bytes of the events that the queue holds in decoded form.
	decoded int
	// current takes the events that name no run.
	current  *heldRun
	document int
}

// heldRun has a run's first events decoded, and the rest in its group.
type heldRun struct {
	*trace.Run
	group    *spool.Group
	state    state
	decoded  int
	warnings []string

	// starts counts the run_starts. awaitsProgram means that each was that of a surface which only joins the run.
	starts        int
	awaitsProgram bool
	// ids has those of Events[:indexed].
	ids     map[string]bool
	indexed int
}

// isCopy reports whether one process has relayed an event that another wrote to the same file.
func (h *heldRun) isCopy(event jsontree.Value) bool {
	if h.starts < 2 || !event.Get("relayed").True() {
		return false
	}
	if h.ids == nil {
		h.ids = map[string]bool{}
	}
	for ; h.indexed < len(h.Events); h.indexed++ {
		h.ids[h.Events[h.indexed].ID] = true
	}
	return h.ids[event.Get("id").Text()]
}

func (h *heldRun) append(event jsontree.Value) {
	if h.isCopy(event) {
		return
	}
	for _, complaint := range h.Append(event) {
		h.warnings = append(h.warnings, fmt.Sprintf("line %d: %s", event.Line(), complaint))
	}
}

func (r *reader) Read(record jsontree.Record) (bool, error) {
	kind := trace.TypeOf(record.Value)
	events := list(record.Value, kind)
	wrapped := events.Kind() == jsontree.Array
	if (!wrapped && !kind.Known()) || record.Has("role") {
		return false, nil
	}
	opensList := (wrapped || record.InArray) && record.Document != r.document
	if record.Kind() == jsontree.Array || opensList {
		r.current = nil
	}
	r.document = record.Document
	if !wrapped {
		return true, r.add(record.Value, kind, "")
	}
	if record.InArray {
		r.current = nil
	}
	for event := range events.Items() {
		if err := r.add(event, trace.TypeOf(event), record.Get("run_id").Text()); err != nil {
			return true, err
		}
	}
	return true, nil
}

func (r *reader) add(event jsontree.Value, kind trace.Type, id string) error {
	if !kind.Known() {
		return nil
	}
	run := r.runOf(event, kind, id)
	r.current = run
	if kind == trace.RunStart {
		run.awaitsProgram = (run.starts == 0 || run.awaitsProgram) && event.Get("joins").True()
		run.starts++
	}
	switch {
	case kind == trace.RunEnd && event.Get("status").IsFold(string(failure.StatusWaiting)):
		run.state = waiting
	case kind == trace.RunEnd:
		run.state = ended
	case kind == trace.RunStart, kind == trace.ToolCall && run.state != unmarked:
		run.state = started
	}
	size := len(event.Raw())
	switch {
	case len(run.Events)+run.group.Records >= trace.MaxEvents:
		r.queue = nil
		return fmt.Errorf("line %d: %w", event.Line(), source.ErrTooManyEvents)
	case run.group.Records == 0 && r.decoded+size <= mostDecoded:
		run.append(event)
		run.decoded, r.decoded = run.decoded+size, r.decoded+size
	default:
		if err := r.groups.Add(run.group, event.Line(), event.Raw()); err != nil {
			return err
		}
	}
	for r.decoded+r.groups.Held() > lookAhead && r.queue[0] != run && r.queue[0].state == ended {
		if err := r.emitFirst(); err != nil {
			return err
		}
	}
	return nil
}

// runOf returns the run to which an event belongs, which may be a new one. id is that of the list around the event, or "".
func (r *reader) runOf(event jsontree.Value, kind trace.Type, id string) *heldRun {
	own, run := event.Get("run_id"), r.current
	// Most events are of the same run as the one before.
	if run != nil && run.ID != "" && own.Is(run.ID) && run.state == started {
		id = run.ID
	} else {
		id = cmp.Or(own.Text(), id)
		if id != "" {
			run = r.runs[r.groups.Find(id)]
		}
	}
	if run != nil {
		restarts := kind == trace.RunStart && !run.takesStart(event, id)
		if !restarts {
			return run
		}
		run.state = ended
	}
	run = &heldRun{Run: source.NewBuilder("native", id).Run, group: r.groups.Start(id)}
	r.queue, r.runs[run.group] = append(r.queue, run), run
	return run
}

// takesStart reports whether a run_start is this run's own, late or after a pause, and not that of a new run.
func (h *heldRun) takesStart(event jsontree.Value, id string) bool {
	isLate := h.state == unmarked && id != ""
	joins := h.state == started && (h.awaitsProgram || event.Get("joins").True())
	return isLate || joins || h.state == waiting || event.Get("resumed").True()
}

func (r *reader) emitFirst() error {
	run := r.queue[0]
	r.queue[0], r.queue = nil, r.queue[1:]
	r.decoded -= run.decoded
	cutOff := r.file.Broken && run.state <= started
	delete(r.runs, run.group)
	records, err := r.groups.Take(run.group)
	if err == nil {
		r.file.Emit(func() source.Output { return run.finish(records, cutOff) })
	}
	return err
}

func (r *reader) Close() error {
	defer r.groups.Close()
	for len(r.queue) > 0 {
		if err := r.emitFirst(); err != nil {
			return err
		}
	}
	return nil
}

var spareParsers = sync.Pool{New: func() any { return jsontree.NewParser() }}

// finish decodes the events that waited in the spool.
func (h *heldRun) finish(records spool.Records, cutOff bool) source.Output {
	h.Events = slices.Grow(h.Events, h.group.Records)
	parser := spareParsers.Get().(*jsontree.Parser)
	defer spareParsers.Put(parser)
	// This parser copies out whatever is taken from a record.
	defer records.Release()
	for line, raw := range records.All() {
		event, err := parser.Whole(raw, line)
		if err != nil {
			return source.Output{Err: err}
		}
		h.append(event)
	}
	if cutOff {
		h.Events = append(h.Events, trace.Event{Type: trace.RunEnd, Detail: &trace.Detail{CutOff: true}})
	}
	return source.Output{Runs: []*trace.Run{h.Run}, Warnings: h.warnings}
}
