package engine

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
)

// Driver carries out the engine's instructions. The contexts that it is given nest further steps in this one.
type Driver struct {
	// Send makes an attempt or a status check.
	Send func(context.Context, *Next) Outcome
	// Change revises the request as Next.Decision says, or reports that it cannot. For EscalateModel, Next.Tool is the model.
	Change func(context.Context, *Next) (Revision, bool)
	// Solve does the task in parts, as steps nested in this one, or reports that it cannot.
	Solve func(context.Context, *Next) (Outcome, bool)
	// Pausing, if set, is told of each wait before it begins.
	Pausing func(*Next)
}

// Drive runs the step to its end, and returns Done or Stop. If Send panics, the attempt
// is recorded with an unknown effect and the panic goes on.
func (s *Step) Drive(ctx context.Context, d Driver) Next {
	if tracer := s.run.guard.tracer; tracer != nil {
		return s.driveTraced(ctx, d, tracer)
	}
	return s.drive(ctx, &d)
}

func (s *Step) drive(ctx context.Context, d *Driver) Next {
	inner, next := s.Context(ctx), s.Begin(ctx)
	for {
		switch next.Action {
		case Send, Check:
			next = s.End(ctx, s.perform(inner, d, &next))
		case Pause:
			if d.Pausing != nil {
				d.Pausing(&next)
			}
			// Begin finds that the context has ended.
			_ = s.run.guard.clock.Sleep(ctx, next.Delay)
			next = s.Begin(ctx)
		case Change:
			next = s.revise(ctx, inner, d, &next)
		default:
			return next
		}
	}
}

func (s *Step) perform(ctx context.Context, d *Driver, next *Next) Outcome {
	returned := false
	defer func() {
		if !returned {
			stopped, cancel := context.WithCancel(ctx)
			cancel()
			s.End(stopped, Outcome{Failed: true, Final: true, Class: failure.ExecutionError, Effect: failure.EffectUnknown, Error: "the step's function panicked"})
		}
	}()
	o := d.Send(ctx, next)
	returned = true
	return o
}

func (s *Step) revise(ctx, inner context.Context, d *Driver, next *Next) Next {
	if next.Decision == failure.DecomposeTask && d.Solve != nil {
		if o, solved := d.Solve(inner, next); solved {
			return s.Solved(ctx, o)
		}
	} else if next.Decision != failure.DecomposeTask && d.Change != nil {
		if revision, changed := d.Change(inner, next); changed {
			return s.Changed(ctx, revision)
		}
	}
	return s.Declined(ctx)
}

// driveTraced gives the step a span, and each attempt one under it that follows the GenAI conventions.
func (s *Step) driveTraced(ctx context.Context, d Driver, tracer oteltrace.Tracer) Next {
	run := redact.Secrets(s.run.header.ID)
	ctx, span := tracer.Start(ctx, "step "+redact.Secrets(s.call.Tool), oteltrace.WithAttributes(
		attribute.String("setback.run.id", run), attribute.String("setback.step.id", redact.Secrets(s.call.ID)),
	))
	defer span.End()
	send := d.Send
	d.Send = func(ctx context.Context, next *Next) Outcome {
		operation, subject := "execute_tool", "gen_ai.tool.name"
		if s.call.Model {
			operation, subject = "chat", "gen_ai.request.model"
		}
		tool := redact.Secrets(next.Tool)
		ctx, attempt := tracer.Start(ctx, operation+" "+tool, oteltrace.WithAttributes(
			attribute.String("gen_ai.operation.name", operation), attribute.String(subject, tool),
			attribute.String("gen_ai.conversation.id", run), attribute.Int("setback.attempt", next.Attempt),
		))
		if next.Decision != "" {
			attempt.SetAttributes(attribute.String("setback.decision", string(next.Decision)))
		}
		// End classifies the outcome, and closes the span.
		s.span = attempt
		return send(ctx, next)
	}
	next := s.drive(ctx, &d)
	span.SetAttributes(attribute.Int("setback.attempts", next.Attempt), attribute.Bool("setback.replayed", next.Replayed), attribute.Bool("setback.degraded", len(next.Degraded) > 0))
	if f := next.Failure; f != nil {
		span.SetAttributes(
			attribute.String("setback.location", string(f.Record.Location)), attribute.String("setback.effect", string(f.Record.Effect)),
			attribute.String("setback.retry", string(f.Record.Retry)), attribute.String("setback.next", string(f.Record.Next)),
		)
		if !f.Waiting {
			span.SetAttributes(attribute.String("error.type", string(f.Class)))
			span.SetStatus(codes.Error, redact.Secrets(f.Reason))
		}
	}
	return next
}

// endSpan closes the span of an attempt.
func (s *Step) endSpan(o *Outcome, class failure.Class, message string) {
	span := s.span
	if s.span = nil; span == nil {
		return
	}
	if o.Tokens != nil {
		span.SetAttributes(attribute.Int64("gen_ai.usage.input_tokens", o.Tokens.Input), attribute.Int64("gen_ai.usage.output_tokens", o.Tokens.Output))
	}
	if class != "" {
		span.SetAttributes(attribute.String("error.type", string(class)), attribute.String("setback.effect", string(o.Effect)))
		span.SetStatus(codes.Error, masked(message))
	}
	span.End()
}
