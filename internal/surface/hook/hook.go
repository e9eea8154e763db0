// Package hook answers the hooks of coding agents. It turns each agent's events into those of a session,
// and the session's replies into what that agent obeys.
package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/textio"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/notes"
	"github.com/setback-dev/setback/internal/live/runpool"
	"github.com/setback-dev/setback/internal/live/session"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/prose"
)

// Options configures one call of the hook.
type Options struct {
	// Agent is one of Agents.
	Agent    string
	Contract *contract.Contract
	Observe  bool
	// OpenLedger is called at most once, and the hook closes what it returns.
	OpenLedger func(context.Context) (store.Store, error)
	Controls   Controls
	// Fixes may be nil.
	Fixes *Fixes
	Now   func() time.Time
}

const (
	// largestEvent is far above what any agent sends, since each cuts a tool's output.
	largestEvent = 64 << 20
	// ledgerWait is how long the agent is kept waiting for a ledger that is locked or away.
	ledgerWait = 5 * time.Second
)

// Answer reads one event and writes the agent's answer, which is nothing if all is well. If it returns an error, it has
// written nothing, and the agent must go on as if there were no hook. A call that needs the ledger is refused instead.
func Answer(ctx context.Context, opts Options, in io.Reader, out io.Writer) error {
	x := &exchange{Options: opts, dialect: dialects[opts.Agent]}
	err := withoutPanic(func() error { return x.run(ctx, in) })
	if err != nil {
		x.reply = session.Reply{}
		if withoutPanic(func() error { return x.failClosed(err) }) != nil {
			return err
		}
	}
	if x.reply == (session.Reply{}) {
		return nil
	}
	return json.NewEncoder(out).Encode(x.dialect.answer(&x.event, x.reply))
}

func withoutPanic(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a bug in Setback: %v", cause)
		}
	}()
	return work()
}

// exchange is one event, and the reply to it.
type exchange struct {
	Options
	dialect *dialect
	event   event
	reply   session.Reply
	// failed has the calls that the event shows to have failed.
	failed []*call.Call
}

func (x *exchange) run(ctx context.Context, in io.Reader) error {
	if err := x.read(in); err != nil {
		return err
	}
	if x.event.moment == ignored {
		return nil
	}
	var began time.Time
	var project string
	err := x.visit(ctx, func(ctx context.Context, s *session.Session) {
		x.failed = nil
		began, project = s.Began(), s.Project()
		x.reply = x.take(ctx, s)
	})
	if err != nil || x.Observe || x.reply.ToModel != "" {
		return err
	}
	for _, failed := range x.failed {
		if advice := x.Fixes.advice(ctx, failed, project, began); advice != "" {
			x.reply.ToModel = notes.KnownFix(advice)
			break
		}
	}
	return nil
}

func (x *exchange) read(in io.Reader) error {
	text, err := textio.ReadAll(in, largestEvent)
	if err != nil {
		return fmt.Errorf("the event could not be read: %w", err)
	}
	v := jsontree.Parse(string(text))
	name := v.Get("hook_event_name").Str()
	if name == "" {
		return errors.New("standard input is no hook's event: it must be a JSON object with a hook_event_name")
	}
	x.event = event{Value: v, name: name, moment: x.dialect.moments[name]}
	return nil
}

func (x *exchange) visit(ctx context.Context, use func(context.Context, *session.Session)) error {
	e := &x.event
	id := runpool.SessionName(e.Get("session_id").Str()).ID
	if id == "" {
		return errors.New("the event has no session_id that can name a run")
	}
	ctx, cancel := context.WithTimeout(ctx, ledgerWait)
	defer cancel()
	ledger, err := x.OpenLedger(ctx)
	if err != nil {
		return err
	}
	// What has been committed stands, whatever becomes of the closing.
	defer func() { _ = ledger.Close() }()
	return session.Visit(ctx, session.Options{
		Contract: x.Contract, Ledger: ledger, ID: id, Agent: x.Agent, Folder: e.Get("cwd").Str(),
		CanAsk: x.dialect.canAsk, Observe: x.Observe, Now: x.Now(),
	}, func(s *session.Session) { use(context.WithoutCancel(ctx), s) })
}

// take tells the session of the event.
func (x *exchange) take(ctx context.Context, s *session.Session) session.Reply {
	e := &x.event
	if x.dialect.catchUp != nil {
		x.failed = x.dialect.catchUp(ctx, s, e)
	}
	switch e.moment {
	case prompted:
		if prompt := e.Get("prompt").Str(); isTyped(prompt) {
			s.Prompt(ctx, prompt)
		}
	case beforeCall:
		c := x.dialect.call(e)
		return s.Before(ctx, c, x.Controls.areNamedIn)
	case afterCall:
		c := x.dialect.call(e)
		result := x.dialect.result(e)
		if result == nil {
			return s.Outlasted(ctx, c)
		}
		ended, reply := s.After(ctx, c, result)
		x.failed = append(x.failed, ended)
		return reply
	case stopping:
		return s.Stop(ctx, e.Any("last_assistant_message", "prompt_response").Str(), prose.ClaimOfSuccess)
	case leaving:
		s.Leave(ctx)
	case ignored, afterBatch:
	}
	return session.Reply{}
}

// failClosed refuses the event's call if it may not be made without the hook, and otherwise returns the fault.
func (x *exchange) failClosed(fault error) error {
	if x.event.moment != beforeCall || x.Observe {
		return fault
	}
	c := x.dialect.call(&x.event)
	var bar *contract.Bar
	switch described := c.Describe(x.Contract, nil); {
	case session.NeedsLedger(described):
		bar = contract.BarWithoutLedger(redact.Excerpt(fault.Error(), 300))
	case x.Controls.areNamedIn(described, c.Folder):
		bar = contract.BarToControls()
	default:
		return fault
	}
	x.reply = session.Reply{ToModel: bar.Failure().Diagnosis()}
	if bar.Class == failure.ToolUnavailable {
		x.reply.ToPerson = "Setback has held a write. " + bar.Reason
	}
	return nil
}
