package relay

import (
	"errors"
	"io"
	"math/bits"
	"sync"
	"sync/atomic"
)

// meter counts the bytes that are held.
type meter struct {
	limit int64
	used  atomic.Int64
}

func (m *meter) take(n int) bool {
	if m.used.Add(int64(n)) <= m.limit {
		return true
	}
	m.give(n)
	return false
}

func (m *meter) give(n int) { m.used.Add(-int64(n)) }

var (
	errTooLarge = errors.New("past the limit on a message")
	errNoRoom   = errors.New("past the limit on buffered bytes")
)

func pastLimit(err error) bool { return errors.Is(err, errTooLarge) || errors.Is(err, errNoRoom) }

// Buffers of 4 KiB to 2 MiB are reused, in powers of two.
const (
	smallestBits = 12
	largestBits  = 21
)

var pools [largestBits + 1]sync.Pool

// buffer holds bytes on a meter's account. Nothing may refer to them after free.
type buffer struct {
	meter *meter
	data  []byte
}

// reserve makes the capacity at least size.
func (b *buffer) reserve(size int) error {
	if size <= cap(b.data) {
		return nil
	}
	class := max(bits.Len(uint(size-1)), smallestBits)
	if class <= largestBits {
		size = 1 << class
	}
	// The smallest buffer is always granted: a request that was let in must be able to finish.
	if class == smallestBits {
		b.meter.used.Add(int64(size))
	} else if !b.meter.take(size) {
		return errNoRoom
	}
	var grown []byte
	if class <= largestBits {
		if reused, ok := pools[class].Get().(*[]byte); ok {
			grown = *reused
		}
	}
	if grown == nil {
		grown = make([]byte, 0, size)
	}
	grown = append(grown, b.data...)
	b.free()
	b.data = grown
	return nil
}

func (b *buffer) free() {
	if cap(b.data) == 0 {
		return
	}
	b.meter.give(cap(b.data))
	if class := bits.Len(uint(cap(b.data) - 1)); class <= largestBits {
		empty := b.data[:0]
		pools[class].Put(&empty)
	}
	b.data = nil
}

// fill reads once. It fails without reading if that could take the buffer past limit.
func (b *buffer) fill(r io.Reader, limit int) error {
	if len(b.data) > limit {
		return errTooLarge
	}
	if len(b.data) == cap(b.data) {
		if err := b.reserve(min(max(2*len(b.data), 1), limit+1)); err != nil {
			return err
		}
	}
	n, err := r.Read(b.data[len(b.data):cap(b.data)])
	b.data = b.data[:len(b.data)+n]
	return err
}

// readAll takes expected as a hint, and trusts it only so far.
func (b *buffer) readAll(r io.Reader, expected int64, limit int) error {
	err := b.reserve(int(min(expected+1, 1<<largestBits)))
	for err == nil {
		err = b.fill(r, limit)
	}
	switch {
	case len(b.data) > limit:
		return errTooLarge
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}

// sharedBuffer is a buffer that others may still be reading when its owner frees it, as a transport may a request's body.
type sharedBuffer struct {
	mu sync.Mutex
	buffer
}

func (b *sharedBuffer) free() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.buffer.free()
}

// sharedReader reads a sharedBuffer.
type sharedReader struct {
	from     *sharedBuffer
	at, size int
}

func (b *sharedBuffer) reader() *sharedReader { return &sharedReader{from: b, size: len(b.data)} }

func (r *sharedReader) Read(p []byte) (int, error) {
	r.from.mu.Lock()
	defer r.from.mu.Unlock()
	if r.at < r.size && r.from.data == nil {
		return 0, io.ErrClosedPipe
	}
	n := 0
	if r.at < r.size {
		n = copy(p, r.from.data[r.at:])
	}
	r.at += n
	if r.at == r.size {
		return n, io.EOF
	}
	return n, nil
}

func (*sharedReader) Close() error { return nil }
