package engine

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
)

// driveTraced gives the step a span, and each attempt one under it that follows the GenAI conventions.
func (s *Step) driveTraced(ctx context.Context, d Driver, tracer oteltrace.Tracer) Next {
	run := redact.Secrets(s.run.header.ID)
	ctx, span := tracer.Start(ctx, "step "+redact.Secrets(s.spec.Tool), oteltrace.WithAttributes(
		attribute.String("setback.run.id", run), attribute.String("setback.step.id", redact.Secrets(s.spec.ID)),
	))
	defer span.End()
	send := d.Send
	d.Send = func(ctx context.Context, next *Next) Outcome {
		operation, subject := "execute_tool", "gen_ai.tool.name"
		if s.spec.Model {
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

// takeSpan describes an attempt in its span, and returns that to be ended. It is nil if there is none.
func (s *Step) takeSpan(o *Outcome, class failure.Class, message string) oteltrace.Span {
	span := s.span
	if span == nil {
		return nil
	}
	s.span = nil
	if o.Tokens != nil {
		span.SetAttributes(attribute.Int64("gen_ai.usage.input_tokens", o.Tokens.Input), attribute.Int64("gen_ai.usage.output_tokens", o.Tokens.Output))
	}
	if class != "" {
		span.SetAttributes(attribute.String("error.type", string(class)), attribute.String("setback.effect", string(o.Effect)))
		span.SetStatus(codes.Error, masked(message))
	}
	return span
}
