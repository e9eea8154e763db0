package engine

import (
	"strconv"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// A run's events, on their way to the tracker, the trace and the journal.

// maxUnsaved bounds a run's journal while the ledger is away. The trace still gets every event.
const maxUnsaved = 50_000

func (r *Run) nextID() string {
	r.count++
	return r.prefix + strconv.Itoa(r.count)
}

func (r *Run) track() *episode.Tracker {
	if r.tracker == nil {
		r.tracker = episode.New(r.guard.contract, &r.header, episode.Exact{Contract: r.guard.contract}, nil)
	}
	return r.tracker
}

// emit folds an event into the tracker and records it. It is the only way in which a situation changes.
// described is nil unless the event is a call.
func (r *Run) emit(e *trace.Event, described *call.Call) {
	if e.Time.IsZero() {
		e.Time = r.guard.clock.Now()
	}
	hadOpenEpisode, open := r.track().HasOpenEpisode(), r.tracker.OpenEpisodes()
	// The link goes into the trace, so that an audit does not guess at another.
	if described != nil {
		if continued := r.tracker.Continues(described); continued != nil {
			e.Call.Continues = continued.Latest().ID
		}
	}
	r.tracker.Add(e, described)
	r.unshared = r.unshared || r.tracker.OpenEpisodes() != open || (described != nil && described.Failed())
	r.record(e, r.savesEvents())
	// A resumed run must not find a step failed that has since passed.
	isRead := described != nil && described.Reads()
	if hadOpenEpisode && r.stored && isRead {
		r.saveWithin(shortFlushDelay)
	}
	r.closeMootEntries()
	r.updateChecks()
}

func (r *Run) note(text string, detail trace.Detail) {
	r.emit(&trace.Event{Type: trace.Note, Text: text, Detail: &detail}, nil)
}

func (r *Run) closeMootEntries() {
	for e, ids := range r.inboxEntries {
		if !e.Open() {
			r.journal.Closed = append(r.journal.Closed, ids...)
			delete(r.inboxEntries, e)
			r.saveWithin(shortFlushDelay)
		}
	}
}

// record writes an event to the trace and, if it is to be saved, to the journal.
func (r *Run) record(e *trace.Event, saved bool) {
	// By its id, a process knows its own event when it reads the ledger.
	if e.ID == "" {
		e.ID = r.nextID()
	}
	r.noteTurn(e)
	if r.guard.trace != nil {
		r.line = r.header.AppendEvent(r.line[:0], e, redact.Field)
		r.report(r.guard.trace.write(r.line))
	}
	if saved && len(r.journal.Events) < maxUnsaved {
		r.addToJournal(r.withoutOutput(e))
	}
}

func (r *Run) addToJournal(e *trace.Event) {
	r.openJournal()
	r.line = r.header.AppendEvent(r.line[:0], e, redact.Field)
	r.journal.Events = append(r.journal.Events, string(r.line[:len(r.line)-1]))
	if r.watched() {
		r.saveWithin(shortFlushDelay)
	}
}

// withoutOutput keeps what a tool returned out of the ledger, unless it is what makes the call a failure.
func (r *Run) withoutOutput(e *trace.Event) *trace.Event {
	if e.Call == nil || e.Call.Result == nil || e.Call.Result.Status != trace.Success {
		return e
	}
	readByRules := !r.guard.profile(e.Call.Name, e.Type == trace.ModelCall).simple
	inEpisode := r.tracker != nil && r.tracker.EpisodeOf(e.ID) != nil
	if readByRules || inEpisode {
		return e
	}
	result := *e.Call.Result
	result.Output, result.Fields = "", ""
	event, sent := *e, *e.Call
	event.Call, sent.Result = &sent, &result
	return &event
}

// opening returns the run_start line.
func (r *Run) opening() string {
	line := r.header.AppendEvent(nil, &trace.Event{Type: trace.RunStart, ID: r.prefix + "0", Time: r.began}, redact.Field)
	line = jsontree.AppendQuoted(append(line[:len(line)-len("}\n")], `,"contract":`...), r.guard.hash())
	if r.resumed {
		line = append(line, `,"resumed":true`...)
	}
	return string(line) + "}"
}
