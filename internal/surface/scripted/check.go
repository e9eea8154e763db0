package scripted

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
)

// check applies the providers' rules for a conversation.
func (p *Provider) check(r *Request) *apiError {
	var refusal *apiError
	switch r.Dialect {
	case Chat:
		refusal = checkChat(r.Messages)
	case Responses:
		refusal = checkResponses(r)
	case Messages:
		refusal = checkMessages(r.Messages)
		if refusal == nil {
			refusal = p.checkThinking(r)
		}
	}
	limit, own := p.ContextLimits[r.Model]
	if !own {
		limit = p.ContextLimit
	}
	switch {
	case refusal != nil:
		return refusal
	case p.RejectPrefill && r.Last().Role == "assistant":
		return invalid("This model does not support assistant message prefill. The conversation must end with a user message.")
	case limit > 0 && r.Tokens > limit:
		return overflow(r, limit)
	}
	return nil
}

func callIDs(m Message) (ids []string) {
	for _, call := range m.Calls {
		ids = append(ids, call.ID)
	}
	return ids
}

// answer takes a message's results off the open calls. It returns the id of a result that has no call, if there is one.
func answer(open *[]string, m Message) (orphan string, found bool) {
	for _, result := range m.Results {
		at := slices.Index(*open, result.CallID)
		if at < 0 {
			return result.CallID, true
		}
		*open = slices.Delete(*open, at, at+1)
	}
	return "", false
}

func checkChat(messages []Message) *apiError {
	var open []string
	for _, m := range messages {
		if _, found := answer(&open, m); found {
			return invalid("Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls'.")
		}
		if m.Role != "tool" {
			if len(open) > 0 {
				break
			}
			open = callIDs(m)
		}
	}
	if len(open) > 0 {
		return invalid("An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. "+
			"The following tool_call_ids did not have response messages: %s", strings.Join(open, ", "))
	}
	return nil
}

func checkResponses(r *Request) *apiError {
	var open []string
	for i, m := range r.Messages {
		if orphan, found := answer(&open, m); found && r.PreviousResponse == "" {
			return invalid("No tool call found for function call output with call_id %s.", orphan)
		}
		if m.reasoning != "" && (i+1 == len(r.Messages) || r.Messages[i+1].Role != "assistant") {
			return invalid("Item '%s' of type 'reasoning' was provided without its required following item.", m.reasoning)
		}
		open = append(open, callIDs(m)...)
	}
	if len(open) > 0 {
		return invalid("No tool output found for function call %s.", open[0])
	}
	return nil
}

func checkMessages(messages []Message) *apiError {
	var open []string
	unanswered := func(at int) *apiError {
		return invalid("messages.%d: `tool_use` ids were found without `tool_result` blocks immediately after: %s.", at, strings.Join(open, ", "))
	}
	for i, m := range messages {
		if len(open) > 0 && m.resultAfterText {
			return unanswered(i - 1)
		}
		if orphan, found := answer(&open, m); found {
			return invalid("messages.%d: unexpected `tool_use_id` found in `tool_result` blocks: %s.", i, orphan)
		}
		if len(open) > 0 {
			return unanswered(i - 1)
		}
		open = callIDs(m)
	}
	if len(open) > 0 {
		return unanswered(len(messages) - 1)
	}
	return nil
}

func (p *Provider) checkThinking(r *Request) *apiError {
	for i, m := range r.Messages {
		for _, b := range m.thinking {
			own, prefix, _ := strings.Cut(b.Signature, ".")
			if own != digest(b.Thinking) {
				return invalid("messages.%d: `thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.", i)
			}
			if p.BindThinking && !r.dropsUnboundThinking && prefix != digest(r.textBefore(i)) {
				return invalid("messages.%d: Invalid `signature` in `thinking` block. The block is bound to a different conversation.", i)
			}
		}
	}
	// The turn that is still open starts after the last message that is not a tool's result.
	opening := len(r.Messages)
	for opening >= 2 && len(r.Messages[opening-1].Results) > 0 {
		opening -= 2
	}
	if r.thinks && opening < len(r.Messages) && len(r.Messages[opening].thinking) == 0 {
		return invalid("messages.%d.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`.", opening)
	}
	return nil
}

// signature covers a thinking block that answers r, and separately what came before it.
func signature(r *Request, thinking string) string { return digest(thinking) + "." + digest(r.Text()) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}
