package relay

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/strategy"
)

// exchange is one model request, from its arrival to its reply.
type exchange struct {
	relay   *Relay
	request *http.Request
	call    Call
	dialect dialect.Dialect

	// received is the body as it came, and decoded what that decompressed to, if it was compressed.
	received sharedBuffer
	decoded  buffer
	head     dialect.Head
	// name is the model that was asked for.
	name   string
	writes bool

	step engine.StepSpec
	// rewriter is made only when a request has to be changed or its reply checked.
	rewriter *strategy.Step
	report   Report
	live     *live

	// latest is the reply to the latest attempt, or nil. invalid means that it was whole, but did not validate.
	latest  *reply
	invalid bool
	// original is the last failing reply to the request as the caller sent it.
	original *reply
	// originalInvalid is invalid, for original.
	originalInvalid bool

	watch engine.Watch
	// passed is what the caller has had of a live stream, if its answer is to be recorded.
	passed []byte
}

// release lets go of the request, which an open stream must not keep in memory.
func (x *exchange) release() {
	x.received.free()
	x.decoded.free()
	x.original.discard()
	x.rewriter, x.original = nil, nil
}

func (x *exchange) plan() *strategy.Plan { return cmp.Or(x.call.Plan, x.relay.plan) }

// standIns lists where else the request may go.
func (x *exchange) standIns() []string {
	if x.head.Bound {
		return nil
	}
	return x.relay.standIns[x.dialect]
}

func (x *exchange) describe() engine.StepSpec {
	x.writes = x.head.Stores || slices.ContainsFunc(x.head.Hosted, func(tool string) bool { return !x.relay.contract.HostedToolReads(tool) })
	call := engine.StepSpec{
		ID: x.call.ID, Tool: x.name, Model: true, Effect: trace.Read, Tools: x.standIns(), Changes: x.plan().Changes(),
		Dependency: x.breaker, CallerRetries: x.relay.callerRetries,
	}
	essence := x.body()
	if x.head.Varies {
		essence = dialect.Essence(essence)
	}
	if x.writes {
		// To the engine, a model's call is always a read.
		call.Model, call.Hosted = false, true
		call.Hash = strategy.Hash(essence)
	} else {
		// Nothing is withheld on the strength of a read's hash, so it can be a fast one.
		call.Hash = strconv.FormatUint(xxhash.Sum64(essence), 16)
	}
	if x.head.Bound || x.call.Plan != nil {
		call.Changes = slices.DeleteFunc(slices.Clone(call.Changes), func(d failure.Decision) bool {
			if d == failure.EscalateModel {
				return x.head.Bound
			}
			return !slices.Contains(x.relay.policy.Strategies, d)
		})
	}
	return call
}

// run drives the step to its end.
func (x *exchange) run(ctx context.Context) (*http.Response, error) {
	defer x.release()
	var next engine.Next
	x.step = x.describe()
	if x.call.Run == nil {
		entry := x.enterOwnRun(ctx)
		defer x.leaveOwnRun(ctx, entry, &next)
	}
	x.report = Report{Run: x.call.Run.ID(), Model: x.name}
	if held := x.call.held; held != nil {
		x.report.Attempts, x.report.SentBack = held.attempts, held.reason
	}
	next = x.call.Run.Step(ctx, x.step).Drive(ctx, engine.Driver{Send: x.send, Change: x.change, Solve: x.solve})
	if next.Action == engine.Stop {
		x.report.Failure = next.Failure
		if ctx.Err() != nil {
			x.latest.discard()
			if x.writes {
				return nil, fmt.Errorf("%w: %w", context.Cause(ctx), next.Failure)
			}
			return nil, context.Cause(ctx)
		}
	}
	chosen := x.finalReply(&next)
	if next.Action == engine.Stop {
		x.adviseCaller(next.Failure, chosen.status)
	}
	if barred := x.checkAnswer(ctx, chosen); barred != nil {
		chosen.discard()
		return x.sendBack(ctx, barred)
	}
	return chosen.response(x.request, &x.report), nil
}

func (x *exchange) send(ctx context.Context, next *engine.Next) engine.Outcome {
	x.latest.discard()
	x.latest, x.invalid = nil, false
	x.report.Attempts++
	if next.Tool != x.report.Model {
		x.report.Model = next.Tool
		x.degrade(cmp.Or(next.Decision, failure.Fallback), next.Tool)
	}
	got, out := x.try(ctx, next.Tool, x.bodyFor(next.Tool), x.head.Streams)
	x.latest = got
	if x.reachedCaller() {
		return out
	}
	out = x.review(ctx, out)
	if out.Failed && got != nil && x.report.Degraded == nil {
		x.original.discard()
		x.original, x.originalInvalid = got, x.invalid
		x.latest = nil
	}
	return out
}

func (x *exchange) degrade(d failure.Decision, detail string) {
	if entry := (failure.Degradation{Decision: d, Detail: detail}); !slices.Contains(x.report.Degraded, entry) {
		x.report.Degraded = append(x.report.Degraded, entry)
	}
}

// bodyFor returns the request for a model or an upstream, or nil if that is the caller's own bytes.
func (x *exchange) bodyFor(name string) []byte {
	model := x.modelAt(name)
	switch {
	case name == x.name && x.report.Degraded == nil && x.relay.upstreams[name] == nil:
		return nil
	case x.rewriter != nil && model == name:
		return x.rewriter.Body(name)
	case x.rewriter != nil:
		return dialect.WithModel(x.dialect, x.rewriter.Body(name), model)
	}
	return dialect.WithModel(x.dialect, x.body(), model)
}
