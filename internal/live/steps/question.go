package steps

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/relay"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/strategy"
)

// Question is a request to a model. Its client sends each attempt with its own SDK and key, and may judge each reply.
type Question struct {
	Step string          `json:"step,omitempty"`
	API  dialect.Dialect `json:"api"`
	// Request is the body, as the API defines it. Schema is a JSON Schema for the answer.
	Request   json.RawMessage `json:"request"`
	Schema    json.RawMessage `json:"schema,omitempty"`
	Validates bool            `json:"validates,omitempty"`
}

func (q *Question) check() error {
	request := jsontree.Parse(string(q.Request))
	switch {
	case q.API.Path() == "":
		return refuse(Invalid, "question.api is %q; it must be %s, %s or %s", q.API, dialect.Chat, dialect.Responses, dialect.Messages)
	case request.Get("model").Str() == "":
		return refuse(Invalid, "question.request must be an object that names a model")
	case request.Get("stream").True():
		return refuse(Invalid, "question.request asks for a stream, and only a whole reply can be judged")
	}
	return checkOptional("question.step", q.Step)
}

// Asking opens a question.
type Asking struct {
	// RequestID is random. It names the question from here on.
	RequestID string
	Run       Run
	Question  Question
	// Parent is the cursor of the attempt that the question is part of, or nil.
	Parent *Cursor
}

// Ask begins a question, on the budget of its run and of any parent.
func (s *Service) Ask(caller store.Caller, a Asking) (*Errand, error) {
	if err := cmp.Or(CheckName("request_id", a.RequestID), a.Run.check(), a.Question.check()); err != nil {
		return nil, err
	}
	entry := lock(s.conversations, conversationKey{runKey{caller, a.Run.ID}, a.RequestID})
	defer unlock(entry)
	c := entry.Value
	if c.cancel == nil {
		// The strategies keep the request as it came, as it is being changed, and as it goes out.
		entry.Charge(3 * len(a.Question.Request))
		s.start(entry, func(ctx context.Context) (*Errand, error) { return s.solve(ctx, caller, &a, c) })
	}
	return c.advance(0, nil)
}

// Continue reports what came of a question's errand. outcome is nil after a Pause, and Final if the client is leaving.
// A failed outcome of a Validate rejects the reply, and the model is told its error.
func (s *Service) Continue(caller store.Caller, run, requestID string, turn int, outcome *engine.Outcome) (*Errand, error) {
	entry := lock(s.conversations, conversationKey{runKey{caller, run}, requestID})
	defer unlock(entry)
	if entry.Value.cancel == nil {
		return nil, refuse(Forgotten, "this process does not hold the question: it has restarted, or another replica began it")
	}
	if outcome != nil {
		entry.Charge(turnBytes + len(outcome.Output))
	}
	return entry.Value.advance(turn, outcome)
}

// solve works on a question until it has the last errand.
func (s *Service) solve(ctx context.Context, caller store.Caller, a *Asking, c *conversation) (*Errand, error) {
	if s.opts.Observe {
		return sendOnce(ctx, &a.Question, c)
	}
	m, err := s.models()
	if err != nil {
		return nil, refuse(Invalid, "no model can be asked under this contract: %v", err)
	}
	run, err := s.holdRun(ctx, caller, &a.Run)
	if err != nil {
		return nil, err
	}
	defer run.release()
	if a.Parent != nil {
		if ctx, err = s.inside(ctx, caller, run.Run, a); err != nil {
			return nil, err
		}
	}
	return m.ask(ctx, caller, run.Run, &a.Question, c)
}

// inside returns a context in which steps are nested in the question's parent.
func (s *Service) inside(ctx context.Context, caller store.Caller, run *engine.Run, a *Asking) (context.Context, error) {
	parent, err := a.Parent.asParentIn(&a.Run)
	if err != nil {
		return nil, err
	}
	family := lock(s.families, familyOf(caller, parent))
	defer unlock(family)
	return s.takeUp(ctx, family.Value, run, parent)
}

func sendOnce(ctx context.Context, q *Question, c *conversation) (*Errand, error) {
	outcome, err := c.delegate(ctx, &Errand{Action: Send, Request: q.Request})
	if err != nil || outcome.Failed {
		return &Errand{Action: Pass}, nil //nolint:nilerr // The client has the failure, or has left.
	}
	return answered(q.API, []byte(outcome.Output), relay.Report{})
}

func answered(api dialect.Dialect, body []byte, report relay.Report) (*Errand, error) {
	reply, err := dialect.ParseReply(api, body)
	if err != nil {
		return nil, refuse(Invalid, "the reply is not one of %s: %v", api, err)
	}
	reply.Model = cmp.Or(reply.Model, report.Model)
	return &Errand{Action: Done, Reply: reply, Degraded: report.Degraded}, nil
}

// models applies the strategies to questions.
type models struct {
	relay *relay.Relay
	plan  *strategy.Plan
}

func newModels(guard *engine.Guard) (m *models, err error) {
	m = &models{}
	if m.plan, err = strategy.NewPlan(strategy.Options{Changes: strategy.All(), Check: true}); err != nil {
		return nil, err
	}
	m.relay, err = relay.New(guard, relay.Options{Transport: viaClient{guard}, OptedIn: true})
	return m, err
}

// clientHost stands for whatever provider the client's own function reaches.
const clientHost = "client.invalid"

type conversationInContext struct{}

func (m *models) ask(ctx context.Context, caller store.Caller, run *engine.Run, q *Question, c *conversation) (*Errand, error) {
	var validate func(context.Context, *dialect.Reply) error
	if q.Validates {
		validate = c.validate
	}
	plan, err := m.plan.With(q.Schema, validate)
	if err != nil {
		return nil, refuse(Invalid, "question.schema: %v", err)
	}
	ctx = context.WithValue(ctx, conversationInContext{}, c)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+clientHost+q.API.Path(), bytes.NewReader(q.Request))
	if err != nil {
		return nil, err
	}
	// Breakers go by credential, and one agent's outage need not be another's.
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {string(caller)}}
	body, report, err := m.relay.Ask(request, relay.Call{Run: run, ID: q.Step, Plan: plan})
	switch {
	case err != nil:
		return nil, refuse(Invalid, "the question has no answer: %v", err)
	case report.Failure != nil:
		return &Errand{Action: Stop, Failure: snapshot(report.Failure)}, nil
	}
	return answered(q.API, body, report)
}

func (c *conversation) validate(ctx context.Context, reply *dialect.Reply) error {
	verdict, err := c.delegate(ctx, &Errand{Action: Validate, Reply: reply})
	if verdict.Failed {
		return errors.New(verdict.Error)
	}
	return err
}

// viaClient has the client send the attempts at its own provider. Those at the contract's upstreams go from here, with their keys.
type viaClient struct{ guard *engine.Guard }

func (v viaClient) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host != clientHost {
		return http.DefaultTransport.RoundTrip(request)
	}
	defer request.Body.Close()
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	ctx := request.Context()
	errand := &Errand{Action: Send, Request: body, Timeout: v.guard.Contract().ModelPolicy(true).Reply}
	outcome, err := ctx.Value(conversationInContext{}).(*conversation).delegate(ctx, errand)
	switch {
	case err != nil:
		return nil, err
	case outcome.Failed:
		return nil, &relay.Reported{Outcome: outcome}
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(outcome.Output)), ContentLength: int64(len(outcome.Output))}, nil
}
