package ingest

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/format/otlp"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/format/spans"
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
	// accepted counts the spans that have a trace id.
	spans, accepted int
}

func (e *export) rejected() int { return e.spans - e.accepted }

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
	readBody := readProtobuf
	if isJSON {
		readBody = readJSON
	}
	err := readBody(body, read)
	if _, worded := errors.AsType[*problem.Problem](err); err != nil && !worded {
		err = problem.Invalid("the body is not an OTLP trace export: %v", err)
	}
	sum := sha256.Sum256(body)
	for i := range e.batches {
		b := &e.batches[i]
		b.Request = int64(binary.BigEndian.Uint64(sum[:]))
		b.Size = len(b.Data)
		b.Data = pack(b.Data)
	}
	return e, err
}

func readJSON(body []byte, read func(jsontree.Record) error) error {
	v, err := new(jsontree.Parser).Whole(body, 1)
	if err != nil {
		return err
	}
	return read(jsontree.Record{Value: v})
}

func readProtobuf(body []byte, read func(jsontree.Record) error) error {
	if err := new(census).count(body, requestMessage, 0); err != nil {
		return err
	}
	// The reader takes a message behind its length.
	framed := append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body))), body...)
	return otlp.Protobuf(bufio.NewReader(bytes.NewReader(framed)), read)
}

// checkShape refuses what the reader would pass over in silence, which would be acknowledged and lost.
func (e *export) checkShape(v jsontree.Value) (err error) {
	list := func(owner jsontree.Value, names ...string) jsontree.Value {
		found := owner.Any(names...)
		listOrAbsent := found.Kind() == jsontree.Array || !found.IsSet()
		if owner.Kind() != jsontree.Object || !listOrAbsent {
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
	e.spans += count
	if count > mostSpans {
		return problem.TooLarge("the request has %d spans, and the limit is %d: send smaller batches", count, mostSpans)
	}
	return err
}

func (e *export) add(s source.Span) {
	if !isTraceID(s.Trace) {
		return
	}
	at, seen := e.index[s.Trace]
	if !seen {
		at = len(e.batches)
		e.index[s.Trace] = at
		e.batches = append(e.batches, store.SpanBatch{Trace: s.Trace})
	}
	b := &e.batches[at]
	// A conversation that cannot be a key leaves the trace to stand alone.
	if b.Conversation == "" && canBeKey(s.Run) {
		b.Conversation = s.Run
	}
	b.Ended = b.Ended || s.Root
	b.Spans++
	data := spans.Rewrite(s.Data, redact.Field)
	// This is the framing of spool.Records, with a tag of 0.
	b.Data = append(binary.AppendUvarint(append(b.Data, 0), uint64(len(data))), data...)
	e.accepted++
}

func isTraceID(id string) bool {
	const length = 32
	isHex := strings.Trim(id, "0123456789abcdef") == ""
	allZero := strings.Trim(id, "0") == ""
	return len(id) == length && isHex && !allZero
}

func canBeKey(text string) bool {
	return len(text) <= longestKey && store.IsStorable(text)
}
