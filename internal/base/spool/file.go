// Package spool holds data in memory up to a budget, and in a private temporary file past it.
package spool

import (
	"bufio"
	"fmt"
	"os"
)

// File is an append-only temporary file, created at the first write.
type File struct {
	handle *os.File
	buffer *bufio.Writer
	size   int64
}

// Write appends p.
func (f *File) Write(p []byte) (int, error) {
	if f.handle == nil {
		handle, err := os.CreateTemp("", "setback-spool-*")
		if err != nil {
			return 0, spillError(err)
		}
		// Where the system allows it, an unlinked file vanishes however the process ends.
		_ = os.Remove(handle.Name())
		f.handle, f.buffer = handle, bufio.NewWriterSize(handle, 64<<10)
	}
	n, err := f.buffer.Write(p)
	f.size += int64(n)
	return n, spillError(err)
}

// ReadAt reads back what has been written.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.buffer.Flush(); err != nil {
		return 0, spillError(err)
	}
	return f.handle.ReadAt(p, offset)
}

// Close removes the file.
func (f *File) Close() {
	if f.handle != nil {
		_ = f.handle.Close()
		_ = os.Remove(f.handle.Name())
	}
	*f = File{}
}

func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot spill to a temporary file (TMPDIR chooses the folder): %w", err)
}
