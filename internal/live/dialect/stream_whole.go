package dialect

import (
	"cmp"
	"iter"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// streamData yields the data of each event that is a JSON object.
func streamData(stream []byte) iter.Seq[jsontree.Value] {
	return func(yield func(jsontree.Value) bool) {
		splitter := StreamSplitter{InArray: opensArray(stream)}
		for rest := stream; len(rest) > 0; {
			n := cmp.Or(splitter.Next(rest), len(rest))
			data := arrayElement(rest[:n])
			if !splitter.InArray {
				_, data, _ = streamFields(rest[:n])
			}
			if v := jsontree.Parse(string(data)); v.Kind() == jsontree.Object && !yield(v) {
				return
			}
			rest = rest[n:]
		}
	}
}

// StreamToWhole returns the reply that a complete stream adds up to. Of several choices, it has the first.
func StreamToWhole(d Dialect, stream []byte) []byte {
	switch d {
	case Chat:
		return wholeChat(stream)
	case Messages:
		return wholeMessage(stream)
	case Gemini:
		return wholeGemini(stream)
	}
	var response object
	var items []string
	for v := range streamData(stream) {
		if v.Has("response") {
			response = objectOf(v.Get("response"))
		} else if v.Get("type").Is("response.output_item.done") {
			items = append(items, string(v.Get("item").Raw()))
		}
	}
	if response.get("output").IsEmpty() {
		response = response.with("output", jsonArray(items...))
	}
	return response.bytes()
}

// streamPart is a tool call or a content block, put together from its deltas.
type streamPart struct {
	start object
	texts map[string]*strings.Builder
}

func (p *streamPart) add(field string, delta jsontree.Value) {
	if delta.Kind() != jsontree.String {
		return
	}
	if p.texts == nil {
		p.texts = map[string]*strings.Builder{}
	}
	if p.texts[field] == nil {
		p.texts[field] = &strings.Builder{}
	}
	p.texts[field].WriteString(delta.Str())
}

func (p *streamPart) text(field string) string {
	if p.texts[field] == nil {
		return ""
	}
	return p.texts[field].String()
}

// streamParts keeps parts in order of arrival, whatever their indexes.
type streamParts struct {
	list    []*streamPart
	byIndex map[int64]*streamPart
}

func (p *streamParts) at(v jsontree.Value) *streamPart {
	index := v.Get("index").Count()
	if p.byIndex == nil {
		p.byIndex = map[int64]*streamPart{}
	}
	if p.byIndex[index] == nil {
		p.byIndex[index] = &streamPart{}
		p.list = append(p.list, p.byIndex[index])
	}
	return p.byIndex[index]
}

func wholeChat(stream []byte) []byte {
	var reply object
	var said streamPart
	var calls streamParts
	finish := "null"
	for v := range streamData(stream) {
		for _, field := range []string{"id", "created", "model", "usage"} {
			if !v.Get(field).IsEmpty() {
				reply = reply.with(field, string(v.Get(field).Raw()))
			}
		}
		for choice := range v.Get("choices").Items() {
			if choice.Get("index").Count() != 0 {
				continue
			}
			finish = cmp.Or(quoteSet(choice.Get("finish_reason").Str()), finish)
			said.add("content", choice.Get("delta", "content"))
			said.add("refusal", choice.Get("delta", "refusal"))
			for delta := range choice.Get("delta", "tool_calls").Items() {
				call := calls.at(delta)
				if call.text("id") == "" {
					call.add("id", delta.Get("id"))
				}
				if call.text("name") == "" {
					call.add("name", delta.Get("function", "name"))
				}
				call.add("arguments", delta.Get("function", "arguments"))
			}
		}
	}
	message := objectFrom("role", `"assistant"`, "content", cmp.Or(quoteSet(said.text("content")), "null"), "refusal", quoteSet(said.text("refusal")))
	var list []string
	for _, call := range calls.list {
		function := jsonObject("name", jsontree.Quote(call.text("name")), "arguments", jsontree.Quote(call.text("arguments")))
		list = append(list, jsonObject("id", jsontree.Quote(call.text("id")), "type", `"function"`, "function", function))
	}
	if list != nil {
		message = message.with("tool_calls", jsonArray(list...))
	}
	choice := jsonObject("index", "0", "message", message.String(), "finish_reason", finish)
	return reply.with("object", `"chat.completion"`).with("choices", jsonArray(choice)).bytes()
}

func wholeMessage(stream []byte) []byte {
	var reply, usage object
	var blocks streamParts
	for v := range streamData(stream) {
		switch v.Get("type").Str() {
		case "message_start":
			reply, usage = objectOf(v.Get("message")), objectOf(v.Get("message", "usage"))
		case "content_block_start":
			blocks.at(v).start = objectOf(v.Get("content_block"))
		case "content_block_delta":
			for field, delta := range v.Get("delta").Fields() {
				blocks.at(v).add(field, delta)
			}
		case "message_delta":
			reply, usage = reply.merged(v.Get("delta")), usage.merged(v.Get("usage"))
		}
	}
	var content []string
	for _, part := range blocks.list {
		block := part.start
		for _, field := range []string{"text", "thinking", "signature"} {
			if text := part.text(field); text != "" {
				block = block.with(field, jsontree.Quote(block.get(field).Str()+text))
			}
		}
		// Input that is not JSON stays a string, which no tool's schema accepts.
		if input := part.text("partial_json"); jsontree.Parse(input).Exists() {
			block = block.with("input", input)
		} else if input != "" {
			block = block.with("input", jsontree.Quote(input))
		}
		content = append(content, block.String())
	}
	return reply.with("content", jsonArray(content...)).with("usage", usage.String()).bytes()
}
