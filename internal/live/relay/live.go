package relay

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// live is the way to a caller who reads a stream while its step is still running.
type live struct {
	started chan stepResult
	reader  io.ReadCloser
	pipe    *io.PipeWriter
	// begun means that the caller has the response, so nothing can be tried again.
	begun bool
}

// stepResult is what Do returns, or panics with.
type stepResult struct {
	response *http.Response
	err      error
	panicked any
}

// reachedCaller reports whether the caller has part of a stream.
func (x *exchange) reachedCaller() bool { return x.live != nil && x.live.begun }

// runStreaming runs the step in a goroutine, and returns once there is something to read.
func (x *exchange) runStreaming() (*http.Response, error) {
	ctx, cancel := context.WithCancel(x.request.Context())
	reader, writer := io.Pipe()
	ended := make(chan struct{})
	x.live = &live{started: make(chan stepResult, 1), pipe: writer, reader: &body{Reader: reader, close: func() {
		_ = reader.Close()
		cancel()
		<-ended
	}}}
	go func() {
		defer close(ended)
		defer context.AfterFunc(ctx, func() { _ = writer.CloseWithError(context.Cause(ctx)) })()
		var result stepResult
		defer func() {
			result.panicked = recover()
			if !x.live.begun {
				x.live.started <- result
			} else if result.panicked != nil {
				_ = writer.CloseWithError(fmt.Errorf("panic: %v", result.panicked))
			}
		}()
		result.response, result.err = x.run(ctx)
		if x.live.begun {
			_ = writer.CloseWithError(x.live.finish(result))
		}
	}()
	result := <-x.live.started
	switch {
	case result.panicked != nil:
		cancel()
		panic(result.panicked)
	case result.err != nil:
		cancel()
	case result.response.Body != x.live.reader:
		whole := result.response.Body
		result.response.Body = &body{Reader: whole, close: func() {
			_ = whole.Close()
			cancel()
		}}
	}
	return result.response, result.err
}

// finish sends what was left of the stream when its step ended.
func (l *live) finish(result stepResult) error {
	if result.err != nil {
		return result.err
	}
	defer result.response.Body.Close()
	_, err := io.CopyBuffer(l.pipe, result.response.Body, make([]byte, 2<<10))
	return err
}

// pass sends events to the caller, after the response's head if they are the first.
func (x *exchange) pass(got *reply, events []byte) error {
	if !x.live.begun {
		x.live.begun = true
		x.release()
		report := x.report
		x.live.started <- stepResult{response: respond(x.request, got.status, got.header, x.live.reader, -1, &report)}
		// The header is the caller's now.
		got.header = http.Header{}
	}
	x.keepCopy(events)
	_, err := x.live.pipe.Write(events)
	return err
}
