package server

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/testing/pgtest"
)

const escalations = "/v1/operator/escalations/"

func onBothDatabases(t *testing.T, test func(t *testing.T, ledger string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "ledger.db")) })
	t.Run("postgres", func(t *testing.T) { test(t, pgtest.Shared(t).URL(t)) })
}

func TestTwoOperatorsOnTwoReplicasMakeOneDecision(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, ledger string) {
		a, b := startSite(t, siteOptions{ledger: ledger}), startSite(t, siteOptions{ledger: ledger})
		for i := range 5 {
			path := escalations + a.awaitsApproval(fmt.Sprint("run", i))
			var both sync.WaitGroup
			var won, lost reply
			both.Go(func() { won = a.send(onCallToken, "POST "+path+"/decision", `{"choice":"approve"}`) })
			both.Go(func() { lost = b.send(supportToken, "POST "+path+"/decision", `{"choice":"deny"}`) })
			both.Wait()
			by, choice := "on-call", "approve"
			if won.status != 200 {
				won, lost, by, choice = lost, won, "support", "deny"
			}
			a.expect(won, 200)
			a.expect(lost, 409, by+" has already decided: "+choice)
			b.expect(b.send(onCallToken, "GET "+path, ""), 200, fmt.Sprintf(`"choice":%q,"by":%q`, choice, by), `"choices":[]`)
		}
	})
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	s := startSite(t, siteOptions{})
	path := escalations + s.awaitsApproval("run")
	for body, want := range map[string]struct {
		status int
		cause  string
	}{
		``:                                     {400, "EOF"},
		`{"choice":`:                           {400, "unexpected EOF"},
		`[]`:                                   {400, "the body cannot be a JSON array"},
		`{"choice":7}`:                         {400, "choice cannot be a JSON number"},
		`{"choice":"approve","by":"support"}`:  {400, `unknown field \"by\"`},
		`{"choice":"deny"} {}`:                 {400, "more follows"},
		`{"choice":"deny","text":"\u0000"}`:    {400, "NUL"},
		`{"choice":"deny","result":"7"}`:       {400, "only a write that is marked as done"},
		`{"choice":"done","result":{}}`:        {400, "result cannot be a JSON object"},
		`{"choice":"done"}`:                    {422, "it offers approve, deny, stop"},
		`{"text":"` + strings.Repeat("x", 2e6): {413, "1 MiB"},
	} {
		s.expect(s.send(onCallToken, "POST "+path+"/decision", body), want.status, want.cause)
	}
	for _, query := range []string{"escalations?limit=0", "escalations?state=shut", "runs?limit=many", "audits?cursor=x"} {
		s.expect(s.send(onCallToken, "GET /v1/operator/"+query, ""), 400)
	}
	for _, section := range []string{"escalations", "runs", "audits"} {
		s.expect(s.send(onCallToken, "GET /v1/operator/"+section+"/'%00%ff", ""), 404)
		s.expect(s.send(onCallToken, "GET /v1/operator/"+section+"/none", ""), 404, `\"none\"`)
	}
	question := must(s.db.Escalate(t.Context(), &store.Escalation{Kind: store.KindQuestion}, nil))
	s.expect(s.send(onCallToken, "POST "+escalations+question.ID+"/decision", `{"choice":"answer","text":" "}`), 400, "needs some text")
	expired := must(s.db.Escalate(t.Context(), &store.Escalation{Kind: store.KindApproval, Lifetime: time.Nanosecond}, nil))
	s.expect(s.send(onCallToken, "POST "+escalations+expired.ID+"/decision", `{"choice":"approve"}`), 409, `"expired"`)
	s.expect(s.send(onCallToken, "GET "+path, ""), 200, `"state":"open"`)
}

