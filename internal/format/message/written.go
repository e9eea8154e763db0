package message

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

var pythonLiterals = strings.NewReplacer("'", `"`, ": True", ": true", ": False", ": false", ": None", ": null")

// Lenient reads JSON or a plain Python dict, and anything else as a string.
func Lenient(text string) jsontree.Value {
	v := jsontree.Parse(text).Unwrap()
	if v.Kind() == jsontree.String {
		text = v.Str()
	}
	if strings.HasPrefix(text, "{'") && !strings.Contains(text, `"`) {
		v = jsontree.Parse(pythonLiterals.Replace(text))
	}
	if v.IsSet() {
		return v
	}
	return jsontree.Parse(jsontree.Quote(text))
}

// callsIn reads a call, or a list of them.
func callsIn(v jsontree.Value) (calls []Call) {
	if call := decodeCall(v); call.Name != "" {
		return []Call{call}
	}
	for item := range v.Items() {
		calls = append(calls, callsIn(item)...)
	}
	return calls
}

// tagged returns the texts inside each <tag> of text. The last may be left open.
func tagged(text, tag string) (insides []string) {
	for {
		_, rest, found := strings.Cut(text, "<"+tag+">")
		if !found {
			return insides
		}
		inside, after, _ := strings.Cut(rest, "</"+tag+">")
		insides, text = append(insides, strings.TrimSpace(inside)), after
	}
}

// WrittenResults reads the results that a harness without structured calls wrote as a message's text.
func WrittenResults(text string) (results []Result) {
	if strings.HasPrefix(text, "<tool_response>") {
		for _, inside := range tagged(text, "tool_response") {
			results = append(results, Result{Result: unflagged(inside)})
		}
		return results
	}
	for _, label := range []string{"Observation:", "OBSERVATION:", "API output:"} {
		if output, found := strings.CutPrefix(text, label); found {
			return []Result{{Result: unflagged(strings.TrimSpace(output))}}
		}
	}
	if code, _, found := source.NumberAfter(text, "exitcode: "); found {
		return []Result{{Name: codeRunner, Result: source.Exited(code, text)}}
	}
	// Cline and Roo Code write "[read_file for 'a.go'] Result:".
	if head, found := strings.CutPrefix(text, "["); found {
		head, output, found := strings.Cut(head, "] Result:")
		if name, _, _ := strings.Cut(head, " "); found && !strings.Contains(name, "\n") {
			return []Result{{Name: name, Result: unflagged(strings.TrimSpace(output))}}
		}
	}
	return nil
}

// codeRunner names the tool that runs a reply's fenced code, which AutoGen leaves unnamed.
const codeRunner = "run_code"

// WrittenCalls reads the calls in a reply's text. Prose can quote such a call, so
// ask only once a result has come. tool is that result's name, or "".
func WrittenCalls(text, tool string) (calls []Call) {
	for _, inside := range tagged(text, "tool_call") {
		calls = append(calls, callsIn(Lenient(inside))...)
	}
	if len(calls) > 0 {
		return calls
	}
	if code, found := source.Between(text, "```", "```"); found && tool == codeRunner {
		_, code, _ = strings.Cut(code, "\n")
		return []Call{{Name: tool, Arguments: `{"code":` + jsontree.Quote(trace.Clip(code)) + "}"}}
	}
	if insides := tagged(text, tool); tool != "" && len(insides) > 0 {
		return []Call{{Name: tool, Arguments: elementsAsJSON(insides[0])}}
	}
	return reactCall(text)
}

// elementsAsJSON turns <path>a.go</path> into {"path":"a.go"}.
func elementsAsJSON(text string) string {
	var members []string
	for {
		_, rest, _ := strings.Cut(text, "<")
		name, rest, opened := strings.Cut(rest, ">")
		inside, after, closed := strings.Cut(rest, "</"+name+">")
		if !opened || !closed {
			return "{" + strings.Join(members, ",") + "}"
		}
		members, text = append(members, jsontree.Quote(name)+":"+jsontree.Quote(trace.Clip(strings.TrimSpace(inside)))), after
	}
}

// reactCall reads ReAct's "Action:", which is followed by a call as JSON, or by a name and "Action Input:".
func reactCall(text string) []Call {
	at := strings.LastIndex(text, "Action:")
	if at < 0 {
		return nil
	}
	action, input, named := strings.Cut(text[at+len("Action:"):], "Action Input:")
	action = strings.TrimSpace(action)
	if named {
		return []Call{{Name: action, Arguments: trace.Arguments(Lenient(strings.TrimSpace(input)))}}
	}
	fenced, _ := source.Between(action, "{", "}")
	v := Lenient("{" + fenced + "}")
	if name := v.Get("action").Str(); name != "" {
		return []Call{{Name: name, Arguments: cmp.Or(trace.Arguments(v.Get("action_input")), "{}")}}
	}
	return callsIn(v)
}
