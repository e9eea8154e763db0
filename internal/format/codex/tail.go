package codex

import (
	"bytes"
	"io"
	"os"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Tail is the end of a rollout that Codex is still writing. It has what Codex does not tell its hooks.
type Tail []byte

// ReadTail reads the same amount however long the session is.
func ReadTail(path string) (Tail, error) {
	const most = 512 << 10
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	tail := make(Tail, min(size, most))
	_, err = file.ReadAt(tail, size-int64(len(tail)))
	return tail, err
}

// last returns the latest whole record that has a mark and fits.
func (t Tail) last(mark string, fits func(payload jsontree.Value) bool) jsontree.Value {
	for rest := []byte(t); ; {
		at := bytes.LastIndex(rest, []byte(mark))
		if at < 0 {
			return jsontree.Value{}
		}
		start := bytes.LastIndexByte(rest[:at], '\n') + 1
		line, _, _ := bytes.Cut(t[start:], []byte("\n"))
		if record := jsontree.Parse(string(line)); fits(record.Get("payload")) {
			return record
		}
		rest = rest[:start]
	}
}

// Result returns how a call ended, or nil if it has not, or left no record.
func (t Tail) Result(id string) *trace.Result {
	item := t.last(jsontree.Quote(id), func(payload jsontree.Value) bool {
		return payload.Get("type").Is("item_completed") && payload.Get("item", "id").Is(id)
	}).Get("payload", "item")
	if !item.Exists() {
		return nil
	}
	return new(itemResult(item, item.Get("aggregated_output").Or(mcpOutput(item))))
}

// LastReply is when the model was last given the output of a call or a script, or the zero time.
func (t Tail) LastReply() time.Time {
	return trace.ParseTime(t.last(`_call_output"`, func(payload jsontree.Value) bool {
		return payload.Get("type").Is("function_call_output") || payload.Get("type").Is("custom_tool_call_output")
	}).Get("timestamp"))
}

// AsksForRights reports whether the model's latest call or script asks to leave the sandbox.
func (t Tail) AsksForRights() bool {
	request := t.last(`_call"`, func(payload jsontree.Value) bool {
		return payload.Get("type").Is("function_call") || payload.Get("type").Is("custom_tool_call")
	})
	return bytes.Contains(request.Get("payload").Any("arguments", "input").Raw(), []byte("sandbox_permissions"))
}
