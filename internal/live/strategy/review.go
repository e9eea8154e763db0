package strategy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
)

// fault is what is wrong with a reply.
type fault struct {
	class   failure.Class
	problem string
	// schema, if there is one, is what the answer should have matched, or the arguments of tool.
	schema *schema
	tool   string
	cause  error
}

// Review must see every attempt. It fails the outcome if the whole reply, which may be nil, does not validate.
// It returns the reply as it came, unless a mutated prompt's JSON had to be taken out of the text around it.
func (s *Step) Review(ctx context.Context, body []byte, out engine.Outcome) ([]byte, engine.Outcome) {
	s.refused, s.fault = "", nil
	if out.Failed || out.Class != "" || out.HTTPStatus >= 300 {
		s.refused = out.Error + "\n" + out.Output
		out.Declines = s.futile(&out)
		return body, out
	}
	if body == nil || !s.plan.Checks() {
		return body, out
	}
	reply, err := dialect.ParseReply(s.sent.Dialect(), body)
	switch {
	case err != nil:
		s.fault = &fault{class: failure.MalformedOutput, problem: err.Error()}
	case reply.Stop == dialect.StopRefusal || reply.Stop == dialect.StopPause || reply.Stop == dialect.StopError:
		// A refusal is an answer. Rewording the prompt to get round it is not recovery.
	default:
		text := reply.Text
		s.fault = s.check(ctx, reply)
		if s.fault == nil && reply.Text != text {
			body = dialect.WithText(s.sent.Dialect(), body, reply.Text)
		}
	}
	if s.fault != nil {
		out.Failed, out.Class = true, s.fault.class
		out.Error, out.Cause = s.fault.problem, s.fault.cause
		if s.sent.Hosted() {
			out.Effect = failure.EffectOccurred
		}
	}
	return body, out
}

// futile lists the changes that cannot help a request which was turned away, so that nobody is told of them as retries.
func (s *Step) futile(out *engine.Outcome) []failure.Decision {
	class, futile := out.Class, slices.Clip(out.Declines)
	if class == "" {
		class = classify.Result(classify.Input{Origin: classify.Model, Flagged: true, HTTPStatus: out.HTTPStatus, Text: strings.TrimSpace(s.refused)}).Class
	}
	for _, d := range All() {
		if len(s.suitable(d, class)) == 0 {
			futile = append(futile, d)
		}
	}
	return futile
}

func (s *Step) check(ctx context.Context, reply *dialect.Reply) *fault {
	var found *fault
	if len(reply.Calls) > 0 || reply.Stop == dialect.StopTools {
		found = s.checkCalls(reply)
	} else {
		found = s.checkText(reply)
	}
	if validate := s.plan.options.Validate; found == nil && validate != nil {
		if err := validate(ctx, reply); err != nil {
			wanted, _ := s.format()
			return &fault{class: failure.ReasoningError, problem: err.Error(), schema: wanted, cause: err}
		}
	}
	return found
}

// checkCalls never repairs: arguments that are cut short or misquoted could be completed into another action.
func (s *Step) checkCalls(reply *dialect.Reply) *fault {
	tools := s.sent.Tools()
	for _, call := range reply.Calls {
		named := slices.DeleteFunc(slices.Clone(tools), func(t dialect.Tool) bool { return t.Name != call.Name })
		if len(named) == 0 && s.sent.ToolsListed() {
			return s.unknownTool(call.Name, tools)
		}
		found := &fault{class: failure.MalformedOutput, tool: call.Name}
		// A name that several namespaces have says nothing of the schema.
		if len(named) == 1 && named[0].Schema != "" {
			found.schema = s.plan.schemas.get(named[0].Schema)
		}
		if cutOff(reply) {
			found.problem = fmt.Sprintf("the reply reached the output limit during its call of %s, so it must be shorter", call.Name)
			return found
		}
		if call.Freeform {
			continue
		}
		// Some servers write nothing for a call without arguments.
		found.examine("the arguments of "+call.Name+" are", cmp.Or(call.Arguments, "{}"))
		if found.problem != "" {
			return found
		}
	}
	return nil
}

func cutOff(reply *dialect.Reply) bool {
	return reply.Stop == dialect.StopLength || reply.Stop == dialect.StopOverflow
}

func (s *Step) unknownTool(name string, tools []dialect.Tool) *fault {
	found := &fault{class: failure.UnknownTool, problem: fmt.Sprintf("there is no tool named %q", excerpt(name, 20))}
	if len(tools) == 0 {
		found.problem += ", nor any other: answer in text"
		return found
	}
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	found.problem += "; the tools are " + excerpt(strings.Join(names, ", "), 500)
	if at := slices.Index(names, words.Nearest(excerpt(name, 20), names)); at >= 0 && tools[at].Schema != "" {
		found.tool, found.schema = names[at], s.plan.schemas.get(tools[at].Schema)
	}
	return found
}

// format reports whether the answer must be JSON, and returns its schema or nil.
func (s *Step) format() (*schema, bool) {
	if s.plan.schema != nil {
		return s.plan.schema, true
	}
	source, isJSON := s.sent.Format()
	if source == "" {
		return nil, isJSON
	}
	return s.plan.schemas.get(source), true
}

func (s *Step) checkText(reply *dialect.Reply) *fault {
	wanted, isJSON := s.format()
	if !isJSON {
		return nil
	}
	found := &fault{class: failure.MalformedOutput, schema: wanted}
	if cutOff(reply) {
		found.problem = "the answer reached the output limit before its JSON was complete, so it must be shorter"
		return found
	}
	prefill := s.sent.Prefill()
	if s.mutations > 0 && prefill == "" && !jsontree.Parse(reply.Text).Exists() {
		reply.Text = cmp.Or(enclosedJSON(reply.Text, s.draft.reasons), reply.Text)
	}
	found.examine("the answer is", prefill+reply.Text)
	if found.problem != "" {
		return found
	}
	return nil
}

// examine fills in what is wrong with a JSON text, if anything is.
func (f *fault) examine(subject, text string) {
	// The trace readers' parser forgives what the caller's would not.
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		f.problem = fmt.Sprintf("%s not valid JSON: %v", subject, err)
	} else if broken := f.schema.violations(text); broken != "" {
		f.class, f.problem = failure.SchemaError, fmt.Sprintf("%s not as the schema requires: %s", subject, broken)
	}
}

// enclosedJSON returns the JSON in a code fence that is the whole text or, after reasoning, the JSON that starts
// a line and ends the text. It adds and alters nothing, and returns "" if there is none.
func enclosedJSON(text string, afterReasoning bool) string {
	const fence = "```"
	text = strings.TrimSpace(text)
	if rest, fenced := strings.CutSuffix(text, fence); fenced {
		if at := strings.LastIndex("\n"+rest, "\n"+fence); at == 0 || (at > 0 && afterReasoning) {
			if _, inner, _ := strings.Cut(rest[at:], "\n"); jsontree.Parse(inner).Exists() {
				return strings.TrimSpace(inner)
			}
		}
		return ""
	}
	// An indented line may be the last member of a value that was never closed.
	for at, tries := len(text), 0; afterReasoning && tries < 32; tries++ {
		at = max(strings.LastIndex(text[:at], "\n{"), strings.LastIndex(text[:at], "\n["))
		if at < 0 {
			break
		}
		if jsontree.Parse(text[at+1:]).Exists() {
			return text[at+1:]
		}
	}
	return ""
}
