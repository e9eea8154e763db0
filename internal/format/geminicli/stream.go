package geminicli

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// stream reads the output of gemini -p -o stream-json.
type stream struct {
	*source.Builder
	// said gathers the pieces of the text that the agent is writing.
	said strings.Builder
}

func newStream(first jsontree.Value) *stream {
	s := &stream{Builder: source.NewSession(name, first.Get("session_id").Text())}
	s.Run.Lineage.Stream = true
	s.Run.Label("model", first.Get("model").Str())
	return s
}

func (s *stream) read(v jsontree.Value) (bool, error) {
	kind := v.Get("type")
	if !kind.IsSet() || !v.Has("timestamp") {
		return false, nil
	}
	if kind.Is("message") && v.Get("role").Is("assistant") {
		if s.said.Len() == 0 {
			s.At(v, v.Get("timestamp"))
		}
		s.said.WriteString(v.Get("content").Str())
		return true, nil
	}
	s.flush()
	s.At(v, v.Get("timestamp"))
	switch {
	case kind.Is("tool_use"):
		s.Call(v.Get("tool_id").Str(), v.Get("tool_name").Str(), trace.Arguments(v.Get("parameters")))
	case kind.Is("tool_result"):
		s.toolResult(v)
	case kind.Is("message"):
		s.User(withoutContext(v.Get("content").Str()))
	case kind.Is("result"):
		failed := !v.Get("status").Is("success")
		if message := v.Get("error", "message").Str(); strings.HasPrefix(message, apiError) {
			s.GivesUp(s.Run.Labels["model"], message, 0)
		}
		s.End(trace.Detail{CutOff: failed}).Tokens = source.Usage(v.Get("stats"))
	case kind.Is("error"):
		// It is only a warning. An error that ends the run is in the result.
		s.StopBlocked(v.Get("message").Str())
	case kind.Is("init"):
	default:
		s.Unknown("record", kind.Str(), v)
	}
	return true, s.Err()
}

func (s *stream) flush() {
	s.Say(s.said.String())
	s.said.Reset()
}

// toolResult reads the text that a person would be shown, which for a command has no exit code unless it printed nothing.
func (s *stream) toolResult(v jsontree.Value) {
	s.Reply()
	status, output := v.Get("status"), v.Get("output").Text()
	result := source.Flagged(false, output)
	if status.Is("error") {
		result = toolError(v.Get("error", "message").Or(v.Get("output")).Text())
	} else if !status.Is("success") {
		s.Unread(source.OfType("result", status.Text()))
		return
	}
	e := s.Answer(v.Get("tool_id").Str(), result)
	if e == nil {
		s.Unread(source.StrayResult)
		return
	}
	if e.Call.Name != shellTool || result.Status != trace.Success {
		return
	}
	if code, _, exited := source.NumberAfter(output, "Command exited with code: "); exited {
		s.Settle(e, source.Exited(code, ""))
	} else if r, found := unfinished(output); found {
		s.Settle(e, r)
	} else if output != "" {
		e.Call.Result.Status = ""
		s.Run.Gap("how its commands ended: the stream has no exit codes, and the session file does")
	}
}

func (s *stream) finish() *source.Builder {
	s.flush()
	return s.Builder
}
