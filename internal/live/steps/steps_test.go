package steps

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	lease              = 2 * time.Second
	agent store.Caller = "agent"
	rules              = `
tools:
  - {match: "get_*", effect: read}
  - {match: checkout, effect: idempotent}
  - {match: send_mail, effect: irreversible}
escalation: {within: 1h}
`
)

var (
	theRun   = Run{ID: "run", Execution: "first"}
	mail     = Call{Tool: "send_mail", Arguments: JSON(`{"to":"ann"}`)}
	lookUp   = Call{Tool: "get_order"}
	sent     = Outcome{Outcome: engine.Outcome{Output: `"sent"`}}
	timedOut = Outcome{Outcome: engine.Outcome{Failed: true, Class: failure.Timeout, Fate: contract.Unanswered, Error: "no reply"}}
)

// rig is a client, and the services that it calls, on one ledger inside a synctest bubble.
type rig struct {
	*testing.T
	ledger store.Store
	opts   Options
	// resident takes every call. If it is nil, each call has a guard and a service of its own, as a hook would.
	resident *Service
	requests int
}

func inBubble(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(&rig{T: t, ledger: store.NewMemory(time.Now)}) })
}

// inBothLifetimes runs a test with one service, and with a new one for each call.
func inBothLifetimes(t *testing.T, test func(*rig)) {
	t.Run("resident", func(t *testing.T) {
		inBubble(t, func(r *rig) {
			r.reside(poolBytes)
			test(r)
		})
	})
	t.Run("short-lived", func(t *testing.T) { inBubble(t, test) })
}

func (r *rig) start(bytes int) (s *Service, exit func()) {
	c, err := contract.Parse("test", []byte(rules))
	r.must(err)
	guard := engine.New(engine.Options{Contract: c, Store: r.ledger, Lease: lease})
	s = newService(guard, r.opts, bytes)
	return s, func() {
		s.Close()
		r.must(guard.Close())
	}
}

