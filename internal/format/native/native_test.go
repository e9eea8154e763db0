package native

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/source"
)

func TestEventsAreGroupedIntoRuns(t *testing.T) {
	event := func(kind, id, more string) string { return fmt.Sprintf(`{"type":%q,"run_id":%q%s}`, kind, id, more) }
	start, call, end := event("run_start", "a", ""), event("tool_call", "a", ""), event("run_end", "a", "")
	joins, first := event("run_start", "a", `,"joins":true`), event("tool_call", "a", `,"id":"c1"`)
	relayed := event("tool_call", "a", `,"id":"c1","relayed":true`)
	for name, test := range map[string]struct{ lines, want []string }{
		"interleaved":           {[]string{start, event("tool_call", "b", ""), call}, []string{"a:2", "b:1"}},
		"no id joins the last":  {[]string{start, event("tool_call", "", "")}, []string{"a:2"}},
		"an id used again":      {[]string{start, call, end, start, call}, []string{"a:3", "a:2"}},
		"resumed":               {[]string{start, call, event("run_start", "a", `,"resumed":true`), call}, []string{"a:4"}},
		"restarted after wait":  {[]string{start, event("run_end", "a", `,"status":"waiting"`), start, call}, []string{"a:4"}},
		"joined from beside":    {[]string{joins, call, start, joins, call}, []string{"a:5"}},
		"joined once it ended":  {[]string{start, end, joins, call}, []string{"a:2", "a:2"}},
		"relayed, and here too": {[]string{joins, first, joins, relayed}, []string{"a:3"}},
		"only relayed":          {[]string{joins, joins, relayed}, []string{"a:3"}},
		"unknown types skipped": {[]string{start, event("heartbeat", "a", ""), call}, []string{"a:2"}},
	} {
		var got []string
		reader := Format.Open(&source.File{Emit: func(decode func() source.Output) {
			for _, run := range decode().Runs {
				got = append(got, fmt.Sprintf("%s:%d", run.ID, len(run.Events)))
			}
		}})
		err := new(jsontree.Stream).Read(strings.NewReader(strings.Join(test.lines, "\n")), func(r jsontree.Record) error {
			_, err := reader.Read(r)
			return err
		})
		if closeErr := reader.Close(); err != nil || closeErr != nil || !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v (%v, %v), want %v", name, got, err, closeErr, test.want)
		}
	}
}
