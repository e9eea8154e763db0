// Package ingest receives spans over OTLP/HTTP, stores them, and audits each run once it has gone quiet.
package ingest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

// Options configures a Receiver.
type Options struct {
	Store    store.Spans
	Contract *contract.Contract
	// RunKey is the attribute that joins traces into a conversation.
	RunKey string
	// A run is audited once its roots have ended and it has had no spans for Quiet, or else after Idle.
	Quiet, Idle time.Duration
	Log         *slog.Logger
	OnStored    func(spans int)
	OnAudit     func(*audit.Run)
}

// Receiver is the OTLP endpoint and the audit behind it.
type Receiver struct {
	Options
	// decoding bounds the requests that are held in decoded form.
	decoding chan struct{}
}

// New returns a receiver.
func New(opts Options) *Receiver {
	return &Receiver{opts, make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
}

const (
	typeJSON     = "application/json"
	typeProtobuf = "application/x-protobuf"
	largestBody  = 64 << 20
	// An exporter gives up after ten seconds, so it is told to come back before that.
	longestQueue = 5 * time.Second
)

// Receive answers an export once its spans are in the ledger. If it returns an error, it has written nothing.
func (r *Receiver) Receive(w http.ResponseWriter, request *http.Request) error {
	kind, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
	if kind != typeJSON && kind != typeProtobuf {
		return problem.Unsupported("the Content-Type must be %s or %s", typeProtobuf, typeJSON)
	}
	encoding := strings.ToLower(request.Header.Get("Content-Encoding"))
	if encoding != "" && encoding != "identity" && encoding != "gzip" {
		return problem.Unsupported("the Content-Encoding must be gzip, or none")
	}
	body, err := readAll(request.Body, request.ContentLength)
	if err != nil {
		return err
	}
	select {
	case r.decoding <- struct{}{}:
	case <-time.After(longestQueue):
		return problem.Overloaded("spans are arriving faster than they can be stored")
	case <-request.Context().Done():
		return request.Context().Err()
	}
	rejected, err := r.save(request.Context(), body, kind == typeJSON, encoding == "gzip")
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", kind)
	_, _ = w.Write(response(kind == typeJSON, rejected))
	return nil
}

// save stores the spans of a body, and gives back the place in decoding that its caller has taken.
func (r *Receiver) save(ctx context.Context, body []byte, isJSON, zipped bool) (rejected int, err error) {
	defer func() { <-r.decoding }()
	if zipped {
		unzipped, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return 0, problem.Invalid("the body is not gzip: %v", err)
		}
		if body, err = readAll(unzipped, 4*int64(len(body))%largestBody); err != nil {
			return 0, err
		}
	}
	e, err := decode(body, isJSON, r.RunKey)
	if err != nil {
		return 0, err
	}
	if err := r.Store.AddSpans(ctx, e.batches, r.Quiet, r.Idle); err != nil {
		return 0, err
	}
	r.OnStored(e.accepted)
	return e.rejected(), nil
}

func readAll(in io.Reader, expected int64) ([]byte, error) {
	var body bytes.Buffer
	var err error
	if expected <= largestBody {
		body.Grow(int(min(max(expected, 0), 4<<20)) + bytes.MinRead)
		_, err = body.ReadFrom(io.LimitReader(in, largestBody+1))
	}
	_, worded := errors.AsType[*problem.Problem](err)
	switch {
	case expected > largestBody || body.Len() > largestBody:
		return nil, problem.TooLarge("the body is larger than 64 MiB once decompressed: send smaller batches")
	case err != nil && !worded:
		return nil, problem.Invalid("the body could not be read: %v", err)
	}
	return body.Bytes(), err
}

func response(isJSON bool, rejected int) []byte {
	const why = "a span needs a trace id of 16 bytes, not all zero"
	switch {
	case rejected == 0 && isJSON:
		return []byte("{}")
	case rejected == 0:
		return nil
	case isJSON:
		return fmt.Appendf(nil, `{"partialSuccess":{"rejectedSpans":"%d","errorMessage":%q}}`, rejected, why)
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), numberAndText(rejected, why))
}

// numberAndText is the protobuf of both a partial success and a status.
func numberAndText(number int, text string) []byte {
	out := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(number))
	return protowire.AppendString(protowire.AppendTag(out, 2, protowire.BytesType), strings.ToValidUTF8(text, "?"))
}

// Refuse answers with the google.rpc.Status that OTLP prescribes, in the request's encoding.
func Refuse(w http.ResponseWriter, request *http.Request, p *problem.Problem) {
	const invalidArgument, permissionDenied, resourceExhausted, unavailable, unauthenticated = 3, 7, 8, 14, 16
	code := invalidArgument
	switch p.Status {
	case http.StatusUnauthorized:
		code = unauthenticated
	case http.StatusForbidden:
		code = permissionDenied
	case http.StatusTooManyRequests:
		code = resourceExhausted
	case http.StatusServiceUnavailable:
		code = unavailable
	}
	kind, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
	body := numberAndText(code, p.Message)
	if kind != typeProtobuf {
		kind = typeJSON
		body, _ = json.Marshal(map[string]any{"code": code, "message": p.Message})
	}
	w.Header().Set("Content-Type", kind)
	w.WriteHeader(p.Status)
	_, _ = w.Write(body)
}
