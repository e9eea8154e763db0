package server

import (
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

func writeJSON(w http.ResponseWriter, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(append(text, '\n'))
	return nil
}

// readJSON takes JSON only, which no form can send.
func readJSON(r *http.Request, value any) error {
	const largest = 1 << 20
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return problem.Unsupported("the Content-Type must be application/json")
	}
	body := &io.LimitedReader{R: r.Body, N: largest + 1}
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(value)
	if err == nil {
		if _, next := decoder.Token(); !errors.Is(next, io.EOF) {
			err = errors.New("more follows the object")
		}
	}
	var known *problem.Problem
	var mistyped *json.UnmarshalTypeError
	switch {
	case body.N == 0:
		return problem.TooLarge("the body is larger than 1 MiB")
	case err == nil || errors.As(err, &known):
		return err
	case errors.As(err, &mistyped):
		return problem.Invalid("%s cannot be a JSON %s", strings.TrimSpace("the body "+mistyped.Field), mistyped.Value)
	}
	return problem.Invalid("the body is not the JSON that this route takes: %s", redact.Excerpt(strings.TrimPrefix(err.Error(), "json: "), 200))
}
