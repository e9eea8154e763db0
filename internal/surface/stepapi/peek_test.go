package stepapi

import (
	"encoding/base64"
	"maps"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/live/store"
)

func with(call, more object) object {
	call = maps.Clone(call)
	maps.Copy(call, more)
	return call
}

func (c *cluster) peek(call object) *reply {
	return c.deliver("/v1/steps/peek", object{"run": theRun, "call": call})
}

func (c *cluster) expectNoWait(call object) {
	c.t.Helper()
	if told := c.peek(call); told.Body != "{}\n" {
		c.t.Fatalf("got %s", told.Body)
	}
}

func TestAPeekAsksForApprovalAndSpendsNone(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		c.expectNoWait(refund(5))
		asked := c.expect(c.peek(refund(900)), `"error_class":"approval_required"`)
		c.expect(c.peek(refund(900)), asked.Failure.Escalation)
		c.decide(asked, store.Approve, "")
		c.expectNoWait(refund(900))
		c.expectNoWait(refund(900))
		if effects, _ := c.store.Effects(c.t.Context(), "run"); len(effects) > 0 {
			c.t.Fatalf("a peek has claimed %+v", effects)
		}
		c.expect(c.end(c.expect(c.begin(refund(900)), send), object{}), done)
		// That approval is spent.
		c.expect(c.peek(refund(900)), `"waiting":true`)
	})
}

func TestAPeekAsksNothingOfACallThatWouldEndOtherwise(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		c.decide(c.peek(refund(901)), store.Deny, "")
		c.expectNoWait(refund(901))
		c.expect(c.begin(refund(901)), `"error_class":"user_rejected"`)

		made := with(refund(900), object{"step": "once"})
		c.decide(c.peek(made), store.Approve, "")
		c.end(c.begin(made), object{"output": "paid"})
		c.expectNoWait(made)
	})
}

func TestAPeekSeesAWriteInDoubt(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		held := c.expect(c.end(c.begin(mail), timedOut), `"waiting":true`)
		c.expect(c.peek(mail), held.Failure.Escalation)
		c.decide(held, store.NotDone, "")
		c.expectNoWait(mail)
	})
}

func TestACallIDMarksARepeatAndNoNewAction(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		called := func(id, to string) *reply {
			return c.begin(object{"tool": "send_mail", "by_model": true, "call_id": id, "arguments": object{"to": to}})
		}
		c.end(c.expect(called("1", "a"), send), object{"output": "first"})
		c.expect(called("1", "a"), `"result":"first"`, "had already taken effect")
		c.end(c.expect(called("1", "b"), send), object{})
		c.expect(c.end(c.expect(called("2", "a"), send), timedOut), `"waiting":true`)
		c.expect(called("3", "a"), `"waiting":true`)
	})
}

func TestASuspendedCallIsMadeAgainUnlessItMayHaveWritten(t *testing.T) {
	suspended := object{"error": "interrupted", "error_class": "cancelled", "final": true, "suspended": true}
	for _, test := range []struct {
		call, outcome object
		want          string
	}{
		{object{"tool": "ask_person", "by_model": true}, suspended, send},
		{mail, suspended, `"waiting":true`},
		{mail, with(suspended, object{"effect": "not_occurred"}), send},
	} {
		inCluster(t, 1, Options{}, func(c *cluster) {
			c.expect(c.end(c.begin(test.call), test.outcome), stop)
			c.expect(c.begin(test.call), test.want)
		})
	}
}

func TestOnlyAPlainReadIsSparedItsReport(t *testing.T) {
	// With two replicas, neither writes a trace.
	inCluster(t, 2, Options{}, func(c *cluster) {
		read := object{"tool": "get_order"}
		for _, call := range []object{mail, with(read, object{"by_model": true}), with(read, object{"keep": true})} {
			if told := c.expect(c.begin(call), send); told.Interest != "" {
				c.t.Errorf("%v: %s", call, told.Body)
			}
		}
		// The run's page shows twenty reads a second.
		for range 20 {
			c.expect(c.end(c.expect(c.begin(read), `"interest":"success"`), object{}), done)
		}
		unshown := c.expect(c.begin(read), `"interest":"nothing"`)
		c.expect(c.end(unshown, timedOut), `"action":"pause"`)
	})
	inCluster(t, 1, Options{}, func(c *cluster) {
		if told := c.begin(object{"tool": "get_order"}); told.Interest != "" {
			c.t.Errorf("the trace would lack the result: %s", told.Body)
		}
	})
}

func TestAnOpenCursorNeedsItsArguments(t *testing.T) {
	inCluster(t, 2, Options{}, func(c *cluster) {
		long := `{"to":"` + strings.Repeat("a", 5000) + `"}`
		call := object{"tool": "send_mail", "step": "notice", "arguments": object{"to": strings.Repeat("a", 5000)}}
		told := c.deliver("/v1/steps/begin", with(c.opening(call), object{"open_cursors": true}))
		if len(told.Cursor) > 1000 {
			c.t.Errorf("the cursor has %d bytes", len(told.Cursor))
		}
		ending := object{"cursor": told.Cursor, "outcome": object{"output": "sent"}}
		c.expect(c.post(1, "/v1/steps/end", ending), "bad_cursor")
		ending["cursor"] = told.Cursor + base64.RawURLEncoding.EncodeToString([]byte(long))
		c.expect(c.post(1, "/v1/steps/end", ending), done)
		c.expect(c.begin(call), `"result":"sent"`)
	})
}
