package dialect

import (
	"bytes"
	"strconv"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// StreamKind is what an event means to a relay.
type StreamKind uint8

// The kinds.
const (
	// StreamFrame carries nothing that a reader would show: a preamble, a ping, a count.
	StreamFrame StreamKind = iota
	StreamContent
	// StreamEnd is the closing event.
	StreamEnd
	// StreamFailure is the provider's own report of an error.
	StreamFailure
	// StreamGarbage cannot be read.
	StreamGarbage
)

// Stream follows one streamed reply.
type Stream struct {
	Dialect Dialect
	// Elements means that the events are those of a StreamSplitter with InArray.
	Elements bool
	Ending

	parser jsontree.Parser
	// open holds the choices that have begun and not finished, as bits.
	open     [2]uint64
	finished bool
	spoke    bool
	// inArray means that an array has been opened.
	inArray  bool
	sequence int64
	id       string
}

// Finished reports whether the model has said why it stopped, so that at most the usage and the closing event are to come.
func (s *Stream) Finished() bool { return s.finished && s.open == [2]uint64{} }

// Read takes the next event.
func (s *Stream) Read(event []byte) StreamKind {
	if s.Elements {
		return s.readElement(event)
	}
	name, data, stray := streamFields(event)
	switch {
	case len(data) == 0 && stray:
		// Some servers report an error in the middle of a stream as bare JSON.
		if root, err := s.parser.Whole(event, 1); err == nil {
			s.read(root)
		}
		if s.Dialect == Gemini && s.Problem != "" {
			return StreamFailure
		}
		return StreamGarbage
	case len(data) == 0:
		return StreamFrame
	case string(data) == "[DONE]":
		return s.done()
	}
	return s.readData(name, data)
}

func (s *Stream) readData(name, data []byte) StreamKind {
	root, err := s.parser.Whole(data, 1)
	if err != nil || root.Kind() != jsontree.Object {
		return StreamGarbage
	}
	kind := StreamFrame
	switch {
	case string(name) == "error" || root.Get("type").Is("error"):
		s.Problem = jsonObject("error", string(root.Get("error").Or(root).Raw()))
	case s.Dialect == Chat:
		kind = s.readChat(root)
	case s.Dialect == Responses:
		kind = s.readResponses(root)
	case s.Dialect == Gemini:
		kind = s.readGemini(root)
	default:
		kind = s.readMessages(root)
	}
	if s.Problem != "" {
		return StreamFailure
	}
	s.spoke = s.spoke || kind == StreamContent
	return kind
}

// done judges [DONE], which closes only a Chat stream that has said something.
func (s *Stream) done() StreamKind {
	if s.Dialect == Chat && (s.spoke || s.finished) {
		return StreamEnd
	}
	return StreamGarbage
}

func (s *Stream) readChat(root jsontree.Value) (kind StreamKind) {
	s.read(root)
	for choice := range root.Get("choices").Items() {
		speaks := hasContent(choice.Get("delta"))
		s.noteChoice(choice.Get("index"), speaks, !choice.Get("finish_reason").IsEmpty())
		if speaks {
			kind = StreamContent
		}
	}
	return kind
}

func (s *Stream) noteChoice(number jsontree.Value, speaks, finishes bool) {
	// A provider gives at most 128 choices.
	index := uint64(number.Count()) % 128
	switch word, bit := &s.open[index/64], uint64(1)<<(index%64); {
	case finishes:
		*word &^= bit
		s.finished = true
	case speaks || !s.finished:
		*word |= bit
	}
}

// hasContent reports whether a delta of Chat has more than a role and padding.
func hasContent(delta jsontree.Value) bool {
	if !delta.Get("content").IsEmpty() {
		return true
	}
	for field, value := range delta.Fields() {
		if field != "role" && field != "obfuscation" && !value.IsEmpty() {
			return true
		}
	}
	return false
}

func (s *Stream) readResponses(root jsontree.Value) StreamKind {
	s.sequence = max(s.sequence, root.Get("sequence_number").Count())
	if !root.Get("delta").IsEmpty() {
		return StreamContent
	}
	switch kind, response := root.Get("type"), root.Get("response"); {
	case kind.Is("response.completed") || kind.Is("response.incomplete") || kind.Is("response.done"):
		s.read(response)
		s.finished = true
		return StreamEnd
	case kind.Is("response.failed"):
		s.read(response)
		if s.Problem == "" {
			s.Problem = `{"error":{"type":"server_error","message":"The response failed."}}`
		}
	case kind.Is("response.created"):
		s.id = response.Get("id").Str()
	case kind.Is("response.output_item.added"):
		// A call's name is content: a client may show it, or a hosted tool may have started.
		if item := root.Get("item", "type"); !item.Is("message") && !item.Is("reasoning") {
			return StreamContent
		}
	case kind.Is("response.output_item.done"):
		if item := root.Get("item"); !item.Get("type").Is("reasoning") || !item.Get("summary").IsEmpty() {
			return StreamContent
		}
	case !kind.IsSet():
		s.read(root)
	}
	return StreamFrame
}

func (s *Stream) readMessages(root jsontree.Value) StreamKind {
	switch kind := root.Get("type"); {
	case kind.Is("content_block_delta"):
		return StreamContent
	case kind.Is("content_block_start"):
		block := root.Get("content_block")
		filledByDeltas := isText(block) || isThinking(block)
		if !filledByDeltas || !block.Get("text").IsEmpty() {
			return StreamContent
		}
	case kind.Is("message_start"):
		s.Usage = Usage(root.Get("message", "usage"))
	case kind.Is("message_delta"):
		// Its counts are running totals, and it may leave some out.
		if now := Usage(root.Get("usage")); now != nil && s.Usage != nil {
			s.Usage = &trace.Tokens{
				Input: max(now.Input, s.Usage.Input), Output: max(now.Output, s.Usage.Output),
				Cached: max(now.Cached, s.Usage.Cached), CacheWrite: max(now.CacheWrite, s.Usage.CacheWrite),
			}
		} else if now != nil {
			s.Usage = now
		}
		stop := root.Get("delta", "stop_reason")
		s.finished = s.finished || !stop.IsEmpty()
		s.Filtered = s.Filtered || stop.Is("refusal")
	case kind.Is("message_stop"):
		return StreamEnd
	case !kind.IsSet():
		s.read(root)
	}
	return StreamFrame
}

// Closing returns the closing event that a finished stream left out.
func (s *Stream) Closing() []byte {
	switch {
	case s.Dialect == Messages:
		return streamEvent("message_stop", `{"type":"message_stop"}`)
	case s.inArray:
		return []byte("]")
	case s.Dialect == Gemini:
		return nil
	}
	return streamEvent("", "[DONE]")
}

// Failure returns the event that ends a stream with an error of our own.
func (s *Stream) Failure(code, message string) []byte {
	body := string(ErrorBody(s.Dialect, 502, code, message))
	switch s.Dialect {
	case Chat:
		return streamEvent("", body)
	case Messages:
		return streamEvent("error", body)
	case Gemini:
		return s.geminiFailure([]byte(body))
	}
	// The specification's event is flat, the SDKs raise only for a nested error, and Codex reads only response.failed.
	nested, quoted := string(jsontree.Parse(body).Get("error").Raw()), jsontree.Quote(message)
	failed := jsonObject("id", jsontree.Quote(s.id), "object", `"response"`, "status", `"failed"`, "output", "[]",
		"error", jsonObject("code", `"server_error"`, "message", quoted))
	return bytes.Join([][]byte{
		streamEvent("error", jsonObject("type", `"error"`, "sequence_number", strconv.FormatInt(s.sequence+1, 10),
			"code", jsontree.Quote(code), "message", quoted, "param", "null", "error", nested)),
		streamEvent("response.failed", jsonObject("type", `"response.failed"`, "sequence_number", strconv.FormatInt(s.sequence+2, 10), "response", failed)),
	}, nil)
}
