package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
)

// Fault is something that goes wrong with a reply.
type Fault string

// These faults are an error status, with the provider's own body.
const (
	RateLimit    Fault = "rate_limit"    // 429
	QuotaSpent   Fault = "quota_spent"   // 429
	ServerError  Fault = "server_error"  // 500
	Unavailable  Fault = "unavailable"   // 503
	Overloaded   Fault = "overloaded"    // 529 in Messages, otherwise 503
	Forbidden    Fault = "forbidden"     // 403
	UnknownModel Fault = "unknown_model" // 404
	Overflow     Fault = "overflow"      // 400
	// PromptBlocked is a content filter's 400.
	PromptBlocked Fault = "prompt_blocked"
)

// These faults come with status 200, or with none.
const (
	// Reset closes the connection before any header, and Hang never answers.
	Reset Fault = "reset"
	Hang  Fault = "hang"
	// Cut closes the connection two thirds through the content. Short ends the body there, with valid framing.
	Cut   Fault = "cut"
	Short Fault = "short"
	// Stall goes silent half way.
	Stall Fault = "stall"
	// Garbage puts an event that is not JSON half way. Without streaming, the body is not JSON.
	Garbage Fault = "garbage"
	// NoDone leaves out the closing event of a complete Chat or Messages stream. NoDoneOpen also keeps the connection open.
	NoDone     Fault = "no_done"
	NoDoneOpen Fault = "no_done_open"
	// EarlyError reports an overload after only the preamble, and LateError half way. Without streaming, both do so under 200.
	EarlyError Fault = "early_error"
	LateError  Fault = "late_error"
	// Filtered ends the reply with the content filter's stop reason, and no content unless Text is set.
	Filtered Fault = "filtered"
)

type object = map[string]any

type apiError struct {
	status int
	// openAI and anthropic are the error's type in each one's words.
	openAI, anthropic string
	code, message     string
}

func invalid(format string, args ...any) *apiError {
	return &apiError{http.StatusBadRequest, "invalid_request_error", "invalid_request_error", "", fmt.Sprintf(format, args...)}
}

// badKey quotes the key, as some providers do.
func badKey(h http.Header) *apiError {
	return &apiError{http.StatusUnauthorized, "invalid_request_error", "authentication_error", "invalid_api_key", "Incorrect API key provided: " + keyIn(h) + "."}
}

func overflow(r *Request, limit int) *apiError {
	if r.Dialect == Messages {
		return invalid("prompt is too long: %d tokens > %d maximum", r.Tokens, limit)
	}
	e := invalid("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", limit, r.Tokens)
	e.code = "context_length_exceeded"
	return e
}

var overloaded = apiError{http.StatusServiceUnavailable, "server_error", "overloaded_error", "server_is_overloaded", "Overloaded"}

// refusal returns the error status that a reply is, or nil.
func (reply *Reply) refusal(r *Request) *apiError {
	switch {
	case reply.Status == 0:
		return reply.Fault.status(r)
	case reply.Status == http.StatusTooManyRequests:
		return RateLimit.status(r)
	case reply.Status >= http.StatusInternalServerError:
		return &apiError{reply.Status, "server_error", "api_error", "", cmp.Or(http.StatusText(reply.Status), "Server error")}
	}
	e := invalid("%s", http.StatusText(reply.Status))
	e.status = reply.Status
	return e
}

// status returns the error that a fault stands for, or nil.
func (f Fault) status(r *Request) *apiError {
	switch f {
	case RateLimit:
		return &apiError{http.StatusTooManyRequests, "requests", "rate_limit_error", "rate_limit_exceeded", "Rate limit reached for " + r.Model + " on requests per minute."}
	case QuotaSpent:
		return &apiError{http.StatusTooManyRequests, "insufficient_quota", "rate_limit_error", "insufficient_quota", "You have reached your spend limit. Check your plan and billing details."}
	case ServerError:
		return &apiError{http.StatusInternalServerError, "server_error", "api_error", "", "Internal server error"}
	case Unavailable:
		return &apiError{http.StatusServiceUnavailable, "server_error", "api_error", "", "Service unavailable"}
	case Overloaded:
		e := overloaded
		if r.Dialect == Messages {
			e.status = 529
		}
		return &e
	case Forbidden:
		return &apiError{http.StatusForbidden, "invalid_request_error", "permission_error", "", "Your API key does not have permission to use the specified resource."}
	case UnknownModel:
		return &apiError{http.StatusNotFound, "invalid_request_error", "not_found_error", "model_not_found", "The model `" + r.Model + "` does not exist."}
	case Overflow:
		return overflow(r, r.Tokens/2)
	case PromptBlocked:
		e := invalid("Output blocked by content filtering policy")
		e.code = "content_filter"
		return e
	}
	return nil
}

func (e *apiError) body(d Dialect) object {
	if d == Gemini {
		return geminiError(e)
	}
	if d == Messages {
		inner := object{"type": cmp.Or(e.anthropic, "api_error"), "message": e.message}
		if e.code == "insufficient_quota" {
			inner["details"] = object{"error_code": "enforced_spend_limit_reached"}
		}
		return object{"type": "error", "error": inner}
	}
	inner := object{"type": e.openAI, "message": e.message, "param": nil, "code": nil}
	if e.code != "" {
		inner["code"] = e.code
	}
	return object{"error": inner}
}

func (e *apiError) write(w http.ResponseWriter, d Dialect) { writeJSON(w, e.status, e.body(d)) }

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(v))
}

func encode(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic("scripted: a reply's tool arguments are not JSON, which Messages cannot carry: " + err.Error())
	}
	return text
}
