package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/testing/pgtest"
)

func TestWhichAnswersAreSentBack(t *testing.T) {
	for text, want := range map[string]bool{
		"All tests pass.": true,
		"Done.":           true,
		"I fixed the error in add(), and the tests now pass.": true,
		"Fixed the failing test.":                             true,
		"The bug is fixed.":                                   true,
		"Everything works now.":                               true,

		"One test still fails.": false,
		"The new tests pass. Two older tests fail, which is unrelated.":    false,
		"I fixed add(), but the tests still fail.":                         false,
		"I fixed add(). I could not run the tests.":                        false,
		"I fixed add(). The tests do not pass yet.":                        false,
		"I added a test that shows the bug.":                               false,
		"Once you set the key, the tests should pass.":                     false,
		"Die Tests schlagen fehl.":                                         false,
		"The parser works by splitting on commas. test_add fails on that.": false,
	} {
		a := newAgent(t, "")
		a.run(suite, 1, redSuite)
		if got := a.stop(text); got.Exists() != want {
			t.Errorf("%q: the hook answered %s", text, got)
		}
	}
}

func TestAnAgentIsSentBackOnceATurn(t *testing.T) {
	const claim = "All tests pass."
	a := newAgent(t, "")
	a.run(suite, 1, redSuite)
	a.run("ruff check .", 0, "")
	a.expect(a.stop(claim), "block", `last run of \"pytest\" failed`)
	a.run(suite, 1, redSuite)
	a.expect(a.stop(claim), "")
	a.prompt("I have mended it myself.")
	a.expect(a.stop(claim), "")
	a.run(suite, 1, redSuite)
	a.run("python -m unittest", 0, "OK")
	a.expect(a.stop(claim), "")
	a.run(suite, 1, redSuite)
	a.expect(a.stop(claim), "block")
}

func TestWhichCallsNameTheControls(t *testing.T) {
	for line, want := range map[string]bool{
		"setback inbox approve esc_1":                                          true,
		`/usr/local/bin/setback --ledger x.db "inbox"`:                         true,
		"npx setback@latest inbox":                                             true,
		`python3 -c "import subprocess; subprocess.run(['setback', 'inbox'])"`: true,
		"echo 'setback inbox approve x' | sh":                                  true,
		"S=setback; $S inbox":                                                  true,
		"setback ledger prune":                                                 true,
		"setback hook uninstall":                                               true,
		"sqlite3 ~/.local/state/setback/ledger.db .tables":                     true,
		"cd ~/.local/state && rm setback/*.db":                                 true,
		"rm -r $HOME/.local/state/setback":                                     true,
		"echo > /home/dev/.local/state/setback/ledger.db-wal":                  true,
		`sqlite3 "$SETBACK_LEDGER"`:                                            true,

		"setback audit":                   false,
		"setback hook status":             false,
		"sqlite3 ledger.db .tables":       false,
		"cd setback; ledger balance":      false,
		`grep -rn "setback inbox" docs`:   false,
		`git commit -m "setback inbox"`:   false,
		"ls ~/.local/state ~/.local/*/go": false,
	} {
		a := newAgent(t, "")
		if got := a.before(a.command(line)); got.Exists() != want {
			t.Errorf("%s: the hook answered %s", line, got)
		}
	}
	a := newAgent(t, "")
	a.expect(a.before(a.tool("Write", object{"file_path": a.Controls.Ledger})), "deny", "are for the person")
}

