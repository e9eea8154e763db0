package format

import (
	"runtime"

	"github.com/setback-dev/setback/internal/format/source"
)

// A file that is ahead of the one being drained holds at most this many pieces of its own making,
// each with the results of about this many bytes of input.
const (
	mostOwnPieces = 8
	ownPieceBytes = 2 << 20
)

// feed turns one file into pieces, in order.
type feed[T any] struct {
	*pipeline[T]
	index  int
	queue  chan *piece[T]
	reader fileReader
	// open gathers spans and the results that the reader works out itself. openedAt is how much had been read by then.
	open     *piece[T]
	openedAt int64
	emitted  int
}

func (p *pipeline[T]) newFeed(index int, queue chan *piece[T]) *feed[T] {
	f := &feed[T]{pipeline: p, index: index, queue: queue, open: &piece[T]{file: index}}
	file := &source.File{Path: p.inputs[index].path, RunKey: p.opts.RunKey, Emit: f.emit, Span: f.addSpan}
	f.reader = fileReader{input: p.inputs[index], formats: p.formats, file: file}
	return f
}

// read is told the size of all the input, for reports of progress.
func (f *feed[T]) read(total int64) {
	defer close(f.queue)
	f.reading.Add(1)
	defer f.reading.Add(-1)
	var progress func(int)
	if f.opts.Progress != nil {
		progress = func(n int) { f.opts.Progress(n, total) }
	}
	err := contain(func() error { return f.reader.read(f.ctx, f.opts.Stdin, progress) })
	f.open.warnings = append(f.open.warnings, f.reader.warnings()...)
	f.open.unread = f.reader.unread()
	f.open.err = err
	f.enqueue(f.open)
}

func (f *feed[T]) emit(decode func() source.Output) {
	f.emitted++
	if f.coresAreBusy() && len(f.queue) < mostOwnPieces {
		// The run is still in this core's cache, and no other has to be woken.
		f.process(f.open, f.reader.file, f.emitted, decode)
		if f.open.err != nil || f.bytesRead()-f.openedAt >= ownPieceBytes {
			f.flush()
		}
		return
	}
	if len(f.open.runs)+len(f.open.warnings) > 0 {
		f.flush()
	}
	next := &piece[T]{ready: make(chan struct{}), file: f.index}
	f.enqueue(next)
	f.schedule(next, f.reader.file, f.emitted, decode)
}

// coresAreBusy reports whether other files occupy the other cores, or are about to.
func (f *feed[T]) coresAreBusy() bool {
	cores := runtime.GOMAXPROCS(0)
	return int(f.reading.Load()) >= cores || (f.emitted == 1 && f.index+cores < len(f.inputs))
}

func (f *feed[T]) bytesRead() int64 { return max(f.reader.meter.read, f.reader.inflated) }

func (f *feed[T]) addSpan(s source.Span) {
	if f.open.spans == nil {
		f.open.spans = spareBatches.Get().(*spanBatch)
	}
	if full := f.open.spans.add(s); full {
		f.flush()
	}
}

func (f *feed[T]) flush() {
	f.enqueue(f.open)
	f.open, f.openedAt = &piece[T]{file: f.index}, f.bytesRead()
}

func (f *feed[T]) enqueue(next *piece[T]) {
	if len(f.queue) == cap(f.queue) {
		f.reading.Add(-1)
		defer f.reading.Add(1)
	}
	send(f.ctx, f.queue, next)
}
