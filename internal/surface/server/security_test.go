package server

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/testing/surfacetest"
)

func TestEachRouteNeedsItsRole(t *testing.T) {
	s := startSite(t, siteOptions{})
	id := s.awaitsApproval("run")
	for _, route := range s.server.routes(nil) {
		line := strings.NewReplacer("{id}", id, "{$}", "", "{name}", "page.js").Replace(route.pattern)
		if strings.HasPrefix(line, "/") {
			line = "POST " + line + "any"
		}
		wrong := []string{onCallToken, monitorToken}
		switch {
		case line == "GET /healthz" || line == "GET /" || line == "GET /assets/page.js":
			s.expect(s.send("", line, ""), 200)
			continue
		case line == "GET /metrics" || line == "GET /openapi.json" || line == "POST /v1/operator/session":
			wrong = nil
		case strings.Contains(line, "/v1/operator/"):
			wrong = []string{agentToken, monitorToken}
		}
		for _, token := range []string{"", "setback-but-wrong", onCallToken + "x", digest(onCallToken)} {
			if r := s.send(token, line, `{"choice":"approve"}`); r.status != 401 || r.header.Get("WWW-Authenticate") == "" {
				t.Errorf("%s with %q: %d", line, token, r.status)
			}
		}
		for _, token := range wrong {
			s.expect(s.send(token, line, `{"choice":"approve"}`), 403, "role")
		}
	}
	s.expect(s.send("", "GET /v1/operator/escalations?token="+onCallToken, "", "Cookie", "token="+onCallToken), 401)
	s.expect(s.send("", "GET /nothing", ""), 401)
	s.expect(s.send(onCallToken, "GET /nothing", ""), 404, "no such route")
	s.expect(s.send(onCallToken, "GET /v1/operator/escalations/"+id+"/decision", ""), 405, "POST")
	s.expect(s.send(agentToken, "POST /v1/steps/begin", "{}"), 204)
	s.expect(s.send(onCallToken, "GET /v1/operator/escalations/"+id, ""), 200, `"state":"open"`)
}

func TestOtherSitesAreRefused(t *testing.T) {
	s := startSite(t, siteOptions{change: func(o *Options) { o.PublicURL, o.Hosts = "https://ops.example/setback", []string{"setback.internal"} }})
	decide := "POST /v1/operator/escalations/" + s.awaitsApproval("run") + "/decision"
	const approve = `{"choice":"approve"}`
	for _, host := range []string{"evil.example", "localhost.evil.example", "ops.example.evil.example", "192.0.2.1"} {
		s.expect(s.send(onCallToken, decide, approve, "Host", host), 403, "foreign_host", "--allow-host")
		s.expect(s.send("", "GET /", "", "Host", host), 403)
		s.expect(s.send("", "GET /healthz", "", "Host", host), 200)
	}
	for _, origin := range []string{"https://evil.example", "null", "http://127.0.0.1:1", "http://ops.example"} {
		s.expect(s.send(onCallToken, decide, approve, "Origin", origin), 403, "foreign_origin")
		s.expect(s.send(agentToken, "POST /v1/steps/begin", "{}", "Origin", origin), 403)
	}
	for _, kind := range []string{"application/x-www-form-urlencoded", "text/plain", "multipart/form-data; boundary=x"} {
		s.expect(s.send(onCallToken, decide, approve, "Content-Type", kind), 415)
	}
	for _, host := range []string{"localhost:9000", "[::1]:9000", "OPS.example", "setback.internal:7433"} {
		s.expect(s.send(onCallToken, "GET /v1/operator/session", "", "Host", host), 200)
	}
	s.expect(s.send(onCallToken, decide, approve, "Origin", "https://ops.example"), 200, `"url":"https://ops.example/setback/#/inbox/`)
}

