package llm_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/surface/scripted"
)

var seeds = flag.Uint64("seeds", 25, "how many random models TestAnyModelLeavesACleanTrace meets")

// The fixture audits each trace.
func TestAnyModelLeavesACleanTrace(t *testing.T) {
	replies := []scripted.Reply{
		{Text: `{"total":12}`}, {Text: `{"total":11}`}, {Text: `{"total":11}`}, {Text: "Prose."}, {Text: `["One.","Two."]`}, {Text: `["One.","Two."]`}, {},
		{Text: `{"tot`, Truncated: true}, {Calls: []scripted.Call{{Name: "other", Arguments: "{}"}}},
		{Fault: scripted.Overflow}, {Fault: scripted.RateLimit}, {Fault: scripted.ServerError}, {Fault: scripted.Garbage},
	}
	for seed := range *seeds {
		choose := rand.New(rand.NewPCG(seed, 0))
		retries := choose.IntN(9)
		contract := fmt.Sprintf("extends: %s\nbudget: {max_retries: %d}\nmodels: {escalation_path: [%s]}",
			[]string{"default", "strict"}[choose.IntN(2)], retries, []string{"", "small, large"}[choose.IntN(2)])
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inEachAPI(t, contract, func(f *fixture) {
				f.ContextLimit = 800 + choose.IntN(2000)
				f.Script = func(*scripted.Request) scripted.Reply { return replies[choose.IntN(len(replies))] }
				r := research(choose.IntN(900), choose.IntN(900), choose.IntN(300), 30, choose.IntN(900))
				r.Schema, r.Validate = totalSchema, wants(`{"total":12}`)
				if reply, err := f.try(r); err == nil && reply.Text != `{"total":12}` {
					f.Errorf("got %+v", reply)
				}
				for _, sent := range f.Requests() {
					if sent.Rejected != "" && sent.Tokens <= f.ContextLimit {
						f.Errorf("%s: %s", sent.Rejected, sent.Body)
					}
				}
				events := f.trace.String()
				if made := strings.Count(events, `"text":"retrying`) - strings.Count(events, "nothing came of"); made > retries {
					f.Errorf("%d retries on a budget of %d:\n%s", made, retries, events)
				}
			})
		})
	}
}
