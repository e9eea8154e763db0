package failure

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ErrWaiting matches, with errors.Is, a step that is held for a person. Such a step has not failed.
var ErrWaiting = errors.New("waiting for a person")

// Error is why a live step stopped. It unwraps to what the step's own function returned.
type Error struct {
	Run  string `json:"run_id"`
	Step string `json:"step,omitempty"`
	// Tool is the tool or the model that the step names.
	Tool   string `json:"tool"`
	Class  Class  `json:"error_class"`
	Record Record `json:"record"`
	// Message is what the tool said, with secrets masked.
	Message string `json:"message,omitempty"`
	// Reason is why recovery ended, and Lifts what would let the step go on.
	Reason string `json:"reason"`
	Lifts  string `json:"lifts"`
	// Waiting means that the step is held for a person.
	Waiting bool `json:"waiting"`
	// Refused means that nothing was sent this time.
	Refused  bool `json:"refused"`
	Attempts int  `json:"attempts"`
	// AttemptsLeft remain to a caller who tries again. It is -1 if the contract sets no limit.
	AttemptsLeft int `json:"attempts_left"`
	// Replan means that the caller may carry on without the tool, provided that it says so.
	Replan bool `json:"replan,omitempty"`
	// RetryAfter is when the dependency may be back, or the refusal lapses. It is 0 if that is not known.
	RetryAfter time.Duration `json:"-"`
	// Answer is what a person said to the tool's question, if the tool has asked it again since.
	Answer string `json:"answer,omitempty"`
	// Escalation is the id of the inbox entry, or "".
	Escalation string `json:"escalation_id,omitempty"`
	Cause      error  `json:"-"`
}

func (e *Error) Error() string {
	state := "failed"
	if e.Waiting {
		state = "is waiting"
	} else if e.Refused {
		state = "was not sent"
	}
	what := fmt.Sprintf("%s %s (%s)", e.Tool, state, e.Class)
	if e.Message != "" {
		what += ": " + strings.TrimSuffix(e.Message, ".")
	}
	return strings.TrimSpace(what + ". " + e.Reason + " " + e.Lifts)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// Is matches ErrWaiting.
func (e *Error) Is(target error) bool { return target == ErrWaiting && e.Waiting }

// Diagnosis tells a model what the failure is, whether the action took effect, and what it may do next.
// It leaves out Message, so that it can follow the tool's own words.
func (e *Error) Diagnosis() string {
	lines := []string{fmt.Sprintf("[setback] error_class: %s; effect: %s; retry: %s; next: %s", e.Class, e.Record.Effect, e.Record.Retry, e.Record.Next)}
	if e.AttemptsLeft >= 0 && !e.Waiting {
		lines[0] += fmt.Sprintf("; attempts left: %d", e.AttemptsLeft)
	}
	if e.Refused {
		lines = append(lines, "This call was not sent.")
	}
	lines = append(lines, e.Reason)
	if e.Answer != "" {
		lines = append(lines, "The answer: "+strconv.Quote(e.Answer))
	}
	lines = append(lines, e.Lifts)
	if e.Waiting {
		lines = append(lines, "Tell the user that this step is waiting. Do not report it as done or as failed.")
	}
	return strings.Join(lines, "\n")
}

// Degradation is one way in which a result is not the one that was asked for.
type Degradation struct {
	Decision Decision `json:"decision"`
	// Detail is the tool or the model that stood in, or the change that was made.
	Detail string `json:"detail"`
}
