package source

import "github.com/setback-dev/setback/internal/base/trace"

// batch allocates values several at a time, and more of them as a run grows.
type batch[T any] struct {
	free []T
	size int
}

func (b *batch[T]) next() *T {
	if len(b.free) == 0 {
		const fewest, most = 4, 32
		b.size = min(max(2*b.size, fewest), most)
		b.free = make([]T, b.size)
	}
	last := len(b.free) - 1
	value := &b.free[last]
	b.free = b.free[:last]
	return value
}

var spareEvents = make(chan []trace.Event, 16)

// Recycle takes a run's list of events for a later Builder. Nothing may still point into the list.
func Recycle(run *trace.Run) {
	const longest = 2048
	events := run.Events
	run.Events = nil
	if cap(events) > longest {
		return
	}
	clear(events)
	select {
	case spareEvents <- events[:0]:
	default:
	}
}
