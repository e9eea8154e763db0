package ingest

import (
	"errors"
	"os"
	"testing"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/server/problem"
)

// Whatever is acknowledged can be audited, and whatever is not has a 4xx.
func FuzzDecode(f *testing.F) {
	for _, name := range []string{"request.json", "request.pb"} {
		body, err := os.ReadFile("../../../format/testdata/formats/otlp/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(body, name == "request.json")
	}
	c, err := contract.Load(contract.Default)
	if err != nil {
		f.Fatal(err)
	}
	r := New(Options{Contract: c})
	f.Fuzz(func(t *testing.T, body []byte, isJSON bool) {
		e, err := decode(body, isJSON, "gen_ai.conversation.id")
		if err != nil {
			if p, ok := errors.AsType[*problem.Problem](err); !ok || p.Status/100 != 4 {
				t.Fatalf("refused with %#v", err)
			}
			return
		}
		stored := 0
		for _, b := range e.batches {
			stored += b.Spans
			run := &store.SpanRun{ID: b.Trace, Traces: []store.SpanTrace{{ID: b.Trace, Ended: b.Ended}}}
			verdict, err := r.judge(run, map[string][][]byte{b.Trace: {b.Data}})
			if verdict != nil {
				if run.Audit, err = summarise(run, verdict); err == nil {
					_, err = Verdict(run.Audit)
				}
			}
			if err != nil {
				t.Error(err)
			}
		}
		if stored != e.accepted || e.rejected() < 0 {
			t.Errorf("stored %d spans, accepted %d and rejected %d", stored, e.accepted, e.rejected())
		}
	})
}
