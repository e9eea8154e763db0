package server

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/live/engine"
)

func TestARunsAuditKnowsWhichEntriesWereSeen(t *testing.T) {
	s := startSite(t, siteOptions{})
	run := s.run("denied", "")
	denying := engine.Driver{Send: func(context.Context, *engine.Next) engine.Outcome {
		return engine.Outcome{Failed: true, HTTPStatus: 403, Error: "Forbidden"}
	}}
	var entries []string
	for order := range 3 {
		next := run.Step(t.Context(), engine.StepSpec{Tool: "get_order", Arguments: fmt.Sprintf(`{"order_id":%d}`, order)}).Drive(t.Context(), denying)
		entries = append(entries, escalations+next.Failure.Escalation)
	}
	run.Finish(t.Context(), engine.Ending{})
	expect := func(want string) {
		t.Helper()
		var got []string
		for e := range jsontree.Parse(s.send(onCallToken, "GET /v1/operator/runs/denied", "").body).Get("audit", "episodes").Items() {
			got = append(got, fmt.Sprint(e.Get("seconds_to_person").IsSet() && !e.Get("unseen").True()))
		}
		marked := strings.Count(s.send(onCallToken, "GET /v1/operator/runs/denied/trace", "").body, `"seen_at":"`)
		if strings.Join(got, " ") != want || marked != strings.Count(want, "true") {
			t.Errorf("seen: %v, and %d in the trace; want %s", got, marked, want)
		}
	}
	expect("false false false")
	s.expect(s.send(onCallToken, "POST "+entries[1]+"/view", ""), 200)
	expect("false true false")
	s.expect(s.send(onCallToken, "POST "+entries[2]+"/decision", `{"choice":"dismiss"}`), 200)
	expect("false true true")
	s.expect(s.send(onCallToken, "POST "+entries[2]+"/view", ""), 200)
	if err := s.server.countBacklog(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.expect(s.send(monitorToken, "GET /metrics", ""), 200, "setback_escalations_unseen 1", `setback_time_to_person_seconds_count{until="seen"} 2`)
}
