package sqlstore

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/testing/pgtest"
)

// replicas are two connections to one ledger, on a clock that the test moves.
type replicas struct {
	*testing.T
	a, b    *DB
	elapsed atomic.Int64
}

func (r *replicas) pass(d time.Duration) { r.elapsed.Add(int64(d)) }

func (r *replicas) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func onReplicas(t *testing.T, test func(*replicas)) {
	for _, dialect := range []string{"sqlite", "postgres"} {
		t.Run(dialect, func(t *testing.T) {
			location := filepath.Join(t.TempDir(), "ledger.db")
			if dialect == "postgres" {
				location = pgtest.Shared(t).URL(t)
			}
			r := &replicas{T: t}
			for _, db := range []**DB{&r.a, &r.b} {
				opened, err := Open(t.Context(), location)
				r.must(err)
				t.Cleanup(func() { _ = opened.Close() })
				opened.clock = func() time.Time { return time.Unix(1_800_000_000, r.elapsed.Load()).UTC() }
				*db = opened
			}
			test(r)
		})
	}
}

func (r *replicas) raise(tool string, lifetime time.Duration) string {
	r.Helper()
	e, err := r.a.Escalate(r.Context(), &store.Escalation{Kind: store.KindApproval, Tool: tool, Lifetime: lifetime}, nil)
	r.must(err)
	return e.ID
}

func (r *replicas) announce(db *DB, letter store.Letter) {
	for count, err := 1, error(nil); count > 0; {
		if count, err = db.Announce(r.Context(), time.Hour, func(_ store.News, e *store.Escalation) []store.Letter {
			letter.Destination, letter.Text = "hook", e.Tool
			return []store.Letter{letter}
		}); err != nil {
			r.Error(err)
			return
		}
	}
}

// sendAll returns each due message as its news and its letters.
func (r *replicas) sendAll(db *DB) (sent []string) {
	for {
		m, err := db.NextMessage(r.Context(), "hook", time.Minute)
		if err == nil {
			sent, err = append(sent, fmt.Sprint(m.News, " ", strings.Join(m.Letters, ","))), db.MessageSent(r.Context(), m.ID)
		}
		if err != nil {
			if !errors.Is(err, store.ErrNotFound) {
				r.Error(err)
			}
			return sent
		}
	}
}

func (r *replicas) sends(letter store.Letter, want ...string) {
	r.Helper()
	r.announce(r.a, letter)
	if got := slices.Sorted(slices.Values(r.sendAll(r.b))); !slices.Equal(got, want) {
		r.Errorf("sent %q, want %q", got, want)
	}
}

func TestOutboxTellsEachPieceOfNewsOnce(t *testing.T) {
	onReplicas(t, func(r *replicas) {
		alone := store.Letter{}
		decide := func(id string) {
			_, err := r.b.Decide(r.Context(), id, store.Decision{Choice: store.Deny, By: "on-call"})
			r.must(err)
		}
		answered, ignored, quick := r.raise("answered", 0), r.raise("ignored", 2*time.Hour), r.raise("quick", 0)
		decide(quick)
		r.sends(alone, "opened answered", "opened ignored")
		r.must(r.b.See(r.Context(), ignored))
		r.sends(alone)
		decide(answered)
		r.pass(time.Hour - 1)
		r.sends(alone, "resolved answered")
		r.pass(1)
		r.sends(alone, "reminder ignored")
		r.sends(alone)
		r.pass(time.Hour)
		r.sends(alone, "expired ignored")

		notified, err := r.a.Notified(r.Context(), []string{ignored, quick})
		if r.must(err); len(notified) != 1 || notified[ignored].Unix() != 1_800_000_000 {
			r.Errorf("notified at %v", notified)
		}

		// After a time with no server, there is no reminder on the heels of the news.
		r.raise("missed", time.Hour)
		r.raise("waiting", 0)
		r.pass(3 * time.Hour)
		r.sends(alone, "expired missed", "opened waiting")
	})
}

func TestOutboxGroupsAndSpacesMessages(t *testing.T) {
	onReplicas(t, func(r *replicas) {
		outage := store.Letter{Group: "billing", Most: 3, Gather: time.Second, Spacing: time.Minute}
		raise := func(tools ...string) {
			for _, tool := range tools {
				r.raise(tool, 0)
				r.pass(time.Millisecond)
			}
		}
		raise("a", "b", "c", "d")
		r.sends(outage)
		r.pass(time.Second)
		r.sends(outage, "opened a,b,c", "opened d")
		raise("e")
		r.sends(outage)
		r.pass(58 * time.Second)
		raise("f")
		r.sends(outage)
		r.pass(2 * time.Second)
		r.sends(outage, "opened e,f")
	})
}

