package source

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// ErrTooManyEvents refuses a run past the limit.
var ErrTooManyEvents = &jsontree.LimitError{Limit: "more than 1,000,000 events in one run"}

// Builder assembles a run from a conversation. Line, Time, File and Agent apply
// to the events added next.
type Builder struct {
	Run   *trace.Run
	Line  int
	Time  time.Time
	File  string
	Agent string

	unanswered map[string][]int
	// spare is an emptied list of unanswered, kept for the next call.
	spare []int
	// opener is the position, from 1, of the first call of the current reply.
	opener   int
	groups   int
	overflow bool
	model    *trace.Call
	// originEnd is how many events there were at the latest Origin.
	originEnd int

	clock   clock
	calls   batch[trace.Call]
	results batch[trace.Result]
}

// NewBuilder starts a run. An empty id is filled in from the file's name.
func NewBuilder(format, id string) *Builder {
	run := &trace.Run{Format: format, ID: id}
	select {
	case run.Events = <-spareEvents:
	default:
	}
	return &Builder{Run: run, unanswered: map[string][]int{}}
}

// At places the next events at a record and, if it has one, its time.
func (b *Builder) At(record, when jsontree.Value) {
	b.Line, b.Time = record.Line(), b.clock.read(when)
	if b.Time.IsZero() && !when.IsEmpty() {
		b.Run.Gap("how long it took: some times are neither RFC 3339 nor epoch numbers")
	}
}

// Add appends an event. The pointer is valid until the next one is added.
func (b *Builder) Add(t trace.Type) *trace.Event {
	events := b.Run.Events
	b.overflow = b.overflow || len(events) >= trace.MaxEvents
	if b.overflow {
		events = events[:len(events)-1]
	} else if len(events) == cap(events) {
		// Events are large, and append's gentle growth would copy them many times.
		const fewest, mostAtOnce = 32, 1 << 17
		events = slices.Grow(events, min(max(2*len(events), fewest), mostAtOnce))
	}
	events = append(events, trace.Event{Type: t, Line: b.Line, Time: b.Time, File: b.File, Agent: b.Agent})
	b.Run.Events = events
	return &events[len(events)-1]
}

// Err reports a run that has passed the limit on events.
func (b *Builder) Err() error {
	if b.overflow {
		return ErrTooManyEvents
	}
	return nil
}

func (b *Builder) text(t trace.Type, text string) {
	text = strings.TrimSpace(text)
	if text != "" {
		b.Add(t).Text = trace.Clip(text)
	}
}

// User adds a person's turn. Some harnesses store the hook's reason for blocking a stop as one.
func (b *Builder) User(text string) {
	b.opener = 0
	if strings.HasPrefix(text, trace.SentBackOpening) {
		b.StopBlocked(text)
		return
	}
	b.text(trace.UserMessage, text)
}

// Say adds the agent's words. Those that end its turn become a final answer; the
// rest, said on the way to a call, stay progress.
func (b *Builder) Say(text string) { b.text(trace.Progress, text) }

// Reply opens a model's reply: the calls that follow were issued together.
func (b *Builder) Reply() { b.opener = 0 }

// Model adds a successful model call. Such events share their Call: to fail one, replace it.
func (b *Builder) Model(name string, tokens *trace.Tokens) *trace.Event {
	e := b.Add(trace.ModelCall)
	if b.model == nil || b.model.Name != name {
		b.model = &trace.Call{Name: name, Result: &trace.Result{Status: trace.Success}}
		b.Run.Label("model", cmp.Or(b.Run.Labels["model"], name))
	}
	e.Call, e.Tokens = b.model, tokens
	return e
}

// ModelFailure adds a failed model call. status is trace.Error or a class.
func (b *Builder) ModelFailure(name, status, text string) *trace.Event {
	e := b.Add(trace.ModelCall)
	e.Call = &trace.Call{Name: name, Result: &trace.Result{Status: status, Error: trace.Clip(text)}}
	return e
}

// Call adds a tool call that awaits its result. arguments is compact JSON, or "".
func (b *Builder) Call(id, name, arguments string) *trace.Call {
	e := b.Add(trace.ToolCall)
	e.ID, e.Call = id, b.calls.next()
	e.Call.Name, e.Call.Arguments = name, arguments
	if b.overflow {
		return e.Call
	}
	if b.opener == 0 {
		b.opener = len(b.Run.Events)
	} else if first := &b.Run.Events[b.opener-1]; first.Group == "" {
		b.groups++
		first.Group = "g" + strconv.Itoa(b.groups)
	}
	e.Group = b.Run.Events[b.opener-1].Group
	waiting := b.unanswered[id]
	if waiting == nil {
		waiting, b.spare = b.spare, nil
	}
	b.unanswered[id] = append(waiting, len(b.Run.Events)-1)
	return e.Call
}

// Shell adds a call that runs a command line.
func (b *Builder) Shell(id, name, command string) *trace.Call {
	return b.Call(id, name, `{"command":`+jsontree.Quote(trace.Clip(command))+"}")
}