func TestTokensWorkOnEveryReplicaUntilRevoked(t *testing.T) {
	t.Parallel()
	ledger := filepath.Join(t.TempDir(), "ledger.db")
	a, b := startSite(t, siteOptions{ledger: ledger}), startSite(t, siteOptions{ledger: ledger})
	const whoAmI = "GET /v1/operator/session"
	_, link, _ := strings.Cut(must(SignInLink(t.Context(), a.db, a.url, "finance")), "/#/sign-in/")
	lasting := must(Issue(t.Context(), a.db, store.Token{Name: "di", Role: store.RoleOperator, Form: store.FormToken}))
	agent := must(Issue(t.Context(), a.db, store.Token{Name: "bot", Role: store.RoleAgent, Form: store.FormToken}))
	a.expect(a.send(link, whoAmI, ""), 401)
	a.expect(a.send(agent, "POST /v1/operator/session", ""), 401)
	token := parse[session](a.send(link, "POST /v1/operator/session", "")).Token
	a.stop()

	b.expect(b.send(link, "POST /v1/operator/session", ""), 401, "has been used")
	b.expect(b.send(token, whoAmI, ""), 200, `"finance"`)
	for _, secret := range []string{token, lasting} {
		b.expect(b.send(secret, "DELETE /v1/operator/session", ""), 204)
	}
	b.expect(b.send(token, whoAmI, ""), 401)
	b.expect(b.send(lasting, whoAmI, ""), 200, `"di"`)
	must(b.db.RevokeTokens(t.Context(), "di"))
	eventually(t, "the revoked token is refused", func() bool { return b.send(lasting, whoAmI, "").status == 401 })
	b.expect(b.send(agent, "POST /v1/steps/begin", ""), 204)
}

func TestOverloadIsRefusedAndLeavesRoomForOperators(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	s := startSite(t, siteOptions{
		adjust: func(s *Server) { s.capacity[store.RoleAgent] = newCapacity(2, 1000) },
		steps: func(w http.ResponseWriter, _ *http.Request) {
			entered <- struct{}{}
			<-release
			w.WriteHeader(http.StatusNoContent)
		},
	})
	var held sync.WaitGroup
	hold := func(body string) {
		held.Go(func() { s.expect(s.send(agentToken, "POST /v1/steps/wait", body), 204) })
		<-entered
	}
	overloaded := func(r reply, cause string) {
		t.Helper()
		if s.expect(r, 429, cause); r.header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
	}
	padded := "{}" + strings.Repeat(" ", 600)
	hold(padded)
	overloaded(s.send(agentToken, "POST /v1/traces", padded), "bodies")
	unsized := must(http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+tracesPath, io.MultiReader(strings.NewReader(padded))))
	unsized.Header = http.Header{"Authorization": {"Bearer " + agentToken}, "Content-Type": {"application/json"}}
	response := must(http.DefaultClient.Do(unsized))
	overloaded(reply{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}, "bodies")
	response.Body.Close()
	s.expect(s.send(agentToken, "POST /v1/traces", padded+padded), 413)
	hold("")
	overloaded(s.send(agentToken, "POST /v1/steps/begin", ""), "2 requests are in flight")
	s.expect(s.send(onCallToken, "GET /v1/operator/escalations", ""), 200)
	close(release)
	held.Wait()
	s.expect(s.send(agentToken, "POST /v1/traces", padded), 200)
}

func TestShutdownLetsARequestFinish(t *testing.T) {
	var s *site
	entered := make(chan struct{})
	s = startSite(t, siteOptions{steps: func(w http.ResponseWriter, r *http.Request) {
		close(entered)
		for !strings.Contains(s.log.String(), "shutting down") {
			time.Sleep(time.Millisecond)
		}
		if _, err := s.db.Runs(r.Context(), 1); err == nil {
			w.WriteHeader(http.StatusNoContent)
		}
	}})
	go func() {
		<-entered
		s.stop()
	}()
	s.expect(s.send(agentToken, "POST /v1/steps/end", ""), 204)
}

func TestALedgerThatIsAwayIsA503(t *testing.T) {
	s := startSite(t, siteOptions{})
	_ = s.db.Close()
	for token, line := range map[string]string{"": "GET /healthz", onCallToken: "GET /v1/operator/runs", "in-the-ledger": "GET /metrics", agentToken: "POST /v1/traces"} {
		if r := s.send(token, line, otlpJSON(turn("", 1))); r.status != 503 || r.header.Get("Retry-After") == "" {
			t.Errorf("%s: %d %s", line, r.status, r.body)
		}
	}
}

func TestVisitorsAreTreatedAsOnEverySurface(t *testing.T) {
	handler := startSite(t, siteOptions{}).server.handler(nil)
	for _, visitor := range surfacetest.Visitors {
		request, reply := httptest.NewRequest(http.MethodGet, "/v1/operator/session", nil), httptest.NewRecorder()
		visitor.Apply(request, onCallToken)
		handler.ServeHTTP(reply, request)
		got := surfacetest.RefusalIn(reply.Code, reply.Body.String())
		if got != visitor.Want || (got == httpkit.Admitted && reply.Code != http.StatusOK) {
			t.Errorf("%s: got %d %s, want the refusal %d", visitor.Name, reply.Code, reply.Body, visitor.Want)
		}
	}
}