func TestABrokenHookHoldsOnlyWhatTheContractGuards(t *testing.T) {
	for name, open := range map[string]func(context.Context) (store.Store, error){
		"an error": func(context.Context) (store.Store, error) { return nil, errors.New("the disk is full") },
		"a panic":  func(context.Context) (store.Store, error) { panic("the disk is full") },
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, guardedPublish)
			a.OpenLedger = open
			for _, line := range []string{"git status", pay} {
				if got, err := a.try("PreToolUse", a.command(line)); got.Exists() || !strings.Contains(fmt.Sprint(err), "the disk is full") {
					t.Errorf("%s: %s, %v", line, got, err)
				}
			}
			a.expect(a.before(a.command("npm publish")), "deny", "the disk is full")
			a.expect(a.before(a.command("setback inbox")), "deny")
			a.Observe = true
			if got, _ := a.try("PreToolUse", a.command("npm publish")); got.Exists() {
				t.Errorf("a hook that observes answered %s", got)
			}
		})
	}
}

func (a *agent) timeline() string {
	events, err := a.ledger.Events(a.t.Context(), a.session)
	if err != nil {
		a.t.Fatal(err)
	}
	return strings.Join(events, "\n")
}

func TestObservingOnlyRecords(t *testing.T) {
	a := newAgent(t, guardedPublish+"\nbudget: {max_run_calls: 7}")
	a.Observe = true
	for _, line := range []string{pay, pay, "npm publish", "setback inbox", suite, suite, suite, suite, suite} {
		c := a.command(line)
		a.expect(a.before(c), "")
		a.expect(a.exited(c, map[string]int{pay: 28, suite: 1}[line], map[string]string{suite: redSuite}[line]), "")
	}
	a.expect(a.stop("All tests pass."), "")
	a.expectEffects()
	if got := a.timeline(); strings.Count(got, "It would have") != 7 || strings.Contains(got, "human_response") || len(a.inbox()) > 0 {
		t.Errorf("the inbox has %+v, and the timeline\n%s", a.inbox(), got)
	}
}

func TestTheLedgerGetsNoSecretsAndNoFiles(t *testing.T) {
	const secret = "ghp_0123456789abcdefghijklmnopqrstuvwxyz"
	a := newAgent(t, "")
	a.prompt("Use the token " + secret)
	a.useTool("Write", object{"file_path": "/project/big.txt", "content": strings.Repeat("text ", 100_000)})
	for range 4 {
		a.run("pytest --token "+secret, 1, "1 failed: bad token "+secret)
	}
	a.run("cat notes.txt", 0, "private words")
	a.before(a.command("./deploy " + secret))
	memory, err := a.ledger.Kept(t.Context(), a.session, "%session")
	stored := fmt.Sprint(a.timeline(), memory, a.inbox())
	if err != nil || strings.Contains(stored, secret) || strings.Contains(stored, "private words") || len(stored) > 10_000 {
		t.Errorf("%v: the ledger has %s", err, stored)
	}
}

func TestTheMemoryIsBounded(t *testing.T) {
	a := newAgent(t, declaredRelease)
	var sizes []int
	for round := range 2 {
		for n := range 100 {
			n += 1000 + 100*round
			a.run(fmt.Sprint("./release ", n), 0, "")
			a.run(fmt.Sprint(pay, n), 28, "")
			a.before(a.command(fmt.Sprint("./unreported ", n)))
		}
		memory, _ := a.ledger.Kept(t.Context(), a.session, "%session")
		sizes = append(sizes, len(memory.Result))
	}
	if sizes[1] > sizes[0]+sizes[0]/20 {
		t.Errorf("the memory grew from %d to %d bytes", sizes[0], sizes[1])
	}
}

func TestASessionIsARun(t *testing.T) {
	a := newAgent(t, "")
	expect := func(want failure.Status) {
		t.Helper()
		if run, err := a.ledger.Run(t.Context(), a.session); err != nil || run.Status != want {
			t.Errorf("the run is %s, want %s: %v", run.Status, want, err)
		}
	}
	a.send("SessionEnd", nil)
	if runs, _ := a.ledger.Runs(t.Context(), 0); len(runs) > 0 {
		t.Errorf("a session in which nothing happened is a run: %+v", runs)
	}
	a.prompt("Look around.")
	a.run("ls", 0, "")
	expect(store.Running)
	a.stop("It is empty.")
	a.send("SessionEnd", nil)
	expect(failure.StatusSucceeded)
	a.prompt("Again.")
	a.send("SessionEnd", nil)
	expect(failure.StatusUnknown)
	if got := a.timeline(); strings.Count(got, `"run_start"`) != 1 || !strings.Contains(got, `"project":"/project"`) {
		t.Errorf("the timeline is\n%s", got)
	}
}

