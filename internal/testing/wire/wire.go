// Package wire speaks to the proxy and the step API as their users do, from the docs alone. Only tests import it.
package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/setback-dev/setback/failure"
)

// Object is a JSON object.
type Object = map[string]any

// Answer is how a call ended for its caller. The zero value is a call that got no answer.
type Answer struct {
	Done    bool
	Failure *failure.Error
	// Text is the result, or else whatever was said.
	Text string
}

// TookEffect reports whether the caller was told that its write is done, with or without the result.
func (a Answer) TookEffect() bool {
	resultLost := a.Failure != nil && a.Failure.Record.Effect == failure.EffectOccurred
	return a.Done || resultLost
}

// Endpoint is a proxy or a server, and the bearer token for it, if any.
type Endpoint struct {
	Transport  http.RoundTripper
	URL, Token string
}

// post returns the body of a 200 reply.
func (e Endpoint) post(ctx context.Context, path string, header http.Header, request Object) ([]byte, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header, r.Close = header, true
	header.Set("Content-Type", "application/json")
	if e.Token != "" {
		header.Set("Authorization", "Bearer "+e.Token)
	}
	response, err := (&http.Client{Transport: e.Transport}).Do(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("HTTP %d: %s", response.StatusCode, reply)
	}
	return reply, err
}
