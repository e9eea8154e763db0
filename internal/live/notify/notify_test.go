package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The secret of the public test vector of Standard Webhooks.
const vectorSecret = "whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSignatureMatchesThePublicVector(t *testing.T) {
	const want = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	header := http.Header{}
	signer := must(NewSigner("whsec_" + strings.Repeat("A", 32) + " " + vectorSecret))
	signer.sign(header, "msg_p5jXN8AQM9LWM0D4loKWxJek", time.Unix(1614265330, 0), []byte(`{"test": 2432232314}`))
	if got := strings.Fields(header.Get("webhook-signature")); len(got) != 2 || got[0] == want || got[1] != want || header.Get("webhook-timestamp") != "1614265330" {
		t.Errorf("headers %v", header)
	}
}

func TestBadSettingsAreRefusedWithoutBeingQuoted(t *testing.T) {
	for _, secret := range []string{"", "hunter2", "whsec_hunter2!", "whsec_hunter22"} {
		if _, err := NewSigner(secret); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: %v", secret, err)
		}
	}
	for _, text := range []string{"", "ops=", "=http://hook.test/hunter2", "hook.test/hunter2", "ops=ftp://hook.test/hunter2"} {
		if _, err := AddDestination(nil, Slack, text); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

type received struct {
	at         time.Duration
	host, id   string
	body       []byte
	status     int
	Type, Text string
	Blocks     []slackBlock
	Data       struct{ Escalations []Escalation }
}

// bench is a notifier on a real ledger, with receivers in memory and a virtual clock.
type bench struct {
	*testing.T
	db      *sqlstore.DB
	began   time.Time
	log     bytes.Buffer
	respond func(http.ResponseWriter, *http.Request)
	mutex   sync.Mutex
	got     []received
}

func onBench(t *testing.T, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t, db: must(sqlstore.Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))), began: time.Now()}
		t.Cleanup(func() { _ = b.db.Close() })
		test(b)
	})
}

func (b *bench) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if b.respond != nil {
		b.respond(w, r)
	}
	got := received{at: time.Since(b.began), host: r.URL.Host, id: r.Header.Get("webhook-id"), body: must(io.ReadAll(r.Body)), status: w.Code}
	if err := json.Unmarshal(got.body, &got); err != nil {
		b.Errorf("%v: %s", err, got.body)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.got = append(b.got, got)
	return w.Result(), r.Context().Err()
}

// start takes destinations such as "slack ops=http://...".
func (b *bench) start(change func(*Notifier), destinations ...string) (stop func()) {
	opts := Options{
		Outbox: b.db, Contract: must(contract.Parse("c.yaml", []byte("version: 1\nescalation: {remind_after: 2m}"))), Signer: must(NewSigner(vectorSecret)),
		PublicURL: "https://setback.test", Log: slog.New(slog.NewTextHandler(&b.log, nil)), OnAttempt: func(string, string, store.News, []Escalation) {},
	}
	for _, d := range destinations {
		kind, text, _ := strings.Cut(d, " ")
		opts.Destinations = must(AddDestination(opts.Destinations, Kind(kind), text))
	}
	n := New(opts)
	if n.client.Transport = b; change != nil {
		change(n)
	}
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	b.Cleanup(stop)
	return stop
}

func (b *bench) raise(e store.Escalation) string {
	if e.Kind == "" {
		e.Kind = store.KindFailure
	}
	if e.Routes == nil {
		e.Routes = []string{contract.DefaultRoute}
	}
	return must(b.db.Escalate(b.Context(), &e, nil)).ID
}

// after lets time pass, and returns what has arrived since it was last called.
func (b *bench) after(d time.Duration) []received {
	time.Sleep(d)
	synctest.Wait()
	b.mutex.Lock()
	defer b.mutex.Unlock()
	got := b.got
	b.got = nil
	return got
}

func TestAReceiverThatWasDownGetsEverythingUnderTheSameID(t *testing.T) {
	onBench(t, func(b *bench) {
		b.respond = func(w http.ResponseWriter, _ *http.Request) {
			if time.Since(b.began) < 80*time.Second {
				w.WriteHeader(http.StatusBadGateway)
			}
		}
		stop := b.start(nil, "webhook http://hook.test")
		var want []string
		for i := range 5 {
			want = append(want, b.raise(store.Escalation{Tool: fmt.Sprint("tool", i), Class: failure.PermissionDenied}))
		}
		got := b.after(40 * time.Second)
		stop()
		b.start(nil, "webhook http://hook.test")
		got = append(got, b.after(79*time.Second)...)

		bodies, delivered := map[string][]byte{}, []string{}
		for _, r := range got {
			if first, seen := bodies[r.id]; seen && !bytes.Equal(first, r.body) {
				b.Errorf("%s changed from %s to %s", r.id, first, r.body)
			}
			if bodies[r.id] = r.body; r.status == http.StatusOK {
				delivered = append(delivered, r.Data.Escalations[0].ID)
			}
		}
		slices.Sort(want)
		if slices.Sort(delivered); !slices.Equal(delivered, want) || len(bodies) != len(want) || len(got) < 12 || len(got) > 25 {
			b.Errorf("%d attempts under %d ids delivered %v, want %v", len(got), len(bodies), delivered, want)
		}
	})
}

