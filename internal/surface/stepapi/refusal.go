package stepapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/steps"
	"github.com/setback-dev/setback/internal/live/store"
)

// refusal is a request that cannot be served. A step that stops is no refusal.
type refusal struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

func refuse(status int, code, format string, args ...any) *refusal {
	const longest = 400
	return &refusal{status, code, redact.Excerpt(fmt.Sprintf(format, args...), longest)}
}

func invalid(format string, args ...any) error {
	return refuse(http.StatusBadRequest, "invalid_request", format, args...)
}

// refusals gives the status and the code for each kind of the service's errors.
var refusals = map[steps.ErrorKind]refusal{
	steps.Invalid:         {status: http.StatusBadRequest, Code: "invalid_request"},
	steps.TooLarge:        {status: http.StatusRequestEntityTooLarge, Code: "too_large"},
	steps.OutOfTurn:       {status: http.StatusConflict, Code: "out_of_turn"},
	steps.RequestIDReused: {status: http.StatusConflict, Code: "request_id_reused"},
	steps.Forgotten:       {status: http.StatusNotFound, Code: "no_such_question"},
}

func refusalOf(err error) *refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	if wrong, ok := errors.AsType[*steps.Error](err); ok {
		kind := refusals[wrong.Kind]
		return refuse(kind.status, kind.Code, "%s", wrong.Message)
	}
	switch {
	case errors.Is(err, store.ErrNotYours):
		return refuse(http.StatusForbidden, "not_your_run", "the run was begun with another agent's token; choose another id")
	case errors.Is(err, engine.ErrBadTicket):
		return refuse(http.StatusBadRequest, "bad_cursor", "the cursor is not one that this ledger's server gave out")
	}
	return refuse(http.StatusServiceUnavailable, "ledger_unavailable", "the ledger cannot be used: %v", err)
}
