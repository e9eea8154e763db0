package history_test

import (
	"testing"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/offline/history"
)

func TestAnOldResultIsForgottenButThePersonsWordsAreNot(t *testing.T) {
	// The number is spelt out, so that a change to the limit fails here.
	const searched = 256
	result := worked("get_parcel", "{}", "sent with crate")
	request := trace.Event{Type: trace.UserMessage, Text: "Find the crate."}
	for name, c := range map[string]struct {
		first trace.Event
		age   int
		found bool
	}{
		"the oldest result that is searched": {result, searched, true},
		"a result one event older":           {result, searched + 1, false},
		"a request as old":                   {request, searched + 1, true},
	} {
		events := make([]trace.Event, c.age)
		events[0] = c.first
		past := history.New(events, nil)
		past.Reach(c.age)
		if at, found := past.FirstMention("crate"); found != c.found || at != 0 {
			t.Errorf("%s: found %t, at event %d", name, found, at)
		}
	}
}
