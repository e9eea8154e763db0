package scripted

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/setback-dev/setback/internal/base/pause"
)

// rendering is one reply in a dialect: whole, and as a stream.
type rendering struct {
	whole                      object
	preamble, content, closing []event
	// done is the closing event that a complete stream can do without.
	done []event
	// failure reports an overload in a stream, and failed does so whole.
	failure event
	failed  object
}

type event struct{ name, data string }

func (p *Provider) play(w http.ResponseWriter, r *http.Request, request *Request, reply Reply) {
	ctx := r.Context()
	maps.Copy(w.Header(), reply.Header)
	if e := reply.refusal(request); e != nil {
		stall(ctx, reply.Delay)
		if reply.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(reply.RetryAfter.Seconds()))))
		}
		if reply.RetryAfter%time.Second != 0 {
			w.Header().Set("Retry-After-Ms", strconv.FormatInt(reply.RetryAfter.Milliseconds(), 10))
		}
		e.write(w, request.Dialect)
		return
	}
	switch reply.Fault {
	case Reset:
		panic(http.ErrAbortHandler)
	case Hang:
		hang(ctx)
	}
	if reply.Text == "" && len(reply.Calls) == 0 && reply.Fault != Filtered && !reply.Truncated {
		reply.Text = DefaultText
	}
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		if reply.Calls[i].ID == "" {
			reply.Calls[i].ID = fmt.Sprintf("%s_%d", request.id("call"), i+1)
		}
		if reply.Calls[i].Arguments == "" {
			reply.Calls[i].Arguments = "{}"
		}
	}
	if rendered := render(request, &reply); request.Stream {
		playStream(ctx, w, &reply, rendered)
	} else {
		playWhole(ctx, w, &reply, rendered)
	}
}

func playWhole(ctx context.Context, w http.ResponseWriter, reply *Reply, r *rendering) {
	stall(ctx, reply.Delay)
	w.Header().Set("Content-Type", "application/json")
	body := encode(r.whole)
	switch reply.Fault {
	case EarlyError, LateError:
		body = encode(r.failed)
	case Garbage:
		body = []byte(garbage)
	case Cut, Short, Stall:
		body = body[:len(body)*2/3]
	}
	_, _ = w.Write(body)
	breakOff(ctx, w, reply.Fault)
}

const garbage = `{"id": <<garbage>>`

func playStream(ctx context.Context, w http.ResponseWriter, reply *Reply, r *rendering) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache")
	send := func(events []event, interval time.Duration) {
		for i, e := range events {
			if i > 0 {
				stall(ctx, interval)
			}
			if e.name != "" {
				_, _ = fmt.Fprintf(w, "event: %s\n", e.name)
			}
			_, _ = fmt.Fprintf(w, "data: %s\n\n", e.data)
			_ = http.NewResponseController(w).Flush()
		}
	}
	if reply.CutAfter > 0 {
		events := slices.Concat(r.preamble, r.content)
		send(events[:min(reply.CutAfter, len(events))], reply.Interval)
		breakOff(ctx, w, reply.Fault)
		return
	}
	send(r.preamble, 0)
	stall(ctx, reply.Delay)
	half := (len(r.content) + 1) / 2
	events := slices.Concat(r.content, r.closing, r.done)
	switch reply.Fault {
	case EarlyError:
		events = []event{r.failure}
	case LateError:
		events = append(events[:half], r.failure)
	case Cut, Short:
		events = events[:(len(r.content)*2+2)/3]
	case Stall:
		events = events[:half]
	case Garbage:
		events = slices.Insert(events, half, event{events[half].name, garbage})
	case NoDone, NoDoneOpen:
		events = events[:len(events)-len(r.done)]
	}
	send(events, reply.Interval)
	breakOff(ctx, w, reply.Fault)
}

func breakOff(ctx context.Context, w http.ResponseWriter, fault Fault) {
	if fault != Cut && fault != Stall && fault != NoDoneOpen {
		return
	}
	_ = http.NewResponseController(w).Flush()
	if fault == Cut {
		panic(http.ErrAbortHandler)
	}
	hang(ctx)
}

func hang(ctx context.Context) {
	<-ctx.Done()
	panic(http.ErrAbortHandler)
}

// stall abandons the reply if the caller goes first.
func stall(ctx context.Context, d time.Duration) {
	if d > 0 && pause.For(ctx, d) != nil {
		panic(http.ErrAbortHandler)
	}
}
