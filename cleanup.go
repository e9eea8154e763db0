package setback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/live/engine"
)

// Tool is any Step.
type Tool interface {
	name() string
	undo(context.Context, *Run, *approvedUndo) error
}

type approvedUndo engine.Undo

// CleanUp makes each undo that a person has approved and that one of the tools can make, as a guarded write.
// Call it before you resume a run, and from time to time. It counts those that were made, and returns why any other was not.
func (g *Guard) CleanUp(ctx context.Context, tools ...Tool) (made int, _ error) {
	if err := g.engine().Err(); err != nil {
		return 0, err
	}
	undos, err := g.engine().Undos(ctx, "")
	problems := []error{err}
	for _, undo := range undos {
		at := slices.IndexFunc(tools, func(tool Tool) bool { return tool.name() == undo.Step.Tool })
		if at < 0 {
			continue
		}
		run := (*Run)(g.engine().Run(ctx, undo.Run))
		err := tools[at].undo(ctx, run, (*approvedUndo)(&undo))
		run.Finish(ctx, err)
		if err == nil {
			made++
		}
		problems = append(problems, err)
	}
	return made, errors.Join(problems...)
}

func (step Step[In, Out]) name() string { return step.Tool }

func (step Step[In, Out]) undo(ctx context.Context, run *Run, undo *approvedUndo) error {
	if step.Call == nil {
		return errIncompleteStep
	}
	c := &typedCall[In, Out]{step: step}
	c.step.AcceptLost = true
	// An argument that the type has no place for would be approved, and then not sent.
	decoder := json.NewDecoder(strings.NewReader(undo.Step.Arguments))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	if err := decoder.Decode(&c.in); err != nil {
		return fmt.Errorf("setback: the contract's undo calls %s with arguments that do not fit: %w", step.Tool, err)
	}
	_, err := c.drive(ctx, run, &undo.Step)
	return err
}
