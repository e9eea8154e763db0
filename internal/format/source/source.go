// Package source is what a format's reader is written against.
package source

import (
	"path/filepath"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Format is one way of recording runs.
type Format struct {
	Name string
	// Detect reports whether a record can only be of this format.
	Detect func(jsontree.Value) bool
	// Lists names the members whose elements may be read a few at a time.
	Lists []string
	Open  func(*File) Reader
}

// Reader turns one file's records into runs.
type Reader interface {
	// Read reports whether the record was one of the format's.
	Read(jsontree.Record) (bool, error)
	// Close emits what is still held.
	Close() error
}

// Output is a decoded piece of a file.
type Output struct {
	Runs     []*trace.Run
	Warnings []string
	Err      error
}

// File is where a reader puts what it finds.
type File struct {
	Path string
	// Emit queues decode, which may run on another goroutine. Outputs keep their order.
	Emit func(decode func() Output)
	// Span queues an encoded span, to be joined with the rest of its trace from any file. Its Data is valid only during the call.
	Span func(Span)
	// RunKey is the attribute that joins traces into one run, or "".
	RunKey string
	// Broken is set before Close if the file ended in the middle of a record.
	Broken bool
}

// Span is one encoded span and the keys that place it in a run.
type Span struct {
	Trace, Run string
	// Root means that it has no parent.
	Root bool
	Data []byte
}

// Stem is the file's name without its endings: the id of a run that has no other.
func (f *File) Stem() string {
	if f.Path == "-" {
		return "stdin"
	}
	name := filepath.Base(f.Path)
	for {
		switch ending := filepath.Ext(name); strings.ToLower(ending) {
		case ".json", ".jsonl", ".ndjson", ".traj", ".gz", ".zst", ".txt", ".log", ".eval":
			if ending != name {
				name = strings.TrimSuffix(name, ending)
				continue
			}
		}
		return name
	}
}

// Done emits finished runs.
func (f *File) Done(builders ...*Builder) {
	f.Emit(func() Output { return finish(builders) })
}

// Later copies v, and decodes it on any core.
func (f *File) Later(v jsontree.Value, decode func(jsontree.Value) []*Builder) {
	held := v.Copy()
	f.Emit(func() Output {
		defer held.Release()
		return finish(decode(held.Value()))
	})
}

func finish(builders []*Builder) (out Output) {
	for _, b := range builders {
		run, err := b.Finish()
		if err != nil {
			out.Err = err
		} else {
			out.Runs = append(out.Runs, run)
		}
	}
	return out
}

// Documents is the Format of a harness that writes each run as one record.
func Documents(name string, detect func(jsontree.Value) bool, decode func(*Builder, jsontree.Value)) Format {
	return Format{Name: name, Detect: detect, Open: func(f *File) Reader {
		return ReaderFunc(func(r jsontree.Record) bool {
			if !detect(r.Value) {
				return false
			}
			f.Later(r.Value, func(v jsontree.Value) []*Builder {
				b := NewBuilder(name, "")
				b.Line = v.Line()
				decode(b, v)
				return []*Builder{b}
			})
			return true
		})
	}}
}

// ReaderFunc is a Reader that holds nothing between records.
type ReaderFunc func(jsontree.Record) bool

// Read calls f.
func (f ReaderFunc) Read(r jsontree.Record) (bool, error) { return f(r), nil }

// Close does nothing.
func (ReaderFunc) Close() error { return nil }