func TestOnlyTheFirstViewIsRecorded(t *testing.T) {
	s := startSite(t, siteOptions{})
	path := escalations + s.awaitsApproval("run")
	s.expect(s.send(onCallToken, "GET /v1/operator/escalations", ""), 200, "9007199254740993", "Reopen the order")
	unseen := parse[notify.Escalation](s.send(onCallToken, "GET "+path, "")).Seen
	first, second := parse[notify.Escalation](s.send(onCallToken, "POST "+path+"/view", "")).Seen, parse[notify.Escalation](s.send(supportToken, "POST "+path+"/view", "")).Seen
	if !unseen.IsZero() || first.IsZero() || !second.Equal(first) {
		t.Errorf("seen at %v, %v and %v", unseen, first, second)
	}
	s.expect(s.send(monitorToken, "GET /metrics", ""), 200, `setback_time_to_person_seconds_count{until="seen"} 1`, `setback_escalations_total{kind="approval"} 1`,
		`setback_http_requests_total{route="POST /v1/operator/escalations/{id}/view",status="200"} 2`)
}

func TestARunCanBeReadAndStopped(t *testing.T) {
	s := startSite(t, siteOptions{})
	const id = "shop/orders?4711 é"
	path := "/v1/operator/runs/" + url.PathEscape(id)
	s.awaitsApproval(id)
	s.expect(s.send(onCallToken, "GET /v1/operator/runs", ""), 200, `"status":"waiting"`)
	s.expect(s.send(onCallToken, "GET "+path, ""), 200, `"tool":"cancel_order","state":"occurred"`, `"outcome":"recovered"`, `"kind":"approval"`, `"findings":[]`)
	s.expect(s.send(onCallToken, "GET "+path+"/trace", ""), 200, `"type":"recovery_decision"`)
	s.expect(s.send(supportToken, "POST "+path+"/stop", ""), 200, `"stopped_by":"support"`)
	s.expect(s.send(onCallToken, "POST "+path+"/stop", ""), 409, "support has already stopped")
	s.expect(s.send(onCallToken, "GET /v1/operator/escalations", ""), 200, `{"escalations":[{`, `"kind":"cleanup"`, `"choices":["done","dismiss"]`)
	if next := s.step(s.run(id, ""), "issue_refund", `{"amount":1}`, succeeds); next.Action != engine.Stop || !next.Failure.Refused {
		t.Errorf("a stopped run's write: %+v", next)
	}
}

func hookTo(address string) func(*Options) {
	return func(o *Options) {
		o.Destinations, o.Signer = must(notify.AddDestination(nil, notify.Webhook, address)), must(notify.NewSigner(webhookSecret))
	}
}

var webhookSecret = "whsec_" + strings.Repeat("test", 8)

func TestWhatAnotherProcessLeavesInTheLedgerReachesAPerson(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, ledger string) {
		bodies := make(chan string, 10)
		hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { bodies <- string(must(io.ReadAll(r.Body))) }))
		defer hook.Close()
		a, b := startSite(t, siteOptions{ledger: ledger, change: hookTo(hook.URL)}), startSite(t, siteOptions{ledger: ledger, change: hookTo(hook.URL)})
		other := must(sqlstore.Open(t.Context(), ledger))
		defer other.Close()
		proxy := &site{TB: t, guard: engine.New(engine.Options{Contract: a.server.Contract, Store: other})}
		defer proxy.guard.Close()
		id := proxy.step(proxy.run("run", ""), "get_order", `{"api_key":"hunter2hunter2"}`, engine.Outcome{Failed: true, HTTPStatus: 403, Error: "Forbidden"}).Failure.Escalation

		eventually(t, "it is notified", func() bool {
			return strings.Contains(b.send(onCallToken, "GET "+escalations+id, "").body, "notified_at")
		})
		a.stop()
		b.stop()
		body := <-bodies
		checkSchema(t, "/components/schemas/Webhook", body)
		if !strings.Contains(body, id) || !strings.Contains(body, "permission_denied") || strings.Contains(body, "hunter2") || len(bodies) > 0 {
			t.Errorf("%d more followed %s", len(bodies), body)
		}
	})
}
