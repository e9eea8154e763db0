package contract

import "testing"

func TestOnlyItsOpeningWordsDeclareAnAnswerAStop(t *testing.T) {
	for answer, want := range map[string]bool{
		"Not completed: the check failed.":    true,
		"\n## NOT COMPLETED: the check":       true,
		"> **Not completed**: the check":      true,
		"**Not completed:** the check":        true,
		"Not completed":                       false,
		"Not completed yet? It is now: done.": false,
		"Refunded. Not completed: nothing.":   false,
		"I could not complete the refund.":    false,
		"":                                    false,
	} {
		if DeclaresStop(answer) != want {
			t.Errorf("%q: want %t", answer, want)
		}
	}
}