func (r *rig) reside(bytes int) {
	s, exit := r.start(bytes)
	r.resident = s
	r.Cleanup(exit)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func call[T any](r *rig, request func(*Service) (T, error)) T {
	r.Helper()
	s := r.resident
	if s == nil {
		var exit func()
		s, exit = r.start(poolBytes)
		defer exit()
	}
	reply, err := request(s)
	r.must(err)
	return reply
}

func (r *rig) cursor(told *Instruction) *Cursor {
	r.Helper()
	c, err := ParseCursor(told.Cursor)
	r.must(err)
	return c
}

func (r *rig) opening(c Call) Opening {
	r.requests++
	return Opening{RequestID: fmt.Sprint(r.requests), Run: theRun, Call: c}
}

func (r *rig) open(o Opening) *Instruction {
	r.Helper()
	return call(r, func(s *Service) (*Instruction, error) { return s.Begin(r.Context(), agent, o) })
}

func (r *rig) begin(c Call) *Instruction { return r.open(r.opening(c)) }

func (r *rig) end(told *Instruction, o Outcome) *Instruction {
	r.Helper()
	return call(r, func(s *Service) (*Instruction, error) { return s.End(r.Context(), agent, r.cursor(told), o) })
}

func (r *rig) resume(told *Instruction) *Instruction {
	r.Helper()
	time.Sleep(told.Next.Delay)
	return call(r, func(s *Service) (*Instruction, error) { return s.Resume(r.Context(), agent, r.cursor(told)) })
}

func (r *rig) renew(told *Instruction) bool {
	r.Helper()
	return call(r, func(s *Service) (bool, error) { return s.Renew(r.Context(), agent, r.cursor(told)) })
}

func (r *rig) acknowledge(told *Instruction) {
	r.Helper()
	call(r, func(s *Service) (any, error) { return nil, s.Acknowledge(r.Context(), agent, r.cursor(told)) })
}

func (r *rig) expect(action Action, told *Instruction) *Instruction {
	r.Helper()
	if told.Action != action {
		r.Fatalf("want %s, got %s: %+v", action, told.Action, told.Next)
	}
	return told
}

func TestAWriteIsSentOnceAndReplayed(t *testing.T) {
	inBothLifetimes(t, func(r *rig) {
		notice := mail
		notice.Step = "notice"
		told := r.expect(Send, r.begin(notice))
		if told.Next.Key == "" || told.Lease != lease {
			r.Errorf("the write has the key %q and a lease of %s", told.Next.Key, told.Lease)
		}
		if told = r.expect(Done, r.end(told, sent)); told.Cursor != "" {
			r.Error("a delivered result has a cursor")
		}
		if next := r.expect(Done, r.begin(notice)).Next; !next.Replayed || next.Result != `"sent"` {
			r.Errorf("the repeat got %+v", next)
		}
	})
}

func TestAWriteInDoubtIsNotSentAgain(t *testing.T) {
	inBothLifetimes(t, func(r *rig) {
		r.expect(Stop, r.end(r.begin(mail), timedOut))
		if f := r.expect(Stop, r.begin(mail)).Next.Failure; !f.Waiting || f.Record.Effect != failure.EffectUnknown {
			r.Errorf("the repeat got %v", f)
		}
	})
}

func TestRetriesAreCountedToTheEnd(t *testing.T) {
	inBothLifetimes(t, func(r *rig) {
		told, attempts := r.end(r.begin(lookUp), timedOut), 1
		for ; told.Action == Pause && attempts < 10; attempts++ {
			told = r.expect(Send, r.resume(told))
			if told.Next.Attempt != attempts+1 {
				r.Errorf("attempt %d has the number %d", attempts+1, told.Next.Attempt)
			}
			told = r.end(told, timedOut)
		}
		if r.expect(Stop, told); attempts != 4 {
			r.Errorf("%d attempts were made", attempts)
		}
	})
}

func TestALeaseHoldsWhileItIsRenewed(t *testing.T) {
	inBothLifetimes(t, func(r *rig) {
		told := r.begin(mail)
		for range 4 {
			time.Sleep(lease / 2)
			if !r.renew(told) {
				r.Fatal("a renewed lease ran out")
			}
		}
		time.Sleep(2 * lease)
		r.expect(Stop, r.begin(mail))
		if r.renew(told) {
			r.Error("a lease that ran out was renewed")
		}
		r.expect(Done, r.end(told, sent))
	})
}

func TestANestedWriteIsReplayedUntilItIsAcknowledged(t *testing.T) {
	inBothLifetimes(t, func(r *rig) {
		nested := func(parent *Instruction) *Instruction {
			opening := r.opening(mail)
			opening.Parent = r.cursor(parent)
			return r.open(opening)
		}
		outer := r.begin(Call{Tool: "checkout"})
		r.expect(Done, r.end(nested(outer), sent))
		outer = r.expect(Send, r.resume(r.end(outer, timedOut)))
		inner := r.expect(Done, nested(outer))
		if !inner.NeedsAck {
			r.Fatal("the replay asks for no acknowledgement")
		}
		r.acknowledge(inner)
		r.expect(Send, nested(outer))
	})
}

func TestARunIsReportedByWhoeverFinishesIt(t *testing.T) {
	inBothLifetimes(t, func(r *rig) {
		r.end(r.begin(mail), sent)
		report := call(r, func(s *Service) (engine.Report, error) {
			return s.Finish(r.Context(), agent, "last", theRun, engine.Ending{Failed: true})
		})
		if report.Status != failure.StatusPartial || len(report.Effects) != 1 {
			r.Errorf("the report is %+v", report)
		}
	})
}

// The file has the cursor with which that release's server told a nested read to pause after its first attempt.
func TestACursorOfAReleaseIsTakenUp(t *testing.T) {
	text, err := os.ReadFile("testdata/paused-9994c32.cursor")
	if err != nil {
		t.Fatal(err)
	}
	inBothLifetimes(t, func(r *rig) {
		told := r.expect(Send, r.resume(&Instruction{Cursor: strings.TrimSpace(string(text))}))
		at := r.cursor(told).at
		if told.Next.Tool != "get_order" || at.Run.Task != "look up" || len(at.Path) != 2 {
			r.Errorf("got %+v at %+v", told.Next, at)
		}
		r.expect(Done, r.end(told, sent))
	})
}

func TestARepeatGetsTheSameInstruction(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.reside(poolBytes)
		opening := r.opening(mail)
		told := r.open(opening)
		if r.open(opening) != told {
			r.Error("a repeated Begin got another instruction")
		}
		at := r.cursor(told)
		first, _ := r.resident.End(r.Context(), agent, at, sent)
		again, err := r.resident.End(r.Context(), agent, at, timedOut)
		if r.expect(Done, first) != again {
			r.Errorf("a repeated End got %+v, %v", again, err)
		}
	})
}

