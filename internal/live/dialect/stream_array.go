package dialect

import "bytes"

// Without alt=sse, Gemini streams one JSON array. An event is then an element with the punctuation before it, or the closing bracket.

// arrayScanner is how far an element has been searched for its end.
type arrayScanner struct {
	at, depth         int
	inString, escaped bool
}

func (s *arrayScanner) next(pending []byte) int {
	for s.at < len(pending) {
		c := pending[s.at]
		s.at++
		switch {
		case s.escaped:
			s.escaped = false
		case s.inString:
			s.escaped, s.inString = c == '\\', c != '"'
		case c == '"':
			s.inString = true
		case c == '{':
			s.depth++
		case c == '}' && s.depth > 1:
			s.depth--
		case c == '}', c == ']' && s.depth == 0:
			size := s.at
			*s = arrayScanner{}
			return size
		}
	}
	return 0
}

const jsonSpace = " \t\r\n"

func opensArray(stream []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(stream, jsonSpace), []byte("["))
}

func arrayElement(event []byte) []byte { return bytes.TrimLeft(event, "[,"+jsonSpace) }

func (s *Stream) readElement(event []byte) StreamKind {
	element := arrayElement(event)
	if string(element) == "]" {
		if s.Finished() {
			return StreamEnd
		}
		return StreamGarbage
	}
	kind := s.readData(nil, element)
	s.inArray = s.inArray || (opensArray(event) && kind != StreamGarbage)
	return kind
}

// geminiFailure is not a server-sent event, since Google's clients take any such event for a part of the reply.
func (s *Stream) geminiFailure(body []byte) []byte {
	if s.inArray {
		return append(append([]byte(",\n"), body...), ']')
	}
	return append(body, "\n\n"...)
}
