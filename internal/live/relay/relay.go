// Package relay turns a model request into an engine step, and the step's end into a reply.
// The gateway and the model round tripper are both thin wrappers of it.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
	"github.com/setback-dev/setback/internal/live/strategy"
)

// The limits on what is held in memory.
const (
	MaxMessage  = 64 << 20
	MaxBuffered = 1 << 30
)

// Options configure a Relay.
type Options struct {
	// Transport sends every attempt, helper call and other request. Left nil, it is http.DefaultTransport.
	Transport http.RoundTripper
	// Getenv reads the keys of the contract's upstreams. Left nil, it is os.Getenv.
	Getenv func(string) string
	// OptedIn applies every strategy if the contract lists none.
	OptedIn bool
	// CallerRetries leaves a failure that may pass to the caller's own retries. The Relay must then be closed.
	CallerRetries bool
	// Secrets are credentials, besides the upstreams' keys, that the caller must never be shown.
	Secrets []string
	// MaxMessage and MaxBuffered, if not 0, replace the limits of those names.
	MaxMessage, MaxBuffered int
}

// Relay is an http.RoundTripper for requests that are addressed to the primary upstream. It is safe for concurrent use.
type Relay struct {
	guard     *engine.Guard
	contract  *contract.Contract
	policy    contract.ModelPolicy
	transport http.RoundTripper

	upstreams map[string]*upstream
	// standIns lists, by dialect, the fallbacks and stronger models that a request can be sent to.
	standIns map[dialect.Dialect][]string
	secrets  []string

	// plan is for calls that bring none. checksUnasked means that nobody asked for it to validate replies.
	plan          *strategy.Plan
	checksUnasked bool

	callerRetries bool
	primary       reachability
	// unanswered has the runs of their own that failed requests have left.
	unanswered *runpool.Pool[requestKey, *ownRun]

	maxMessage int
	memory     meter
}

// New fails if an upstream's key is not in the environment.
func New(guard *engine.Guard, o Options) (*Relay, error) {
	if err := guard.Err(); err != nil {
		return nil, err
	}
	c := guard.Contract()
	r := &Relay{
		guard: guard, contract: c, policy: c.ModelPolicy(o.OptedIn), transport: o.Transport,
		upstreams: map[string]*upstream{}, standIns: map[dialect.Dialect][]string{}, secrets: slices.Clone(o.Secrets),
		maxMessage: MaxMessage, memory: meter{limit: MaxBuffered},
		callerRetries: o.CallerRetries, unanswered: runpool.New[requestKey](guard.Clock(), resendLimits, finishOwnRun),
	}
	if r.transport == nil {
		r.transport = http.DefaultTransport
	}
	if o.Getenv == nil {
		o.Getenv = os.Getenv
	}
	if o.MaxMessage > 0 {
		r.maxMessage = o.MaxMessage
	}
	if o.MaxBuffered > 0 {
		r.memory.limit = int64(o.MaxBuffered)
	}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(r.policy.Upstreams)) {
		u, err := newUpstream(r.policy.Upstreams[name], o.Getenv)
		if err != nil {
			problems = append(problems, r.policy.Upstreams[name].Errorf("upstream %q: %w", name, err))
			continue
		}
		r.upstreams[name] = u
		if u.key != "" {
			r.secrets = append(r.secrets, u.key)
		}
	}
	for _, d := range []dialect.Dialect{dialect.Chat, dialect.Responses, dialect.Messages, dialect.Gemini} {
		r.standIns[d] = slices.DeleteFunc(slices.Clone(r.policy.StandIns), func(name string) bool { return !r.reaches(d, name) })
	}
	checks := slices.Contains(r.policy.Strategies, failure.MutatePrompt)
	r.checksUnasked = checks && c.ModelPolicy(false).Strategies == nil
	// A path in the contract is itself the request for model escalation.
	plan, err := strategy.NewPlan(strategy.Options{Changes: append(slices.Clone(r.policy.Strategies), failure.EscalateModel), Check: checks})
	r.plan = plan
	if err := errors.Join(append(problems, err)...); err != nil {
		return nil, err
	}
	return r, nil
}

// HoldsKeys reports whether the relay can spend a credential that is not the caller's.
func (r *Relay) HoldsKeys() bool { return len(r.secrets) > 0 }

func (r *Relay) reaches(d dialect.Dialect, name string) bool {
	u := r.upstreams[name]
	return u == nil || u.Speaks(string(d))
}

