package dialect

import "bytes"

// StreamSplitter finds the ends of server-sent events. The zero value is ready.
type StreamSplitter struct {
	// InArray has it find the elements of a JSON array instead.
	InArray bool
	array   arrayScanner
	// line is where the unfinished line starts, and searched is how far it is known to run.
	line, searched int
}

// Next returns the length of the first event in pending, its blank line included, or 0 if that has
// not all arrived. After 0, the next call must pass the same bytes and more; each is then searched once.
func (s *StreamSplitter) Next(pending []byte) int {
	if s.InArray {
		return s.array.next(pending)
	}
	for {
		end, next := lineEnd(pending, s.searched)
		// A carriage return at the very end may be half of a line break.
		if next == 0 || (next == len(pending) && pending[next-1] == '\r') {
			s.searched = end
			return 0
		}
		if end == s.line {
			*s = StreamSplitter{}
			return next
		}
		s.line, s.searched = next, next
	}
}

// lineEnd returns where the line that runs through from ends, and where the next starts, or 0 if it has no end yet.
func lineEnd(text []byte, from int) (end, next int) {
	// Searching a window at a time keeps a stream of bare carriage returns linear.
	const window = 1024
	for ; from < len(text); from += window {
		part := text[from:min(from+window, len(text))]
		at := bytes.IndexByte(part, '\n')
		if at >= 0 {
			part = part[:at]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			end = from + cr
			if end+1 < len(text) && text[end+1] == '\n' {
				return end, end + 2
			}
			return end, end + 1
		}
		if at >= 0 {
			return from + at, from + at + 1
		}
	}
	return len(text), 0
}

// streamFields returns an event's name and data. stray means that it has a line that is no field and no comment.
func streamFields(event []byte) (name, data []byte, stray bool) {
	event = bytes.TrimPrefix(event, []byte("\xEF\xBB\xBF"))
	for len(event) > 0 {
		end, next := lineEnd(event, 0)
		field, value, colon := bytes.Cut(event[:end], []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			name = value
		case "data":
			if data == nil {
				data = value[:len(value):len(value)]
			} else {
				data = append(append(data, '\n'), value...)
			}
		case "", "id", "retry":
		default:
			// A reader ignores a field that it does not know.
			stray = stray || !colon || bytes.ContainsAny(field, `{[<" `)
		}
		event = event[max(end, next):]
	}
	return name, bytes.TrimSpace(data), stray
}

func streamEvent(name, data string) []byte {
	if name != "" {
		name = "event: " + name + "\n"
	}
	return []byte(name + "data: " + data + "\n\n")
}
