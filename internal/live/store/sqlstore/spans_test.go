package sqlstore

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

const spansQuiet, spansIdle = 5 * time.Second, 10 * time.Minute

func (r *replicas) addSpan(trace, conversation, data string, root bool) {
	r.Helper()
	batch := store.SpanBatch{Trace: trace, Conversation: conversation, Request: int64(crc32.ChecksumIEEE([]byte(data))), Ended: root, Spans: 1, Size: len(data), Data: []byte(data)}
	r.must(r.a.AddSpans(r.Context(), []store.SpanBatch{batch}, spansQuiet, spansIdle))
	r.pass(time.Microsecond)
}

// takeDue gives each due run a verdict that is its spans' data.
func (r *replicas) takeDue(db *DB) []store.SpanRun {
	r.Helper()
	runs, err := db.DueRuns(r.Context(), 100, time.Minute)
	r.must(err)
	for i := range runs {
		run, parts := &runs[i], []string{}
		run.Audit = &store.Audit{Run: run.ID}
		slices.SortFunc(run.Traces, func(a, b store.SpanTrace) int { return strings.Compare(a.ID, b.ID) })
		for _, trace := range run.Traces {
			stored, err := db.RunSpans(r.Context(), []string{trace.ID})
			r.must(err)
			parts, run.Audit.Spans = append(parts, fmt.Sprintf("%s", stored[trace.ID])), run.Audit.Spans+trace.Spans
		}
		run.Audit.Request = strings.Join(parts, "")
	}
	return runs
}

func (r *replicas) hasVerdicts(want ...string) {
	r.Helper()
	r.must(r.b.SaveAudits(r.Context(), r.takeDue(r.b)))
	audits, err := r.a.Audits(r.Context(), store.AuditFilter{})
	r.must(err)
	var got []string
	for _, a := range audits {
		got = append(got, fmt.Sprint(a.Run, " ", a.Spans, " ", a.Request))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.Errorf("verdicts %q, want %q", got, want)
	}
}

func TestARunFallsDueWhenQuietOrIdle(t *testing.T) {
	onReplicas(t, func(r *replicas) {
		r.addSpan("ended", "", "call", false)
		r.addSpan("ended", "", "root", true)
		r.addSpan("ended", "", "root", true)
		r.addSpan("open", "", "call", false)
		r.hasVerdicts()
		r.pass(spansQuiet)
		r.hasVerdicts("ended 2 [call root]")
		r.addSpan("ended", "", "late", false)
		r.pass(spansQuiet)
		r.hasVerdicts("ended 3 [call root late]")
		r.pass(spansIdle)
		r.hasVerdicts("ended 3 [call root late]", "open 1 [call]")
		if left := r.takeDue(r.a); left != nil {
			r.Errorf("still due: %+v", left)
		}
	})
}

func TestAConversationWaitsForAllItsTraces(t *testing.T) {
	onReplicas(t, func(r *replicas) {
		r.addSpan("t1", "", "one", true)
		r.pass(spansQuiet)
		r.hasVerdicts("t1 1 [one]")
		r.addSpan("t1", "chat", "named", false)
		r.addSpan("t2", "chat", "two", false)
		r.pass(spansQuiet)
		r.hasVerdicts("t1 1 [one]")
		r.addSpan("t2", "", "root", true)
		r.pass(spansQuiet)
		r.hasVerdicts("chat 4 [one named][two root]")
	})
}

func TestASlowOrDeadAuditorLosesNothing(t *testing.T) {
	onReplicas(t, func(r *replicas) {
		r.addSpan("t1", "chat", "one", true)
		r.addSpan("alone", "", "one", true)
		r.pass(spansQuiet)
		slow := r.takeDue(r.a)
		r.hasVerdicts()
		r.pass(time.Minute)
		r.hasVerdicts("alone 1 [one]", "chat 1 [one]")

		r.addSpan("t1", "", "late", false)
		r.addSpan("alone", "", "late", false)
		r.must(r.a.SaveAudits(r.Context(), slow))
		r.pass(spansQuiet)
		r.hasVerdicts("alone 2 [one late]", "chat 2 [one late]")
		r.must(r.a.SaveAudits(r.Context(), slow))
		r.hasVerdicts("alone 2 [one late]", "chat 2 [one late]")
	})
}

func TestPruningTakesWholeRuns(t *testing.T) {
	onReplicas(t, func(r *replicas) {
		prune := func() {
			_, err := r.a.Prune(r.Context(), time.Hour)
			r.must(err)
		}
		r.addSpan("old", "", "x", true)
		r.addSpan("t1", "chat", "x", true)
		r.pass(time.Hour)
		prune()
		r.hasVerdicts("chat 1 [x]", "old 1 [x]")
		r.addSpan("t2", "chat", "y", true)
		r.pass(spansQuiet)
		prune()
		r.hasVerdicts("chat 2 [x][y]")
		r.pass(time.Hour)
		prune()
		if r.hasVerdicts(); r.rowsIn("setback_spans")+r.rowsIn("setback_traces") != 0 {
			r.Error("spans outlived their run")
		}
	})
}

func TestAuditsArePagedAndTotalled(t *testing.T) {
	onReplicas(t, func(r *replicas) {
		var runs []store.SpanRun
		for i := range 5 {
			runs = append(runs, store.SpanRun{Audit: &store.Audit{Run: fmt.Sprint(i), AuditCounts: store.AuditCounts{Calls: 2, Findings: i % 2}}})
		}
		r.must(r.a.SaveAudits(r.Context(), runs))
		for findings, want := range map[bool]string{false: "43210", true: "31"} {
			got := ""
			for filter := (store.AuditFilter{OnlyFindings: findings, Limit: 2}); len(got) < 10; {
				page, err := r.b.Audits(r.Context(), filter)
				if r.must(err); page == nil {
					break
				}
				for _, a := range page {
					got, filter.Before, filter.BeforeRun = got+a.Run, a.Audited, a.Run
				}
			}
			if got != want {
				r.Errorf("paged through %s, want %s", got, want)
			}
		}
		if count, totals, err := r.b.AuditTotals(r.Context(), 4); count != 4 || totals.Calls != 8 || err != nil {
			r.Errorf("%d runs, %+v: %v", count, totals, err)
		}
	})
}
