package mcpproxy

import (
	"bufio"
	"bytes"
	"io"
	"mime"
	"net/http"
	"strconv"
	"time"
)

const (
	typeJSON   = "application/json"
	typeEvents = "text/event-stream"
)

func mediaType(h http.Header) string {
	if value := h.Get("Content-Type"); value == typeJSON || value == typeEvents {
		return value
	}
	name, _, _ := mime.ParseMediaType(h.Get("Content-Type"))
	return name
}

// events reads server-sent events, and remembers what is needed to resume them.
type events struct {
	frame  frame
	lastID string
	retry  time.Duration
}

// read calls each for every message until it returns false. An event that the stream breaks off is dropped.
func (e *events) read(r io.Reader, each func(*message, error) bool) error {
	lines := &eventLines{in: bufio.NewReader(r)}
	id, isMessage := e.lastID, true
	e.frame = frame{limit: e.frame.limit, spills: e.frame.spills}
	for first := true; ; first = false {
		line := eventLine{data: &e.frame}
		if err := lines.next(&line); err != nil {
			return err
		}
		if first {
			line.name = bytes.TrimPrefix(line.name, []byte("\xef\xbb\xbf"))
		}
		switch value := string(bytes.TrimPrefix(line.value, []byte(" "))); string(line.name) {
		case "data":
			_, _ = e.frame.Write([]byte(" "))
		case "id":
			id = value
		case "event":
			isMessage = value == "message" || value == ""
		case "retry":
			if ms, err := strconv.ParseUint(value, 10, 31); err == nil {
				e.retry = time.Duration(ms) * time.Millisecond
			}
		case "":
			if line.inValue {
				continue
			}
			e.lastID = id
			if empty := e.frame.isEmpty(); empty || !isMessage {
				_, _ = e.frame.take()
			} else if !each(e.frame.take()) {
				return nil
			}
			isMessage = true
		}
	}
}

// eventLine is one field. Data goes straight to its frame, because it may be very long.
type eventLine struct {
	data        io.Writer
	name, value []byte
	inValue     bool
}

func (l *eventLine) add(piece []byte) {
	const longest = 4 << 10
	if !l.inValue {
		var name []byte
		name, piece, l.inValue = bytes.Cut(piece, []byte(":"))
		l.name = append(l.name, name[:min(len(name), longest-len(l.name))]...)
	}
	if l.inValue && bytes.Equal(bytes.TrimPrefix(l.name, []byte("\xef\xbb\xbf")), []byte("data")) {
		_, _ = l.data.Write(piece)
	} else {
		l.value = append(l.value, piece[:min(len(piece), longest-len(l.value))]...)
	}
}

// eventLines splits at CR, LF and CRLF without waiting for the byte after a CR.
type eventLines struct {
	in      *bufio.Reader
	afterCR bool
}

func (r *eventLines) next(line *eventLine) error {
	for {
		if _, err := r.in.Peek(1); err != nil {
			return err
		}
		piece, _ := r.in.Peek(r.in.Buffered())
		if skip := r.afterCR && piece[0] == '\n'; skip {
			r.afterCR = false
			_, _ = r.in.Discard(1)
			continue
		}
		end := bytes.IndexByte(piece, '\n')
		if end < 0 {
			end = len(piece)
		}
		if cr := bytes.IndexByte(piece[:end], '\r'); cr >= 0 {
			end = cr
		}
		line.add(piece[:end])
		ended := end < len(piece)
		r.afterCR = ended && piece[end] == '\r'
		_, _ = r.in.Discard(min(end+1, len(piece)))
		if ended {
			return nil
		}
	}
}
