//go:build unix

package compat_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/testing/pgtest"
	"github.com/setback-dev/setback/internal/testing/wire"
)

// Each folder in testdata/served has the ledgers that one release's proxy and step API left. They are never changed. To add one:
//
//	go test ./internal/testing/compat -run StoreServed -store NAME -binary PATH_OF_THE_RELEASE

var storingBinary = flag.String("binary", "", "the setback with which -store fills testdata/served, if not today's code")

func TestServedLedgersRecogniseRepeats(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) {
		eachVersion(t, "served", func(t *testing.T, folder string) {
			repeatServed(t, folder, filepath.Join(folder, "ledger.db"), "sqlite.token")
		})
	})
	t.Run("postgres", func(t *testing.T) {
		server := pgtest.Shared(t)
		eachVersion(t, "served", func(t *testing.T, folder string) {
			repeatServed(t, folder, restorePostgres(t, server, folder), "postgres.token")
		})
	})
}

func repeatServed(t *testing.T, folder, ledger, tokenFile string) {
	token, err := os.ReadFile(filepath.Join(folder, tokenFile))
	must(t, err)
	questions := holdsEveryWrite(t, ledger)
	for surface := range servedSurfaces {
		s := startServed(t, "", surface, filepath.Join(folder, "contract.yaml"), ledger, string(token))
		if s.run != nil {
			s.run["execution"] = "after the upgrade"
		}
		for _, w := range writesOf(surface) {
			want := w.repeat
			if s.run != nil {
				want = cmp.Or(w.inItsRun, want)
			}
			answer, keys := s.call(w, cmp.Or(w.again, w.arguments), answered)
			if got := whatWasSent(keys) + "; " + whatWasTold(answer, note(surface, w), questions); got != want {
				t.Errorf("%s: %s; want: %s\n%s", note(surface, w), got, want, answer.Text)
			}
		}
	}
}

func whatWasSent(keys []string) string {
	switch {
	case len(keys) == 0:
		return "sends nothing"
	case len(keys) > 1:
		return fmt.Sprint("sends it ", len(keys), " times")
	case keys[0] != "":
		return "sends it with the key " + keys[0]
	}
	return "sends it"
}

func whatWasTold(a wire.Answer, note string, questions map[string]string) string {
	switch {
	case a.Done && strings.Contains(a.Text, "receipt for "+note):
		return "told its result"
	case a.Done:
		return "told done"
	case a.Failure == nil:
		return "told nothing"
	case !a.Failure.Waiting:
		return "told " + string(a.Failure.Class)
	case questions[note] != "" && questions[note] != a.Failure.Escalation:
		return "told to wait on a second request"
	}
	return "told to wait"
}

// holdsEveryWrite compares a ledger with the table, and returns the id of each write's question by its note.
func holdsEveryWrite(t *testing.T, ledger string) (questions map[string]string) {
	db, err := sqlstore.Open(t.Context(), ledger)
	must(t, err)
	defer db.Close()
	noteIn := func(arguments string) string {
		var args struct{ Note string }
		must(t, json.Unmarshal([]byte(arguments), &args))
		return args.Note
	}
	found, questions := map[string][]string{}, map[string]string{}
	for e, err := range db.AllEffects(t.Context(), false) {
		must(t, err)
		state := string(e.State)
		if e.Via != e.Tool {
			state += " via " + e.Via
		}
		if e.Delivered {
			state += ", delivered"
		}
		found[noteIn(e.Arguments)] = append(found[noteIn(e.Arguments)], state)
		if events, err := db.Events(t.Context(), e.Run); len(events) == 0 {
			t.Errorf("the run %s has no events: %v", e.Run, err)
		}
	}
	inbox, err := db.Escalations(t.Context(), store.Filter{})
	must(t, err)
	for _, e := range inbox {
		note := noteIn(e.Brief.Arguments)
		found[note], questions[note] = append(found[note], fmt.Sprint(e.Kind, " ", e.State)), e.ID
	}
	for surface := range servedSurfaces {
		for _, w := range writesOf(surface) {
			if got := strings.Join(found[note(surface, w)], "; "); got != w.stored {
				t.Errorf("%s is in the ledger as %q, want %q", note(surface, w), got, w.stored)
			}
		}
	}
	return questions
}

func TestStoreServed(t *testing.T) {
	folder := newVersion(t, "served")
	contract, err := os.ReadFile("testdata/served.yaml")
	must(t, cmp.Or(err, os.WriteFile(filepath.Join(folder, "contract.yaml"), contract, 0o644)))

	file, database := filepath.Join(t.TempDir(), "ledger.db"), pgtest.Shared(t).URL(t)
	fillServed(t, folder, file, "sqlite.token")
	filled, err := os.ReadFile(file)
	must(t, cmp.Or(err, os.WriteFile(filepath.Join(folder, "ledger.db"), filled, 0o644)))
	fillServed(t, folder, database, "postgres.token")
	dumpPostgres(t, database, folder)
}

// fillServed touches the ledger only through the release's own commands.
func fillServed(t *testing.T, folder, ledger, tokenFile string) {
	release := func(args ...string) string {
		out, err := exec.Command(cmp.Or(*storingBinary, filepath.Join(programs(t), "setback")), append(args, "--ledger", ledger)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	token := release("serve", "token", "add", "stored-agent", "--role", "agent")
	must(t, os.WriteFile(filepath.Join(folder, tokenFile), []byte(token), 0o644))
	for surface := range servedSurfaces {
		s := startServed(t, *storingBinary, surface, filepath.Join(folder, "contract.yaml"), ledger, token)
		for _, w := range writesOf(surface) {
			if answer, _ := s.call(w, w.arguments, w.fate); w.choice != "" {
				release("inbox", string(w.choice), answer.Failure.Escalation, "--as", "operator")
			}
		}
	}
	// Until their leases run out, the abandoned writes read as pending.
	time.Sleep(30 * time.Second)
	// The last process to close a SQLite ledger moves its log into the file.
	release("ledger", "effects")
}
