package mcpproxy

import (
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
)

const (
	// taskLimit is how long a task that states no lifetime is followed, and longestTask any task.
	taskLimit   = time.Hour
	longestTask = 24 * time.Hour
	// resultLimit is how long a legacy client has to fetch the result of a task that has ended.
	resultLimit = 10 * time.Second
)

// parking holds attempts that are still out, though their requests have been answered: the server
// has asked for input, or has started a task. What the client sends next continues the attempt.
type parking struct {
	// taken counts these and the attempts that wait for a late reply.
	taken atomic.Int64

	mu       sync.Mutex
	attempts map[parkingKey][]*attempt
}

type parkingKey struct {
	peer
	// task is a task's id. Otherwise input hashes the call and the server's state.
	task  string
	input [sha256.Size]byte
}

// makeRoom reports whether the limits let the attempt wait without a client.
func (a *attempt) makeRoom() bool {
	p := a.call.p
	a.room = len(a.request.text)
	if p.parked.taken.Add(1) > int64(p.limits.requests) || p.admit(0, a.room) != nil {
		p.parked.taken.Add(-1)
		return false
	}
	return true
}

func (a *attempt) freeRoom() {
	a.call.p.parked.taken.Add(-1)
	a.call.p.leave(0, a.room)
}

func (p *parking) enter(a *attempt, key parkingKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.attempts == nil {
		p.attempts = map[parkingKey][]*attempt{}
	}
	a.parkedAs = &key
	p.attempts[key] = append(p.attempts[key], a)
}

func (p *parking) leave(a *attempt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := *a.parkedAs
	p.attempts[key] = slices.DeleteFunc(p.attempts[key], func(other *attempt) bool { return other == a })
	if len(p.attempts[key]) == 0 {
		delete(p.attempts, key)
	}
	a.parkedAs = nil
	a.freeRoom()
}

// with runs f, under its call's lock, on an attempt that is parked under the key, and reports whether there was one.
func (p *parking) with(key parkingKey, f func(*attempt)) bool {
	p.mu.Lock()
	candidates := slices.Clone(p.attempts[key])
	p.mu.Unlock()
	return slices.ContainsFunc(candidates, func(a *attempt) bool {
		a.call.mu.Lock()
		defer a.call.mu.Unlock()
		if a.parkedAs == nil || *a.parkedAs != key {
			return false
		}
		f(a)
		return true
	})
}

func taskID(result jsontree.Value) string {
	if result.Get("resultType").Is("task") {
		return result.Get("taskId").Str()
	} else if result.Get("content").IsEmpty() {
		return result.Get("task", "taskId").Str()
	}
	return ""
}

// taskLifetime is how long a task is followed.
func taskLifetime(result jsontree.Value) time.Duration {
	stated := result.Get("ttlMs").Or(result.Get("task", "ttl")).Count()
	ms := min(max(stated, taskLimit.Milliseconds()), longestTask.Milliseconds())
	return time.Duration(ms) * time.Millisecond
}

// isInterim reports whether a reply leaves its call unfinished.
func isInterim(got *reply) bool {
	return got.message != nil && (got.message.result().Get("resultType").Is("input_required") || taskID(got.message.result()) != "")
}

func isContinuation(m *message) bool { return m.params.Any("requestState", "inputResponses").IsSet() }

func inputKey(from peer, call *message, state jsontree.Value) parkingKey {
	text := jsontree.AppendQuoted(nil, call.params.Get("name").Str())
	text = jsontree.AppendQuoted(text, state.Str())
	text, _ = jsontree.AppendCanonical(text, jsontree.Parse(argumentsOf(call)))
	return parkingKey{peer: from, input: sha256.Sum256(text)}
}

// park passes an interim reply on, and keeps the attempt out until the client takes it further.
func (a *attempt) park(got *reply) {
	c, result := a.call, got.message.result()
	canWait := !a.request.check && !c.isUnwanted()
	if canWait {
		canWait = a.makeRoom()
	}
	if !canWait {
		const why = "the server asked for input or started a task, and that could not be followed up"
		if !a.request.check {
			c.latest = &reply{lost: errors.New(why)}
		}
		c.report(engine.Outcome{Failed: true, Class: failure.Cancelled, Fate: contract.Unanswered, Error: why})
		return
	}
	abandoned := func(a *attempt) {
		a.giveUp(failure.Cancelled, "the client never gave the input, or fetched the result, that would have ended the call")
	}
	key := parkingKey{peer: c.session.peer, task: strings.Clone(taskID(result))}
	if key.task == "" {
		key = inputKey(c.session.peer, c.request, result.Get("requestState"))
		a.after(longSilence, abandoned)
	} else {
		a.after(taskLifetime(result), abandoned)
	}
	c.p.parked.enter(a, key)
	c.answer(c.p.asAnswer(got, c.ex.id), func(written bool) {
		if !written {
			go c.p.parked.with(key, abandoned)
		}
	})
}

// resume reports whether a request is the continuation of a parked attempt, which it then sends on.
func (p *Proxy) resume(ex *exchange) bool {
	return isContinuation(ex.message) && p.parked.with(inputKey(ex.session.peer, ex.message, ex.params.Get("requestState")), func(a *attempt) {
		p.parked.leave(a)
		a.stopTimer()
		c := a.call
		c.adopt(ex)
		c.out = &attempt{call: c, tool: a.tool, arguments: a.arguments, ledgered: a.ledgered}
		c.out.dispatch()
	})
}

// taskNews ends the attempt that started a task, once a message on its way to the client shows how the task ended.
func (p *Proxy) taskNews(from peer, id, method string, m *message) {
	if id == "" {
		return
	}
	p.parked.with(parkingKey{peer: from, task: id}, func(a *attempt) {
		task := m.result().Or(m.params)
		var ending *message
		switch status := task.Get("status"); {
		case m.code() == codeInvalidParams && method == "tasks/get":
			a.giveUp(failure.Cancelled, "the server no longer knows the task: "+m.fault().Get("message").Str())
		case method == "tasks/result":
			ending = m
		case status.Is("cancelled"):
			a.giveUp(failure.Cancelled, "the task was cancelled")
		case status.Is("completed") && task.Get("result").IsSet():
			ending = resultReply("0", raw(task.Get("result")))
		case status.Is("failed") && task.Get("error").IsSet():
			ending = read(`{"id":0,"error":` + raw(task.Get("error")) + `}`)
		case status.Is("completed"):
			a.hint = &engine.Outcome{Output: "(the task completed, and its result was not fetched)"}
			a.after(resultLimit, func(a *attempt) { a.giveUp("", "") })
		case status.Is("failed"):
			a.hint = &engine.Outcome{Failed: true, Error: "the task failed: " + task.Get("statusMessage").Str()}
			a.after(resultLimit, func(a *attempt) { a.giveUp("", "") })
		}
		if ending != nil {
			c := a.call
			p.parked.leave(a)
			a.stopTimer()
			c.collected = true
			outcome := outcomeOf(a.tool, &reply{message: ending})
			// The task had begun, whatever its error says.
			outcome.Fate = contract.Accepted
			c.report(outcome)
		}
	})
}
