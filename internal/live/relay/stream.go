package relay

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
)

const (
	// closingGrace is the wait for the usage and the closing event, once the model has finished.
	closingGrace = 3 * time.Second
	// trailingGrace is the wait for the end of the body after that, which lets the connection be used again.
	trailingGrace = time.Second
	// longestHold bounds how long a live stream without content is held, since clients give up on silence.
	longestHold = time.Minute
)

// streamReader holds a stream's events until they may be passed on.
type streamReader struct {
	*attempt
	got      *reply
	stream   dialect.Stream
	splitter dialect.StreamSplitter
	// accepted counts the bytes of whole, readable events at the start of got.held.
	accepted int
	spoke    bool
	// finishedAt is when the model said why it stopped.
	finishedAt time.Time
}

// readStream follows a stream to its end. If it has begun to reach the caller by then, got is what is left to send.
func (a *attempt) readStream(got *reply, body io.ReadCloser) (out engine.Outcome, usable bool) {
	got.streamed, got.held = true, &sharedBuffer{buffer: buffer{meter: &a.relay.memory}}
	inArray := a.head.InArray && isJSON(got.header)
	r := &streamReader{attempt: a, got: got, stream: dialect.Stream{Dialect: a.dialect, Elements: inArray}, splitter: dialect.StreamSplitter{InArray: inArray}}
	kind, err := r.follow(body)
	got.body, usable = got.held.data[:r.accepted], true
	switch {
	case kind == dialect.StreamEnd:
		got.body, out = got.held.data, ended(r.stream.Ending)
		if err == nil {
			a.timer.Reset(trailingGrace)
			got.rest = &remainder{attempt: a, body: body, optional: true}
		}
	case kind == dialect.StreamFailure:
		out = ended(r.stream.Ending)
		if inArray {
			got.replace(append(bytes.Clone(got.body), r.stream.Closing()...))
		}
	case pastLimit(err) && kind != dialect.StreamGarbage:
		got.body, got.rest = got.held.data, a.uninspected(body)
	case r.stream.Finished():
		out = ended(r.stream.Ending)
		got.replace(append(bytes.Clone(got.body), r.stream.Closing()...))
	default:
		out = r.cut(kind, err)
		usable = a.reachedCaller()
		if usable {
			message := "setback: " + conceal(out.Error, a.relay.secrets) + ". The reply is incomplete."
			got.replace(append(bytes.Clone(got.body), r.stream.Failure(string(out.Class), message)...))
		}
	}
	if out.Failed && a.reachedCaller() {
		out.NoRetry, out.Final = true, true
	}
	return out, usable
}

func (r *streamReader) cut(kind dialect.StreamKind, err error) (out engine.Outcome) {
	switch {
	case kind == dialect.StreamGarbage && r.stream.Problem != "":
		out = r.broken("broke off its stream with "+r.stream.Problem, nil)
	case kind == dialect.StreamGarbage:
		out = r.broken("sent an event that cannot be read", nil)
	case errors.Is(err, io.EOF):
		out = r.broken("closed its stream before the reply was complete", nil)
	default:
		out = r.broken("broke off its stream", err)
	}
	out.Tokens = r.stream.Usage
	return out
}

// follow reads until an event ends the stream, or the body does.
func (r *streamReader) follow(body io.Reader) (dialect.StreamKind, error) {
	held := r.got.held
	for {
		err := held.fill(body, r.relay.maxMessage)
		if kind := r.accept(); kind >= dialect.StreamEnd {
			return kind, err
		}
		if pastLimit(err) {
			return dialect.StreamFrame, err
		} else if err != nil {
			return r.acceptLast(), err
		}
		if r.due() {
			// Time spent waiting for a slow caller is not the upstream's silence.
			r.timer.Stop()
			if err := r.pass(r.got, held.data[:r.accepted]); err != nil {
				r.cancel(err)
				return dialect.StreamFrame, err
			}
			kept := copy(held.data, held.data[r.accepted:])
			held.data, r.accepted = held.data[:kept], 0
		}
		switch {
		case r.stream.Finished():
			if r.finishedAt.IsZero() {
				r.finishedAt = time.Now()
			}
			r.timer.Reset(closingGrace - time.Since(r.finishedAt))
		case r.streams:
			r.awaitEvent(r.spoke)
		}
	}
}

// accept takes the whole events that have arrived, up to one that ends the stream.
func (r *streamReader) accept() dialect.StreamKind {
	for {
		pending := r.got.held.data[r.accepted:]
		size := r.splitter.Next(pending)
		if size == 0 {
			return dialect.StreamFrame
		}
		kind := r.stream.Read(pending[:size])
		if kind != dialect.StreamGarbage {
			r.accepted += size
		}
		if kind == dialect.StreamContent {
			r.spoke, r.finishedAt = true, time.Time{}
		}
		if kind >= dialect.StreamEnd {
			return kind
		}
	}
}

// acceptLast takes an event that lacks its blank line. Most are fragments, and are dropped.
func (r *streamReader) acceptLast() dialect.StreamKind {
	held := r.got.held
	last := bytes.TrimSpace(held.data[r.accepted:])
	if !bytes.HasSuffix(last, []byte("}")) && !bytes.HasSuffix(last, []byte("]")) {
		return dialect.StreamFrame
	}
	kind := r.stream.Read(last)
	if kind == dialect.StreamGarbage && r.stream.Problem == "" {
		return dialect.StreamFrame
	}
	if kind != dialect.StreamGarbage && kind != dialect.StreamEnd && held.reserve(len(held.data)+2) == nil {
		held.data = append(held.data, "\n\n"...)
		r.accepted = len(held.data)
	}
	return kind
}

// due reports whether the accepted events go to the caller now.
func (r *streamReader) due() bool {
	if r.live == nil || !r.streams || r.accepted == 0 {
		return false
	}
	if r.spoke || r.live.begun {
		return true
	}
	return r.relay.policy.FirstToken == 0 && time.Since(r.started) >= longestHold
}
