package setbacktemporal

import (
	"context"
	"sync"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"

	"github.com/setback-dev/setback/failure"
)

// carried is what one of Temporal's attempts leaves for the next, which may run on another worker.
// It only keeps the counts: what makes a write safe is in the ledger.
type carried struct {
	// Attempt counts Temporal's attempts that are accounted for. Its name marks the detail as ours.
	Attempt int    `json:"setback_attempt"`
	Ticket  string `json:"ticket,omitempty"`
	// Sent counts the times that the activity was called, and CutChecks the status checks that ran out of time.
	Sent      int `json:"sent,omitempty"`
	CutChecks int `json:"cut_checks,omitempty"`
	// Waiting is the stop that a person has been asked about.
	Waiting *failure.Error `json:"waiting,omitempty"`
}

// heartbeats carries that after the activity's own heartbeat details, and keeps it from the activity.
type heartbeats struct {
	interceptor.ActivityOutboundInterceptorBase

	mu      sync.Mutex
	carried carried
	// earlier has the activity's own details from its last attempt, and latest those since.
	earlier, latest []any
}

func (h *heartbeats) load(ctx context.Context) carried {
	const most = 32
	var details [most]converter.RawValue
	pointers := make([]any, most)
	for i := range details {
		pointers[i] = &details[i]
	}
	if !h.Next.HasHeartbeatDetails(ctx) || h.Next.GetHeartbeatDetails(ctx, pointers...) != nil {
		return carried{}
	}
	for _, detail := range details {
		if detail.Payload() == nil {
			break
		}
		var c carried
		err := converter.GetDefaultDataConverter().FromPayload(detail.Payload(), &c)
		if err == nil && c.Attempt > 0 {
			h.carried = c
			break
		}
		h.earlier = append(h.earlier, detail)
	}
	h.latest = h.earlier
	return h.carried
}

func (h *heartbeats) save(ctx context.Context, c carried) {
	h.mu.Lock()
	h.carried = c
	latest := h.latest
	h.mu.Unlock()
	h.RecordHeartbeat(ctx, latest...)
}

func (h *heartbeats) RecordHeartbeat(ctx context.Context, details ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// To Temporal, a lone nil is no details.
	if len(details) == 1 && details[0] == nil {
		details = nil
	}
	h.latest = details
	if h.carried.Attempt > 0 {
		details = append(details[:len(details):len(details)], h.carried)
	}
	h.Next.RecordHeartbeat(ctx, details...)
}

// own returns how many of the last attempt's details are the activity's, or -1 for all of them.
func (h *heartbeats) own() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.carried.Attempt == 0 {
		return -1
	}
	return len(h.earlier)
}

func (h *heartbeats) HasHeartbeatDetails(ctx context.Context) bool {
	return h.own() != 0 && h.Next.HasHeartbeatDetails(ctx)
}

func (h *heartbeats) GetHeartbeatDetails(ctx context.Context, into ...any) error {
	own := h.own()
	if own == 0 {
		return temporal.ErrNoData
	}
	if own > 0 {
		into = into[:min(len(into), own)]
	}
	return h.Next.GetHeartbeatDetails(ctx, into...)
}
