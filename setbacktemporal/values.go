package setbacktemporal

import (
	"encoding/json"
	"errors"
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
)

// Arguments, results and errors, between Temporal's forms and the engine's.

// inputOf gives the contract's conditions one object: the only argument if it is one, else {"values": [...]}.
func inputOf(args []any) (input any, sole bool) {
	if len(args) == 1 {
		if encoded, err := json.Marshal(args[0]); err == nil && encoded[0] == '{' {
			return json.RawMessage(encoded), true
		}
	}
	return map[string]any{"values": args}, false
}

// stored is a result that is not plain JSON, as the ledger holds it.
type stored struct {
	Payload *payload `json:"temporal_payload,omitempty"`
	// Pending marks an activity that left its completion to somebody else.
	Pending bool `json:"temporal_pending,omitempty"`
}

type payload struct {
	Metadata map[string][]byte `json:"metadata"`
	Data     []byte            `json:"data"`
}

func outcomeOf(result any, err error, c *contract.Contract, policy *temporal.RetryPolicy) (o engine.Outcome) {
	switch {
	case errors.Is(err, activity.ErrResultPending):
		o.Value = stored{Pending: true}
	case err != nil:
		o = failureOf(err, c, policy)
	case result == nil:
		o.Output = "null"
	default:
		o.Value = result
		p, err := converter.GetDefaultDataConverter().ToPayload(result)
		if err == nil && string(p.GetMetadata()[converter.MetadataEncoding]) != converter.MetadataEncodingJSON {
			encoded, _ := json.Marshal(stored{Payload: &payload{p.GetMetadata(), p.GetData()}})
			o.Replay = string(encoded)
		}
	}
	return o
}

func failureOf(err error, c *contract.Contract, policy *temporal.RetryPolicy) (o engine.Outcome) {
	if fault, found := errors.AsType[*setback.Fault](err); found {
		o = engine.Outcome{Class: fault.Class, Effect: fault.Effect, HTTPStatus: fault.HTTPStatus, RetryAfter: fault.RetryAfter}
	}
	engine.DescribeError(err, &o)
	if application, found := errors.AsType[*temporal.ApplicationError](err); found {
		if class, _ := failure.ParseClass(application.Type()); c.Knows(class) {
			o.Class = class
		}
		o.RetryAfter = max(o.RetryAfter, application.NextRetryDelay())
		o.NoRetry = application.NonRetryable()
	}
	// Temporal will see the class as the error's type, so the policy's own list is applied here.
	kind := temporal.GetDefaultFailureConverter().ErrorToFailure(err).GetApplicationFailureInfo().GetType()
	if policy != nil && slices.Contains(policy.NonRetryableErrorTypes, kind) {
		o.NoRetry = true
	}
	return o
}

// replayOf returns a stored result as an activity would. One that was lost is nil.
func replayOf(text string) (any, error) {
	var s stored
	// Any other result leaves s empty.
	_ = json.Unmarshal([]byte(text), &s)
	switch {
	case s.Pending:
		const message = "an earlier attempt has handed this write over for completion, so it is not sent again"
		return nil, temporal.NewNonRetryableApplicationError(message, string(failure.Conflict), nil)
	case s.Payload != nil:
		return converter.NewRawValue(&commonpb.Payload{Metadata: s.Payload.Metadata, Data: s.Payload.Data}), nil
	case text == "null" || !json.Valid([]byte(text)):
		return nil, nil
	}
	return json.RawMessage(text), nil
}