func TestOutboxKeepsAMessageUnchangedUntilItIsSent(t *testing.T) {
	onReplicas(t, func(r *replicas) {
		grouped := store.Letter{Group: "billing", Most: 10}
		r.raise("first", 0)
		r.announce(r.a, grouped)
		taken, err := r.a.NextMessage(r.Context(), "hook", time.Minute)
		r.must(err)
		r.raise("second", 0)
		r.sends(grouped, "opened second")

		// The replica that took it has died.
		r.pass(time.Minute)
		again, err := r.b.NextMessage(r.Context(), "hook", time.Minute)
		if r.must(err); again.ID != taken.ID || again.Attempts != 2 || again.Age != time.Minute || !slices.Equal(again.Letters, []string{"first"}) {
			r.Errorf("took %+v, and then %+v", taken, again)
		}
		r.must(r.b.MessageFailed(r.Context(), again.ID, time.Second))
		r.sends(grouped)
		_, err = r.a.Prune(r.Context(), 0)
		r.must(err)
		if b, err := r.a.Backlog(r.Context()); b.Escalations != 2 || b.Messages != 1 || err != nil {
			r.Errorf("%d open and %d queued: %v", b.Escalations, b.Messages, err)
		}
		r.pass(time.Second)
		r.sends(grouped, "opened first")

		r.pass(8 * 24 * time.Hour)
		_, err = r.a.Prune(r.Context(), time.Hour)
		if r.must(err); r.rowsIn("setback_messages")+r.rowsIn("setback_letters") != 0 {
			r.Error("old messages were kept")
		}
	})
}

func (r *replicas) rowsIn(table string) (count int) {
	r.must(r.a.read(r.Context(), func(t *tx) error {
		t.query("SELECT count(*) FROM " + table).scan(&count)
		return nil
	}))
	return count
}

func TestReplicasShareAnOutbox(t *testing.T) {
	onReplicas(t, func(r *replicas) {
		var want []string
		for i := range 30 {
			r.raise(fmt.Sprint(i), 0)
			want = append(want, fmt.Sprint("opened ", i))
		}
		var both sync.WaitGroup
		var sent [2][]string
		for i, db := range []*DB{r.a, r.b} {
			both.Go(func() {
				r.announce(db, store.Letter{})
				sent[i] = r.sendAll(db)
			})
		}
		both.Wait()
		slices.Sort(want)
		if got := slices.Sorted(slices.Values(slices.Concat(sent[:]...))); !slices.Equal(got, want) {
			r.Errorf("sent %q", got)
		}
	})
}

func TestTokensExpireAndAreTakenOnce(t *testing.T) {
	onReplicas(t, func(r *replicas) {
		for _, token := range []store.Token{
			{Digest: "lasting", Name: "on-call", Role: store.RoleOperator, Form: store.FormToken},
			{Digest: "link", Name: "on-call", Form: store.FormLink, Lifetime: time.Hour},
			{Digest: "late", Name: "support", Form: store.FormLink, Lifetime: time.Hour},
		} {
			r.must(r.a.AddToken(r.Context(), &token))
		}
		takes := func(digest string) bool {
			_, err := r.b.TakeToken(r.Context(), digest, store.FormLink)
			if !errors.Is(err, store.ErrNotFound) {
				r.must(err)
			}
			return err == nil
		}
		if !takes("link") || takes("link") || takes("lasting") {
			r.Error("a link, and nothing else, is taken once")
		}
		if r.pass(time.Hour); takes("late") {
			r.Error("an expired link was taken")
		}
		if list, err := r.b.Tokens(r.Context()); len(list) != 1 || list[0].Role != store.RoleOperator || err != nil {
			r.Errorf("tokens %+v: %v", list, err)
		}
		count, err := r.b.RevokeTokens(r.Context(), "on-call")
		if _, gone := r.a.Token(r.Context(), "lasting"); count != 1 || err != nil || !errors.Is(gone, store.ErrNotFound) {
			r.Errorf("revoked %d: %v, %v", count, err, gone)
		}
	})
}
