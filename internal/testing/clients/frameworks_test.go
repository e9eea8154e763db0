//go:build linux

package clients

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

type framework struct {
	client           *language
	program, variant string
	needs            []string
}

var frameworks = []framework{
	{python, "with_langchain", "", langchainModules},
	{python, "with_langchain", "async graph", langchainModules},
	{python, "with_pydantic_ai", "", []string{"pydantic_ai", "openai"}},
	{python, "with_openai_agents", "", []string{"agents"}},
	{typescript, "with_ai", "", nil},
	{typescript, "with_ai", "stream", nil},
	{typescript, "with_openai_agents", "", nil},
}

var langchainModules = []string{"langchain", "langchain_openai", "aiosqlite"}

// sendsBack is false where a barred answer can only trip a guardrail.
func (f framework) sendsBack() bool { return f.program != "with_openai_agents" }

// asksBeforehand is true where a call can be held only before it begins. The model is told of any later wait, and its repeat is held.
func (f framework) asksBeforehand() bool {
	return f.program == "with_ai" || f.program == "with_openai_agents"
}

func openAIAgents(variant string) []framework {
	return []framework{{python, "with_openai_agents", variant, []string{"agents"}}, {typescript, "with_openai_agents", variant, nil}}
}

func withEach(t *testing.T, chosen []framework, test func(*site, framework)) {
	t.Parallel()
	for _, f := range chosen {
		t.Run(strings.TrimSpace(f.client.name+"/"+f.program+" "+f.variant), func(t *testing.T) {
			t.Parallel()
			test(newSite(t, f.client, conformanceContract), f)
		})
	}
}

const (
	lookUp     = `get_order {"order": "A1"}`
	mail       = `send_mail {"to": "ann"}`
	bigRefund  = `refund {"order": "A1", "amount": 900}`
	tookEffect = "[setback] This call took effect, but its reply was lost"
)

func TestAnApprovedRefundIsPaidOnceAcrossRestartsAndAKill(t *testing.T) {
	withEach(t, slices.Concat(frameworks, openAIAgents("mcp")), func(s *site, f framework) {
		w := s.withFramework(f,
			turn{calls: []string{lookUp}},
			turn{hears: []string{"get_order"}, calls: []string{mail, bigRefund}},
			// The model takes no notice, and its repeat has another id.
			turn{hears: []string{tookEffect, "paid"}, calls: []string{bigRefund}},
			turn{hears: []string{tookEffect}, says: "Refunded."},
		)
		w.faults["get_order"], w.faults["refund"] = []any{http.StatusServiceUnavailable}, []any{"kill"}
		w.expect(w.live("start", nil), "waiting")
		s.decide("approve")
		w.expect(w.live("resume", nil), "killed")
		w.expect(w.live("resume", nil), "Refunded.")
		w.expectMade(map[string]int{"get_order": 1, "send_mail": 1, "refund": 1})
		if open := s.inbox(); len(open) > 0 {
			s.Errorf("the inbox still has %v", open)
		}
	})
}

func TestAResumedAgentRepeatsNoWriteAndMakesASecondThatIsMeant(t *testing.T) {
	withEach(t, frameworks, func(s *site, f framework) {
		w := s.withFramework(f,
			turn{calls: []string{mail, bigRefund}},
			turn{hears: []string{"paid"}, calls: []string{mail}},
			turn{says: "Refunded."},
		)
		w.expect(w.live("start", func() { s.decide("approve") }), "Refunded.")
		w.expectMade(map[string]int{"send_mail": 2, "refund": 1})
	})
}

func TestResumingApprovesNothing(t *testing.T) {
	withEach(t, frameworks, func(s *site, f framework) {
		w := s.withFramework(f, turn{calls: []string{bigRefund}})
		want := "waiting"
		if f.asksBeforehand() {
			want = "It waits."
			w.script = append(w.script, turn{hears: []string{"error_class: approval_required"}, says: want})
		}
		w.expect(w.live("start", func() {}), want)
		w.expectMade(map[string]int{"refund": 0})
	})
}

func TestFailuresReachTheModel(t *testing.T) {
	withEach(t, frameworks, func(s *site, f framework) {
		w := s.withFramework(f,
			turn{calls: []string{lookUp, `send_mail {"address": "ann"}`}},
			// The write's function never ran, so the corrected call is not held as if it might have.
			turn{hears: []string{"[setback] error_class: not_found"}, calls: []string{mail}},
			turn{hears: []string{"send_mail"}, calls: []string{bigRefund}},
			turn{hears: []string{"[setback] error_class: user_rejected"}, calls: []string{`get_live_rate {"currency": "EUR"}`}},
			turn{hears: []string{"[setback] degraded: get_live_rate failed"}, says: "It is 1.1."},
		)
		w.faults["get_order"], w.faults["get_live_rate"] = []any{http.StatusNotFound}, []any{"drop"}
		want := "barred: the answer"
		if f.sendsBack() {
			want = "It is 1.1, from get_saved_rate, because the live rate is unavailable."
			w.script = append(w.script, turn{hears: []string{"[setback] Your answer was held"}, says: want})
		}
		w.expect(w.live("start", func() { s.decide("deny") }), want)
		w.expectMade(map[string]int{"send_mail": 1, "refund": 0, "get_saved_rate": 1})
	})
}

