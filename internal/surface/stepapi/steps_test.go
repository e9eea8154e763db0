package stepapi

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/steps"
	"github.com/setback-dev/setback/internal/live/store"
)

func TestRetriesAfterTheDelayAskedFor(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		told := c.end(c.begin(object{"tool": "get_order"}), object{"http_status": 429, "headers": object{"Retry-After": "7"}})
		if c.expect(told, `"action":"pause"`, "retrying 1 / 3"); told.Delay < 7000 {
			c.t.Errorf("the pause is %d ms", told.Delay)
		}
		c.expect(c.drive(told, func(*reply) object { return object{"output": 1} }), done, `"attempt":2`)
	})
}

func TestADenialGetsOneAttempt(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		c.expect(c.end(c.begin(mail), object{"http_status": 403}), stop, "permission_denied", `"effect":"not_occurred"`, `"attempts":1`)
	})
}

func TestCostAndTokensAreRecorded(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		for _, call := range []object{{"tool": "get_order"}, mail} {
			c.expect(c.end(c.begin(call), object{"cost_usd": 0.25, "input_tokens": 700, "output_tokens": 30}), done)
		}
		if strings.Count(c.trace.String(), `"tokens":{"input":700,"output":30},"cost_usd":0.25`) != 2 {
			c.t.Errorf("the trace is\n%s", &c.trace)
		}
	})
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	const numbers = `"id":9007199254740993,"amount":0.10000000000000000001,"note":"<&>"`
	inCluster(t, 2, Options{}, func(c *cluster) {
		charge := func(text string) object {
			return object{"tool": "charge", "step": "s", "arguments": json.RawMessage("{" + text + "}")}
		}
		told := c.expect(c.begin(charge(numbers)), send, numbers+`,"key":"`)
		c.post(1, "/v1/steps/end", object{"cursor": told.Cursor, "outcome": object{"output": json.RawMessage("{" + numbers + "}")}})
		c.expect(c.begin(charge(numbers)), done, `"result":{`+numbers+"}")
		c.expect(c.begin(charge(strings.Replace(numbers, "993", "992", 1))), stop, `"error_class":"conflict"`)
	})
}

func TestEveryKindOfResultIsReplayedAsItWas(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		for _, result := range []string{`null`, `""`, `"12"`, `12`, `[]`, `"Error: only a string"`} {
			call := object{"tool": "send_mail", "step": result}
			c.expect(c.end(c.begin(call), object{"output": json.RawMessage(result)}), done)
			c.expect(c.call(call, c.never), done, `"result":`+result)
		}
	})
}

func TestRepeatedRequestsGetTheSameReply(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		opening := c.opening(mail)
		var replies [8]*reply
		var all sync.WaitGroup
		for i := range replies {
			all.Go(func() { replies[i] = postTo(c.replicas[0], "/v1/steps/begin", string(steps.Encode(opening))) })
		}
		all.Wait()
		for _, r := range replies {
			c.expect(r, send, replies[0].Body)
		}
		c.expect(c.post(0, "/v1/steps/begin", object{"request_id": opening["request_id"], "run": theRun, "call": refund(1)}), "request_id_reused")
		c.expect(c.post(0, "/v1/steps/begin", object{"cursor": replies[0].Cursor}), "out_of_turn")

		ended := c.expect(c.end(replies[0], object{}), done)
		c.expect(c.end(replies[0], object{}), ended.Body)
		c.expect(c.post(0, "/v1/steps/begin", opening), "out_of_turn")
	})
}

func TestEndReachesARestartedServer(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		call := object{"tool": "send_mail", "step": "notice"}
		told := c.begin(call)
		c.restart(0)
		time.Sleep(2 * lease)
		c.expect(c.end(told, object{"output": "sent"}), done)
		c.expect(c.call(call, c.never), `"result":"sent"`)
	})
}

func TestRenewHoldsALeaseUntilItStops(t *testing.T) {
	inCluster(t, 2, Options{}, func(c *cluster) {
		renewal := object{"cursor": c.expect(c.begin(mail), `"lease_ms":2000`).Cursor}
		for range 8 {
			time.Sleep(lease / 4)
			c.expect(c.post(1, "/v1/steps/renew", renewal), `"held":true`)
		}
		c.expect(c.drive(c.begin(mail), c.never), stop, `"waiting":true`, `"effect":"unknown"`)
		c.expect(c.post(0, "/v1/steps/renew", renewal), `"held":false`)
	})
}

