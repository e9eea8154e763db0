package engine

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"
)

// traceWriter takes the lines of all a guard's runs.
type traceWriter struct {
	mu  sync.Mutex
	out io.Writer
	// torn means that the trace ends in part of a line.
	torn, failing bool
	failure       error
}

// write returns only the first of a series of failures.
func (w *traceWriter) write(line []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.torn {
		line = slices.Concat([]byte("\n"), line)
	}
	n, err := w.out.Write(line)
	if err == nil && n < len(line) {
		err = io.ErrShortWrite
	}
	if n > 0 {
		w.torn = line[n-1] != '\n'
	}
	wasFailing := w.failing
	w.failing = err != nil
	if err == nil || wasFailing {
		return nil
	}
	err = fmt.Errorf("the trace cannot be written, and loses events until it can: %w", err)
	w.failure = cmp.Or(w.failure, err)
	return err
}

func (w *traceWriter) firstFailure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}