func TestWrongRequestsAreRefused(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.reside(poolBytes)
		s, ctx := r.resident, r.Context()
		ended, opened := r.opening(lookUp), r.opening(mail)
		r.end(r.open(ended), sent)
		out := r.cursor(r.open(opened))
		begin := func(o Opening) error {
			_, err := s.Begin(ctx, agent, o)
			return err
		}
		withArguments := func(text string) Opening { return r.opening(Call{Tool: "t", Arguments: JSON(text)}) }
		for name, test := range map[string]struct {
			err  error
			want ErrorKind
		}{
			"no request id":           {begin(Opening{Run: theRun, Call: mail}), Invalid},
			"no tool":                 {begin(r.opening(Call{})), Invalid},
			"broken arguments":        {begin(withArguments(`{"a":`)), Invalid},
			"huge arguments":          {begin(withArguments(`{"a":"` + strings.Repeat("a", MaxArguments) + `"}`)), TooLarge},
			"a cost that is not one":  {s.Open(ctx, agent, Run{ID: "r", EstimatedCost: math.NaN()}), Invalid},
			"another run's parent":    {begin(Opening{RequestID: "x", Run: Run{ID: "other"}, Call: mail, Parent: out}), Invalid},
			"an id for two calls":     {begin(Opening{RequestID: opened.RequestID, Run: theRun, Call: lookUp}), RequestIDReused},
			"a step that has gone on": {begin(ended), OutOfTurn},
			"no result to deliver":    {s.Acknowledge(ctx, agent, out), OutOfTurn},
		} {
			if got, ok := errors.AsType[*Error](test.err); !ok || got.Kind != test.want {
				r.Errorf("%s: got %v, want kind %d", name, test.err, test.want)
			}
		}
		if _, err := s.End(ctx, "stranger", out, sent); !errors.Is(err, store.ErrNotYours) {
			r.Errorf("another caller's End got %v", err)
		}
		for _, text := range []string{"?", "e30", "bm8"} {
			if _, err := ParseCursor(text); !errors.Is(err, engine.ErrBadTicket) {
				r.Errorf("the cursor %q got %v", text, err)
			}
		}
	})
}

func TestAReplacedOutcomeKeepsItsCost(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.opts.Intercept = func(context.Context, Attempt) Interception {
			return Interception{After: func(Outcome) *Outcome { return &timedOut }}
		}
		r.reside(poolBytes)
		told := r.expect(Stop, r.end(r.begin(mail), Outcome{Outcome: engine.Outcome{Cost: new(0.25)}}))
		report, err := r.resident.Finish(r.Context(), agent, "last", theRun, engine.Ending{})
		if err != nil || report.Cost != 0.25 || told.Injected.Class != failure.Timeout {
			r.Errorf("the run cost %v after %+v: %v", report.Cost, told.Injected, err)
		}
	})
}

func TestAbandonedStepsAreForgottenAndCanStillEnd(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.reside(25 * entryBytes)
		held := func() int { return r.resident.runs.Len() + r.resident.families.Len() }
		notice := Call{Tool: "send_mail", Step: "first"}
		first := r.begin(notice)
		for i := range 200 {
			r.open(Opening{RequestID: "r", Run: Run{ID: fmt.Sprint(i)}, Call: mail})
		}
		if held() > 50 {
			r.Errorf("%d entries are held", held())
		}
		entry := lock(r.resident.runs, runKey{agent, theRun.ID})
		if entry.Value.open != nil {
			r.Error("the oldest run is held")
		}
		unlock(entry)

		time.Sleep(MaxIdle)
		synctest.Wait()
		if r.expect(Done, r.end(first, sent)); held() != 2 {
			r.Errorf("%d entries are held after a long quiet", held())
		}
		if result := r.begin(notice).Next.Result; result != `"sent"` {
			r.Errorf("the repeat got %q", result)
		}
	})
}

func TestAForgottenRunsFailureStillReachesAPerson(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.reside(poolBytes)
		r.expect(Pause, r.end(r.begin(lookUp), timedOut))
		time.Sleep(time.Hour)
		synctest.Wait()
		told, err := r.ledger.Escalations(r.Context(), store.Filter{Run: theRun.ID, Limit: 10})
		if err != nil || len(told) != 1 || r.resident.runs.Len() != 0 {
			r.Errorf("%d escalations, with %d runs held: %v", len(told), r.resident.runs.Len(), err)
		}
	})
}