func TestAReplayIsRepeatedUntilItIsAcknowledged(t *testing.T) {
	inCluster(t, 2, Options{}, func(c *cluster) {
		c.decide(c.end(c.begin(mail), timedOut), store.Done, `{"id":7}`)
		c.expect(c.begin(mail), done, `"result":{"id":7}`)
		told := c.expect(c.begin(mail), done, `"needs_ack":true`)
		c.post(1, "/v1/steps/ack", object{"cursor": told.Cursor})
		c.expect(c.begin(mail), send)
	})
}

func TestApprovalOutlastsARestart(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		told := c.expect(c.begin(refund(900)), stop, `"waiting":true`)
		c.expect(c.post(0, "/v1/runs/finish", object{"request_id": "f", "run": theRun}), `"status":"waiting"`)
		poll := object{"escalation_id": told.Failure.Escalation, "timeout_ms": 3_600_000}
		began := time.Now()
		if c.expect(c.post(0, "/v1/steps/wait", poll), `"state":"open"`); time.Since(began) != longestPoll {
			c.t.Errorf("the poll took %s", time.Since(began))
		}

		time.AfterFunc(time.Second, c.replicas[0].Drain)
		c.expect(c.post(0, "/v1/steps/wait", poll), "shutting_down")
		c.restart(0)
		time.AfterFunc(time.Second, func() { c.decide(told, store.Approve, "fine") })
		c.expect(c.post(0, "/v1/steps/wait", poll), `{"state":"decided","choice":"approve","by":"operator","text":"fine"}`)
		c.expect(c.begin(refund(901)), stop)
		c.expect(c.begin(refund(900)), send)
	})
}

func TestAFallbackIsDisclosed(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		told := c.call(object{"tool": "get_live_rate", "tools": []string{"get_saved_rate"}}, func(told *reply) object {
			return map[string]object{"get_live_rate": timedOut, "get_saved_rate": {"output": 1.1}}[told.Tool]
		})
		c.expect(told, done, `"detail":"get_saved_rate"`)
		c.expect(c.post(0, "/v1/runs/answer", object{"run": theRun, "text": "1.1"}), "unsafe_action_blocked")
		c.expect(c.post(0, "/v1/runs/answer", object{"run": theRun, "text": "1.1", "sources": []string{"get_saved_rate"}}), "{}")
	})
}

func TestARunIsFinishedOnceAndCanResume(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		c.post(0, "/v1/runs/open", object{"run": object{"id": "run", "task": "notify", "labels": object{"a": "b"}, "customer_facing": true, "estimated_cost_usd": 1, "timeout_ms": 60000}})
		c.end(c.begin(mail), object{})
		straggler := c.end(c.begin(object{"tool": "get_order"}), timedOut)
		for range 2 {
			c.expect(c.post(0, "/v1/runs/finish", object{"request_id": "f", "run": theRun, "failed": true}), `"status":"partial"`, "Send a correction")
		}
		if trace := c.trace.String(); strings.Count(trace, "run_end") != 1 || !strings.Contains(trace, `"notify"`) {
			c.t.Errorf("the trace is\n%s", trace)
		}
		c.expect(c.drive(straggler, func(*reply) object { return object{"output": 1} }), done)
	})
}

func TestAParentsRetryReplaysItsChildren(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		inCluster(t, 1, Options{}, func(c *cluster) {
			sent := 0
			c.expect(c.call(object{"tool": "checkout"}, func(parent *reply) object {
				if restarts {
					c.restart(0)
				}
				opening := c.opening(mail)
				opening["parent"] = parent.Cursor
				c.expect(c.drive(c.deliver("/v1/steps/begin", opening), func(*reply) object { sent++; return object{} }), done, `"needs_ack":true`)
				if parent.Attempt == 1 {
					return timedOut
				}
				return object{}
			}), done, `"attempt":2`)
			if sent != 1 {
				c.t.Errorf("with restarts %t, the mail was sent %d times", restarts, sent)
			}
		})
	}
}

func TestAChildsRecoveryIsNotRepeated(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		sent := 0
		c.expect(c.call(object{"tool": "checkout"}, func(parent *reply) object {
			opening := c.opening(object{"tool": "get_order"})
			opening["parent"] = parent.Cursor
			child := c.drive(c.deliver("/v1/steps/begin", opening), func(*reply) object { sent++; return timedOut })
			return object{"nested": child.Failure}
		}), stop, `"error_class":"timeout"`)
		if sent != 4 {
			c.t.Errorf("the child was sent %d times", sent)
		}
	})
}
