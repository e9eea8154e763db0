package stepapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/testing/need"
)

func TestPythonTakesAnInjectedOutcomeForTheTools(t *testing.T) {
	python := need.Python(t)
	faults := map[string]Interception{
		`{"fault":"throttled"}`: {Instead: &Outcome{HTTPStatus: 429, RetryAfter: 2000}},
		`{"fault":"emptied"}`:   {After: func(Outcome) *Outcome { return &Outcome{Output: json.RawMessage("[]")} }},
		`{"fault":"lost"}`:      {After: func(Outcome) *Outcome { return &Outcome{Error: "no reply", Class: failure.Timeout} }},
	}
	for observe, want := range map[bool]string{
		true:  "[1]\nHTTP 429, retry after 2\n[]\nTimeoutError\nnone emptied lost\n",
		false: "[1]\nFailed from HTTP 429, retry after 2\n[]\nFailed from TimeoutError\nnone emptied lost\n",
	} {
		guard := engine.New(engine.Options{Contract: testContract()})
		server := httptest.NewServer(New(guard, Options{Observe: observe, Intercept: func(_ context.Context, a Attempt) Interception { return faults[a.Arguments] }}))
		agent := exec.CommandContext(t.Context(), python, "-B", "testdata/drilled.py")
		agent.Env = append(os.Environ(), "PYTHONPATH=../../../clients/python/src", "SETBACK_URL="+server.URL)
		got, err := agent.CombinedOutput()
		server.Close()
		if err = cmp.Or(err, guard.Close()); err != nil || string(got) != want {
			t.Errorf("observing %t: %v\n%s", observe, err, got)
		}
	}
}