func TestAnOutageIsOneMessage(t *testing.T) {
	onBench(t, func(b *bench) {
		b.start(nil, "webhook http://hook.test", "slack http://slack.test")
		fail := func(count int) {
			for i := range count {
				b.raise(store.Escalation{Run: fmt.Sprint("run", i), Tool: "billing", Class: failure.TransientInfrastructure})
				time.Sleep(20 * time.Millisecond)
			}
		}
		expect := func(got []received, count int) {
			b.Helper()
			slices.SortFunc(got, func(a, b received) int { return strings.Compare(a.host, b.host) })
			if len(got) != 2 || len(got[0].Data.Escalations) != count || !strings.Contains(got[1].Text, fmt.Sprintf("(%d steps)", count)) {
				b.Fatalf("%d messages for %d failures", len(got), count)
			}
		}
		fail(40)
		expect(b.after(3*time.Second), 40)
		fail(7)
		b.raise(store.Escalation{Kind: store.KindApproval, Tool: "billing", Class: failure.ApprovalRequired})
		if got := b.after(2 * time.Second); len(got) != 2 || !bytes.Contains(bytes.ToLower(got[0].body), []byte("approval")) {
			b.Errorf("an approval must not wait for the outage: %d messages", len(got))
		}
		expect(b.after(time.Minute), 7)
	})
}

func TestRemindersExpiryAndResolution(t *testing.T) {
	onBench(t, func(b *bench) {
		b.start(nil, "webhook http://hook.test", "slack http://slack.test")
		b.raise(store.Escalation{Kind: store.KindApproval, Tool: "ignored", Lifetime: 3 * time.Minute})
		answered := b.raise(store.Escalation{Kind: store.KindQuestion, Tool: "answered"})
		got := b.after(time.Minute)
		must(b.db.Decide(b.Context(), answered, store.Decision{Choice: store.Answer, By: "on-call", Text: "use password=hunter2hunter2"}))
		var story []string
		for _, r := range append(got, b.after(150*time.Second)...) {
			if story = append(story, fmt.Sprint(r.at.Truncate(time.Minute), " ", r.Type+r.Text)); bytes.Contains(r.body, []byte("hunter2")) {
				b.Errorf("a secret was sent: %s", r.body)
			}
		}
		want := []string{
			"0s Setback: Approval needed", "0s Setback: Question", "0s escalation.opened", "0s escalation.opened", "1m0s escalation.resolved",
			"2m0s Setback: Still unanswered: Approval needed", "2m0s escalation.reminder", "3m0s Setback: Expired unanswered: Approval needed", "3m0s escalation.expired",
		}
		if slices.Sort(story); !slices.Equal(story, want) {
			b.Errorf("sent %q", story)
		}
	})
}

func TestMessagesMaskSecretsAndSayWhenTheyAreCut(t *testing.T) {
	const card = "5555 5555 5555 4444"
	onBench(t, func(b *bench) {
		b.start(nil, "webhook http://hook.test", "slack http://slack.test")
		sent := func(brief store.Brief) (bodies []string) {
			b.raise(store.Escalation{Kind: store.KindApproval, Brief: brief})
			for _, r := range b.after(2 * time.Second) {
				bodies = append(bodies, string(r.body))
			}
			if len(bodies) != 2 {
				b.Fatalf("%d messages", len(bodies))
			}
			return bodies
		}
		for _, body := range sent(store.Brief{
			Arguments: `{"memo":"` + strings.Repeat("m", 1000) + `","cvc":90210,"token":"USDC","order":"4242424242424242"}`,
			Summary:   card, Message: card, Check: card, Tried: []string{card}, Effects: []store.EffectSummary{{Arguments: card, Cleanup: card}},
		}) {
			leaks := strings.Contains(body, card) || strings.Contains(body, "90210")
			whole := strings.Contains(body, "USDC") && strings.Contains(body, "4242424242424242") && !strings.Contains(body, cutNotice)
			if leaks || !whole {
				b.Errorf("sent %s", body)
			}
		}
		// The second fits a webhook, but outgrows Slack's block once it is escaped.
		for arguments, want := range map[string]int{strings.Repeat("é", 2001): 2, strings.Repeat("<", 1000): 1} {
			if got := strings.Count(strings.Join(sent(store.Brief{Arguments: arguments}), ""), cutNotice); got != want {
				b.Errorf("%.5s…: %d messages say that it is cut, want %d", arguments, got, want)
			}
		}
	})
}

