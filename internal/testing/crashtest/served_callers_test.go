//go:build unix

package crashtest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"time"

	"github.com/setback-dev/setback/internal/testing/wire"
)

// The two ends of a served call: its caller, and its tool.

// nextReplica is a load balancer that knows nothing of health.
func (p *pair) nextReplica() *servedReplica { return p.replicas[p.turns.Add(1)%2] }

func argumentsOf(act action) json.RawMessage {
	return fmt.Appendf(nil, `{"id":%q,"tool":%q}`, act.ID, act.Tool)
}

func (p *pair) callProxy(act action) wire.Answer {
	return p.nextReplica().life.Load().CallTool(p.t.Context(), act.Tool, argumentsOf(act))
}

// callStepAPI runs a program of one write from its start. Only an identity joins the identified tool's calls, and the bare one has no step id.
func (p *pair) callStepAPI(act action) wire.Answer {
	run := wire.Object{"id": "task " + act.ID, "execution": rand.Text()}
	call := wire.Call{Tool: act.Tool, Arguments: argumentsOf(act), Tools: []string{"status"}}
	if act.Tool == identified {
		run["id"] = rand.Text()
	} else if act.Tool != bare {
		call.Step = "write"
	}
	var latest *servedReplica
	post := func(ctx context.Context, route string, request wire.Object) (told wire.Instruction, err error) {
		for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
			latest = p.nextReplica()
			told, err = latest.life.Load().Post(ctx, route, request)
			if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
				return told, err
			}
			p.noteRefusal(err.Error())
		}
	}
	return wire.Step(p.t.Context(), post, run, call, func(told wire.Instruction) wire.Object {
		status, body := p.perform(told.Tool, told.Arguments, latest.Name)
		switch status {
		case http.StatusOK:
			return wire.Object{"output": json.RawMessage(body)}
		case 0:
			return wire.Object{"error": "no reply", "error_class": "timeout"}
		}
		return wire.Object{"error": body, "http_status": status}
	})
}

func (p *pair) serveMCP(w http.ResponseWriter, r *http.Request) {
	request, _ := wire.ReadRequest(r.Body)
	status, body := http.StatusOK, ""
	if request.Params.Name != "" {
		status, body = p.perform(request.Params.Name, request.Params.Arguments, r.FormValue("from"))
	}
	switch status {
	case http.StatusOK:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(request.Result(body, false))
	case 0:
		panic(http.ErrAbortHandler)
	default:
		http.Error(w, body, status)
	}
}

// perform hands a write or a check to the server. The status is 0 if there is no reply.
func (p *pair) perform(tool string, arguments json.RawMessage, from string) (status int, body string) {
	var args struct{ ID, Tool, Key string }
	if err := json.Unmarshal(arguments, &args); err != nil {
		p.t.Error(err)
	}
	defer func() {
		if stopped := recover(); stopped != nil && stopped != any(http.ErrAbortHandler) {
			panic(stopped)
		}
	}()
	query := url.Values{"id": {args.ID}, "tool": {args.Tool}, "key": {args.Key}, "from": {from}}
	reply := httptest.NewRecorder()
	p.server.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/"+tool+"?"+query.Encode(), nil))
	if tool == "status" {
		return reply.Code, `{"made":` + reply.Body.String() + `}`
	}
	return reply.Code, reply.Body.String()
}
