package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/textio"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/inspect"
	"github.com/setback-dev/setback/internal/format/source"
)

// fileReader routes the records of one file to the readers of their formats.
type fileReader struct {
	input   input
	formats []source.Format
	file    *source.File
	stream  jsontree.Stream
	meter   meter

	inflated int64
	// isDatabase means that the file is OpenCode's, whose runs come from no reader of records.
	isDatabase bool
	// readers has the one that took the latest record first.
	readers []openReader
	records int
	// untyped counts the records that no reader took and that have no type.
	untyped jsontree.Skipped
	// unknown counts those that no reader took and that could hold an action.
	unknown []trace.Unread
	// traceLike counts those that suggest a trace, in case the file has no known format.
	traceLike jsontree.Skipped
	// fragments counts the lines of other text that may hold a record.
	fragments jsontree.Skipped
	// firstWideLine is the first line of other text that has a zero byte, or 0.
	firstWideLine int
}

type openReader struct {
	format string
	source.Reader
}

// errNotATrace marks a file in a folder that is passed over.
var errNotATrace = errors.New("not a trace")

// read emits the file's runs.
func (r *fileReader) read(ctx context.Context, stdin io.Reader, progress func(int)) error {
	if r.input.err != nil {
		return r.input.err
	}
	var file *os.File
	r.meter = meter{ctx: ctx, in: stdin, progress: progress}
	switch {
	case r.input.database != nil:
		return r.readSession(ctx)
	case r.input.series != nil:
		files := &series{paths: r.input.series}
		defer files.close()
		r.meter.in = files
	case r.input.path != Stdin:
		var err error
		if file, err = openFile(r.input.path); err != nil {
			return cause(err)
		}
		defer func() { _ = file.Close() }()
		r.meter.in = file
	}
	r.stream.Splits, r.stream.OnStray = r.splits, r.noteStray
	err := r.unpack(&r.meter, file, 0)
	if r.isDatabase {
		return err
	}
	if len(r.readers) == 0 {
		return r.whyNothing(err)
	}
	r.file.Broken = err != nil || r.stream.CutOff > 0
	for _, reader := range slices.Backward(r.readers) {
		err = errors.Join(err, reader.Close())
	}
	return err
}

func (r *fileReader) splits(list string, sample jsontree.Value) bool {
	f := r.detect(sample)
	return f != nil && slices.Contains(f.Lists, list)
}

func (r *fileReader) detect(v jsontree.Value) *source.Format {
	for i := range r.formats {
		if r.formats[i].Detect(v) {
			return &r.formats[i]
		}
	}
	return nil
}

func (r *fileReader) record(record jsontree.Record) error {
	r.records++
	if r.records == 1 && r.stream.Stray.Lines > 0 && !r.input.named && quotesJSON(r.input.path) {
		return errNotATrace
	}
	if len(r.readers) > 0 {
		if taken, err := r.readers[0].Read(record); taken || err != nil {
			return err
		}
	}
	f := r.detect(record.Value)
	if f == nil {
		r.noteUnknown(record.Value)
		return nil
	}
	at := slices.IndexFunc(r.readers, func(open openReader) bool { return open.format == f.Name })
	if at < 0 {
		r.readers = slices.Insert(r.readers, 0, openReader{f.Name, f.Open(r.file)})
	} else {
		r.readers[0], r.readers[at] = r.readers[at], r.readers[0]
	}
	_, err := r.readers[0].Read(record)
	return err
}

// whyNothing explains a file in which no format was found.
func (r *fileReader) whyNothing(err error) error {
	var limit *jsontree.LimitError
	s := &r.stream
	isWholeJSON := err == nil && (r.records > 0 || s.CutOff+s.Damaged.Lines+s.Stray.Lines == 0)
	switch {
	case errors.As(err, &limit), errors.Is(err, context.Canceled), errors.Is(err, errNotUTF8):
		return err
	case r.input.named:
	case err == nil && r.inUnknownFormat():
		return nil
	case isWholeJSON, !looksLikeTrace(r.input.path) && r.input.series == nil, errors.Is(err, inspect.ErrOtherArchive):
		return errNotATrace
	}
	switch {
	case err != nil:
		return err
	case r.records > 0 && len(r.formats) == 1:
		return fmt.Errorf("it holds JSON, but nothing in the format %s", r.formats[0].Name)
	case r.records > 0:
		return errors.New("not a trace: its JSON is in no known format (setback audit --help lists them)")
	case s.CutOff > 0:
		return fmt.Errorf("line %d: %w", s.CutOff, jsontree.ErrTruncated)
	case s.Damaged.Lines > 0:
		return fmt.Errorf("line %d: invalid JSON", s.Damaged.First)
	case r.firstWideLine > 0:
		return &textio.NotUTF8Error{Line: r.firstWideLine}
	case s.Stray.Lines > 0:
		return errors.New("not a trace: no line starts a JSON object or array")
	}
	return errors.New("it is empty")
}
