package history

import (
	"strconv"
	"testing"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

func TestVerifyTellsRightHistoriesFromWrong(t *testing.T) {
	const occurred, notOccurred, unknown = failure.EffectOccurred, failure.EffectNotOccurred, failure.EffectUnknown
	claim := func(v store.Verdict, saw Seen) Call {
		return Call{Kind: Claim, Identity: "i", Answered: true, Verdict: v, Saw: &saw}
	}
	evidence := func(kind Kind, fence int64, shows failure.Effect, saw Seen) Call {
		return Call{Kind: kind, Attempt: 1, Fence: fence, Shows: shows, Answered: true, Saw: &saw}
	}
	first, unanswered := claim(store.Granted, Seen{store.Pending, 1, 1, false}), Call{Kind: Claim, Identity: "i"}
	timedOut, lost := evidence(Report, 1, unknown, Seen{unknown, 1, 2, false}), claim(store.Unsettled, Seen{unknown, 1, 2, true})
	for name, c := range map[string]struct {
		right bool
		calls []Call
	}{
		"a lease runs out":           {true, []Call{first, lost}},
		"an unanswered grant":        {true, []Call{unanswered, lost}},
		"an unanswered claim lost":   {true, []Call{unanswered, first}},
		"a check after a timeout":    {true, []Call{first, timedOut, evidence(Check, 2, notOccurred, Seen{notOccurred, 1, 3, false})}},
		"two first grants":           {false, []Call{first, first}},
		"a grant during a doubt":     {false, []Call{first, claim(store.Granted, Seen{store.Pending, 2, 3, true})}},
		"a success forgotten":        {false, []Call{first, evidence(Report, 1, occurred, Seen{occurred, 1, 2, false}), lost}},
		"a check with an old fence":  {false, []Call{first, timedOut, evidence(Check, 1, notOccurred, Seen{notOccurred, 1, 3, false})}},
		"a check that clears adrift": {false, []Call{first, lost, evidence(Check, 2, notOccurred, Seen{notOccurred, 1, 3, false})}},
		"a doubt not escalated":      {false, []Call{first, timedOut, {Kind: Escalate, Answered: true, Refused: true}}},
	} {
		for i := range c.calls {
			call := &c.calls[i]
			call.ID, call.Effect, call.Began, call.Ended = strconv.Itoa(i), "e", int64(2*i), int64(2*i+1)
		}
		if _, err := Verify(c.calls); (err == nil) != c.right {
			t.Errorf("%s: %v", name, err)
		}
	}
}
