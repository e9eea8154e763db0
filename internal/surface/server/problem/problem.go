// Package problem is how the server refuses a request.
package problem

import (
	"fmt"
	"net/http"
)

// Problem is an error with a status, a code for programs and a message for people.
type Problem struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (p *Problem) Error() string { return p.Message }

// New returns a problem.
func New(status int, code, format string, args ...any) *Problem {
	return &Problem{status, code, fmt.Sprintf(format, args...)}
}

// Invalid is a request that is malformed.
func Invalid(format string, args ...any) *Problem {
	return New(http.StatusBadRequest, "invalid_request", format, args...)
}

// TooLarge is a request past a limit.
func TooLarge(format string, args ...any) *Problem {
	return New(http.StatusRequestEntityTooLarge, "too_large", format, args...)
}

// Unsupported is a body of the wrong type or encoding.
func Unsupported(format string, args ...any) *Problem {
	return New(http.StatusUnsupportedMediaType, "unsupported_media_type", format, args...)
}

// Overloaded is a request that may succeed in a moment.
func Overloaded(format string, args ...any) *Problem {
	return New(http.StatusTooManyRequests, "overloaded", format, args...)
}
