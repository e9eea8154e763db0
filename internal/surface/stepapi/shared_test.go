package stepapi

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/steps"
	"github.com/setback-dev/setback/internal/testing/surfacetest"
)

func TestRepliesAreReadAsOnEverySurface(t *testing.T) {
	for _, reply := range surfacetest.Replies {
		outcome := Outcome{HTTPStatus: uint32(reply.Status), Output: steps.Encode(reply.Body), Headers: map[string]string{}}
		for name := range reply.Header {
			outcome.Headers[strings.ToLower(name)] = reply.Header.Get(name)
		}
		reply.Check(t, outcome.facts(time.Now()))
		outcome.Exception = &Exception{Types: []string{"HTTPError"}, Method: http.MethodPost}
		reply.Check(t, outcome.facts(time.Now()))
	}
}

func TestWhatAClientStatesComesBeforeItsHeaders(t *testing.T) {
	outcome := Outcome{
		HTTPStatus: http.StatusConflict, Headers: map[string]string{"X-Should-Retry": "true", "Retry-After": "9"},
		Class: failure.Conflict, Effect: failure.EffectNotOccurred, RetryAfter: 2000,
	}
	got := outcome.facts(time.Now())
	if got.Class != failure.Conflict || got.Fate == contract.Unanswered || got.RetryAfter != 2*time.Second {
		t.Errorf("got %+v", got)
	}
}

func TestRunIDsAreThoseOfEverySurface(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		for _, id := range surfacetest.RunIDs {
			told := c.post(0, "/v1/steps/begin", object{"request_id": "r", "run": object{"id": id.ID}, "call": mail})
			if id.Valid {
				c.expect(c.end(told, object{}), done)
			} else {
				c.expect(told, "invalid_request", "run.id", "1024 bytes")
			}
		}
	})
}

func TestAnIdleRunIsOpenedAgain(t *testing.T) {
	for _, pause := range surfacetest.Pauses {
		inCluster(t, 1, Options{}, func(c *cluster) {
			pause.Play(steps.MaxIdle, func() { c.expect(c.end(c.begin(object{"tool": "get_order"}), object{}), done) })
			pause.Check(c.t, strings.Count(c.trace.String(), "run_start"))
		})
	}
}
