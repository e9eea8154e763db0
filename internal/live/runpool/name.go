package runpool

import (
	"errors"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.opentelemetry.io/otel/trace"

	"github.com/setback-dev/setback/internal/live/engine"
)

// Where a run is named outright.
const (
	RunHeader   = "Setback-Run"
	RunVariable = "SETBACK_RUN"
)

// sessionHeaders are those of Claude Code, Codex and OpenCode.
var sessionHeaders = []string{"X-Claude-Code-Session-Id", "Session-Id", "Session_id", "X-Session-Id"}

// Name is the run that a request belongs to. Its ID is "" if nothing names one.
type Name struct {
	ID string
	// Inferred means that it is the id of a trace or, with OfSession, of an agent's session.
	Inferred, OfSession bool
}

// SessionName names no run if the id cannot be one's.
func SessionName(id string) Name {
	if id == "" || CheckID(id) != nil {
		return Name{}
	}
	return Name{ID: id, Inferred: true, OfSession: true}
}

// NameOf goes by the id that was given, or else by the trace context, or else by the agent's session.
// traceparent, if not "", takes the place of the header of that name. Only an id that was given can be an error.
func NameOf(given, traceparent string, h http.Header) (Name, error) {
	if given != "" {
		return Name{ID: given}, CheckID(given)
	}
	if traceparent == "" {
		traceparent = h.Get("Traceparent")
	}
	if _, rest, found := strings.Cut(traceparent, "-"); found {
		id, _, _ := strings.Cut(rest, "-")
		if _, err := trace.TraceIDFromHex(id); err == nil {
			return Name{ID: id, Inferred: true}, nil
		}
	}
	for _, header := range sessionHeaders {
		if name := SessionName(h.Get(header)); name.ID != "" {
			return name, nil
		}
	}
	return Name{}, nil
}

// CheckID says what is wrong with the id that a caller gives its run. "" names none.
func CheckID(id string) error {
	switch {
	case id == "":
		return nil
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl):
		return errors.New("a run's id must be UTF-8, without control characters")
	}
	return engine.CheckRunID(id)
}
