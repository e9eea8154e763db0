package sqlstore

import (
	"context"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

const auditColumns = "run, audited, status, severity, request, spans, calls, episodes, eligible, recovered, findings"

func auditFields(a *store.Audit) []any {
	return append([]any{&a.Run, &a.Audited, &a.Status, &a.Severity, &a.Request}, countFields(&a.AuditCounts)...)
}

func countFields(c *store.AuditCounts) []any {
	return []any{&c.Spans, &c.Calls, &c.Episodes, &c.Eligible, &c.Recovered, &c.Findings}
}

// SaveAudits implements store.Spans.
func (db *DB) SaveAudits(ctx context.Context, runs []store.SpanRun) error {
	return db.write(ctx, func(t *tx) error {
		for i := range runs {
			saveAudit(t, &runs[i])
		}
		return nil
	})
}

func saveAudit(t *tx, run *store.SpanRun) {
	for _, trace := range run.Traces {
		unchanged := t.exec("UPDATE setback_traces SET due = 0 WHERE id = ? AND spans = ?", trace.ID, trace.Spans) > 0
		if trace.ID != run.ID {
			// It may have been audited alone, before a span named its conversation.
			t.exec("DELETE FROM setback_audits WHERE run = ?", trace.ID)
		} else if !unchanged {
			// It is due again, and may have joined a conversation.
			return
		}
	}
	if a := run.Audit; a != nil {
		a.Audited = t.now
		// A replica that was slow must not replace the verdict on more spans.
		t.exec("INSERT INTO setback_audits AS a ("+auditColumns+`, result) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
			ON CONFLICT (run) DO UPDATE SET audited = excluded.audited, status = excluded.status, severity = excluded.severity,
				request = excluded.request, spans = excluded.spans, calls = excluded.calls, episodes = excluded.episodes,
				eligible = excluded.eligible, recovered = excluded.recovered, findings = excluded.findings, result = excluded.result
			WHERE excluded.spans >= a.spans`, append(auditFields(a), a.Result)...)
	}
}

// Audits implements store.Spans.
func (db *DB) Audits(ctx context.Context, f store.AuditFilter) (list []store.Audit, err error) {
	query := "SELECT " + auditColumns + " FROM setback_audits WHERE (audited, run) < (?, ?)"
	if f.OnlyFindings {
		query += " AND findings > 0"
	}
	err = db.read(ctx, func(t *tx) error {
		before := f.Before
		if before.IsZero() {
			before = t.now.Add(24 * time.Hour)
		}
		var a store.Audit
		list = nil
		t.query(query+" ORDER BY audited DESC, run DESC LIMIT ?", before, f.BeforeRun, orAll(f.Limit)).each(func() { list = append(list, a) }, auditFields(&a)...)
		return nil
	})
	return list, err
}

// Audit implements store.Spans.
func (db *DB) Audit(ctx context.Context, run string) (a store.Audit, err error) {
	err = db.read(ctx, func(t *tx) error {
		if !t.query("SELECT "+auditColumns+", result FROM setback_audits WHERE run = ?", run).scan(append(auditFields(&a), &a.Result)...) {
			return store.ErrNotFound
		}
		return nil
	})
	return a, err
}

// AuditTotals implements store.Spans.
func (db *DB) AuditTotals(ctx context.Context, latest int) (runs int, totals store.AuditCounts, err error) {
	err = db.read(ctx, func(t *tx) error {
		t.query(`SELECT count(*), CAST(sum(spans) AS BIGINT), CAST(sum(calls) AS BIGINT), CAST(sum(episodes) AS BIGINT),
				CAST(sum(eligible) AS BIGINT), CAST(sum(recovered) AS BIGINT), CAST(sum(findings) AS BIGINT)
			FROM (SELECT spans, calls, episodes, eligible, recovered, findings FROM setback_audits ORDER BY audited DESC LIMIT ?) AS latest`, latest).
			scan(append([]any{&runs}, countFields(&totals)...)...)
		return nil
	})
	return runs, totals, err
}
