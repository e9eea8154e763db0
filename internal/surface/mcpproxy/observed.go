package mcpproxy

import (
	"context"
	"time"

	"github.com/setback-dev/setback/internal/live/engine"
)

// observed is a step that is recorded and never steered.
type observed struct {
	run     *engine.Run
	call    engine.StepSpec
	started time.Time
}

func (o *observed) Begin(context.Context) engine.Next {
	o.started = time.Now()
	return engine.Next{Action: engine.Send, Tool: o.call.Tool, Attempt: 1}
}

func (o *observed) End(_ context.Context, outcome engine.Outcome) engine.Next {
	if !outcome.Void {
		o.run.Observe(o.call, o.started, outcome)
	}
	return engine.Next{Action: engine.Done, Tool: o.call.Tool}
}

func (*observed) Late(context.Context, engine.Outcome) {}
func (*observed) Delivered()                           {}

func (*observed) CallName() string { return "" }