func TestRoutesChooseDestinations(t *testing.T) {
	onBench(t, func(b *bench) {
		b.start(nil, "webhook http://default.test/?a=b", "webhook ops=http://ops.test", "slack ops=http://chat.test", "webhook oncall=http://ops.test")
		for routes, want := range map[string]string{
			"": "", "default": "default.test", "ops": "chat.test ops.test", "ops oncall": "chat.test ops.test", "oncall unheard-of": "default.test ops.test",
		} {
			id := b.raise(store.Escalation{Routes: strings.Fields(routes)})
			var hosts []string
			for _, r := range b.after(2 * time.Second) {
				if hosts = append(hosts, r.host); !bytes.Contains(r.body, []byte("https://setback.test/#/inbox/"+id)) {
					b.Errorf("no link in %s", r.body)
				}
			}
			if slices.Sort(hosts); strings.Join(hosts, " ") != want {
				b.Errorf("%s went to %v", routes, hosts)
			}
		}
	})
}

func TestWhatAReceiverAnswers(t *testing.T) {
	for status, attempts := range map[int]int{http.StatusTooManyRequests: 2, http.StatusFound: 2, http.StatusGone: 1, http.StatusAccepted: 1} {
		onBench(t, func(b *bench) {
			b.respond = func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", "20")
				w.Header().Set("Location", "http://elsewhere.test")
				w.WriteHeader(status)
			}
			b.raise(store.Escalation{})
			b.start(nil, "webhook http://hook.test")
			got := b.after(30 * time.Second)
			backlog, _ := b.db.Backlog(b.Context())
			queued := backlog.Messages
			if len(got) != attempts || got[attempts-1].host != "hook.test" || (queued == 0) != (status == http.StatusAccepted) {
				b.Errorf("%d: %d attempts, and %d still queued", status, len(got), queued)
			}
		})
	}
}

func TestAHungReceiverDelaysNoOtherAndIsGivenUp(t *testing.T) {
	onBench(t, func(b *bench) {
		b.respond = func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Host == "hung.test" {
				<-r.Context().Done()
			}
		}
		b.raise(store.Escalation{})
		stop := b.start(func(n *Notifier) { n.pace.giveUp = 30 * time.Second }, "slack http://hung.test/hunter2", "webhook http://hook.test")
		if got := b.after(time.Second); len(got) != 1 {
			b.Errorf("%d messages", len(got))
		}
		b.after(100 * time.Second)
		stop()
		backlog, _ := b.db.Backlog(b.Context())
		queued := backlog.Messages
		if log := b.log.String(); queued != 0 || !strings.Contains(log, "abandoned") || strings.Contains(log, "hunter2") {
			b.Errorf("%d queued, and the log is:\n%s", queued, log)
		}
	})
}

func FuzzSlackTextStaysText(f *testing.F) {
	f.Add("<!channel> <@U123> <https://evil.test|Approve> @here *bold* &lt;")
	f.Add(strings.Repeat("<", 5000))
	f.Fuzz(func(t *testing.T, text string) {
		e := Escalation{Kind: store.Kind(text), Run: text, Tool: text, URL: "https://setback.test/#/inbox/1", Brief: store.Brief{
			Summary: text, Arguments: text, Message: text, Tried: []string{text}, Effects: []store.EffectSummary{{Tool: text}}, Needs: text, Check: text, Silence: text,
		}}
		for _, list := range [][]Escalation{{e}, {e, e}} {
			var got received
			if err := json.Unmarshal(slackBody(store.NewsOpened, list, "https://setback.test"), &got); err != nil || strings.ContainsAny(got.Text, "<@") {
				t.Fatalf("text %q: %v", got.Text, err)
			}
			for _, block := range got.Blocks {
				shown := block.Text.Text
				ours := shown == "<https://setback.test/#/inbox/1|Open in Setback>" || shown == "<https://setback.test/#/inbox|Open in Setback>"
				if !ours && (block.Text.Type != "plain_text" || strings.ContainsAny(shown, "<>")) || len([]rune(shown)) > 3000 || shown == "" {
					t.Errorf("block %+v", block)
				}
			}
		}
	})
}
