package source

import (
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

func TestATimeThatCannotBeReadIsReported(t *testing.T) {
	for when, gaps := range map[string]int{`"2026-03-09 09:00:00"`: 0, `1773046800`: 0, `null`: 0, `""`: 0, `"09.03.2026"`: 1} {
		b, v := NewBuilder("test", "run"), jsontree.Parse(when)
		if b.At(v, v); len(b.Run.Gaps) != gaps {
			t.Errorf("%s: got the gaps %q", when, b.Run.Gaps)
		}
	}
}

func TestNegativeUsageIsUnknownAndReported(t *testing.T) {
	b := NewBuilder("test", "run")
	b.Model("small", &trace.Tokens{Input: -5}).Cost = new(-1.0)
	b.Model("small", &trace.Tokens{Input: 7})
	run, err := b.Finish()
	if bad, good := run.Events[0], run.Events[1]; err != nil || bad.Tokens != nil || bad.Cost != nil || good.Tokens.Input != 7 || len(run.Gaps) != 1 {
		t.Errorf("got %+v, %v", run, err)
	}
}

func TestARecycledRunLeavesNothingInTheNext(t *testing.T) {
	first := NewBuilder("test", "first")
	first.Call("1", "search", "{}")
	first.Say("Done.")
	Recycle(first.Run)
	next := NewBuilder("test", "next")
	next.User("Hello.")
	if events := next.Run.Events; first.Run.Events != nil || len(events) != 1 || events[0].Call != nil || events[:2][1] != (trace.Event{}) {
		t.Errorf("got %+v after %+v", events[:2], first.Run.Events)
	}
}
