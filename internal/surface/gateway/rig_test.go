package gateway_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/surface/gateway"
	"github.com/setback-dev/setback/internal/surface/scripted"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// None of these looks like a key, so only the gateway's own care keeps them out of the trace.
const (
	callerKey = "the-caller-has-this"
	backupKey = "the-backup-has-this"
	token     = "the-gateway-has-this"
)

const backupText = "The backup says hello to you all."

// withBackup is a contract with a fallback at another upstream. More keys of models may follow it.
const withBackup = `
fallback_rules: [{from: main, to: backup}]
models:
  upstreams: {backup: {url: "http://backup/v1", model: spare, api_key_env: BACKUP_KEY}}
`

type setup struct {
	contract string
	primary  scripted.Script
	// adjust runs before the gateway starts.
	adjust func(*rig)
}

// rig is a gateway between a caller and two providers, on a virtual clock.
type rig struct {
	*testing.T
	dialect         dialect.Dialect
	network         scripted.Network
	primary, backup *scripted.Provider
	env             map[string]string
	options         gateway.Options
	contract        *contract.Contract
	guard           *engine.Guard
	trace           bytes.Buffer
	// stop shuts the gateway down.
	stop func()
}

func inEveryDialect(t *testing.T, s func() setup, test func(*rig)) {
	for _, d := range []dialect.Dialect{dialect.Chat, dialect.Responses, dialect.Messages, dialect.Gemini} {
		t.Run(string(d), func(t *testing.T) { in(t, d, s(), test) })
	}
}

// in runs a test, and then requires a trace that has no finding and no credential.
func in(t *testing.T, d dialect.Dialect, s setup, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{
			T: t, dialect: d, env: map[string]string{"BACKUP_KEY": backupKey, gateway.TokenVariable: token},
			primary: &scripted.Provider{Key: callerKey, Script: s.primary},
			backup:  &scripted.Provider{Key: backupKey, RejectPrefill: true, Script: scripted.Sequence(scripted.Reply{Text: backupText})},
		}
		r.options = gateway.Options{Upstream: &url.URL{Scheme: "http", Host: "primary"}, Transport: &r.network, Getenv: func(name string) string { return r.env[name] }}
		r.network.Serve("primary", r.primary)
		r.network.Serve("backup", r.backup)
		defer r.network.Close()
		if s.adjust != nil {
			s.adjust(r)
		}
		r.start(s.contract)
		defer r.stop()
		test(r)
		for _, run := range r.audit() {
			for _, finding := range run.Findings {
				t.Errorf("the audit finds %s: %s\n%s", finding.Rule, finding.Why, &r.trace)
			}
		}
		for _, secret := range []string{callerKey, backupKey, token} {
			if strings.Contains(r.trace.String(), secret) {
				t.Errorf("the trace holds %s", secret)
			}
		}
	})
}

func (r *rig) start(contractText string) {
	var err error
	r.contract, err = contract.Parse("contract.yaml", []byte(contractText))
	r.must(err)
	r.guard = engine.New(engine.Options{Contract: r.contract, Store: store.NewMemory(time.Now), Journal: true, Trace: &r.trace, Rand: rand.New(rand.NewPCG(1, 2)).Float64})
	g, err := gateway.New(r.guard, r.options)
	r.must(err)
	ctx, cancel := context.WithCancel(r.Context())
	served, listener := make(chan error), r.network.Listen("localhost")
	go func() { served <- g.Serve(ctx, listener, 5*time.Second) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		err := <-served
		g.Close()
		if err = cmp.Or(err, r.guard.Close()); err != nil {
			r.Error(err)
		}
	})
}

// audit stops the gateway, and judges its trace.
func (r *rig) audit() (runs []*audit.Run) {
	if r.stop(); r.trace.Len() == 0 {
		return nil
	}
	tally, err := format.Read(r.Context(), format.Options{Paths: []string{format.Stdin}, Stdin: bytes.NewReader(r.trace.Bytes())},
		func(run *trace.Run) *audit.Run { return audit.Audit(r.contract, run, audit.Options{}) },
		func(run *audit.Run, _ format.Place) error { runs = append(runs, run); return nil })
	if err != nil || len(runs) == 0 || len(tally.Errors)+len(tally.Warnings) > 0 {
		r.Fatalf("the trace cannot be read: %v %+v", err, tally)
	}
	return runs
}

