package spool

import (
	"encoding/gob"
	"io"
	"slices"
)

// List is a sequence that can be replayed. The zero value is ready to use.
// Items pass through encoding/gob, which reads a pointer to a zero value back as nil.
type List[T any] struct {
	held    []T
	weight  int
	spilled int
	file    File
	encoder *gob.Encoder
}

const listBudget = 8 << 20

// Add appends an item that takes about weight bytes.
func (l *List[T]) Add(item T, weight int) error {
	l.held = append(l.held, item)
	l.weight += weight
	if l.weight < listBudget {
		return nil
	}
	if l.encoder == nil {
		l.encoder = gob.NewEncoder(&l.file)
	}
	// Short batches let the encoder and the decoder reuse a small buffer.
	const batchItems = 64
	for batch := range slices.Chunk(l.held, batchItems) {
		if err := l.encoder.Encode(batch); err != nil {
			return err
		}
		l.spilled++
	}
	l.held, l.weight = nil, 0
	return nil
}

// Each visits the items in order and stops at the first error.
func (l *List[T]) Each(visit func(T) error) error {
	var decoder *gob.Decoder
	if l.spilled > 0 {
		decoder = gob.NewDecoder(io.NewSectionReader(&l.file, 0, l.file.size))
	}
	for batch := 0; batch <= l.spilled; batch++ {
		items := l.held
		if batch < l.spilled {
			items = nil
			if err := decoder.Decode(&items); err != nil {
				return spillError(err)
			}
		}
		for _, item := range items {
			if err := visit(item); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close releases the list's file.
func (l *List[T]) Close() { l.file.Close() }