func TestAnAnswerThatIsBarredTwiceFails(t *testing.T) {
	withEach(t, frameworks, func(s *site, f framework) {
		w := s.withFramework(f, turn{calls: []string{`get_live_rate {"currency": "EUR"}`}}, turn{says: "It is 1.1."})
		w.faults["get_live_rate"] = []any{"drop"}
		if f.sendsBack() {
			w.script = append(w.script, turn{says: "Still 1.1."})
		}
		w.expect(w.live("start", nil), "barred: the answer")
		w.expectMade(nil)
	})
}

func TestAWriteInDoubtHoldsTheAgent(t *testing.T) {
	withEach(t, frameworks, func(s *site, f framework) {
		w := s.withFramework(f, turn{calls: []string{mail}})
		if f.asksBeforehand() {
			w.script = append(w.script, turn{hears: []string{"effect: unknown"}, calls: []string{mail}})
		}
		w.script = append(w.script, turn{hears: []string{tookEffect}, says: "Sent."})
		w.faults["send_mail"] = []any{"drop"}
		w.expect(w.live("start", func() { s.decide("done") }), "Sent.")
		w.expectMade(map[string]int{"send_mail": 1})
	})
}

func TestAStatusCheckDoesNotSkipItsOwnApproval(t *testing.T) {
	withEach(t, []framework{{typescript, "with_ai", "wary", nil}}, func(s *site, f framework) {
		w := s.withFramework(f, turn{calls: []string{`refund {"order": "A1", "amount": 9}`}}, turn{hears: []string{"effect: unknown"}, says: "I cannot tell."})
		w.faults["refund"] = []any{"drop"}
		w.expect(w.live("start", nil), "I cannot tell.")
		w.expectMade(map[string]int{"refund": 1, "get_refund": 0})
	})
}

func TestArgumentsThatAreNoJSONLeaveNoDoubt(t *testing.T) {
	// LangChain ends its loop at such a call, with or without Setback.
	others := slices.DeleteFunc(slices.Clone(frameworks), func(f framework) bool { return f.program == "with_langchain" })
	withEach(t, others, func(s *site, f framework) {
		w := s.withFramework(f, turn{calls: []string{`send_mail {"to": "an`}}, turn{calls: []string{mail}}, turn{says: "Sent."})
		var resume func()
		if f.program == "with_openai_agents" {
			// That SDK holds such a call itself, and the inbox has no part in it.
			resume = func() {}
		}
		w.expect(w.live("start", resume), "Sent.")
		w.expectMade(map[string]int{"send_mail": 1})
	})
}

func TestACallWithBlankArgumentsIsMade(t *testing.T) {
	inPython := slices.DeleteFunc(slices.Clone(frameworks), func(f framework) bool { return f.client != python })
	withEach(t, inPython, func(s *site, f framework) {
		w := s.withFramework(f, turn{calls: []string{"checkout"}}, turn{says: "Closed."})
		w.expect(w.live("start", nil), "Closed.")
		w.expectMade(map[string]int{"checkout": 1})
	})
}

func TestAnAgentThatIsAnothersToolIsGuardedToo(t *testing.T) {
	withEach(t, openAIAgents("delegating"), func(s *site, f framework) {
		w := s.withFramework(f,
			turn{calls: []string{`desk {"input": "Refund A1."}`}},
			turn{calls: []string{mail}},
			turn{calls: []string{bigRefund}},
			turn{hears: []string{"paid"}, says: "It is paid."},
			turn{hears: []string{"It is paid."}, says: "Refunded."},
		)
		w.expect(w.live("start", nil), "waiting")
		s.decide("approve")
		w.expect(w.live("resume", nil), "Refunded.")
		w.expectMade(map[string]int{"send_mail": 1, "refund": 1})
	})
}

func TestAModelIsAskedThroughItsOwnSDK(t *testing.T) {
	sdks := []framework{{python, "with_sdk", "", []string{"openai"}}, {python, "with_sdk", "async", []string{"openai"}}, {typescript, "with_sdk", "", nil}}
	withEach(t, sdks, func(s *site, f framework) {
		w := s.withFramework(f, turn{refuses: http.StatusTooManyRequests}, turn{says: "41"}, turn{hears: []string{"41 is not the total"}, says: "42"})
		w.expect(w.live("start", nil), `42 [{"content":"42","role":"assistant"}]`)
		w.expectMade(nil)
	})
}