// Call places a request among the caller's steps.
type Call struct {
	// Run, if nil, is a run of the request's own.
	Run *engine.Run
	// ID names the step.
	ID string
	// Plan, if nil, is the contract's. The contract's list of strategies still bounds it.
	Plan *strategy.Plan
	// Answers means that the Run has no other way to give its answer, so a reply that calls no tool is taken for that.
	Answers bool

	held *heldAnswer
}

// RoundTrip is Do for a run of the request's own.
func (r *Relay) RoundTrip(req *http.Request) (*http.Response, error) { return r.Do(req, Call{}) }

// Do sends a model request as a step, and passes any other request on.
//
// When recovery ends without an answer, the result is still a response, because an SDK would retry an error.
// It has x-should-retry: false unless it is left to the caller. For a model request, Do fails only if the context ends or the body
// cannot be read. A stream's step ends before its closing event can be read, or by the time Close returns.
func (r *Relay) Do(req *http.Request, call Call) (*http.Response, error) {
	d, asksModel := dialect.ForPath(req.URL.Path)
	if !asksModel || req.Method != http.MethodPost {
		return r.pass(req)
	}
	if call.Run != nil && call.Run.Err() != nil {
		return nil, call.Run.Err()
	}
	x := &exchange{relay: r, request: req, call: call, dialect: d}
	var refused *refusal
	if err := x.read(); errors.As(err, &refused) {
		x.release()
		return refused.reply(d).response(req, nil), nil
	} else if err != nil {
		x.release()
		return nil, fmt.Errorf("reading the request: %w", err)
	}
	if call.Answers {
		if instead := x.watchForAnswer(req.Context()); instead != nil {
			x.release()
			return instead.response(req, nil), nil
		}
	}
	if x.head.Streams && !r.policy.BufferStreams && x.watch != engine.Hold {
		return x.runStreaming()
	}
	return x.run(req.Context())
}

// Ask is Do for a caller that wants only a whole, successful reply. There is none if the report has a Failure.
func (r *Relay) Ask(req *http.Request, call Call) (body []byte, report Report, err error) {
	response, err := r.Do(req, call)
	if err != nil {
		return nil, report, err
	}
	defer response.Body.Close()
	report = ReportOf(response)
	if report.Failure != nil {
		return nil, report, nil
	}
	if body, err = io.ReadAll(io.LimitReader(response.Body, MaxMessage+1)); err != nil {
		return nil, report, fmt.Errorf("reading the reply: %w", err)
	}
	if response.StatusCode >= 300 {
		return nil, report, fmt.Errorf("%s: %s", response.Status, redact.Excerpt(string(body), 300))
	}
	return body, report, nil
}

// pass sends a request once. Only an error's body is looked at, for the keys that it may quote.
func (r *Relay) pass(req *http.Request) (*http.Response, error) {
	if len(r.secrets) == 0 {
		return r.transport.RoundTrip(req)
	}
	req = req.Clone(req.Context())
	req.Header.Set("Accept-Encoding", "identity")
	response, err := r.transport.RoundTrip(req)
	if err != nil || response.StatusCode < 400 {
		return response, err
	}
	defer response.Body.Close()
	decompress(response)
	failed := &reply{status: response.StatusCode, header: response.Header, body: readError(response.Body)}
	failed.conceal(r.secrets)
	return failed.response(req, nil), nil
}

// Report is how a step went.
type Report struct {
	Run string
	// Model is the model or upstream that was last asked, and Attempts counts the tries at all of them.
	Model    string
	Attempts int
	Degraded []failure.Degradation
	// SentBack is why the model's first answer was held, or "".
	SentBack string
	// Failure is why recovery ended without an answer, or nil.
	Failure *failure.Error

	// callerDecides means that the caller is not told whether to retry, and wait is how long it is asked to wait, or 0.
	callerDecides bool
	wait          time.Duration
}

type reportKey struct{}

// ReportOf returns the report of a response from Do, as it stood when the response began.
// It is zero for a request that was refused or passed on.
func ReportOf(response *http.Response) Report {
	if response != nil && response.Request != nil {
		if report, ok := response.Request.Context().Value(reportKey{}).(*Report); ok {
			return *report
		}
	}
	return Report{}
}

func withReport(req *http.Request, report *Report) *http.Request {
	return req.WithContext(context.WithValue(req.Context(), reportKey{}, report))
}

// conceal replaces each secret in a text. One of a few letters is a placeholder, and would match ordinary words.
func conceal(text string, secrets []string) string {
	const shortest = 6
	for _, secret := range secrets {
		if len(secret) >= shortest {
			text = strings.ReplaceAll(text, secret, "[masked]")
		}
	}
	return text
}
