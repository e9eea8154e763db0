package mcpproxy

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/spool"
)

// bulk is a server's message that is too large or too deep to inspect. It waits on disk,
// because its id may come last, and nothing can be routed without that.
type bulk struct {
	file    *spool.File
	outline *outline
}

// frame gathers one message from the pieces in which it arrives.
type frame struct {
	limit int
	// spills means that a message past the limit is kept. Otherwise it is refused.
	spills bool

	text    []byte
	outline *outline
	file    *spool.File
	err     error
}

func (f *frame) Write(p []byte) (int, error) {
	if f.outline == nil && len(f.text)+len(p) <= f.limit {
		f.text = append(f.text, p...)
		return len(p), nil
	}
	f.overflow()
	f.spill(p)
	return len(p), nil
}

func (f *frame) overflow() {
	if f.outline == nil {
		f.outline, f.file = &outline{}, &spool.File{}
		f.spill(f.text)
		f.text = nil
	}
}

func (f *frame) spill(p []byte) {
	_, _ = f.outline.Write(p)
	if f.outline.size > maxBulk {
		f.err = errors.New("the message is past the limit of 1 GiB")
	}
	if f.spills && f.err == nil && !f.outline.foreign {
		if bytes.IndexByte(p, '\n') >= 0 || bytes.IndexByte(p, '\r') >= 0 {
			p = []byte(lineBreaks.Replace(string(p)))
		}
		_, f.err = f.file.Write(p)
	}
}

func (f *frame) isEmpty() bool { return f.outline == nil && len(bytes.TrimSpace(f.text)) == 0 }

// take returns the message, and empties the frame. Its error is an *invalid.
func (f *frame) take() (*message, error) {
	defer f.reset()
	if f.outline == nil {
		text := string(f.text)
		m, err := parse(text)
		if err == nil || !f.spills {
			return m, err
		}
		if problem := asInvalid(err); !problem.tooDeep {
			problem.reason += ": " + redact.Excerpt(text, 160)
			return nil, problem
		}
		f.overflow()
	}
	o := f.outline
	if !f.spills {
		return nil, o.problem(codeInvalidRequest, tooLarge(f.limit))
	}
	if f.err != nil || !o.closed {
		f.file.Close()
		return nil, o.problem(codeParse, cmp.Or(f.err, errors.New("a very long text that is not a JSON object")).Error())
	}
	m := &message{id: o.id(), bulk: &bulk{f.file, o}}
	if o.hasMethod {
		m.method = "(uninspected)"
	}
	runtime.AddCleanup(m.bulk, (*spool.File).Close, f.file)
	return m, nil
}

// reset keeps a small buffer for the next message.
func (f *frame) reset() {
	const kept = 64 << 10
	text := f.text[:0]
	if cap(text) > kept {
		text = nil
	}
	*f = frame{limit: f.limit, spills: f.spills, text: text}
}

func tooLarge(limit int) string {
	return fmt.Sprintf("the message is past the limit of %g MiB", float64(limit)/(1<<20))
}

func asInvalid(err error) *invalid {
	problem := &invalid{code: codeParse, reason: err.Error()}
	errors.As(err, &problem)
	return problem
}

// writeTo writes the message between two texts.
func (m *message) writeTo(w io.Writer, before, after string) error {
	if m.bulk == nil {
		_, err := w.Write(bytesOf(before + m.text + after))
		return err
	}
	defer runtime.KeepAlive(m.bulk)
	file, o := m.bulk.file, m.bulk.outline
	var body io.Reader = io.NewSectionReader(file, 0, o.size)
	if m.id != o.id() && o.idEnd > 0 {
		body = io.MultiReader(io.NewSectionReader(file, 0, o.idStart), strings.NewReader(m.id), io.NewSectionReader(file, o.idEnd, o.size-o.idEnd))
	}
	_, err := io.Copy(w, io.MultiReader(strings.NewReader(before), body, strings.NewReader(after)))
	return err
}

// readLines calls each for every message of a stdio stream, or with the reason why a line is none.
func readLines(r io.Reader, f *frame, each func(*message, error)) error {
	lines := bufio.NewReaderSize(r, 64<<10)
	for {
		piece, err := lines.ReadSlice('\n')
		_, _ = f.Write(bytes.TrimSuffix(piece, []byte("\n")))
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case f.isEmpty():
			f.text = f.text[:0]
		default:
			each(f.take())
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
