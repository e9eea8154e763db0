package otlp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// The tags of fields 1 and 2, when they hold a message.
const (
	firstField  = 0x0a
	secondField = 0x12
)

const maxMessage = 64 << 20

// IsProtobuf reports whether head starts a protobuf export, bare or behind the
// four-byte length that the Collector's file exporter writes.
func IsProtobuf(head []byte) bool {
	if len(head) > 5 && head[0] != firstField && binary.BigEndian.Uint32(head) <= maxMessage && head[5] != 0 {
		head = head[4:]
	}
	// The first tag is also a newline; no text holds the second.
	return len(head) > 2 && head[0] == firstField && head[1] != 0 && bytes.IndexByte(head, secondField) > 0
}

// Protobuf passes each resource of a protobuf export to each, as OTLP JSON.
func Protobuf(in *bufio.Reader, each func(jsontree.Record) error) error {
	var parser jsontree.Parser
	for {
		message, err := nextMessage(in)
		if message == nil {
			return err
		}
		traces, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(message)
		if err != nil {
			return fmt.Errorf("invalid OTLP protobuf: %w", err)
		}
		text, err := (&ptrace.JSONMarshaler{}).MarshalTraces(traces)
		if err != nil {
			return err
		}
		v, err := parser.Whole(text, 0)
		if err != nil {
			return err
		}
		if err := each(jsontree.Record{Value: v}); err != nil {
			return err
		}
	}
}

// nextMessage returns nil at the end. A lone resource is itself a valid export.
func nextMessage(in *bufio.Reader) ([]byte, error) {
	head, err := in.Peek(1 + binary.MaxVarintLen64)
	if len(head) == 0 && errors.Is(err, io.EOF) {
		return nil, nil
	}
	var size uint64
	switch {
	case len(head) > 1 && head[0] == firstField:
		length, n := binary.Uvarint(head[1:])
		if n <= 0 {
			return nil, errCutOff
		}
		size = min(length, maxMessage) + uint64(1+n)
	case len(head) >= 4:
		size = uint64(binary.BigEndian.Uint32(head))
		_, _ = in.Discard(4)
	default:
		return nil, errCutOff
	}
	if size > maxMessage {
		return nil, &jsontree.LimitError{Limit: "an OTLP message larger than 64 MiB"}
	}
	message, err := io.ReadAll(io.LimitReader(in, int64(size)))
	if err != nil {
		return nil, err
	}
	if uint64(len(message)) < size {
		return nil, errCutOff
	}
	return message, nil
}

var errCutOff = errors.New("the OTLP protobuf ends in the middle of a message")
