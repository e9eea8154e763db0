package spans

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/message"
)

// flatMessage gathers the attributes of one message.
type flatMessage struct {
	role, content, firstPart, callID string
	calls                            []message.Call
}

// numbered reads messages that were flattened into one attribute a field, as OpenInference and OpenLLMetry do.
func (n *node) numbered(prefix string) (list []message.Message) {
	var flat []flatMessage
	for i := range n.attributes {
		a := &n.attributes[i]
		rest, found := strings.CutPrefix(a.name, prefix)
		if !found || a.text == redacted {
			continue
		}
		if m, field := element(&flat, rest, len(n.attributes)); m != nil {
			m.set(strings.TrimPrefix(field, "message."), a.text)
		}
	}
	for _, m := range flat {
		if m.role == "" {
			break
		}
		list = append(list, m.message())
	}
	return list
}

// element returns the element of list whose number starts name, and the rest of name. It grows the list, short of limit.
func element[T any](list *[]T, name string, limit int) (*T, string) {
	number, rest, _ := strings.Cut(name, ".")
	i, err := strconv.Atoi(number)
	if err != nil || i < 0 || i >= limit {
		return nil, ""
	}
	if missing := i + 1 - len(*list); missing > 0 {
		*list = append(*list, make([]T, missing)...)
	}
	return &(*list)[i], rest
}

func (m *flatMessage) set(field, text string) {
	switch field {
	case "role":
		m.role = text
	case "content":
		m.content = text
	case "contents.0.message_content.text":
		m.firstPart = text
	case "tool_call_id":
		m.callID = text
	default:
		if rest, found := strings.CutPrefix(field, "tool_calls."); found {
			m.setCall(rest, text)
		}
	}
}

func (m *flatMessage) setCall(name, text string) {
	const mostCalls = 256
	call, field := element(&m.calls, name, mostCalls)
	switch strings.TrimPrefix(strings.TrimPrefix(field, "tool_call."), "function.") {
	case "id":
		call.ID = text
	case "name":
		call.Name = text
	case "arguments":
		call.Arguments = text
	}
}

func (m *flatMessage) message() message.Message {
	out := message.Message{Role: message.RoleNamed(m.role), Text: cmp.Or(m.content, m.firstPart)}
	if out.Role == message.Tool {
		out.Results = []message.Result{{ID: m.callID, Result: message.Output(out.Text).Result}}
	}
	for _, call := range m.calls {
		if call.Name == "" {
			break
		}
		call.Arguments = trace.Arguments(message.Lenient(call.Arguments))
		out.Calls = append(out.Calls, call)
	}
	return out
}
