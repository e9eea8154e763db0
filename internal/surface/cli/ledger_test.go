package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/testing/pgtest"
)

const ledgerSecret = "sk_live_4eC39HqLyjWDarjtT1zd"

// seededLedger has a finished run with one write, and a run whose process ended during its write.
func seededLedger(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ledger.db")
	db, err := sqlstore.OpenSQLite(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	claim := func(run, step, arguments string) store.Effect {
		action := store.Action{Run: run, Step: step, Scope: store.RunScope(run), Tool: "refund", Via: "refund", Arguments: arguments, Key: "key-" + run}
		c, err := db.Claim(t.Context(), &store.Intent{Action: action, Lease: time.Hour}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return c.Effect
	}
	e := claim("done", "pay", `{"amount":12345678901234567890,"api_key":"`+ledgerSecret+`"}`)
	_, err = db.Settle(t.Context(),
		&store.Evidence{Effect: e.ID, Fence: e.Fence, Source: store.FromAttempt, Shows: failure.EffectOccurred, Result: ledgerSecret},
		&store.Journal{Run: store.Run{ID: "done", Status: failure.StatusSucceeded}})
	if err != nil {
		t.Fatal(err)
	}
	claim("crashed", "pay\x1b]0;title\a\u009b2J", "not JSON")
	return path
}

func runLedger(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	var out strings.Builder
	if code := Run(t.Context(), append([]string{"ledger"}, args...), Streams{strings.NewReader(""), &out, &out}); code != wantCode {
		t.Fatalf("%q: exit code %d, want %d:\n%s", args, code, wantCode, &out)
	}
	if strings.Contains(out.String(), ledgerSecret) || strings.ContainsAny(out.String(), "\x1b\a\u009b") {
		t.Errorf("%q shows a secret or a control character: %q", args, &out)
	}
	return out.String()
}

func ledgerEffects(t *testing.T, args ...string) []listedEffect {
	t.Helper()
	var list struct{ Effects []listedEffect }
	if err := json.Unmarshal([]byte(runLedger(t, exitOK, append([]string{"effects", "--format", "json"}, args...)...)), &list); err != nil {
		t.Fatal(err)
	}
	return list.Effects
}

func TestLedgerListsEffects(t *testing.T) {
	path := seededLedger(t)
	all := ledgerEffects(t, "--ledger", path)
	if len(all) != 2 || all[0].State != failure.EffectOccurred || all[0].Key != "key-done" ||
		!strings.Contains(string(all[0].Arguments), "12345678901234567890") || all[1].State != failure.EffectUnknown || all[1].Adrift {
		t.Errorf("all effects: %+v", all)
	}
	for args, want := range map[string]string{"done": "done", "--unsettled": "crashed", "crashed --unsettled": "crashed", "done --unsettled": ""} {
		var runs string
		for _, e := range ledgerEffects(t, append(strings.Fields(args), "--ledger", path)...) {
			runs += e.Run
		}
		if runs != want {
			t.Errorf("%s lists effects of %q, want %q", args, runs, want)
		}
	}
	text := strings.Split(runLedger(t, exitOK, "effects", "--ledger", path), "\n")
	if len(text) != 4 || !strings.Contains(text[1], "occurred") || !strings.Contains(text[2], "unknown") {
		t.Errorf("text: %q", text)
	}
}

func TestLedgerPrunes(t *testing.T) {
	path := seededLedger(t)
	if out := runLedger(t, exitOK, "prune", "--ledger", path); out != "Runs pruned: 0\n" {
		t.Errorf("by default: %q", out)
	}
	if out := runLedger(t, exitOK, "prune", "--ledger", path, "--older-than", "1ns"); out != "Runs pruned: 1\n" {
		t.Errorf("at once: %q", out)
	}
	if left := ledgerEffects(t, "--ledger", path); len(left) != 1 || left[0].Run != "crashed" {
		t.Errorf("left: %+v", left)
	}
}

func TestLedgerCopies(t *testing.T) {
	path, url := seededLedger(t), pgtest.Shared(t).URL(t)
	if out := strings.Join(strings.Fields(runLedger(t, exitOK, "copy", path, url)), " "); !strings.Contains(out, "effects 2") {
		t.Errorf("copy: %s", out)
	}
	if got := ledgerEffects(t, "--ledger", url); len(got) != 2 || got[1].State != failure.EffectUnknown || got[1].Adrift {
		t.Errorf("copied effects: %+v", got)
	}
	if out := runLedger(t, exitBadInput, "copy", path, url); !strings.Contains(out, "is not empty") {
		t.Errorf("second copy: %s", out)
	}
}

func TestLedgerRefusesBadInput(t *testing.T) {
	path, missing := seededLedger(t), filepath.Join(t.TempDir(), "missing.db")
	for want, args := range map[string][]string{
		"there is no ledger at":      {"effects", "--ledger", missing},
		`run "nope" is not in`:       {"effects", "nope", "--ledger", path},
		`run "none" is not in`:       {"trace", "none", "--ledger", path},
		"is not a length of time":    {"prune", "--ledger", path, "--older-than", "-1h"},
		"not a mysql:// URL":         {"prune", "--ledger", "mysql://me:" + ledgerSecret + "@127.0.0.1/db"},
		"and then a postgres:// URL": {"copy", path, missing},
		`"prune"`:                    {"prun"},
	} {
		if out := runLedger(t, exitBadInput, args...); !strings.Contains(out, want) {
			t.Errorf("%q: got %q, want %q", args, out, want)
		}
	}
	if _, err := os.Stat(missing); err == nil {
		t.Error("a mistyped path became a ledger")
	}
}
