package dialect

import (
	"cmp"
	"strconv"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// WholeToStream returns a stream that adds up to a whole reply, with one delta for each part of it.
func WholeToStream(d Dialect, body []byte) (stream []byte) {
	root, events := jsontree.Parse(string(body)), 0
	emit := func(name string, pairs ...string) {
		data := objectFrom(append([]string{"type", jsontree.Quote(name)}, pairs...)...)
		if d == Responses {
			data = data.with("sequence_number", strconv.Itoa(events))
		}
		stream = append(stream, streamEvent(name, jsontree.Parse(data.String()).JSON())...)
		events++
	}
	switch d {
	case Chat:
		return chatStream(root)
	case Gemini:
		return streamEvent("", root.JSON())
	case Responses:
		responseStream(root, emit)
	default:
		messageStream(root, emit)
	}
	return stream
}

func chatStream(root jsontree.Value) (stream []byte) {
	chunk := func(delta, finish, usage string) {
		data := objectOf(root).without("usage").with("object", `"chat.completion.chunk"`).
			with("choices", jsonArray(jsonObject("index", "0", "delta", delta, "finish_reason", finish)))
		stream = append(stream, streamEvent("", jsontree.Parse(append(data, objectFrom("usage", usage)...).String()).JSON())...)
	}
	choice := root.Get("choices").First()
	delta := objectOf(choice.Get("message"))
	var calls []string
	for call := range choice.Get("message", "tool_calls").Items() {
		calls = append(calls, objectOf(call).with("index", strconv.Itoa(len(calls))).String())
		delta = delta.with("tool_calls", jsonArray(calls...))
	}
	chunk(delta.String(), "null", "")
	chunk("{}", cmp.Or(quoteSet(choice.Get("finish_reason").Str()), `"stop"`), string(root.Get("usage").Raw()))
	return append(stream, streamEvent("", "[DONE]")...)
}

func responseStream(root jsontree.Value, emit func(string, ...string)) {
	emit("response.created", "response", objectOf(root).without("usage").with("status", `"in_progress"`).with("output", "[]").String())
	for i, raw := range elementsOf(root.Get("output")) {
		item := jsontree.Parse(raw)
		inItem := func(name string, pairs ...string) {
			emit("response."+name, append(pairs, "output_index", strconv.Itoa(i), "item_id", string(item.Get("id").Raw()))...)
		}
		switch opening := objectOf(item); {
		case item.Get("type").Is("function_call"):
			inItem("output_item.added", "item", opening.with("arguments", `""`).String())
			inItem("function_call_arguments.delta", "delta", string(item.Get("arguments").Raw()))
			inItem("function_call_arguments.done", "arguments", string(item.Get("arguments").Raw()))
		case item.Get("type").Is("message"):
			inItem("output_item.added", "item", opening.with("content", "[]").String())
			for j, raw := range elementsOf(item.Get("content")) {
				part, at := jsontree.Parse(raw), strconv.Itoa(j)
				if text := string(part.Get("text").Raw()); text != "" {
					inItem("content_part.added", "content_index", at, "part", objectOf(part).with("text", `""`).String())
					inItem("output_text.delta", "content_index", at, "delta", text)
					inItem("output_text.done", "content_index", at, "text", text)
				} else {
					inItem("content_part.added", "content_index", at, "part", raw)
				}
				inItem("content_part.done", "content_index", at, "part", raw)
			}
		default:
			inItem("output_item.added", "item", raw)
		}
		inItem("output_item.done", "item", raw)
	}
	closing := "response.completed"
	if root.Get("status").Is("incomplete") {
		closing = "response.incomplete"
	}
	emit(closing, "response", objectOf(root).String())
}

func messageStream(root jsontree.Value, emit func(string, ...string)) {
	emit("message_start", "message", objectOf(root).with("content", "[]").with("stop_reason", "null").String())
	for i, raw := range elementsOf(root.Get("content")) {
		block, at := jsontree.Parse(raw), strconv.Itoa(i)
		var delta string
		if isText(block) {
			raw = objectOf(block).with("text", `""`).String()
			delta = jsonObject("type", `"text_delta"`, "text", string(block.Get("text").Raw()))
		} else if block.Has("input") {
			raw = objectOf(block).with("input", "{}").String()
			delta = jsonObject("type", `"input_json_delta"`, "partial_json", jsontree.Quote(string(block.Get("input").Raw())))
		}
		emit("content_block_start", "index", at, "content_block", raw)
		if delta != "" {
			emit("content_block_delta", "index", at, "delta", delta)
		}
		emit("content_block_stop", "index", at)
	}
	stop := jsonObject("stop_reason", string(root.Get("stop_reason").Raw()), "stop_sequence", string(root.Get("stop_sequence").Raw()))
	emit("message_delta", "delta", stop, "usage", string(root.Get("usage").Raw()))
	emit("message_stop")
}
