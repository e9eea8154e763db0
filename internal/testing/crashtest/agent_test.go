//go:build unix

package crashtest

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/testing/history"
)

// The children: agents that use the library as its users do.

// The tools differ in what protects them. Only the keyed one's server honours a key.
const (
	keyed      = "keyed"
	verified   = "verified"
	identified = "identified"
	bare       = "bare"
)

// contractWith gives the identified tool an identity and, if asked, the keyed and verified tools too.
func contractWith(identities bool) string {
	const identity = "identity: {arguments: [id]}, "
	others := map[bool]string{true: identity}[identities]
	return `
version: 1
tools:
  - {match: keyed, ` + others + `effect: irreversible, idempotency: {retention: 24h}}
  - {match: verified, ` + others + `effect: irreversible, verify: {tool: status, arguments: {id: args.id},
      occurred_when: result.made, not_occurred_when: "!result.made", settle_after: 1ms}}
  - {match: identified, ` + identity + `effect: irreversible}
  - {match: bare, effect: irreversible}
  - {match: status, effect: read}
`
}

// action is one write, which must take effect once.
type action struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
}

// outcome is what a child tells its parent of an action. With neither Done nor Escalation, the step failed.
type outcome struct {
	Action     action
	Done       bool
	Escalation string
	Error      string
}

type agent struct {
	orders
	guard *setback.Guard
	mu    sync.Mutex
}

func serve(ctx context.Context, o orders) error {
	contract, err := setback.ParseContract([]byte(o.Contract))
	if err != nil {
		return err
	}
	options := setback.Options{Contract: contract, InMemory: o.Ledger == "", Lease: o.Lease, Clock: hasty{}, OnError: func(error) {}}
	if o.Ledger != "" {
		if options.Ledger, err = openLedger(ctx, o.Ledger); err != nil {
			return err
		}
		defer options.Ledger.Close()
	}
	if o.History != "" {
		if options.Ledger, err = recorded(options.Ledger, o.History); err != nil {
			return err
		}
	}
	a := &agent{orders: o}
	if a.guard, err = setback.New(options); err != nil {
		return err
	}
	roles := map[string]func(context.Context) error{"task": a.task, "racer": a.race, "replica": a.replicate}
	return errors.Join(roles[o.Role](ctx), a.guard.Close())
}

// hasty is the wall clock, with short sleeps.
type hasty struct{}

func (hasty) Now() time.Time { return time.Now() }
func (hasty) Sleep(_ context.Context, d time.Duration) error {
	time.Sleep(min(d, 20*time.Millisecond))
	return nil
}
func (hasty) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

// recorded logs each call before it is made, so that a kill leaves no call out of the history.
func recorded(l *setback.Ledger, path string) (*setback.Ledger, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	log := func(c history.Call) {
		if err := json.NewEncoder(file).Encode(c); err != nil {
			panic(err)
		}
	}
	return (*setback.Ledger)(store.NewHandle(&history.Recorder{Store: storeOf(l), Log: log, Now: machineTime})), err
}

// machineTime is the same for every process, and never goes back.
func machineTime() int64 {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
		panic(err)
	}
	return now.Nano()
}

// task makes each write in turn. The identified tool gets a new run in every process, so that only its identity protects it.
func (a *agent) task(ctx context.Context) error {
	return a.inRuns(ctx, func(run *setback.Run, act action) error { return a.do(ctx, run, act) })
}

// race is task, with a wait for the other racer before each write.
func (a *agent) race(ctx context.Context) error {
	return a.inRuns(ctx, func(run *setback.Run, act action) error {
		return errors.Join(a.call(ctx, "meet", act, "", new(bool)), a.do(ctx, run, act))
	})
}

func (a *agent) inRuns(ctx context.Context, each func(*setback.Run, action) error) error {
	shared, err := a.guard.Run(ctx, a.Run)
	own, ownErr := a.guard.Run(ctx, a.Run+" of "+a.Name)
	if err = errors.Join(err, ownErr); err != nil {
		return err
	}
	defer shared.Finish(ctx, nil)
	defer own.Finish(ctx, nil)
	for _, act := range a.Actions {
		if err := each(map[bool]*setback.Run{true: own, false: shared}[act.Tool == identified], act); err != nil {
			return err
		}
	}
	return nil
}

// replicate makes the writes that arrive on standard input, each in a run of its own, all at once.
func (a *agent) replicate(ctx context.Context) error {
	var group sync.WaitGroup
	defer group.Wait()
	fmt.Println("{}")
	for n, lines := 0, bufio.NewScanner(os.Stdin); lines.Scan(); n++ {
		var act action
		if err := json.Unmarshal(lines.Bytes(), &act); err != nil {
			return err
		}
		group.Go(func() {
			run, err := a.guard.Run(ctx, fmt.Sprint(a.Name, " call ", n))
			if err == nil {
				err = a.do(ctx, run, act)
				run.Finish(ctx, nil)
			}
			if err != nil {
				panic(err)
			}
		})
	}
	return nil
}

// do makes one step, and prints its outcome.
func (a *agent) do(ctx context.Context, run *setback.Run, act action) error {
	step := setback.Step[action, string]{
		Tool: act.Tool, AcceptLost: true,
		Call: func(ctx context.Context, act action, attempt *setback.Attempt) (receipt string, err error) {
			err = a.call(ctx, "write", act, attempt.IdempotencyKey, &receipt)
			return receipt, err
		},
		Verify: func(ctx context.Context, q setback.Query) (any, error) {
			var asked action
			var made bool
			err := cmp.Or(json.Unmarshal(q.Arguments, &asked), a.call(ctx, "status", asked, "", &made))
			return map[string]bool{"made": made}, err
		},
	}
	result, err := setback.Do(ctx, run, act.ID, step, act)
	o := outcome{Action: act, Done: err == nil}
	if stop, stopped := errors.AsType[*failure.Error](err); stopped {
		if o.Error = stop.Diagnosis(); errors.Is(err, setback.ErrWaiting) {
			o.Escalation = stop.Escalation
		}
	} else if err != nil || !result.Lost && result.Value != receiptOf(act) {
		return fmt.Errorf("%s gave %+v, %w", act.ID, result, err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return json.NewEncoder(os.Stdout).Encode(o)
}

func (a *agent) call(ctx context.Context, path string, act action, key string, reply any) error {
	query := url.Values{"id": {act.ID}, "tool": {act.Tool}, "key": {key}, "from": {a.Name}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.Server+"/"+path+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	// On a connection that has been used before, Go may resend a request by itself.
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return &setback.Fault{HTTPStatus: response.StatusCode, Err: errors.New(string(text))}
	}
	return json.NewDecoder(response.Body).Decode(reply)
}
