package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// Options says what to read.
type Options struct {
	// Paths are files, folders, or Stdin.
	Paths []string
	Stdin io.Reader
	// Format, if set, is the only one looked for.
	Format string
	// RunKey is the span attribute that joins traces into one run.
	RunKey string
	// Progress, if set, is told of bytes as they are read, from any goroutine.
	Progress func(read int, total int64)
	// Discovered means that nobody named the paths, so those that hold no trace are passed over.
	Discovered bool
	// AfterFile, if set, takes each file's tally once its runs have been kept. Read's own tally then leaves it out.
	AfterFile func(path string, tally Tally) error
}

// Note is something to tell the user about a file.
type Note struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

// Tally is what became of the input.
type Tally struct {
	Files int
	// PassedOver counts files in folders that are not traces.
	PassedOver int
	Warnings   []Note
	// Errors are files, or parts of them, that could not be read.
	Errors []Note
	// Unread is what was skipped between runs, and could belong to any run of its file.
	Unread []trace.Unread
}

// Add counts another tally in.
func (t *Tally) Add(other Tally) {
	t.Files += other.Files
	t.PassedOver += other.PassedOver
	t.Warnings = append(t.Warnings, other.Warnings...)
	t.Errors = append(t.Errors, other.Errors...)
	t.Unread = append(t.Unread, other.Unread...)
}

// Place says where a run was found.
type Place struct {
	// File is the position among the inputs of the file in which the run starts.
	File int
	// Joined marks a run of spans. These come last, since any file may add to them.
	Joined bool
}

// Read finds every run, calls work on each using all cores, and gives the results to
// keep one at a time: in file order, and then the joined ones in file order.
// A file that cannot be read is noted in the tally and stops nothing.
func Read[T any](ctx context.Context, opts Options, work func(*trace.Run) T, keep func(T, Place) error) (Tally, error) {
	formats := registry
	if opts.Format != "" {
		at := slices.IndexFunc(registry, func(f source.Format) bool { return f.Name == opts.Format })
		if at < 0 {
			return Tally{}, fmt.Errorf("no such input format: %s", opts.Format)
		}
		formats = registry[at : at+1]
	}
	ctx, cancel := context.WithCancel(ctx)
	p := &pipeline[T]{
		ctx: ctx, cancel: cancel, opts: opts, formats: formats, work: work, keep: keep,
		jobs: make(chan func(), runtime.GOMAXPROCS(0)),
	}
	p.inputs, p.tally.Warnings = expand(opts.Paths, opts.Progress != nil)
	for i := range p.inputs {
		p.inputs[i].named = p.inputs[i].named && !opts.Discovered
	}
	defer p.joiner.groups.Close()
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() { p.serve(p.jobs) })
	}
	if err := p.readFiles(); err != nil {
		return p.tally, err
	}
	err := p.joinSpans()
	return p.tally, err
}

type pipeline[T any] struct {
	ctx     context.Context
	cancel  context.CancelFunc
	opts    Options
	formats []source.Format
	inputs  []input
	work    func(*trace.Run) T
	keep    func(T, Place) error
	jobs    chan func()
	// reading counts the files that are being read, and are not waiting for room in their queue.
	reading atomic.Int32

	// Only the calling goroutine touches these.
	tally  Tally
	joiner joiner
}

// piece is a part of a file, in its place in the queue before it is ready.
type piece[T any] struct {
	ready    chan struct{}
	file     int
	runs     []T
	spans    *spanBatch
	warnings []string
	unread   []trace.Unread
	err      error
}

func (p *pipeline[T]) serve(jobs <-chan func()) {
	for {
		select {
		case job := <-jobs:
			job()
		case <-p.ctx.Done():
			return
		}
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}

func receive[T any](ctx context.Context, from <-chan T) (value T, ok bool) {
	select {
	case value, ok = <-from:
	case <-ctx.Done():
	}
	return value, ok && ctx.Err() == nil
}

// readFiles reads a file a core. Each file has a short queue, so memory stays
// bounded while an earlier file is still being drained.
func (p *pipeline[T]) readFiles() error {
	cores := runtime.GOMAXPROCS(0)
	queues := make(chan chan *piece[T], 8*cores)
	var total int64
	for _, in := range p.inputs {
		total += in.size
	}
	// With files waiting, a core goes on to the next without a pause.
	files := make(chan func(), cap(queues))
	for range cores {
		go p.serve(files)
	}
	go func() {
		defer close(queues)
		for i := 0; i < len(p.inputs) && p.ctx.Err() == nil; i++ {
			queue := make(chan *piece[T], 4*cores)
			send(p.ctx, queues, queue)
			send(p.ctx, files, func() { p.newFeed(i, queue).read(total) })
		}
	}()
	for file := 0; ; file++ {
		queue, ok := receive(p.ctx, queues)
		if !ok {
			return p.ctx.Err()
		}
		before := p.tally
		p.tally = Tally{Files: 1}
		if err := p.drain(queue, false); err != nil {
			return err
		}
		if p.opts.AfterFile == nil {
			before.Add(p.tally)
		} else if err := p.opts.AfterFile(p.inputs[file].path, p.tally); err != nil {
			return err
		}
		p.tally = before
	}
}

// schedule has a worker decode and process a file's nth output.
func (p *pipeline[T]) schedule(next *piece[T], file *source.File, nth int, decode func() source.Output) {
	send(p.ctx, p.jobs, func() {
		defer close(next.ready)
		p.process(next, file, nth, decode)
	})
}

// process adds a file's nth output to a piece.
func (p *pipeline[T]) process(into *piece[T], file *source.File, nth int, decode func() source.Output) {
	into.err = contain(func() error {
		out := decode()
		for _, run := range out.Runs {
			if err := checkWords(run); err != nil {
				into.warnings = append(into.warnings, err.Error())
			}
			name(run, file, nth)
			into.runs = append(into.runs, p.work(run))
		}
		into.warnings = append(into.warnings, out.Warnings...)
		return out.Err
	})
}

// contain keeps a fault on one file from costing the report on the others.
func contain(f func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("internal error, please report it: %v", fault)
		}
	}()
	return f()
}

func name(run *trace.Run, file *source.File, nth int) {
	if run.Source == "" {
		run.Source = file.Path
	}
	if run.ID != "" {
		return
	}
	run.ID = file.Stem()
	if nth > 1 {
		run.ID += fmt.Sprint("#", nth)
	}
}

func (p *pipeline[T]) drain(queue chan *piece[T], joined bool) error {
	const maxWarnings = 10
	warned := 0
	for {
		next, ok := receive(p.ctx, queue)
		if ok && next.ready != nil {
			receive(p.ctx, next.ready)
		}
		if !ok || p.ctx.Err() != nil {
			return p.ctx.Err()
		}
		path := p.inputs[next.file].path
		for _, warning := range next.warnings {
			warned++
			if warned == maxWarnings+1 {
				warning = "further warnings are not shown"
			}
			if warned <= maxWarnings+1 {
				p.tally.Warnings = append(p.tally.Warnings, Note{path, warning})
			}
		}
		for _, u := range next.unread {
			u.File = path
			p.tally.Unread = append(p.tally.Unread, u)
		}
		if errors.Is(next.err, errNotATrace) {
			p.tally.PassedOver++
		} else if next.err != nil {
			p.tally.Errors = append(p.tally.Errors, Note{path, next.err.Error()})
		}
		if err := p.joiner.add(next.file, next.spans); err != nil {
			return err
		}
		for _, run := range next.runs {
			if err := p.keep(run, Place{next.file, joined}); err != nil {
				return err
			}
		}
	}
}
