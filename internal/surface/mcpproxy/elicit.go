package mcpproxy

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/store"
)

// When the repeat of a lost call to an undescribed tool is held, the person is asked in their own client, if it can ask.

const (
	metaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	// ownState opens the requestState of the proxy's own question. The escalation's id follows.
	ownState = "setback:"
	// questionMark tells the ids of the proxy's questions from those that it gives a server's.
	questionMark = "ask-"
	// A client may accept a form that has no fields without showing it, so consent takes a field that is off by default.
	consentSchema = `{"type":"object","required":["send_again"],"properties":{"send_again":` +
		`{"type":"boolean","default":false,"title":"Send it again","description":"I have checked that it did not happen, or it is safe to repeat"}}}`
)

// questions holds what the proxy has asked legacy clients, whose answers come as replies of their own.
type questions struct {
	mu   sync.Mutex
	open map[requestKey]chan jsontree.Value
}

func showsForms(capabilities jsontree.Value) bool {
	modes := capabilities.Get("elicitation")
	return modes.Kind() == jsontree.Object && (modes.IsEmpty() || modes.Has("form"))
}

// expect returns where the answer to a question will come.
func (q *questions) expect(key requestKey) chan jsontree.Value {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.open == nil {
		q.open = map[requestKey]chan jsontree.Value{}
	}
	q.open[key] = make(chan jsontree.Value, 1)
	return q.open[key]
}

// close ends a question with its answer, if it is still open.
func (q *questions) close(key requestKey, answer jsontree.Value) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if to := q.open[key]; to != nil {
		to <- answer
		delete(q.open, key)
	}
}

// takeAnswer reports whether a client's message answers a question of the proxy's, which the server must not see.
func (s *session) takeAnswer(m *message) bool {
	if !m.isReply() || !strings.HasPrefix(m.id, s.p.idPrefix+questionMark) {
		return false
	}
	s.p.questions.close(requestKey{s.peer, m.id}, m.result())
	return true
}

func consents(answer jsontree.Value) bool {
	return answer.Get("action").Is("accept") && answer.Get("content", "send_again").True()
}

// takeContinuation strips a modern client's answer to the proxy's question from its request, which is then the call as it was.
func (c *call) takeContinuation() {
	escalation, own := strings.CutPrefix(c.request.params.Get("requestState").Str(), ownState)
	if !own {
		return
	}
	c.asked = true
	if consents(c.request.params.Get("inputResponses", "setback")) {
		c.consent = escalation
	}
	c.request = c.request.with(without(c.request.params, "inputResponses", "requestState"), "params")
}

// askToResend reports whether a held repeat has been put to the person, or is going ahead on their word.
func (c *call) askToResend(stop *failure.Error) bool {
	heldRepeat := stop.Refused && stop.Escalation != "" && stop.Record.Next == failure.NextVerify
	// What a declared write did is for an operator to settle, and so is another caller's call.
	theirsToSettle := c.effect == "" && c.spec.Effect == "" && stop.Class != failure.Conflict
	switch {
	case !heldRepeat || !theirsToSettle || c.isUnwanted():
		return false
	case c.consent == stop.Escalation:
		c.resend(stop)
		return true
	case c.asked || isContinuation(c.request):
		return false
	}
	c.asked = true
	const enough = 500
	form := `{"mode":"form","requestedSchema":` + consentSchema + `,"message":` + jsontree.Quote(redact.Plain(
		"The agent is repeating "+c.spec.Tool+", whose reply was lost, so it may already have taken effect. Arguments: "+redact.Excerpt(c.spec.Arguments, enough))) + `}`
	if !c.request.isModern() {
		return c.askLegacy(stop, form)
	}
	if !showsForms(c.request.params.Get("_meta", metaCapabilities)) {
		return false
	}
	c.answer(&reply{message: resultReply(c.ex.id, `{"resultType":"input_required","requestState":`+jsontree.Quote(ownState+stop.Escalation)+
		`,"inputRequests":{"setback":{"method":"elicitation/create","params":`+form+`}}}`)}, nil)
	c.tidy()
	return true
}

func (c *call) askLegacy(stop *failure.Error, form string) bool {
	if start, _ := c.p.sessionStarts.Get(c.session.sessionID); !start.showsForms {
		return false
	}
	key, questions := requestKey{c.session.peer, c.p.markedID(questionMark)}, &c.p.questions
	answers := questions.expect(key)
	if !c.ex.client.notify(read(`{"jsonrpc":"2.0","id":` + key.id + `,"method":"elicitation/create","params":` + form + `}`)) {
		questions.close(key, jsontree.Value{})
		return false
	}
	var consented atomic.Bool
	c.await(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		select {
		case answer := <-answers:
			consented.Store(consents(answer))
		case <-ctx.Done():
			questions.close(key, jsontree.Value{})
		}
	}, func() {
		if consented.Load() && !c.isUnwanted() {
			c.resend(stop)
			return
		}
		c.fail(stop)
	})
	return true
}

// resend records the person's word, and starts the call again. If somebody else has settled it meanwhile, that stands.
func (c *call) resend(stop *failure.Error) {
	c.consent = ""
	decision := store.Decision{Choice: store.NotDone, By: "the MCP client's user", Text: "chose to send it again"}
	if _, err := c.p.guard.Store().Decide(context.Background(), stop.Escalation, decision); err != nil {
		c.p.log("the choice to send %s again was not recorded: %v", c.spec.Tool, err)
	}
	c.begin()
}
