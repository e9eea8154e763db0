package index

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"reflect"

	"github.com/cespare/xxhash/v2"

	"github.com/setback-dev/setback/internal/offline/audit"
)

// A stored value is the id of an encoding, and one gob message. The encoding is the preamble of a gob stream,
// which describes the types. It is stored once, since reading it costs as much as a hundred values do.
// Fields may be added to the stored types and removed, but a field that changes its type needs a new name.
const idSize = 8

type encoder struct {
	id       int64
	preamble []byte
	out      bytes.Buffer
	stream   *gob.Encoder
}

func newEncoder() (*encoder, error) {
	e := &encoder{}
	e.stream = gob.NewEncoder(&e.out)
	err := errors.Join(e.stream.Encode(&contents{}), e.stream.Encode(&audit.Run{}), e.stream.Encode([]audit.Effect{}))
	e.preamble = bytes.Clone(e.out.Bytes())
	e.id = checksum(e.preamble)
	return e, err
}

// append takes a value of a type that the preamble describes.
func (e *encoder) append(to []byte, value any) ([]byte, error) {
	e.out.Reset()
	err := e.stream.Encode(value)
	return append(binary.LittleEndian.AppendUint64(to, uint64(e.id)), e.out.Bytes()...), err
}

// decoder reads the values of every encoding that it has learned.
type decoder struct {
	streams map[int64]*gob.Decoder
	in      bytes.Reader
}

func (d *decoder) learn(id int64, preamble []byte) error {
	if checksum(preamble) != id {
		return errDamaged
	}
	d.in.Reset(preamble)
	d.streams[id] = gob.NewDecoder(&d.in)
	var err error
	// The values after the descriptions are discarded.
	for err == nil {
		err = d.streams[id].DecodeValue(reflect.Value{})
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (d *decoder) decode(stored []byte, value any) error {
	stream := d.streams[int64(binary.LittleEndian.Uint64(stored))]
	if stream == nil {
		return errDamaged
	}
	d.in.Reset(stored[idSize:])
	return stream.Decode(value)
}

func checksum(parts ...[]byte) int64 {
	var sum xxhash.Digest
	sum.Reset()
	for _, part := range parts {
		_, _ = sum.Write(part)
	}
	return int64(sum.Sum64())
}

func hash(text string) int64 { return int64(xxhash.Sum64String(text)) }
