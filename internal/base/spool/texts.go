package spool

import (
	"sync"
	"unsafe"
)

// Texts keeps texts to be read in any order. The zero value is ready to use, and is safe for concurrent use.
type Texts struct {
	// Room is how many bytes it may hold in memory beyond its usual budget.
	Room int

	mu   sync.Mutex
	held int
	file File
}

// Text is a text in memory, or its place in the file.
type Text struct {
	held        string
	start, size int64
}

const textsBudget = 4 << 20

// Add keeps a text.
func (ts *Texts) Add(text string) (Text, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.held+len(text) <= textsBudget+ts.Room {
		ts.held += len(text)
		return Text{held: text}, nil
	}
	t := Text{start: ts.file.size, size: int64(len(text))}
	_, err := ts.file.Write(unsafe.Slice(unsafe.StringData(text), len(text))) //nolint:gosec // It is only read.
	return t, err
}

// Read returns a text that Add kept.
func (ts *Texts) Read(t Text) (string, error) {
	if t.size == 0 {
		return t.held, nil
	}
	ts.mu.Lock()
	err := spillError(ts.file.buffer.Flush())
	ts.mu.Unlock()
	text := make([]byte, t.size)
	if err == nil {
		_, err = ts.file.handle.ReadAt(text, t.start)
	}
	return unsafe.String(&text[0], len(text)), err //nolint:gosec // Nothing else has the bytes.
}

// Close releases the file.
func (ts *Texts) Close() { ts.file.Close() }

// Part returns some bytes of the text.
func (t Text) Part(start, size int) Text {
	if t.size == 0 {
		return Text{held: t.held[start : start+size]}
	}
	return Text{start: t.start + int64(start), size: int64(size)}
}
