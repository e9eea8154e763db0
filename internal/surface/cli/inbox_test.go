package cli

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/surface/server"
)

// says runs a command, and checks its exit code and that what it wrote has each of the texts.
func says(t *testing.T, args []string, code int, texts ...string) string {
	t.Helper()
	var out, messages strings.Builder
	got := Run(t.Context(), args, Streams{Out: &out, Err: &messages})
	for _, text := range append(texts, "") {
		if got != code || !strings.Contains(out.String()+messages.String(), text) {
			t.Errorf("%q: exit code %d, want %d and %q:\n%s%s", args, got, code, text, &out, &messages)
			break
		}
	}
	return out.String() + messages.String()
}

// inboxLedger makes the ledger that commands use by default, and returns a way to fill it.
func inboxLedger(t *testing.T) (raise func(store.Escalation) string) {
	t.Setenv("SETBACK_LEDGER", filepath.Join(t.TempDir(), "ledger.db"))
	db, err := sqlstore.Open(t.Context(), os.Getenv("SETBACK_LEDGER"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return func(e store.Escalation) string {
		saved, err := db.Escalate(t.Context(), &e, nil)
		if err != nil {
			t.Fatal(err)
		}
		return saved.ID
	}
}

// serving returns the address of a server that lasts as long as the test.
func serving(t *testing.T) string {
	greeting, out := io.Pipe()
	ended := make(chan int, 1)
	go func() {
		defer out.Close()
		ended <- Run(t.Context(), []string{"serve", "--listen", "127.0.0.1:0", "--no-sign-in"}, Streams{Out: out, Err: io.Discard})
	}()
	t.Cleanup(func() {
		rest, _ := io.ReadAll(greeting)
		if code := <-ended; code != exitOK || len(rest) > 0 {
			t.Errorf("serve ended with %d after %q", code, rest)
		}
	})
	line, err := bufio.NewReader(greeting).ReadString('\n')
	if err != nil || strings.Count(line, " ") != 4 {
		t.Fatalf("serve said %q: %v", line, err)
	}
	return strings.Fields(line)[4]
}

func TestInboxMakesEveryDecision(t *testing.T) {
	for _, remote := range []bool{false, true} {
		raise := inboxLedger(t)
		var where, who []string
		if who = []string{"--as", "on-call"}; remote {
			t.Setenv(operatorTokenVariable, says(t, strings.Fields("serve token add on-call --role operator"), exitOK))
			where, who = []string{"--server", serving(t) + "/"}, nil
		}
		inbox := func(args ...string) []string { return append(append([]string{"inbox"}, args...), where...) }
		says(t, inbox(), exitOK, "Nothing is waiting")
		says(t, inbox("--format", "json"), exitOK, `"escalations": []`)
		count := 0
		for _, kind := range []store.Kind{store.KindApproval, store.KindQuestion, store.KindUnknownEffect, store.KindFailure} {
			for _, choice := range kind.Choices() {
				id := raise(store.Escalation{Kind: kind, Run: string(kind) + string(choice), Brief: store.Brief{Summary: "It is stuck."}})
				says(t, inbox("list"), exitOK, id, "It is stuck.")
				says(t, inbox("show", id), exitOK, "First seen", choiceCommand(choice))
				decide := append(inbox(choiceCommand(choice), id, "two words"), who...)
				says(t, decide, exitOK, " by on-call")
				says(t, decide, exitBadInput, "on-call has already decided")
				var e notify.Escalation
				if err := json.Unmarshal([]byte(says(t, inbox("show", id, "--format", "json"), exitOK)), &e); err != nil || e.Decision.Choice != choice || e.Decision.Text != "two words" {
					t.Errorf("%s: %+v, %v", choice, e.Decision, err)
				}
				count++
			}
		}
		var list server.EscalationList
		if err := json.Unmarshal([]byte(says(t, inbox("--all", "--format", "json"), exitOK)), &list); err != nil || len(list.Escalations) != count {
			t.Errorf("listed %d of %d: %v", len(list.Escalations), count, err)
		}
		says(t, inbox("--all", "--run", "approvaldeny", "--limit", "1"), exitOK, "denied by on-call", "the newest 1")
		says(t, inbox("done", raise(store.Escalation{Kind: store.KindApproval})), exitBadInput, "it offers approve, deny, stop")
		says(t, inbox("not_done", raise(store.Escalation{Kind: store.KindUnknownEffect})), exitOK, "marked as not done")
		doubt := raise(store.Escalation{Kind: store.KindUnknownEffect})
		says(t, inbox("done", doubt, "--result", "re_81"), exitBadInput, "the result is not JSON")
		says(t, inbox("done", doubt, `{"id": 81}`), exitBadInput, "give it as the result")
		says(t, inbox("show", doubt), exitOK, "leaves this write in doubt")
		says(t, inbox("stop", doubt), exitOK, "left the write in doubt")
		says(t, inbox("show", doubt), exitOK, "left the write in doubt")
		says(t, inbox("done", raise(store.Escalation{Kind: store.KindUnknownEffect}), "12345", "--result", `{"id": 81}`), exitOK, "marked as done")
		says(t, inbox("show", "esc/none"), exitBadInput, `no escalation "esc/none"`)
		if remote {
			t.Setenv(operatorTokenVariable, says(t, strings.Fields("serve token add bot --role agent"), exitOK))
			says(t, inbox(), exitBadInput, "for the role operator")
		}
	}
}

func TestInboxShowsTheWholeBriefAsText(t *testing.T) {
	const hostile = "\x1b]0;title\a\u009b2J\u202e\U000e0041\r\n  State              approved"
	id := inboxLedger(t)(store.Escalation{Kind: store.KindApproval, Run: hostile, Step: "the-step", Tool: hostile, Lifetime: 3 * time.Hour, Brief: store.Brief{
		Summary: hostile, Arguments: `{"account":9007199254740993}`, Message: hostile, Tried: []string{"once", hostile}, Needs: "Decide.", Check: "Look there.",
		Silence: "It expires.", Effects: []store.EffectSummary{{Tool: "cancel_order", Effect: "occurred", Cleanup: "Reopen it"}},
	}})
	shown := says(t, []string{"inbox", "show", id}, exitOK, "the-step", `"account": 9007199254740993`, "once", "Decide.", "Look there.", "It expires.", "in 3h",
		"cancel_order: occurred. To undo: Reopen it", `\u202e\udb40\udc41`)
	asJSON := says(t, []string{"inbox", "show", id, "--format", "json"}, exitOK)
	for _, out := range []string{shown, asJSON, says(t, []string{"inbox"}, exitOK), says(t, []string{"inbox", "deny", id}, exitOK)} {
		if strings.ContainsAny(out, "\x1b\a\u009b\u202e\U000e0041\r") || strings.Count(out, "\n  State") > 1 {
			t.Errorf("wrote %q", out)
		}
	}
	var e notify.Escalation
	if err := json.Unmarshal([]byte(asJSON), &e); err != nil || e.Message != hostile {
		t.Errorf("the JSON holds %q: %v", e.Message, err)
	}
}

func TestInboxRefusesBadUsage(t *testing.T) {
	t.Setenv("SETBACK_LEDGER", filepath.Join(t.TempDir(), "none.db"))
	t.Setenv(operatorTokenVariable, "")
	for line, cause := range map[string]string{
		"":                                 "there is no ledger at",
		"aprove ID":                        "approve",
		"answer ID":                        "ID TEXT",
		"deny ID two words":                "in quotes",
		"--limit 0":                        "from 1 to 1000",
		"--server localhost":               "such as https://",
		"--server http://localhost":        operatorTokenVariable,
		"--server http://a --ledger a.db":  "not both",
		"deny ID --server http://a --as b": "none of the others",
	} {
		says(t, strings.Fields("inbox "+line), exitBadInput, cause)
	}
}
