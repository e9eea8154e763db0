package sqlstore

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

// tracesAtOnce keeps a transaction short, since an agent's write may be waiting behind it.
const tracesAtOnce = 200

// inChunks yields lists for IN. Each is padded to one length, so that a statement is compiled once.
func inChunks(ids []string) iter.Seq2[string, []any] {
	const length = 50
	return func(yield func(string, []any) bool) {
		list := "(?" + strings.Repeat(", ?", length-1) + ")"
		for chunk := range slices.Chunk(ids, length) {
			args := make([]any, length)
			for i := range args {
				args[i] = chunk[min(i, len(chunk)-1)]
			}
			if !yield(list, args) {
				return
			}
		}
	}
}

// AddSpans implements store.Spans. If it fails part of the way, sending everything again completes it.
func (db *DB) AddSpans(ctx context.Context, batches []store.SpanBatch, quiet, idle time.Duration) error {
	// In one order, two requests cannot each hold a trace that the other needs.
	batches = slices.SortedFunc(slices.Values(batches), func(a, b store.SpanBatch) int { return cmp.Compare(a.Trace, b.Trace) })
	for chunk := range slices.Chunk(batches, tracesAtOnce) {
		if err := db.write(ctx, func(t *tx) error {
			for i := range chunk {
				addBatch(t, &chunk[i], t.now.Add(quiet), t.now.Add(idle))
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func addBatch(t *tx, b *store.SpanBatch, ifEnded, due time.Time) {
	added := t.exec("INSERT INTO setback_spans (trace, digest, received, data) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", b.Trace, b.Request, t.now, b.Data)
	if added == 0 {
		return
	}
	if b.Ended {
		due = ifEnded
	}
	t.exec(`INSERT INTO setback_traces AS t (id, conversation, ended, spans, bytes, updated, due, leased) VALUES (?, ?, ?, ?, ?, ?, ?, 0)
		ON CONFLICT (id) DO UPDATE SET
			conversation = CASE t.conversation WHEN '' THEN excluded.conversation ELSE t.conversation END,
			due = CASE t.ended WHEN 1 THEN ? ELSE excluded.due END, ended = t.ended | excluded.ended,
			spans = t.spans + excluded.spans, bytes = t.bytes + excluded.bytes, updated = excluded.updated, leased = 0`,
		b.Trace, b.Conversation, b.Ended, b.Spans, b.Size, t.now, due, ifEnded)
}

type traceRow struct {
	store.SpanTrace
	conversation string
	due          time.Time
}

func findTraces(t *tx, where string, args ...any) (found []traceRow) {
	var r traceRow
	t.query("SELECT id, ended, spans, bytes, conversation, due FROM setback_traces WHERE "+where, args...).
		each(func() { found = append(found, r) }, &r.ID, &r.Ended, &r.Spans, &r.Size, &r.conversation, &r.due)
	return found
}

// DueRuns implements store.Spans. While nothing is due it writes nothing.
func (db *DB) DueRuns(ctx context.Context, most int, lease time.Duration) (runs []store.SpanRun, err error) {
	const isDue = "due > 0 AND due <= ? AND leased <= ? ORDER BY due LIMIT ?"
	var due []traceRow
	err = db.read(ctx, func(t *tx) error {
		due = findTraces(t, isDue, t.now, t.now, 1)
		return nil
	})
	for err == nil && len(due) > 0 && len(runs) == 0 {
		err = db.write(ctx, func(t *tx) error {
			due = findTraces(t, isDue, t.now, t.now, most)
			runs = takeRuns(t, due, lease)
			return nil
		})
	}
	return runs, err
}

func takeRuns(t *tx, due []traceRow, lease time.Duration) (runs []store.SpanRun) {
	var taken, deferred []string
	seen := map[string]bool{}
	for _, first := range due {
		id, traces := cmp.Or(first.conversation, first.ID), []traceRow{first}
		if seen[first.conversation] {
			continue
		}
		if first.conversation != "" {
			seen[id] = true
			traces = findTraces(t, "conversation <> '' AND conversation = ?", id)
		}
		// The run's last trace to fall due brings the others with it.
		active := slices.ContainsFunc(traces, func(r traceRow) bool { return r.due.After(t.now) })
		run := store.SpanRun{ID: id}
		for _, r := range traces {
			run.Traces = append(run.Traces, r.SpanTrace)
			switch {
			case r.due.IsZero() || r.due.After(t.now):
			case active:
				deferred = append(deferred, r.ID)
			default:
				taken = append(taken, r.ID)
			}
		}
		if !active {
			runs = append(runs, run)
		}
	}
	for list, ids := range inChunks(deferred) {
		t.exec("UPDATE setback_traces SET due = 0 WHERE id IN "+list, ids...)
	}
	for list, ids := range inChunks(taken) {
		t.exec("UPDATE setback_traces SET leased = ? WHERE id IN "+list, append([]any{t.now.Add(lease)}, ids...)...)
	}
	return runs
}

// RunSpans implements store.Spans.
func (db *DB) RunSpans(ctx context.Context, traces []string) (stored map[string][][]byte, err error) {
	err = db.read(ctx, func(t *tx) error {
		stored = make(map[string][][]byte, len(traces))
		type batch struct {
			trace    string
			received int64
			data     []byte
		}
		var next batch
		var all []batch
		for list, ids := range inChunks(traces) {
			t.query("SELECT trace, received, data FROM setback_spans WHERE trace IN "+list, ids...).
				each(func() { all = append(all, next) }, &next.trace, &next.received, &next.data)
		}
		// Sorted by the database, the data would be copied once more.
		slices.SortStableFunc(all, func(a, b batch) int { return cmp.Compare(a.received, b.received) })
		for _, b := range all {
			stored[b.trace] = append(stored[b.trace], b.data)
		}
		return nil
	})
	return stored, err
}

// pruneSpans removes the audited runs that have had no spans for the given time.
func pruneSpans(ctx context.Context, db *DB, age time.Duration) (err error) {
	for more := true; more && err == nil; {
		err = db.write(ctx, func(t *tx) error {
			cutoff := t.now.Add(-age)
			var traces, runs []string
			for _, r := range findTraces(t, `updated <= ? AND due = 0 AND NOT EXISTS (SELECT 1 FROM setback_traces o
				WHERE o.conversation <> '' AND o.conversation = setback_traces.conversation AND o.updated > ?) LIMIT ?`, cutoff, cutoff, tracesAtOnce) {
				traces, runs = append(traces, r.ID), append(runs, cmp.Or(r.conversation, r.ID))
			}
			for list, ids := range inChunks(traces) {
				t.exec("DELETE FROM setback_spans WHERE trace IN "+list, ids...)
				t.exec("DELETE FROM setback_traces WHERE id IN "+list, ids...)
			}
			for list, ids := range inChunks(runs) {
				t.exec("DELETE FROM setback_audits WHERE run IN "+list, ids...)
			}
			more = len(traces) == tracesAtOnce
			return nil
		})
	}
	return err
}