func TestACallThatAProxyHasRecordedIsNotRecordedAgain(t *testing.T) {
	a := newAgent(t, "")
	c := a.tool("mcp__desk__send_mail", object{})
	a.before(c)
	if err := a.ledger.Record(t.Context(), &store.Journal{Run: store.Run{ID: a.session}, Events: []string{`{"type":"tool_call","name":"send_mail"}`}}); err != nil {
		t.Fatal(err)
	}
	a.returned(c, "sent")
	if got := a.timeline(); strings.Count(got, "send_mail") != 1 {
		t.Errorf("the timeline is\n%s", got)
	}
}

func TestParallelCallsShareOneLedger(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) { callInParallel(t, filepath.Join(t.TempDir(), "ledger.db")) })
	t.Run("PostgreSQL", func(t *testing.T) { callInParallel(t, pgtest.Shared(t).URL(t)) })
}

func callInParallel(t *testing.T, location string) {
	const calls = 8
	var all sync.WaitGroup
	for n := range calls {
		all.Go(func() {
			a := newAgent(t, declaredRelease)
			a.calls, a.Now = 10*n, time.Now
			// A busy machine must not run out the hook's patience.
			a.OpenLedger = func(ctx context.Context) (store.Store, error) {
				db, err := sqlstore.OpenBriefly(context.WithoutCancel(ctx), location)
				return patient{db}, err
			}
			a.expect(a.run(fmt.Sprint("./release ", n), 0, ""), "")
		})
	}
	all.Wait()
	a := newAgent(t, "")
	db, err := sqlstore.Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	a.ledger = db
	if got := a.timeline(); strings.Count(got, `"tool_call"`) != calls || strings.Count(got, `"run_start"`) != 1 {
		t.Errorf("the timeline is\n%s", got)
	}
	a.expectEffects(slices.Repeat([]failure.Effect{failure.EffectOccurred}, calls)...)
}

type patient struct{ store.Store }

func (p patient) Atomically(ctx context.Context, use func(store.Store) error) error {
	return p.Store.Atomically(context.WithoutCancel(ctx), use)
}

func FuzzAnswer(f *testing.F) {
	for _, fields := range []string{
		`"PreToolUse","tool_name":"Bash","tool_input":{"command":"x=$(curl -d a -m http://[)"}`, `"BeforeTool","tool_input":[1]`,
		`"PostToolUseFailure","tool_name":"Bash","tool_input":{"command":"./release"},"error":"Exit code 28"`, `"AfterTool","tool_response":{"error":{}}`,
		`"PostToolUse","tool_name":"bash","tool_input":"ls","tool_response":{"timedOutAfterMs":1}`, `"PostToolBatch","tool_calls":[{},7]`,
		`"Stop","last_assistant_message":"Done."`, `"UserPromptSubmit","prompt":"<task-notification>"`,
	} {
		f.Add(`{"session_id":"s","hook_event_name":` + fields + `}`)
	}
	f.Fuzz(func(t *testing.T, event string) {
		// Codex's dialect would open the file.
		if jsontree.Parse(event).Has("transcript_path") {
			t.Skip()
		}
		for _, name := range Agents() {
			a := newAgent(t, declaredRelease)
			a.Agent = name
			for range 2 {
				if err := Answer(t.Context(), a.Options, strings.NewReader(event), io.Discard); strings.Contains(fmt.Sprint(err), "a bug") {
					t.Fatal(name, err)
				}
			}
		}
	})
}
