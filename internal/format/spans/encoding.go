package spans

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/setback-dev/setback/internal/format/source"
)

// isUsed reports whether an attribute can matter to a run.
func isUsed(name string) bool {
	namespace, rest, _ := strings.Cut(name, ".")
	switch namespace {
	case "gen_ai":
		return rest != "" && !strings.HasPrefix(rest, "tool.definitions")
	case "llm":
		return rest != "" && !source.HasAnyPrefix(rest, "tools", "request.functions")
	case "ai":
		return rest != "" && !strings.HasPrefix(rest, "prompt.tools")
	case "exception":
		return rest != "" && !strings.HasPrefix(rest, "stacktrace")
	case "openinference", "error", "http", "mcp":
		return rest != ""
	}
	return source.HasAnyPrefix(name, "input.value", "output.value", "tool", "traceloop.entity.", "traceloop.span.",
		"gcp.vertex.agent.", "final_result", "langsmith.span.", deferralName, "anthropic.message.")
}

var spareBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Emit queues s to be joined with the rest of its trace, and leaves it without attributes.
// The encoding is a series of texts, each behind its length. Ledgers store it, so it must not change.
func (s *Span) Emit(f *source.File, format string) {
	fields := []string{
		s.Trace, s.ID, s.Parent, s.Name, nanoseconds(s.Start), nanoseconds(s.End),
		strconv.FormatBool(s.Failed), s.Message, strconv.Itoa(s.Line), format, f.Path,
	}
	buffer := spareBuffers.Get().(*[]byte)
	defer spareBuffers.Put(buffer)
	data := (*buffer)[:0]
	for _, field := range fields {
		data = appendText(data, field)
	}
	for i := range s.attributes {
		if a := &s.attributes[i]; isUsed(a.name) {
			data = a.appendTo(data)
		}
	}
	*buffer = data
	f.Span(source.Span{Trace: s.Trace, Run: s.Get(f.RunKey), Root: strings.Trim(s.Parent, "0") == "", Data: data})
	s.release()
}

func (s *Span) release() {
	if cap(s.attributes) == len(usualAttributes{}) {
		clear(s.attributes)
		spareAttributes.Put((*usualAttributes)(s.attributes[:cap(s.attributes)]))
	}
	s.attributes = nil
}

func appendText(data []byte, text string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(text))), text...)
}

func (a *attribute) appendTo(data []byte) []byte {
	data = appendText(data, a.name)
	if a.text != "" {
		return appendText(data, a.text)
	}
	// The value is decoded in place, after room for a length about that of its source.
	var length [binary.MaxVarintLen64]byte
	at, room := len(data), binary.PutUvarint(length[:], uint64(len(a.value.Raw())))
	data = a.value.AppendText(append(data, length[:room]...))
	return slices.Replace(data, at, at+room, binary.AppendUvarint(length[:0], uint64(len(data)-at-room))...)
}

func nanoseconds(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strconv.FormatInt(t.UnixNano(), 10)
}

// decode shares the memory of data, which must never change again.
func decode(data []byte) Span {
	next := func() string {
		size, n := binary.Uvarint(data)
		field := data[n : n+int(size)]
		data = data[n+int(size):]
		return unsafe.String(unsafe.SliceData(field), len(field)) //nolint:gosec // See above.
	}
	nextTime := func() time.Time {
		if text := next(); text != "" {
			ns, _ := strconv.ParseInt(text, 10, 64)
			return time.Unix(0, ns).UTC()
		}
		return time.Time{}
	}
	s := Span{Trace: next(), ID: next(), Parent: next(), Name: next(), Start: nextTime(), End: nextTime()}
	s.Failed, s.Message = next() == "true", next()
	s.Line, _ = strconv.Atoi(next())
	s.format, s.file = next(), next()
	attributes, texts := data, 0
	for ; len(data) > 0; texts++ {
		next()
	}
	data, s.attributes = attributes, make([]attribute, texts/2)
	for i := range s.attributes {
		s.attributes[i].name, s.attributes[i].text = next(), next()
	}
	return s
}

// The places of some of Emit's texts. From firstAttributeAt on, names and values take turns.
const (
	nameAt           = 3
	messageAt        = 7
	firstAttributeAt = 11
)

// Rewrite returns an encoded span with its name, its status message and each attribute's value passed through a
// function, which also gets the attribute's name or "". Ids and times are kept, whatever they look like.
func Rewrite(span []byte, rewrite func(attribute, text string) string) []byte {
	out, previous := make([]byte, 0, len(span)), ""
	// One copy serves all the texts.
	texts := string(span)
	for place, at := 0, 0; at < len(span); place++ {
		size, width := binary.Uvarint(span[at:])
		at += width + int(size)
		text := texts[at-int(size) : at]
		isAttributeValue := place > firstAttributeAt && (place-firstAttributeAt)%2 == 1
		switch {
		case place == nameAt || place == messageAt:
			text = rewrite("", text)
		case isAttributeValue:
			text = rewrite(previous, text)
		}
		out = appendText(out, text)
		previous = text
	}
	return out
}
