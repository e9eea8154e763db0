// Package session guards a coding agent's own tools. The agent makes every call itself, and tells a new process
// before and after each, so all that is known of a session is in a memory of bounded size, in the ledger.
// What the contract describes is a step of the engine. Of the rest, the memory keeps exact books for the contract to rule on.
package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

// Options describes a session, as one event of it shows it.
type Options struct {
	Contract *contract.Contract
	Ledger   store.Store
	// ID is the agent's own, which the gateway and the proxy take for the run's too.
	ID, Agent, Folder string
	// CanAsk means that the agent can put a single call to the person.
	CanAsk bool
	// Observe records what would have been refused, and troubles nobody.
	Observe bool
	Now     time.Time
}

// Session is valid for the length of one Visit.
type Session struct {
	opts   Options
	ledger store.Store
	run    *engine.Run
	memory memory
	// status and events are the run's, from before this visit.
	status failure.Status
	events int64
	// refusals has the events of calls that were not made, which the engine must not take for failures.
	refusals []string
	// isEmpty means that the session has ended before anything happened in it, and is no run.
	isEmpty bool
	// recalled means that the engine has been given the memory's history.
	recalled bool
	// bearing is what this visit's events mean for the engine's later steps.
	bearing bearing
	// closed has the inbox entries that no longer matter.
	closed []string
	faults []error
}

// Visit calls use, perhaps more than once, within one transaction of the ledger.
func Visit(ctx context.Context, opts Options, use func(*Session)) error {
	return opts.Ledger.Atomically(ctx, func(ledger store.Store) error {
		saved, err := ledger.Run(ctx, opts.ID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		s := &Session{opts: opts, ledger: ledger, status: saved.Status, events: saved.Events}
		isFirst := !s.memory.load(ctx, ledger, opts.ID)
		if isFirst {
			s.memory = memory{Began: opts.Now, Project: opts.Folder}
		}
		guard := engine.New(engine.Options{
			Contract: opts.Contract, Store: ledger, Clock: instant(opts.Now), Lease: longestCall, OnError: s.fail,
		})
		s.run = guard.Visit(engine.RunOptions{
			ID: opts.ID, Task: redact.Excerpt(opts.Agent+" in "+s.memory.Project, longestMessage), Project: s.memory.Project,
			Labels: map[string]string{"agent": opts.Agent}, Scope: store.HookScope, Beside: true,
		}, &saved, isFirst)
		use(s)
		if s.isEmpty {
			return nil
		}
		return s.save(ctx)
	})
}

func (s *Session) save(ctx context.Context) error {
	s.fail(s.run.Flush(ctx))
	if len(s.closed) > 0 {
		s.fail(s.ledger.Record(ctx, &store.Journal{Closed: s.closed}))
	}
	if s.bearing == lasting || (s.bearing == passing && len(s.memory.History) > 0) {
		isRefusal := func(line string) bool { return slices.Contains(s.refusals, jsontree.Parse(line).Get("id").Str()) }
		s.memory.extendHistory(slices.DeleteFunc(s.eventsSince(ctx, s.events), isRefusal), s.bearing)
	}
	s.fail(s.memory.save(ctx, s.ledger, s.opts.ID))
	return errors.Join(s.faults...)
}

func (s *Session) fail(err error) {
	if err != nil {
		s.faults = append(s.faults, err)
	}
}

func (s *Session) eventsSince(ctx context.Context, seen int64) []string {
	_, lines, err := s.ledger.CatchUp(ctx, s.opts.ID, seen)
	if !errors.Is(err, store.ErrNotFound) {
		s.fail(err)
	}
	return lines
}

// engineRun is the run with its history, which most calls can do without.
func (s *Session) engineRun() *engine.Run {
	if !s.recalled {
		s.recalled = true
		s.run.Recall(s.memory.History)
	}
	return s.run
}

// Began is when the session was first seen.
func (s *Session) Began() time.Time { return s.memory.Began }

// Project is the folder in which the session was first seen.
func (s *Session) Project() string { return s.memory.Project }

// longestCall is how long a call may go unreported before it no longer counts as running. The agents' own timeouts end by then.
const longestCall = 10 * time.Minute

// instant is a clock that stands still. No timer may fire, since only one goroutine may use the transaction.
type instant time.Time

func (i instant) Now() time.Time                            { return time.Time(i) }
func (instant) Sleep(context.Context, time.Duration) error  { return errors.ErrUnsupported }
func (instant) AfterFunc(time.Duration, func()) func() bool { return func() bool { return true } }

// Call is a request to one of the agent's tools.
type Call struct {
	// ID is "" if the agent gives none. Agent is "" but for a subagent's call.
	ID, Agent, Tool string
	// Arguments is JSON.
	Arguments string
	Folder    string
	// Setting is anything else that the result depends on, such as rights that the model has asked for.
	Setting string `json:",omitempty"`
	// Task is the agent's name for a call that it has left running, or "".
	Task string `json:",omitempty"`
	// Delegates marks a call that only starts a subagent, whose own calls are reported too.
	Delegates bool `json:",omitempty"`
}

// Describe reads the call under a contract. result is nil before it is made.
func (c *Call) Describe(rules *contract.Contract, result *trace.Result) *call.Call {
	return call.Describe(rules, &trace.Event{Type: trace.ToolCall, Agent: c.Agent, Call: &trace.Call{Name: c.Tool, Arguments: c.Arguments, Result: result}})
}

// key is equal for calls that are exact repeats. A subagent has not seen what its parent was told.
func (c *Call) key(described *call.Call) string {
	return contract.Digest([]byte(c.Agent + "\x00" + c.Folder + "\x00" + c.Setting + "\x00" + described.ExactKey()))
}

// pairing is equal for the reports before and after one call.
func (c *Call) pairing(described *call.Call) string {
	if c.ID != "" {
		return c.ID
	}
	return described.ExactKey()
}

// Reply is what the agent is told. The zero value says nothing, and lets a call go ahead.
type Reply struct {
	// ToModel is why a call is not let through, or why the agent may not stop, or a note on a result.
	ToModel string
	// ToPerson is for the agent to show, or "".
	ToPerson string
	// Asks means that the agent must ask the person, who may let the call through. Halts means that it must stop.
	Asks, Halts bool
}
