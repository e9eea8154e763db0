package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/testing/wire"
)

// The surfaces whose tools are Go functions.

// awaitReply is a request as a function sees it: a late reply is its timeout.
func (p *process) awaitReply(tool string, encoded []byte) fate {
	f := p.request(tool, encoded)
	if f.Late {
		time.Sleep(timeout)
	}
	return f
}

func (p *process) function(tool string, args any) (json.RawMessage, error) {
	f := p.awaitReply(tool, must(json.Marshal(args)))
	if f.Late {
		return nil, context.DeadlineExceeded
	}
	return returnedFor(f)
}

func (p *process) verify(_ context.Context, q setback.Query) (any, error) {
	return p.function(q.Tool, q.Arguments)
}

func returnedFor(f fate) (json.RawMessage, error) {
	switch {
	case f.Reply == success:
		return json.RawMessage(f.Text), nil
	case f.Reply == dropped:
		return nil, io.ErrUnexpectedEOF
	case f.Reply == unreachable:
		return nil, &setback.Fault{Effect: failure.EffectNotOccurred, Err: errConnectionRefused}
	case f.Reply == declaredRefusal:
		return nil, &setback.Fault{Class: failure.RateLimited}
	case f.Status != 0:
		return nil, &setback.Fault{HTTPStatus: f.Status, Err: errors.New(f.Text)}
	}
	return nil, errors.New(f.Text)
}

func driveWithoutSetback(p *process) {
	p.task(func(c call) wire.Answer {
		result, err := p.function(c.tool, c.arguments)
		return wire.Answer{Done: err == nil, Text: string(result)}
	})
}

func driveLibrary(p *process) {
	guard := p.libraryGuard()
	defer guard.Close()
	run := must(guard.Run(context.Background(), p.runID))
	defer run.Finish(p.ctx, nil)
	type function = setback.Func[arguments, json.RawMessage]
	as := func(tool string) function {
		return func(_ context.Context, in arguments, _ *setback.Attempt) (json.RawMessage, error) {
			return p.function(tool, in)
		}
	}
	p.task(func(c call) wire.Answer {
		step := setback.Step[arguments, json.RawMessage]{Tool: c.tool, Call: as(c.tool), Verify: p.verify, Fallbacks: map[string]function{fallback: as(fallback)}, AcceptLost: true}
		result, err := setback.Do(p.ctx, run, c.step, step, c.arguments)
		stopped, _ := errors.AsType[*failure.Error](err)
		return wire.Answer{Done: err == nil, Failure: stopped, Text: fmt.Sprint(string(result.Value), err)}
	})
}

// driveEngine calls it as each kind of surface does, and hands it the replies that come late.
func driveEngine(p *process) {
	guard := p.engineGuard()
	defer guard.Close()
	options := engine.RunOptions{ID: p.runID}
	if p.agent {
		options = engine.RunOptions{ID: fmt.Sprint("session-", p.number), Scope: store.ServerScope(p.runID, "")}
	}
	run := guard.Run(p.ctx, options)
	defer run.Finish(p.ctx, engine.Ending{})
	p.task(func(c call) wire.Answer {
		step := run.Step(p.ctx, engine.StepSpec{
			ID: c.step, Tool: c.tool, Arguments: string(c.encoded()), Tools: []string{fallback, statusCheck},
			ByModel: p.agent, Undelivered: p.agent, Remote: p.remote, ByFunction: p.byFunction,
		})
		var latest engine.Outcome
		next := step.Drive(p.ctx, engine.Driver{Send: func(_ context.Context, next *engine.Next) engine.Outcome {
			f := p.awaitReply(next.Tool, []byte(cmp.Or(next.Arguments, string(c.encoded()))))
			latest = outcomeOf(returnedFor(f))
			if late := latest; f.Late {
				time.AfterFunc(slowWork-timeout, func() { step.Late(p.ctx, late) })
				return outcomeOf(nil, context.DeadlineExceeded)
			}
			return latest
		}})
		if next.Action == engine.Stop {
			return wire.Answer{Failure: next.Failure}
		}
		// A result has been delivered once the caller has gone on.
		time.AfterFunc(time.Millisecond, step.Delivered)
		if next.Replayed {
			return wire.Answer{Done: true, Text: next.Result}
		}
		return wire.Answer{Done: true, Text: latest.Output}
	})
}

func outcomeOf(result json.RawMessage, err error) (o engine.Outcome) {
	if err == nil {
		return engine.Outcome{Output: string(result)}
	}
	if fault, found := errors.AsType[*setback.Fault](err); found {
		o.Class, o.Effect, o.HTTPStatus = fault.Class, fault.Effect, fault.HTTPStatus
	}
	engine.DescribeError(err, &o)
	return o
}
