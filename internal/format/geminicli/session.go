package geminicli

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// session holds messages until the file ends, since a later record may replace or rewind any.
type session struct {
	*source.Builder
	messages []message
	byID     map[string]int
}

type place struct {
	line int
	time time.Time
}

type message struct {
	place
	id, kind, text, model string
	// origin is 0 if the message cannot be recognised in a copy.
	origin source.Identity
	tokens *trace.Tokens
	calls  []call
}

type call struct {
	place
	id, tool, arguments string
	// result is nil until the call has run.
	result *trace.Result
}

func newSession(header jsontree.Value, path string) *session {
	s := &session{Builder: source.NewSession(name, header.Get("sessionId").Text()), byID: map[string]int{}}
	s.Run.Lineage.MayBeCopy, s.Run.Project = true, projectOf(header, path)
	// Only its folder names a subagent's parent.
	if folder := filepath.Base(filepath.Dir(path)); header.Get("kind").Is("subagent") && folder != "chats" && folder != "." {
		s.Run.Parent = folder
	}
	for m := range header.Get("messages").Items() {
		s.add(m)
	}
	return s
}

func (s *session) read(v jsontree.Value) (bool, error) {
	switch {
	case v.Has("$set"):
		s.setHistory(v.Get("$set", "messages"))
	case v.Has("id", "type"):
		if at, found := s.byID[v.Get("id").Text()]; found {
			s.messages[at] = s.decode(v)
		} else {
			s.add(v)
		}
	case v.Has("$rewindTo"):
		s.rewind(v.Get("$rewindTo").Text())
	case v.Has("$patch"):
		// It rewrites what the model is sent of earlier messages.
	default:
		return false, nil
	}
	if len(s.messages) > trace.MaxEvents {
		s.messages, s.byID = nil, map[string]int{}
		return true, source.ErrTooManyEvents
	}
	return true, nil
}

func (s *session) add(v jsontree.Value) {
	m := s.decode(v)
	s.byID[m.id] = len(s.messages)
	s.messages = append(s.messages, m)
}

// setHistory reads a new context for the model. After a compression it has a summary in place of
// the earlier messages, which still happened. So it can only add to them.
func (s *session) setHistory(messages jsontree.Value) {
	isFirst := len(s.messages) == 0
	for m := range messages.Items() {
		_, known := s.byID[m.Get("id").Text()]
		if !known && (isFirst || m.Any("tokens", "toolCalls").IsSet()) {
			s.add(m)
		}
	}
}

func (s *session) rewind(id string) {
	at, found := s.byID[id]
	if !found {
		return
	}
	for _, m := range s.messages[at:] {
		delete(s.byID, m.id)
	}
	s.messages = s.messages[:at]
}

func (s *session) placeOf(v jsontree.Value) place {
	s.At(v, v.Get("timestamp"))
	return place{s.Line, s.Time}
}

func (s *session) decode(v jsontree.Value) message {
	m := message{place: s.placeOf(v), id: v.Get("id").Text(), kind: strings.ToLower(v.Get("type").Str())}
	switch m.kind {
	case "user", "error":
		m.text = textOf(v.Get("content"))
	case "gemini":
		m.text, m.model = textOf(v.Get("content")), v.Get("model").Str()
		m.origin, _ = source.UUID(v.Get("id"))
		if t := v.Get("tokens"); t.Has("input") {
			m.tokens = &trace.Tokens{Input: t.Get("input").Count(), Output: t.Get("output").Count() + t.Get("thoughts").Count(), Cached: t.Get("cached").Count()}
		}
		for c := range v.Get("toolCalls").Items() {
			m.calls = append(m.calls, call{s.placeOf(c), c.Get("id").Str(), c.Get("name").Str(), trace.Arguments(c.Get("args")), s.result(c)})
		}
	case "info", "warning":
	default:
		s.Unknown("message", m.kind, v)
	}
	return m
}

// textOf leaves out thoughts, and the parts that repeat a call or its result.
func textOf(content jsontree.Value) string {
	var texts []string
	for part := range content.Items() {
		if text := part.Get("text").Or(part).Str(); text != "" && !part.Get("thought").True() {
			texts = append(texts, text)
		}
	}
	return content.Get("text").Or(content).Str() + strings.Join(texts, "\n")
}

func (s *session) result(c jsontree.Value) *trace.Result {
	response := c.Get("result").First().Get("functionResponse", "response")
	text := response.Any("error", "output").Text()
	switch status := strings.ToLower(c.Get("status").Str()); status {
	case "cancelled":
		return &trace.Result{Status: string(failure.UserRejected), Error: withoutContext(text)}
	case "error", "success":
		return new(Result(c.Get("name").Str(), text, status == "error"))
	case "awaiting_approval":
		return &trace.Result{Status: trace.Running}
	case "scheduled", "validating", "executing":
	default:
		s.Unread(source.OfType("result", status))
	}
	return nil
}

func (s *session) finish() *source.Builder {
	for i := range s.messages {
		m := &s.messages[i]
		s.Line, s.Time = m.line, m.time
		switch m.kind {
		case "user":
			s.User(withoutContext(m.text))
		case "error":
			if strings.HasPrefix(m.text, apiError) {
				s.GivesUp(s.Run.Labels["model"], m.text, 0)
			}
		case "gemini":
			s.reply(m)
		}
	}
	return s.Builder
}

func (s *session) reply(m *message) {
	if m.origin != 0 {
		s.Origin(m.origin)
	}
	s.Model(m.model, m.tokens)
	s.Say(m.text)
	for _, c := range m.calls {
		// One message can hold several replies; calls issued together finish together.
		const together = 500 * time.Millisecond
		if c.time.Sub(s.Time).Abs() > together {
			s.Reply()
		}
		s.Line, s.Time = c.line, c.time
		s.Call(c.id, c.tool, c.arguments)
		if c.result != nil {
			s.Answer(c.id, *c.result)
		}
	}
	s.Reply()
}
