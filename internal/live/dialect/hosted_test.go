package dialect_test

import (
	"slices"
	"testing"

	"github.com/setback-dev/setback/internal/live/dialect"
)

func TestHostedToolsAreFoundWhereverTheyAreOffered(t *testing.T) {
	for body, want := range map[string][]string{
		`{"tools":[{"type":"code_interpreter"},{"type":"function"}]}`:                                   {"code_interpreter"},
		`{"tools":[{"type":"tool_search","execution":"client"}]}`:                                       nil,
		`{"tools":[{"type":"shell","environment":{"type":"local"}}]}`:                                   nil,
		`{"tools":[{"type":"namespace","tools":[{"type":"function"},{"type":"mcp"}]}]}`:                 {"mcp"},
		`{"input":[{"type":"additional_tools","tools":[{"type":"web_search"}]}]}`:                       {"web_search"},
		`{"input":[{"type":"additional_tools","tools":[{"type":"namespace","tools":[{"name":"a"}]}]}]}`: nil,
		`{"input":[{"type":"tool_search_output","execution":"client","tools":[{"type":"mcp"}]}]}`:       {"mcp"},
		`{"input":[{"type":"tool_search_output","tools":[{"type":"custom"}]}]}`:                         nil,
		`{"input":[{"role":"user","content":"{\"tools\":[{\"type\":\"mcp\"}]}"}]}`:                      nil,
		`{"prompt":{"id":"pmpt_7"},"input":"Go."}`:                                                      {"prompt:pmpt_7"},
		`{"prompt":null,"input":"Go."}`:                                                                 nil,
	} {
		head, err := dialect.ReadHead(dialect.Responses, []byte(body))
		if err != nil || !slices.Equal(head.Hosted, want) {
			t.Errorf("%s: the head has %q, %v", body, head.Hosted, err)
		}
		request, err := dialect.Parse(dialect.Responses, []byte(body))
		if err != nil || request.Hosted() != (want != nil) {
			t.Errorf("%s: the request disagrees with its head: %v", body, err)
		}
	}
}