// Answer gives a result to a call with this id, and returns its event or nil. Ids
// repeat, so it takes the first unanswered one of the latest reply that has any.
func (b *Builder) Answer(id string, result trace.Result) *trace.Event {
	waiting, events := b.unanswered[id], b.Run.Events
	if len(waiting) == 0 {
		return nil
	}
	at := len(waiting) - 1
	if latest := events[waiting[at]].Group; latest != "" {
		at = sort.Search(at, func(i int) bool { return events[waiting[i]].Group == latest })
	}
	e := &events[waiting[at]]
	switch {
	case len(waiting) == 1:
		delete(b.unanswered, id)
		b.spare = waiting[:0]
	case at == 0:
		b.unanswered[id] = waiting[1:]
	default:
		b.unanswered[id] = slices.Delete(waiting, at, at+1)
	}
	if e.Call == nil {
		return nil
	}
	b.Settle(e, result)
	return e
}

// Waiting returns a call of the latest reply that has no result: the first of that name, or else the first. It may return nil.
func (b *Builder) Waiting(name string) (first *trace.Event) {
	// Looking no further keeps a reply of very many calls linear.
	const mostEvents = 256
	var latest, named *trace.Event
	events := b.Run.Events
	for i := len(events) - 1; i >= max(len(events)-mostEvents, 0) && len(b.unanswered) > 0; i-- {
		e := &events[i]
		if e.Type != trace.ToolCall {
			continue
		}
		if latest != nil && (e.Group == "" || e.Group != latest.Group) {
			break
		}
		latest = e
		if e.Call.Result == nil {
			first = e
			if e.Call.Name == name {
				named = e
			}
		}
	}
	return cmp.Or(named, first)
}

// Settle gives a result to a call, now.
func (b *Builder) Settle(e *trace.Event, result trace.Result) {
	result.Output, result.Error = trace.ClipOutput(result.Output), trace.Clip(result.Error)
	e.Call.Result = b.results.next()
	*e.Call.Result = result
	if !e.Time.IsZero() && b.Time.After(e.Time) {
		e.Duration = b.Time.Sub(e.Time)
	}
}

// End closes the run.
func (b *Builder) End(detail trace.Detail) *trace.Event {
	e := b.Add(trace.RunEnd)
	e.Detail = &detail
	return e
}

// Totals puts on e whatever the run's own totals have beyond the sum of its events.
func (b *Builder) Totals(e *trace.Event, tokens *trace.Tokens, cost *float64) {
	var sum trace.Tokens
	spent := 0.0
	for i := range b.Run.Events {
		sum.Add(b.Run.Events[i].Tokens)
		if c := b.Run.Events[i].Cost; c != nil {
			spent += *c
		}
	}
	if tokens != nil && (tokens.Input > sum.Input || tokens.Output > sum.Output) {
		e.Tokens = tokens.Beyond(sum)
	}
	if cost != nil && *cost > spent+1e-9 {
		e.Cost = new(*cost - spent)
	}
}

// Finish marks the final answers, and returns the run.
func (b *Builder) Finish() (*trace.Run, error) {
	events, turnEnds := b.Run.Events, true
	for i := len(events) - 1; i >= 0; i-- {
		e := &events[i]
		b.dropAbsurdUsage(e)
		switch e.Type {
		case trace.UserMessage:
			turnEnds = true
		case trace.RunEnd:
			turnEnds = !e.Detail.CutOff
		case trace.ToolCall:
			turnEnds = false
		case trace.FinalAnswer:
			turnEnds = turnEnds && !e.Detail.Held
		case trace.Progress:
			if turnEnds {
				e.Type, e.Detail = trace.FinalAnswer, &trace.Detail{}
			}
		default:
		}
	}
	return b.Run, b.Err()
}

func (b *Builder) dropAbsurdUsage(e *trace.Event) {
	const gap = "what it used: some token counts or costs are negative or absurd"
	if t := e.Tokens; t != nil && (min(t.Input, t.Output, t.Cached, t.CacheWrite) < 0 || max(t.Input, t.Output, t.Cached, t.CacheWrite) > trace.MaxCount) {
		e.Tokens = nil
		b.Run.Gap(gap)
	}
	if c := e.Cost; c != nil && (*c < 0 || *c > trace.MaxCount) {
		e.Cost = nil
		b.Run.Gap(gap)
	}
}

// Malformed marks the latest model reply as one that the harness could not use.
func (b *Builder) Malformed(complaint string) {
	result := &trace.Result{Status: string(failure.MalformedOutput), Error: trace.Clip(complaint)}
	if n := len(b.Run.Events); n > 0 && b.Run.Events[n-1].Type == trace.ModelCall && b.Run.Events[n-1].Call.Result.Error == "" {
		b.Run.Events[n-1].Call = &trace.Call{Name: b.Run.Events[n-1].Call.Name, Result: result}
		return
	}
	b.ModelFailure(b.Run.Labels["model"], result.Status, complaint)
}
