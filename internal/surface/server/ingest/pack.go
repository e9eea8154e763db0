package ingest

import (
	"errors"

	"github.com/klauspost/compress/snappy"
)

// packVersion leads all that is stored, so that a later encoding can be told from this one.
const packVersion = 1

func pack(data []byte) []byte { return append([]byte{packVersion}, snappy.Encode(nil, data)...) }

func unpack(packed []byte) ([]byte, error) {
	if len(packed) == 0 || packed[0] != packVersion {
		return nil, errors.New("it was stored in a form that this version of Setback cannot read")
	}
	return snappy.Decode(nil, packed[1:])
}
