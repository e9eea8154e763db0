package audit_test

import (
	"testing"

	"github.com/setback-dev/setback/internal/offline/audit"
)

func TestTimeToAPersonRunsUntilSomeoneHasSeenIt(t *testing.T) {
	const (
		failed = `{"type":"tool_call","id":"c1","time":"2031-03-04T09:00:00Z","name":"get_dock","arguments":{},"arguments_hash":"a","result":{"http_status":403}}` + "\n"
		live   = `{"type":"escalation","time":"2031-03-04T09:00:01Z","after_event_id":"c1","step":"get_dock"`
		own    = `{"type":"escalation","time":"2031-03-04T09:00:01Z","step":"get_dock"`
		opened = `,"seen_at":"2031-03-04T09:05:00Z"}`
		work   = "\n" + `{"type":"tool_call","time":"2031-03-04T09:00:10Z","name":"buy_postage","arguments":{"parcel_id":"P-1"},"result":{"status":"success"}}`
		again  = "\n" + `{"type":"tool_call","time":"2031-03-04T09:02:00Z","name":"get_dock","arguments":{},"arguments_hash":"a","result":{"status":"success"}}`
		later  = "\n" + `{"time":"2031-03-04T09:01:00Z",`
	)
	for name, c := range map[string]struct {
		lines string
		// seconds is 0 if nobody has seen it.
		seconds float64
		writes  int
	}{
		"nobody opened it":                   {live + "}" + work, 0, 0},
		"it was opened":                      {live + opened + work, 300, 1},
		"a later entry was opened":           {live + "}\n" + live + opened, 300, 0},
		"it was decided":                     {live + "}" + later + `"type":"human_response","after_event_id":"c1","decision":"deny"}`, 60, 0},
		"it was decided, and then recovered": {live + "}" + later + `"type":"human_response","after_event_id":"c1","decision":"approve"}` + again, 60, 0},
		"decided before it was opened":       {live + opened + later + `"type":"human_response","decision":"deny"}`, 60, 0},
		"another matter was decided":         {live + "}" + later + `"type":"human_response","after_event_id":"n1","decision":"deny"}`, 0, 0},
		"it expired":                         {live + "}" + later + `"type":"human_response","after_event_id":"c1","decision":"deny","text":"Nobody answered in time, which counts as a denial."}`, 0, 0},
		"the agent told its user":            {live + opened + work + later + `"type":"final_answer","text":"I could not read the dock: permission was denied."}`, 60, 1},
		"the agent spoke of other things":    {live + "}" + later + `"type":"message","text":"Good morning."}`, 0, 0},
		"a harness's own escalation":         {own + "}" + work, 1, 0},
		"a harness says when it was shown":   {own + opened, 300, 0},
	} {
		e := auditLines(t, failed+c.lines).Episodes[0]
		seen := c.seconds > 0
		same(t, name, []any{!seen, audit.Maybe[float64]{Value: c.seconds, Known: seen}, audit.Maybe[int]{Value: c.writes, Known: seen}},
			[]any{e.Unseen, e.SecondsToPerson, e.EffectsBeforePerson})
	}
}
