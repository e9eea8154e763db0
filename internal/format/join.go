package format

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/base/spool"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/format/spans"
)

// joiner gathers spans by trace, over all the input.
type joiner struct {
	groups spool.Groups
	traces []heldTrace
	// runs maps a trace to the value of its run key, which any one of its spans may carry.
	runs map[string]string
}

type heldTrace struct {
	group *spool.Group
	file  int
}

// spanBatch carries spans from a file's reader to the joiner, which gives it back.
type spanBatch struct {
	spans []source.Span
	data  []byte
}

const batchBytes = 128 << 10

var spareBatches = sync.Pool{New: func() any { return &spanBatch{data: make([]byte, 0, 2*batchBytes)} }}

func (b *spanBatch) add(s source.Span) (full bool) {
	b.data = append(b.data, s.Data...)
	s.Data = b.data[len(b.data)-len(s.Data):]
	b.spans = append(b.spans, s)
	return len(b.data) >= batchBytes
}

func (b *spanBatch) release() {
	if cap(b.data) <= 8*batchBytes {
		clear(b.spans)
		b.spans, b.data = b.spans[:0], b.data[:0]
		spareBatches.Put(b)
	}
}

func (j *joiner) add(file int, batch *spanBatch) error {
	if batch == nil {
		return nil
	}
	defer batch.release()
	for _, s := range batch.spans {
		group := j.groups.Find(s.Trace)
		if group == nil {
			group = j.groups.Start(strings.Clone(s.Trace))
			j.traces = append(j.traces, heldTrace{group, file})
		}
		if s.Run != "" {
			if j.runs == nil {
				j.runs = map[string]string{}
			}
			j.runs[s.Trace] = cmp.Or(j.runs[s.Trace], s.Run)
		}
		if group.Records <= trace.MaxEvents {
			if err := j.groups.Add(group, 0, s.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pipeline[T]) joinSpans() error {
	j := &p.joiner
	if p.opts.RunKey != "" && len(j.runs) == 0 {
		p.tally.Warnings = append(p.tally.Warnings, Note{"--run-key", fmt.Sprintf("no span has the attribute %q, so nothing was joined", p.opts.RunKey)})
	}
	members := map[string][]*spool.Group{}
	for _, t := range j.traces {
		if run := j.runs[t.group.Key]; run != "" {
			members[run] = append(members[run], t.group)
		}
	}
	queue := make(chan *piece[T], 4*runtime.GOMAXPROCS(0))
	go func() {
		defer close(queue)
		for _, t := range j.traces {
			id, groups := t.group.Key, []*spool.Group{t.group}
			if run := j.runs[id]; run != "" {
				id, groups = run, members[run]
			}
			if p.ctx.Err() != nil {
				return
			}
			if groups[0] == t.group {
				next := &piece[T]{ready: make(chan struct{}), file: t.file}
				send(p.ctx, queue, next)
				p.schedule(next, &source.File{Path: p.inputs[t.file].path}, 1, j.take(id, groups))
			}
		}
	}()
	err := p.drain(queue, true)
	p.cancel()
	for range queue {
		// The goroutine must be done with the spool before the spool is closed.
		continue
	}
	return err
}

func (j *joiner) take(id string, groups []*spool.Group) func() source.Output {
	var all spool.Records
	count := 0
	for _, group := range groups {
		count += group.Records
		if count > trace.MaxEvents {
			return func() source.Output { return source.Output{Err: fmt.Errorf("run %s: %w", id, source.ErrTooManyEvents)} }
		}
		records, err := j.groups.Take(group)
		if err != nil {
			return func() source.Output { return source.Output{Err: err} }
		}
		if all == nil {
			all = records
		} else {
			all = append(all, records...)
		}
	}
	return func() source.Output { return spans.Run(id, all) }
}
