package mcpproxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/testing/surfacetest"
)

// The proxy names its own runs, so surfacetest.RunIDs is not for it.

func TestVisitorsAreMetAsOnEverySurface(t *testing.T) {
	const token = "open-sesame"
	b := newBench(t, shop, nil, Options{Token: token})
	for _, c := range surfacetest.Visitors {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/mcp", nil)
		c.Apply(r, token)
		b.p.ServeHTTP(w, r)
		if surfacetest.RefusalIn(w.Code, w.Body.String()) != c.Want {
			t.Errorf("%s: got %d %s", c.Name, w.Code, w.Body)
		}
	}
}

func TestRunsExpireAsOnEverySurface(t *testing.T) {
	for _, c := range surfacetest.Pauses {
		onVirtualClock(t, shop, Options{}, func(t *testing.T, b *bench, client, server *wire) {
			c.Play(runIdle, func() {
				client.send(toolCall(1, "get_x", `{}`))
				server.reply(says("x"))
				client.next()
			})
			c.Check(t, strings.Count(b.trace.String(), `"run_start"`))
		})
	}
}

func TestRepliesAreReadAsOnEverySurface(t *testing.T) {
	for _, c := range surfacetest.Replies {
		c.Check(t, outcomeOf("pay", &reply{status: c.Status, header: c.Header, body: c.Body}))
	}
}

func TestALockOutweighsARefusalInTheBody(t *testing.T) {
	got := &reply{status: http.StatusConflict, header: http.Header{"X-Should-Retry": {"true"}}, message: errorReply("1", codeInvalidParams, "busy")}
	if out := outcomeOf("pay", got); out.Fate != contract.Unanswered {
		t.Errorf("got %+v", out)
	}
}

func TestALostReplyIsTransientUnlessTheServerIsUntrusted(t *testing.T) {
	for lost, want := range map[error]failure.Class{
		errClosed: failure.TransientInfrastructure,
		fmt.Errorf("failed: %w", &tls.CertificateVerificationError{Err: errors.New("expired")}): failure.MissingDependency,
	} {
		if out := outcomeOf("pay", &reply{lost: lost}); out.Class != want || out.Fate != contract.Unanswered {
			t.Errorf("%v: got %+v", lost, out)
		}
	}
}

func TestACallerKeepsItsStoredForm(t *testing.T) {
	if got := callerOf("abc"); got != "ba7816bf8f01cfea414140de" {
		t.Errorf("got %s", got)
	}
}
