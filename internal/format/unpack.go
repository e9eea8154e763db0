package format

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/inspect"
	"github.com/setback-dev/setback/internal/format/otlp"
)

const (
	// The text decoder asks for 4 KB at a time, which would be a system call each.
	readSize    = 64 << 10
	sniffSize   = 4096
	maxWrappers = 4
	// A stream that expands more than this, once past the size of two records, is a decompression bomb.
	maxExpansion = 500
	// Tiny lines cost far more time than their bytes, so this many count as that size too.
	bombLines = 2_000_000
	maxWindow = 128 << 20
)

var spareReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, readSize) }}

// unpack peels off compression, and reads the records inside.
// file is the same content for random access, or nil.
func (r *fileReader) unpack(in io.Reader, file *os.File, wrappers int) error {
	buffered := spareReaders.Get().(*bufio.Reader)
	buffered.Reset(in)
	defer func() {
		buffered.Reset(nil)
		spareReaders.Put(buffered)
	}()
	head, err := buffered.Peek(sniffSize)
	if len(head) == 0 && !errors.Is(err, io.EOF) {
		return cause(err)
	}
	switch {
	case wrappers > maxWrappers:
		return &jsontree.LimitError{Limit: "compressed more than four times over"}
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b}):
		plain, err := gunzip(buffered)
		if err != nil {
			return unpackError(err, "gzip")
		}
		return r.unpack(r.expanded(plain, "gzip"), nil, wrappers+1)
	case isZstd(head):
		plain, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderLowmem(true))
		if err != nil {
			return err
		}
		defer plain.Close()
		return r.unpack(r.expanded(plain, "zstd"), nil, wrappers+1)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return r.archive(buffered, file)
	case bytes.HasPrefix(head, []byte("SQLite format 3\x00")):
		return r.readDatabase(file)
	case otherPacking(head) != "":
		return fmt.Errorf("%s: unpack it first", otherPacking(head))
	case otlp.IsProtobuf(head):
		return otlp.Protobuf(buffered, r.record)
	}
	return r.readText(buffered)
}

func isZstd(head []byte) bool {
	isSkippableFrame := len(head) > 3 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18"
	return isSkippableFrame || bytes.HasPrefix(head, []byte{0x28, 0xb5, 0x2f, 0xfd})
}

// otherPacking names the packings that are not read. A tar archive is mostly text, and
// would otherwise pass for one trace with a few broken lines.
func otherPacking(head []byte) string {
	switch {
	case len(head) > 262 && string(head[256:262]) == "\x00ustar":
		return "a tar archive"
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		return "xz data"
	case len(head) > 10 && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY":
		return "bzip2 data"
	}
	return ""
}

// gunzip reads every member, and allows the padding that block devices and shells add after one.
func gunzip(in *bufio.Reader) (io.Reader, error) {
	member, err := gzip.NewReader(in)
	if err != nil {
		return nil, err
	}
	member.Multistream(false)
	return readerFunc(func(p []byte) (n int, _ error) {
		for n == 0 && err == nil && len(p) > 0 {
			if n, err = member.Read(p); errors.Is(err, io.EOF) {
				err = nextMember(member, in)
			}
		}
		return n, err
	}), nil
}

func nextMember(member *gzip.Reader, in *bufio.Reader) error {
	for {
		c, err := in.ReadByte()
		if err != nil {
			return err
		}
		if c != 0 && c != '\r' && c != '\n' {
			_ = in.UnreadByte()
			err = member.Reset(in)
			member.Multistream(false)
			return err
		}
	}
}

func (r *fileReader) archive(in io.Reader, file *os.File) error {
	var content io.ReaderAt = file
	var size int64
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	if size == 0 {
		data, err := io.ReadAll(io.LimitReader(in, jsontree.MaxRecord/4+1))
		if err != nil {
			return err
		}
		if len(data) > jsontree.MaxRecord/4 {
			return &jsontree.LimitError{Limit: "an archive of more than 64 MiB that is not a file of its own"}
		}
		content, size = bytes.NewReader(data), int64(len(data))
	}
	r.meter.count(int(size - min(size, r.meter.read)))
	return inspect.Archive(content, size, func(entry io.Reader) error {
		return r.stream.Read(r.expanded(entry, "zip"), r.record)
	})
}

// meter counts the bytes taken from a file, and stops when the work is cancelled.
type meter struct {
	ctx      context.Context
	in       io.Reader
	read     int64
	progress func(int)
	// ended spares a second reader the system call that finds the end.
	ended bool
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	if m.ended {
		return 0, io.EOF
	}
	n, err := m.in.Read(p)
	m.ended = errors.Is(err, io.EOF)
	m.count(n)
	return n, err
}

func (m *meter) count(n int) {
	m.read += int64(n)
	if m.progress != nil {
		m.progress(n)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// expanded guards a decompressor.
func (r *fileReader) expanded(plain io.Reader, method string) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if err := r.meter.ctx.Err(); err != nil {
			return 0, err
		}
		n, err := plain.Read(p)
		r.inflated += int64(n)
		large := r.inflated > 2*jsontree.MaxRecord || r.records+r.stream.Stray.Lines+r.stream.Damaged.Lines > bombLines
		if large && r.inflated/maxExpansion > r.meter.read {
			return 0, &jsontree.LimitError{Limit: "a decompression bomb: more than 500 times its packed size"}
		}
		if err != nil && r.meter.ctx.Err() == nil {
			err = unpackError(err, method)
		}
		return n, err
	})
}

func unpackError(err error, method string) error {
	var limit *jsontree.LimitError
	switch {
	case errors.Is(err, io.EOF), errors.As(err, &limit):
		return err
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return &jsontree.LimitError{Limit: "a zstd window larger than 128 MiB"}
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s data is cut off", method)
	}
	return fmt.Errorf("damaged %s data: %w", method, err)
}
