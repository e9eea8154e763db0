package steps

import "fmt"

// Error is a request that cannot be served. A step that stops is no error.
type Error struct {
	Kind    ErrorKind
	Message string
}

func (e *Error) Error() string { return e.Message }

// ErrorKind is what is wrong with a request.
type ErrorKind uint8

// The kinds of error.
const (
	// Invalid: a field is missing or malformed.
	Invalid ErrorKind = iota + 1
	// TooLarge: the run or the arguments are over a limit.
	TooLarge
	// OutOfTurn: the cursor is an old one, or its instruction asked for something else.
	OutOfTurn
	// RequestIDReused: the id has opened another call.
	RequestIDReused
	// Forgotten: the request is about a question to a model that this service does not hold.
	Forgotten
)

func refuse(kind ErrorKind, format string, args ...any) error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}
