package store

import (
	"context"
	"time"
)

// Spans keeps received spans, and the audit of each run that they make up.
type Spans interface {
	// AddSpans stores batches of different traces; one that is already stored is not counted again.
	// A trace falls due when it has had no spans for quiet or, if its root has not ended, for idle.
	AddSpans(ctx context.Context, batches []SpanBatch, quiet, idle time.Duration) error
	// DueRuns takes, for the lease, up to most runs of which no trace is still to fall due.
	DueRuns(ctx context.Context, most int, lease time.Duration) ([]SpanRun, error)
	// RunSpans returns the Data of each trace's batches, oldest first.
	RunSpans(ctx context.Context, traces []string) (map[string][][]byte, error)
	// SaveAudits replaces the runs' verdicts. A run that has grown since DueRuns stays due.
	SaveAudits(context.Context, []SpanRun) error
	// Audits lists the most recently audited first, without their Result.
	Audits(context.Context, AuditFilter) ([]Audit, error)
	Audit(ctx context.Context, run string) (Audit, error)
	// AuditTotals adds up the latest audits.
	AuditTotals(ctx context.Context, latest int) (runs int, totals AuditCounts, err error)
}

// SpanBatch is the spans of one trace from one request.
type SpanBatch struct {
	// Conversation is "" if none of the spans names one.
	Trace, Conversation string
	// Request is a hash of the request, by which one that is sent again is known.
	Request int64
	// Ended means that the root is among them.
	Ended bool
	// Spans counts them, and Size is their length before compression.
	Spans, Size int
	Data        []byte
}

// SpanRun is a conversation, or else a trace.
type SpanRun struct {
	ID     string
	Traces []SpanTrace
	// Audit is nil for a run in which no agent took part.
	Audit *Audit
}

// SpanTrace is what is known of a trace without reading its spans.
type SpanTrace struct {
	ID          string
	Ended       bool
	Spans, Size int
}

// Audit is the verdict on a received run.
type Audit struct {
	Run     string    `json:"run_id"`
	Audited time.Time `json:"audited_at"`
	Status  string    `json:"status"`
	// Request is the start of what the user asked for, and Severity that of the gravest finding.
	Request  string `json:"request,omitempty"`
	Severity string `json:"severity,omitempty"`
	AuditCounts
	Result []byte `json:"-"`
}

// AuditCounts are the figures of an audit that add up over runs.
type AuditCounts struct {
	Spans     int `json:"spans"`
	Calls     int `json:"tool_calls"`
	Episodes  int `json:"episodes"`
	Eligible  int `json:"eligible"`
	Recovered int `json:"recovered"`
	Findings  int `json:"findings"`
}

// AuditFilter selects audits.
type AuditFilter struct {
	OnlyFindings bool
	// Before and BeforeRun, if set, are the time and the run of the last audit of the page before.
	Before    time.Time
	BeforeRun string
	Limit     int
}
