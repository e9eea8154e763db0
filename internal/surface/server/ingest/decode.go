package ingest

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/otlp"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

// Two bytes make a span, and a decoded one takes hundreds, so the size of a body does not bound its cost.
const (
	mostSpans    = 100_000
	mostMessages = 2_000_000
	longestKey   = 512
)

// export is one request, sorted by trace.
type export struct {
	batches []store.SpanBatch
	index   map[string]int
	// rejected counts the spans without a trace id.
	accepted, rejected int
}

func decode(body []byte, isJSON bool, runKey string) (*export, error) {
	e := &export{index: map[string]int{}}
	reader := otlp.Format.Open(&source.File{Path: "otlp", RunKey: runKey, Span: e.add})
	read := func(record jsontree.Record) error {
		if err := e.checkShape(record.Value); err != nil {
			return err
		}
		_, err := reader.Read(record)
		return err
	}
	var err error
	if isJSON {
		var v jsontree.Value
		if v, err = new(jsontree.Parser).Whole(body, 1); err == nil {
			err = read(jsontree.Record{Value: v})
		}
	} else if err = new(census).count(body, requestMessage, 0); err == nil {
		// The reader takes a message behind its length.
		framed := append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body))), body...)
		err = otlp.Protobuf(bufio.NewReader(bytes.NewReader(framed)), read)
	}
	if known := (*problem.Problem)(nil); err != nil && !errors.As(err, &known) {
		err = problem.Invalid("the body is not an OTLP trace export: %v", err)
	}
	sum := sha256.Sum256(body)
	for i := range e.batches {
		b := &e.batches[i]
		b.Request, b.Size, b.Data = int64(binary.BigEndian.Uint64(sum[:])), len(b.Data), pack(b.Data)
	}
	return e, err
}

// checkShape refuses what the reader would pass over in silence, which would be acknowledged and lost.
func (e *export) checkShape(v jsontree.Value) (err error) {
	list := func(owner jsontree.Value, names ...string) jsontree.Value {
		found := owner.Any(names...)
		if owner.Kind() != jsontree.Object || found.IsSet() && found.Kind() != jsontree.Array {
			err = cmp.Or(err, errors.New("expected an object whose "+names[0]+" is a list"))
		}
		return found
	}
	resources, count := list(v, "resourceSpans", "resource_spans"), 0
	for name := range v.Fields() {
		if !v.Has("resourceSpans") && !resources.IsSet() {
			return errors.New("it has " + jsontree.Quote(name[:min(len(name), 60)]) + ", and no resourceSpans")
		}
	}
	for resource := range resources.Items() {
		for scope := range list(resource, "scopeSpans", "scope_spans", "instrumentationLibrarySpans").Items() {
			for range list(scope, "spans").Items() {
				count++
			}
		}
	}
	if e.rejected += count; count > mostSpans {
		return problem.TooLarge("the request has %d spans, and the limit is %d: send smaller batches", count, mostSpans)
	}
	return err
}

func (e *export) add(s source.Span) {
	const idLength = 32
	if len(s.Trace) != idLength || strings.Trim(s.Trace, "0123456789abcdef") != "" || strings.Trim(s.Trace, "0") == "" {
		return
	}
	at, seen := e.index[s.Trace]
	if !seen {
		at, e.index[s.Trace] = len(e.batches), len(e.batches)
		e.batches = append(e.batches, store.SpanBatch{Trace: s.Trace})
	}
	b := &e.batches[at]
	// A conversation that cannot be a key leaves the trace to stand alone.
	if b.Conversation == "" && len(s.Run) <= longestKey && utf8.ValidString(s.Run) && !strings.Contains(s.Run, "\x00") {
		b.Conversation = s.Run
	}
	b.Ended, b.Spans = b.Ended || s.Root, b.Spans+1
	data := maskSpan(s.Data)
	// This is the framing of spool.Records, with a tag of 0.
	b.Data = append(binary.AppendUvarint(append(b.Data, 0), uint64(len(data))), data...)
	e.accepted, e.rejected = e.accepted+1, e.rejected-1
}

// packVersion leads all that is stored, so that a later encoding can be told from this one.
const packVersion = 1

func pack(data []byte) []byte { return append([]byte{packVersion}, snappy.Encode(nil, data)...) }

func unpack(packed []byte) ([]byte, error) {
	if len(packed) == 0 || packed[0] != packVersion {
		return nil, errors.New("it was stored in a form that this version of Setback cannot read")
	}
	return snappy.Decode(nil, packed[1:])
}

// The messages of an export that hold other messages.
type message uint8

const (
	leafMessage message = iota + 1
	requestMessage
	resourceSpansMessage
	resourceMessage
	scopeSpansMessage
	scopeMessage
	spanMessage
	eventMessage
	linkMessage
	keyValueMessage
	valueMessage
	arrayMessage
	listMessage
)

// nested gives, by field number, the messages within each.
var nested = [...][16]message{
	requestMessage:       {1: resourceSpansMessage},
	resourceSpansMessage: {1: resourceMessage, 2: scopeSpansMessage},
	resourceMessage:      {1: keyValueMessage, 3: leafMessage},
	scopeSpansMessage:    {1: scopeMessage, 2: spanMessage},
	scopeMessage:         {3: keyValueMessage},
	spanMessage:          {9: keyValueMessage, 11: eventMessage, 13: linkMessage},
	eventMessage:         {3: keyValueMessage},
	linkMessage:          {4: keyValueMessage},
	keyValueMessage:      {2: valueMessage},
	valueMessage:         {5: arrayMessage, 6: listMessage},
	arrayMessage:         {1: valueMessage},
	listMessage:          {1: keyValueMessage},
}

// census counts the messages of a protobuf export without building them.
type census struct{ spans, messages int }

func (c *census) count(body []byte, kind message, depth int) error {
	const deepest, formerScopeSpans = 200, 1000
	if c.messages++; kind == spanMessage {
		c.spans++
	}
	switch {
	case c.spans > mostSpans || c.messages > mostMessages:
		return problem.TooLarge("the request has more than %d spans or %d values: send smaller batches", mostSpans, mostMessages)
	case depth > deepest:
		return errors.New("its values are nested too deeply")
	}
	for len(body) > 0 {
		field, wire, length := protowire.ConsumeField(body)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if kind == resourceSpansMessage && field == formerScopeSpans {
			field = 2
		}
		if wire == protowire.BytesType && int(field) < len(nested[kind]) && nested[kind][field] != 0 {
			_, _, tagLength := protowire.ConsumeTag(body)
			inner, _ := protowire.ConsumeBytes(body[tagLength:])
			if err := c.count(inner, nested[kind][field], depth+1); err != nil {
				return err
			}
		}
		body = body[length:]
	}
	return nil
}
