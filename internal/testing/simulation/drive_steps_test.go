package simulation

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/surface/stepapi"
	"github.com/setback-dev/setback/internal/testing/wire"
)

// driveStepAPI sends each request to the next replica, which has only the cursor to go by. They all die together.
func driveStepAPI(p *process) {
	replicas := make([]http.Handler, 1+p.MoreReplicas)
	for i := range replicas {
		guard := p.engineGuard()
		defer guard.Close()
		replicas[i] = stepapi.New(guard, stepapi.Options{})
	}
	var turn atomic.Int64
	balancer := func(w http.ResponseWriter, r *http.Request) { replicas[int(turn.Add(1))%len(replicas)].ServeHTTP(w, r) }
	server := wire.Endpoint{URL: address.String(), Transport: p.transportTo(http.HandlerFunc(balancer), nil)}
	run := wire.Object{"id": p.runID, "execution": fmt.Sprint("life-", p.number)}
	p.task(func(c call) wire.Answer {
		step := wire.Call{Tool: c.tool, Arguments: c.encoded(), Step: c.step, Tools: []string{fallback, statusCheck}}
		return wire.Step(p.ctx, server.Post, run, step, func(told wire.Instruction) wire.Object {
			return factsOf(p.awaitReply(told.Tool, told.Arguments))
		})
	})
	// This fails if the process has died.
	_, _ = server.Post(p.ctx, "runs/finish", wire.Object{"request_id": fmt.Sprint("finish-", p.number), "run": run})
}

func factsOf(f fate) wire.Object {
	switch {
	case f.Late:
		return wire.Object{"error": "no reply", "error_class": failure.Timeout}
	case f.Reply == success:
		return wire.Object{"output": json.RawMessage(f.Text)}
	case f.Reply == dropped:
		return wire.Object{"error": "the connection was reset", "error_class": failure.TransientInfrastructure}
	case f.Reply == unreachable:
		return wire.Object{"error": "connection refused", "effect": failure.EffectNotOccurred}
	case f.Reply == declaredRefusal:
		return wire.Object{"error": "busy", "error_class": failure.RateLimited}
	}
	return wire.Object{"error": f.Text, "http_status": f.Status}
}