func (r *rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

// body returns a request with a user's message, or with more members if it is given some.
func (r *rig) body(stream bool, members ...string) string {
	list := "messages"
	if r.dialect == dialect.Responses {
		list = "input"
	}
	all := strings.Join(append(members, ""), ", ")
	if !strings.Contains(all, `"`+list+`"`) {
		all += fmt.Sprintf(`%q: [{"role": "user", "content": "Say something."}], `, list)
	}
	return fmt.Sprintf(`{%s"model": "main", "max_tokens": 99, "stream": %t, "stream_options": {"include_usage": true}}`, all, stream)
}

// request takes further headers as names and values in turn. An empty value removes one.
func (r *rig) request(body string, header ...string) *http.Request {
	path := "/v1" + r.dialect.Path()
	if r.dialect == dialect.Gemini {
		path, body = inGemini(body)
	}
	req, err := http.NewRequestWithContext(r.Context(), http.MethodPost, "http://localhost"+path, strings.NewReader(body))
	r.must(err)
	header = append([]string{"Content-Type", "application/json", "Authorization", "Bearer " + callerKey, "Setback-Token", token}, header...)
	for i := 0; i < len(header); i += 2 {
		if req.Header.Set(header[i], header[i+1]); header[i+1] == "" {
			req.Header.Del(header[i])
		}
	}
	return req
}

// answer is what a caller got.
type answer struct {
	*http.Response
	raw  string
	took time.Duration
	// reply is nil unless the answer is whole.
	reply *dialect.Reply
	// problem is the error event of a stream, and broke the error in reading the body.
	problem string
	broke   error
}

func (a *answer) String() string {
	return fmt.Sprintf("%s %v after %s\n%s", a.Status, a.Header, a.took, a.raw)
}

func (r *rig) stream(members ...string) *answer { return r.send(r.request(r.body(true, members...))) }
func (r *rig) ask(members ...string) *answer    { return r.send(r.request(r.body(false, members...))) }

func (r *rig) send(req *http.Request) *answer {
	started := time.Now()
	response, err := r.network.RoundTrip(req)
	r.must(err)
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	a := &answer{Response: response, raw: string(raw), took: time.Since(started), broke: err}
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		s, last := dialect.Stream{Dialect: r.dialect}, dialect.StreamFrame
		for event := range strings.SplitAfterSeq(a.raw, "\n\n") {
			if event != "" {
				last = s.Read([]byte(event))
			}
			if last == dialect.StreamGarbage {
				r.Errorf("the caller got an event that cannot be read: %q", event)
			}
		}
		needsNoEnd := r.dialect == dialect.Gemini && s.Finished()
		if a.problem = s.Problem; last != dialect.StreamEnd && !needsNoEnd {
			return a
		}
		raw = dialect.StreamToWhole(r.dialect, raw)
	}
	if response.StatusCode == http.StatusOK {
		a.reply, _ = dialect.ParseReply(r.dialect, raw)
	}
	return a
}

// whole requires a complete answer, with its usage.
func (r *rig) whole(a *answer, text string) {
	r.Helper()
	if a.reply == nil || a.reply.Text != text || a.reply.Usage == nil || a.reply.Usage.Output == 0 || a.problem != "" || a.broke != nil {
		r.Fatalf("want the whole answer %q, got %s", text, a)
	}
}

// gaveUp requires an error that an SDK would not retry.
func (r *rig) gaveUp(a *answer, status int, says string) {
	r.Helper()
	if a.StatusCode != status || !strings.Contains(a.raw, says) || a.Header.Get("X-Should-Retry") != "false" {
		r.Fatalf("want %d with %q and no retry, got %s", status, says, a)
	}
}

// leftToCaller requires an error that an SDK may retry.
func (r *rig) leftToCaller(a *answer, status int, says string) {
	r.Helper()
	if a.StatusCode != status || !strings.Contains(a.raw, says) || a.Header.Get("X-Should-Retry") != "" {
		r.Fatalf("want %d with %q and no word on retries, got %s", status, says, a)
	}
}

// errorEvent requires a stream that began, and that ends in good order by saying that it failed.
func (r *rig) errorEvent(a *answer, says string) {
	r.Helper()
	if a.reply != nil || !strings.Contains(a.raw, "quick") || !strings.Contains(a.problem, says) || a.broke != nil {
		r.Fatalf("want content and then an error event with %q, got %s", says, a)
	}
}

func (r *rig) counts(primary, backup int) {
	r.Helper()
	if r.primary.Count() != primary || r.backup.Count() != backup {
		r.Errorf("the primary got %d requests and the backup %d; want %d and %d", r.primary.Count(), r.backup.Count(), primary, backup)
	}
}

func always(fault scripted.Fault) scripted.Script {
	return scripted.Sequence(scripted.Reply{Fault: fault, Interval: pace})
}

func once(reply scripted.Reply) scripted.Script {
	reply.Interval = pace
	return scripted.Sequence(reply, scripted.Reply{Interval: pace})
}

// pace spaces a stream's events, so that the first have reached the caller before a later one fails.
const pace = 10 * time.Millisecond
