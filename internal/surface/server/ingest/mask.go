package ingest

import (
	"encoding/binary"

	"github.com/setback-dev/setback/internal/base/redact"
)

// A span, as spans.Span.Emit encodes it, is a series of texts, each behind its length.
// These are their places; from firstAttribute on, names and values take turns.
const (
	spanName       = 3
	statusMessage  = 7
	firstAttribute = 11
)

// maskSpan returns an encoded span with its secrets masked. Ids and times are kept, whatever they look like.
func maskSpan(span []byte) []byte {
	masked, previous := make([]byte, 0, len(span)), ""
	// One copy serves all the texts.
	source := string(span)
	for place, at := 0, 0; at < len(span); place++ {
		size, width := binary.Uvarint(span[at:])
		at += width + int(size)
		text := source[at-int(size) : at]
		isAttributeValue := place > firstAttribute && (place-firstAttribute)%2 == 1
		switch {
		case place == spanName || place == statusMessage:
			text = redact.Field("", text)
		case isAttributeValue:
			text = redact.Field(previous, text)
		}
		masked = append(binary.AppendUvarint(masked, uint64(len(text))), text...)
		previous = text
	}
	return masked
}
