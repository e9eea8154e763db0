package stepapi

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/setback-dev/setback/failure"
)

func TestAnInjectedFailureSparesTheFunction(t *testing.T) {
	var seen []Attempt
	intercept := func(_ context.Context, a Attempt) Interception {
		if seen = append(seen, a); len(seen) == 1 {
			return Interception{Instead: &Outcome{HTTPStatus: 429, RetryAfter: 3000}}
		}
		return Interception{After: func(Outcome) *Outcome { return &Outcome{Output: json.RawMessage(`"other"`)} }}
	}
	inCluster(t, 1, Options{Intercept: intercept}, func(c *cluster) {
		opening, calls := c.opening(mail), 0
		c.post(0, "/v1/steps/begin", opening)
		told := c.expect(c.post(0, "/v1/steps/begin", opening), `"action":"pause"`, `"injected":{"http_status":429,"retry_after_ms":3000}`)
		c.expect(c.drive(told, func(*reply) object { calls++; return object{"output": "sent"} }), done, `"injected":{"output":"other"}`)
		if calls != 1 || len(seen) != 2 || seen[1].Arguments != `{"to":"a"}` || seen[1].Key == "" {
			c.t.Errorf("%d calls; the interceptor saw %+v", calls, seen)
		}
	})
}

func TestALostReply(t *testing.T) {
	for observe, want := range map[bool][]string{
		false: {done, `"evidence":{"state":"paid"}`},
		true:  {`"action":"pass"`, `"injected":{"error":"lost","error_class":"timeout"}`},
	} {
		var truth []string
		intercept := func(_ context.Context, a Attempt) Interception {
			if a.Check {
				return Interception{}
			}
			return Interception{After: func(actual Outcome) *Outcome {
				truth = append(truth, string(actual.Output))
				return &Outcome{Error: "lost", Class: failure.Timeout}
			}}
		}
		inCluster(t, 1, Options{Observe: observe, Intercept: intercept}, func(c *cluster) {
			c.expect(c.call(refund(1), func(*reply) object { return object{"output": object{"state": "paid"}} }), want...)
			if fmt.Sprint(truth) != `[{"state":"paid"}]` || !strings.Contains(c.trace.String(), `"status":"timeout"`) {
				c.t.Errorf("observing %t, the tool gave %s, and the trace is\n%s", observe, truth, &c.trace)
			}
		})
	}
}

func TestObservingChangesNothing(t *testing.T) {
	inCluster(t, 1, Options{Observe: true}, func(c *cluster) {
		for range 2 {
			c.expect(c.end(c.expect(c.begin(refund(900)), send), timedOut), `{"action":"pass"}`)
		}
		effects, _ := c.store.Effects(c.t.Context(), "run")
		if len(effects) != 0 || strings.Count(c.trace.String(), "tool_call") != 2 {
			c.t.Errorf("the ledger has %d effects, and the trace is\n%s", len(effects), &c.trace)
		}
	})
}
