package stepapi

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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

// decoding refuses an unknown field, since a misspelt one would silently drop a safeguard.
// A tool's values may hold anything, half a surrogate pair included.
var decoding = json.JoinOptions(json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true),
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// decode takes one pass over large arguments and results, where encoding/json takes two slower ones.
func decode(body []byte, into any) error {
	malformed := func(format string, args ...any) error {
		return refuse(http.StatusBadRequest, "malformed_json", format, args...)
	}
	if !utf8.Valid(body) {
		return malformed("the body is not UTF-8")
	}
	err := json.Unmarshal(body, into, decoding)
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	wrong, isWrong := errors.AsType[*json.SemanticError](err)
	switch {
	case len(bytes.TrimSpace(body)) == 0:
		return malformed("the body is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return malformed("the body ends in the middle of its JSON")
	case isSyntax && jsontext.Value(body[:syntax.ByteOffset]).IsValid(decoding):
		return malformed("the body goes on after its JSON, at byte %d", syntax.ByteOffset)
	case isSyntax:
		return malformed("the body is not JSON at byte %d: %v", syntax.ByteOffset+1, syntax.Err)
	case errors.Is(err, json.ErrUnknownName):
		return invalid("unknown field %q", wrong.JSONPointer.LastToken())
	case isWrong:
		field := cmp.Or(strings.Join(slices.Collect(wrong.JSONPointer.Tokens()), "."), "the body")
		return invalid("%s must be %s", field, kindOf(wrong.GoType))
	}
	return err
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
