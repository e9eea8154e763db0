package stepapi

import (
	"net/http"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/steps"
)

// as sends requests to a replica with an agent's name.
func (c *cluster) as(name string, replica int) func(string, object) *reply {
	return func(path string, request object) *reply {
		return postTo(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c.replicas[replica].ServeHTTP(w, r.WithContext(WithCaller(r.Context(), name)))
		}), path, string(steps.Encode(request)))
	}
}

func TestAnAgentReachesOnlyItsOwnRuns(t *testing.T) {
	for replica := range 2 {
		inCluster(t, 2, Options{}, func(c *cluster) {
			owner, stranger := c.as("billing", 0), c.as("widget", replica)
			mail := object{"tool": "send_mail", "step": "notice", "arguments": object{"to": "private"}}
			run := c.opening(mail)["run"]
			// To have opened the run first, and done nothing in it, gives no hold on it.
			stranger("/v1/runs/open", object{"run": object{"id": run.(object)["id"], "execution": "early"}})

			c.deliver = owner
			out, held := c.begin(mail), c.begin(refund(900))
			c.deliver = stranger
			c.expect(c.begin(mail), "not_your_run")
			c.expect(c.end(out, object{"error": "no", "http_status": 400}), "not_your_run")
			c.expect(stranger("/v1/steps/renew", object{"cursor": out.Cursor}), "bad_cursor")
			c.expect(stranger("/v1/steps/wait", object{"escalation_id": held.Failure.Escalation}), "no_such_escalation")
			c.expect(stranger("/v1/runs/answer", object{"run": run}), "not_your_run")
			c.expect(stranger("/v1/runs/finish", object{"request_id": "f", "run": run}), "not_your_run")

			c.deliver = c.as("billing", replica)
			c.expect(c.end(out, object{"output": "receipt"}), `"done"`)
			c.expect(c.begin(mail), "receipt")
		})
	}
}

func TestAClientWithoutExecutionsRerunsByOpeningTheRun(t *testing.T) {
	inCluster(t, 2, Options{}, func(c *cluster) {
		mail, sent := object{"tool": "send_mail"}, 0
		program := func(writes int) {
			c.post(0, "/v1/runs/open", object{"run": c.opening(mail)["run"]})
			for n := range writes {
				c.deliver = func(path string, request object) *reply { return c.post(n%2, path, request) }
				c.call(mail, func(*reply) object { sent++; return object{"output": sent} })
				time.Sleep(time.Second)
			}
		}
		program(2)
		if program(3); sent != 3 {
			t.Errorf("%d mails were sent, want 3", sent)
		}
	})
}
