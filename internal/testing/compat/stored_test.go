package compat_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/ledger/sqlite"
)

// Each folder in testdata/stored has what one version wrote. They are never changed.

var writeStored = flag.String("store", "", "write what this version stores into new folders of this name under testdata/stored and testdata/served")

type order struct {
	Order  string  `json:"order"`
	Amount float64 `json:"amount"`
}

// fixture is a guard on a folder's contract and ledger.
type fixture struct {
	*testing.T
	guard *setback.Guard
	sent  []string
}

func openFixture(t *testing.T, folder string, ledger *setback.Ledger, opts setback.Options) *fixture {
	t.Helper()
	var err error
	opts.Contract, err = setback.LoadContract(filepath.Join(folder, "contract.yaml"))
	must(t, err)
	opts.Ledger, opts.OnError = ledger, func(err error) { t.Error(err) }
	guard, err := setback.New(opts)
	must(t, err)
	return &fixture{T: t, guard: guard}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// do makes a step whose attempts fail with the given errors, and then succeed.
func (f *fixture) do(run *setback.Run, id, tool string, in order, errs ...error) (setback.Result[string], error) {
	return setback.Do(f.Context(), run, id, setback.Step[order, string]{Tool: tool, Keep: true, Call: func(context.Context, order, *setback.Attempt) (_ string, err error) {
		if f.sent = append(f.sent, id); len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return "result of " + id + " ✓", err
	}}, in)
}

func (f *fixture) run(id string) *setback.Run {
	run, err := f.guard.Run(f.Context(), id)
	must(f.T, err)
	return run
}

func (f *fixture) decide(err error, choice setback.Choice) {
	held, _ := errors.AsType[*failure.Error](err)
	must(f.T, f.guard.Decide(f.Context(), held.Escalation, setback.Decision{Choice: choice, By: "operator"}))
}

// fill leaves one of everything in the ledger.
func (f *fixture) fill() {
	run := f.run("stored")
	_, _ = f.do(run, "kept", "get_order", order{"1", 0}, context.DeadlineExceeded)
	_, _ = f.do(run, "paid", "issue_refund", order{"1", 64.5})
	_, _ = f.do(run, "lost", "send_email", order{"2", 0}, context.DeadlineExceeded)
	_, _ = f.do(run, "held", "issue_refund", order{"3", 900})
	_, err := f.do(run, "approved", "issue_refund", order{"4", 900})
	f.decide(err, setback.Approve)
	_, err = f.do(run, "denied", "issue_refund", order{"5", 900})
	f.decide(err, setback.Deny)
	run.Finish(f.Context(), err)
	must(f.T, f.guard.Close())
}

// resume holds this version to all that fill left.
func (f *fixture) resume() {
	inbox, err := f.guard.Escalations(f.Context())
	must(f.T, err)
	var open []string
	for _, e := range inbox {
		open = append(open, e.Step+": "+e.Kind+" "+string(e.Arguments))
	}
	if diff := cmp.Diff([]string{`held: approval {"order":"3","amount":900}`, `lost: unknown_effect {"order":"2","amount":0}`}, slices.Sorted(slices.Values(open))); diff != "" {
		f.Errorf("the inbox: %s", diff)
	}

	run := f.run("stored")
	for _, step := range []struct {
		run      *setback.Run
		id, tool string
		in       order
		want     string
	}{
		{run, "kept", "get_order", order{"1", 0}, "result of kept ✓"},
		{run, "paid", "issue_refund", order{"1", 64.5}, "result of paid ✓"},
		{f.run("another"), "same identity", "issue_refund", order{"1", 64.5}, "result of paid ✓"},
		{run, "lost", "send_email", order{"2", 0}, "waiting"},
		{run, "held", "issue_refund", order{"3", 900}, "waiting"},
		{run, "approved", "issue_refund", order{"4", 900}, "result of approved ✓"},
		{run, "denied", "issue_refund", order{"5", 900}, string(failure.UserRejected)},
	} {
		result, err := f.do(step.run, step.id, step.tool, step.in)
		got := result.Value
		if stop, stopped := errors.AsType[*failure.Error](err); stopped && stop.Waiting {
			if got = "waiting"; !slices.ContainsFunc(inbox, func(e setback.Escalation) bool { return e.ID == stop.Escalation }) {
				got = "waiting on a new request"
			}
		} else if stopped {
			got = string(stop.Class)
		}
		if got != step.want {
			f.Errorf("%s: %s, want %s", step.id, got, step.want)
		}
	}
	if must(f.T, f.guard.Close()); !slices.Equal(f.sent, []string{"approved"}) {
		f.Errorf("sent %v", f.sent)
	}
}

func eachVersion(t *testing.T, shelf string, check func(t *testing.T, folder string)) {
	folders, _ := filepath.Glob(filepath.Join("testdata", shelf, "*"))
	if len(folders) == 0 {
		t.Fatal("nothing is stored")
	}
	for _, stored := range folders {
		t.Run(filepath.Base(stored), func(t *testing.T) {
			folder := t.TempDir()
			must(t, os.CopyFS(folder, os.DirFS(stored)))
			check(t, folder)
		})
	}
}

func TestStoredLedgersResume(t *testing.T) {
	eachVersion(t, "stored", func(t *testing.T, folder string) {
		ledger, err := sqlite.Open(t.Context(), filepath.Join(folder, "ledger.db"))
		must(t, err)
		defer ledger.Close()
		openFixture(t, folder, ledger, setback.Options{}).resume()
	})
}

func TestStoredTracesOpenWhole(t *testing.T) {
	eachVersion(t, "stored", func(t *testing.T, folder string) {
		for _, name := range []string{"live.jsonl", "converted.jsonl"} {
			path := filepath.Join(folder, name)
			stored, err := os.ReadFile(path)
			must(t, err)
			converted, _ := setbackCommand(t, "convert", path)
			again := slices.Collect(strings.Lines(converted))
			for i, line := range slices.Collect(strings.Lines(string(stored))) {
				var before, after map[string]any
				must(t, errors.Join(json.Unmarshal([]byte(line), &before), json.Unmarshal([]byte(again[min(i, len(again)-1)]), &after)))
				// A converted trace was made under no contract.
				delete(before, "contract")
				for field, value := range before {
					if diff := cmp.Diff(value, after[field]); diff != "" {
						t.Errorf("%s:%d: %s: %s", name, i+1, field, diff)
					}
				}
			}
		}
	})
}

func TestStoredBaselinesStillAcceptTheirFindings(t *testing.T) {
	eachVersion(t, "stored", func(t *testing.T, folder string) {
		audit := []string{"audit", filepath.Join(folder, "converted.jsonl"), "--contract", filepath.Join(folder, "contract.yaml"), "--fail-on", "critical"}
		_, without := setbackCommand(t, audit...)
		_, with := setbackCommand(t, append(audit, "--baseline", filepath.Join(folder, "baseline.json"))...)
		if without != 1 || with != 0 {
			t.Errorf("exit %d without the baseline and %d with it", without, with)
		}
	})
}

// newVersion makes the folder that -store names, which must not exist.
func newVersion(t *testing.T, shelf string) string {
	if *writeStored == "" {
		t.Skip("only with -store NAME")
	}
	folder := filepath.Join("testdata", shelf, *writeStored)
	must(t, errors.Join(os.MkdirAll(filepath.Dir(folder), 0o755), os.Mkdir(folder, 0o755)))
	return folder
}

func TestStoreThisVersion(t *testing.T) {
	folder := newVersion(t, "stored")
	in := func(name string) string { return filepath.Join(folder, name) }
	effective, _ := setbackCommand(t, "contract", "show", "testdata/contract.yaml")
	must(t, os.WriteFile(in("contract.yaml"), []byte(effective), 0o644))

	trace, err := os.Create(in("live.jsonl"))
	must(t, err)
	ledger, err := sqlite.Open(t.Context(), in("ledger.db"))
	must(t, err)
	openFixture(t, folder, ledger, setback.Options{Trace: trace}).fill()
	must(t, errors.Join(ledger.Close(), trace.Close()))
	storePostgres(t, folder)

	converted, _ := setbackCommand(t, "convert", "../../../examples/traces")
	must(t, os.WriteFile(in("converted.jsonl"), []byte(converted), 0o644))
	t.Chdir(folder)
	_ = cliQuietly(t, "audit", "converted.jsonl", "--contract", "contract.yaml", "--write-baseline", "baseline.json")
}
