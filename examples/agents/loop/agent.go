package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"

	"github.com/setback-dev/setback"
)

// tool is what the model is told of a tool, and the step that runs it.
type tool struct {
	description string
	schema      shared.FunctionParameters
	step        setback.Step[json.RawMessage, json.RawMessage]
}

type agent struct {
	client openai.Client
	model  string
	tools  []tool
	out    io.Writer
}

const maxTurns = 12

func (a *agent) solve(ctx context.Context, run *setback.Run, task string) (string, error) {
	params := openai.ChatCompletionNewParams{Model: a.model, Messages: []openai.ChatCompletionMessageParamUnion{
		openai.SystemMessage("You work at a shop's support desk. Look an order up before you refund it."), openai.UserMessage(task),
	}}
	for _, t := range a.tools {
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
			Name: t.step.Tool, Description: openai.String(t.description), Parameters: t.schema,
		}))
	}
	for range maxTurns {
		// The transport retries, reduces context, and has the model redo a call that breaks its tool's schema.
		reply, err := a.client.Chat.Completions.New(setback.WithRun(ctx, run), params)
		if err != nil {
			return "", err
		}
		if len(reply.Choices) == 0 {
			return "", errors.New("the model's reply has no choices")
		}
		message := reply.Choices[0].Message
		if len(message.ToolCalls) == 0 {
			return message.Content, nil
		}
		params.Messages = append(params.Messages, message.ToParam())
		for _, call := range message.ToolCalls {
			params.Messages = append(params.Messages, openai.ToolMessage(a.call(ctx, run, call.Function.Name, call.Function.Arguments), call.ID))
		}
	}
	return "", fmt.Errorf("no answer after %d turns", maxTurns)
}

// call runs a tool, and returns what the model is to read.
func (a *agent) call(ctx context.Context, run *setback.Run, name, arguments string) string {
	at := slices.IndexFunc(a.tools, func(t tool) bool { return t.step.Tool == name })
	if at < 0 {
		return "Error: there is no such tool."
	}
	fmt.Fprintf(a.out, "%s %#q\n", name, arguments)
	step := a.tools[at].step
	step.ByModel, step.AcceptLost = true, true
	// The model draws a new id for every call, so the step goes by its tool and arguments.
	result, err := setback.Do(ctx, run, "", step, json.RawMessage(arguments))
	switch {
	case err != nil:
		fmt.Fprintln(a.out, "  handed back:", err)
		return setback.ToolResult(err)
	case result.Lost:
		fmt.Fprintln(a.out, "  done once, though its reply was lost")
		return "This has been done, though its confirmation was lost. " + string(result.Evidence)
	}
	return string(result.Value)
}
