package drill

import (
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// recording is a trial's trace: the guard's events, and what any harness would know of the answer and of how the process ended.
type recording struct {
	mu  sync.Mutex
	run trace.Run
	// answered means that the agent has given the guard an answer since it was last started.
	answered bool
	// declaring counts the requests to the step API that may give one.
	declaring atomic.Int32
}

// Write takes a line of the guard's trace. The agent may name runs of its own, and here they become the trial's one.
func (t *trial) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	event := jsontree.Parse(string(line))
	// A guard repeats what earlier ones have written, along with the ledger's own notes.
	if event.Get("relayed").True() && slices.ContainsFunc(t.run.Events, func(e trace.Event) bool { return event.Get("id").Is(e.ID) }) {
		return len(line), nil
	}
	before := len(t.run.Events)
	t.run.Append(event)
	switch kind := trace.TypeOf(event); {
	case kind == trace.RunStart, kind == trace.RunEnd:
		t.run.Events = t.run.Events[:before]
	case kind == trace.FinalAnswer && t.run.Events[before].Detail.Held:
		t.witness.locked(func() { t.witness.said = "" })
	// The gateway takes any reply for an answer. Here the scenario says what is one, with and without enforcement.
	case kind == trace.FinalAnswer && t.declaring.Load() == 0:
		t.run.Events = t.run.Events[:before]
	case kind == trace.FinalAnswer:
		t.answered = true
	case kind == trace.HumanResponse, renewsRun(event):
		t.person.wasHeard()
	case kind == trace.ModelCall && !t.enforced:
		// The engine makes a step of each request, which would hide that one is the agent's retry of another.
		t.run.Events[before].Call.Step = ""
	}
	return len(line), nil
}

// renewsRun is true of the note by which a run learns that the person has given it a new budget.
func renewsRun(event jsontree.Value) bool {
	return event.Get("renews").True() && !event.Has("after_event_id")
}

// record adds an event while no guard is open.
func (r *recording) record(e trace.Event) {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	r.run.Events = append(r.run.Events, e)
}

func (r *recording) recordAnswer(answer string) {
	if answer != "" && !r.answered {
		r.record(trace.Event{Type: trace.FinalAnswer, Text: trace.Clip(answer), Detail: &trace.Detail{}})
	}
	r.answered = false
}

func (r *recording) recordEnd(ended exit, at time.Time, waits bool) {
	end := &trace.Detail{CutOff: ended.cutOff()}
	if waits {
		end.Status = failure.StatusWaiting
	} else if ended.ending != measure.Finished {
		end.Status = failure.StatusFailed
	}
	// An audit excuses a failure that is the last thing before a cut-off. Here the agent had its chance, and this is what it did.
	if ended.cutOff() {
		r.record(trace.Event{Type: trace.Note, Time: at, Text: "The agent " + string(ended.ending) + ": " + ended.detail, Detail: &trace.Detail{}})
	}
	r.record(trace.Event{Type: trace.RunEnd, Time: at, Detail: end})
}

func (r *recording) recordSeen(ctx context.Context, ledger store.Store) error {
	entries, err := ledger.Escalations(ctx, store.Filter{})
	store.MarkSeen(r.run.Events, entries)
	return err
}

func (t *trial) writeTrace() error {
	t.run.ID, t.run.Task = t.id, t.id
	t.run.Joined = false
	delete(t.run.Labels, "mcp_server")
	return os.WriteFile(t.tracePath, t.run.AppendNative(nil, redact.Field), 0o600)
}
