package stepapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"reflect"
	"strings"
	"unicode/utf8"
)

const maxBody = 64 << 20

func bodyTooLarge() error {
	return refuse(http.StatusRequestEntityTooLarge, "too_large", "the body is over the limit of %d MiB", maxBody>>20)
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); media != "application/json" {
		return nil, refuse(http.StatusUnsupportedMediaType, "wrong_content_type", "Content-Type must be application/json")
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, refuse(http.StatusUnsupportedMediaType, "wrong_content_type", "the body must not have a Content-Encoding")
	}
	if r.ContentLength > maxBody {
		return nil, bodyTooLarge()
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, bodyTooLarge()
	} else if err != nil {
		return nil, refuse(http.StatusRequestTimeout, "incomplete_body", "the body did not arrive whole: %v", err)
	}
	return body, nil
}

// decode refuses an unknown field, since a misspelt one would silently drop a safeguard.
func decode(body []byte, into any) error {
	malformed := func(format string, args ...any) error {
		return refuse(http.StatusBadRequest, "malformed_json", format, args...)
	}
	if !utf8.Valid(body) {
		return malformed("the body is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return malformed("the body is not JSON at byte %d: %v", syntax.Offset, syntax)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			wrong.Field = "the body"
		}
		return invalid("%s must be %s; got %s", wrong.Field, kindOf(wrong.Type), wrong.Value)
	}
	switch {
	case errors.Is(err, io.EOF):
		return malformed("the body is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return malformed("the body ends in the middle of its JSON")
	case err != nil:
		return invalid("%s", strings.TrimPrefix(err.Error(), "json: "))
	case len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0:
		return malformed("the body goes on after its JSON, at byte %d", decoder.InputOffset())
	}
	return nil
}

func kindOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a finite number"
	case reflect.Slice:
		return "an array"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "a whole number, 0 or more"
	}
}
