package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/spool"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/format/spans"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/audit"
)

const (
	runsAtOnce  = 200
	bytesAtOnce = 16 << 20
	largestRun  = 256 << 20
	// After this, another replica takes over from one that died while auditing.
	auditLease = time.Minute
)

// AuditDue audits runs until none is due.
func (r *Receiver) AuditDue(ctx context.Context) error {
	for {
		runs, err := r.Store.DueRuns(ctx, runsAtOnce, auditLease)
		if err != nil || len(runs) == 0 {
			return err
		}
		from, held := 0, 0
		for i := range runs {
			_, size := measure(&runs[i])
			held += size
			if held < bytesAtOnce && i < len(runs)-1 {
				continue
			}
			if err := r.auditAll(ctx, runs[from:i+1]); err != nil {
				return err
			}
			from, held = i+1, 0
		}
	}
}

func measure(run *store.SpanRun) (count, size int) {
	for _, t := range run.Traces {
		count += t.Spans
		size += t.Size
	}
	return count, size
}

func checkSize(run *store.SpanRun) error {
	count, size := measure(run)
	switch {
	case count > trace.MaxEvents:
		return source.ErrTooManyEvents
	case size > largestRun:
		return fmt.Errorf("its spans take more than %d MiB", largestRun>>20)
	}
	return nil
}

func (r *Receiver) auditAll(ctx context.Context, runs []store.SpanRun) error {
	var traces []string
	for i := range runs {
		if checkSize(&runs[i]) == nil {
			for _, t := range runs[i].Traces {
				traces = append(traces, t.ID)
			}
		}
	}
	stored, err := r.Store.RunSpans(ctx, traces)
	if err != nil {
		return err
	}
	var verdicts []*audit.Run
	for i := range runs {
		run := &runs[i]
		verdict, err := r.judge(run, stored)
		if err != nil {
			verdict = &audit.Run{ID: redact.Excerpt(run.ID, 200), Source: "otlp", Format: "otlp", Status: failure.StatusUnknown, CannotJudge: []string{"anything: " + err.Error()}}
			r.Log.Warn("a run cannot be audited", "run", verdict.ID, "error", err)
		}
		if verdict == nil {
			continue
		}
		run.Audit, err = summarise(run, verdict)
		if err != nil {
			return err
		}
		verdicts = append(verdicts, verdict)
	}
	if err := r.Store.SaveAudits(ctx, runs); err != nil {
		return err
	}
	for _, verdict := range verdicts {
		r.OnAudit(verdict)
	}
	return nil
}

// judge returns nil for a run in which no agent took part.
func (r *Receiver) judge(run *store.SpanRun, stored map[string][][]byte) (verdict *audit.Run, err error) {
	// The spans stay in the ledger, so a fault that ended the process would do so after every restart.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("internal error, please report it: %v", fault)
		}
	}()
	if err := checkSize(run); err != nil {
		return nil, err
	}
	var records spool.Records
	ended := true
	for _, t := range run.Traces {
		ended = ended && t.Ended
		for _, batch := range stored[t.ID] {
			data, err := unpack(batch)
			if err != nil {
				return nil, err
			}
			records = append(records, data...)
		}
	}
	out := spans.Run(run.ID, records)
	if out.Err != nil || len(out.Runs) == 0 {
		return nil, out.Err
	}
	read := out.Runs[0]
	for i := range read.Events {
		// A line of a request that is gone is no help.
		read.Events[i].Line = 0
	}
	if !ended {
		read.Gap("how the run ended: a trace's root span has not arrived")
		read.Events = append(read.Events, trace.Event{Type: trace.RunEnd, Detail: &trace.Detail{Status: failure.StatusUnknown, CutOff: true}})
	}
	return audit.Audit(r.Contract, read, audit.Options{Detail: true}), nil
}

func summarise(run *store.SpanRun, verdict *audit.Run) (*store.Audit, error) {
	a := &store.Audit{Run: run.ID, Status: string(verdict.Status)}
	a.Spans, _ = measure(run)
	a.Calls = verdict.ToolCalls
	a.Episodes = len(verdict.Episodes)
	a.Findings = len(verdict.Findings)
	for i := range verdict.Episodes {
		e := &verdict.Episodes[i]
		if !e.Eligible {
			continue
		}
		a.Eligible++
		if e.Outcome == audit.Recovered {
			a.Recovered++
		}
	}
	for _, severity := range contract.Severities() {
		if slices.ContainsFunc(verdict.Findings, func(f audit.Finding) bool { return f.Severity == severity }) {
			a.Severity = string(severity)
		}
	}
	for _, entry := range verdict.Timeline {
		if entry.Kind == string(trace.UserMessage) {
			a.Request = cmp.Or(a.Request, entry.Text)
		}
	}
	text, err := json.Marshal(verdict)
	a.Result = pack(text)
	return a, err
}

// Verdict returns the whole audit that a stored one holds.
func Verdict(a *store.Audit) (*audit.Run, error) {
	text, err := unpack(a.Result)
	if err != nil {
		return nil, err
	}
	verdict := new(audit.Run)
	return verdict, json.Unmarshal(text, verdict)
}
