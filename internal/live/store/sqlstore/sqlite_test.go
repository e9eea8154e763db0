package sqlstore_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
)

func opened(t *testing.T, location string) (*world, *sqlstore.DB) {
	t.Helper()
	db := open(t, location)
	w := newWorld(t, db)
	db.SetClock(w.now)
	return w, db
}

func TestSQLiteIsSyncedAndPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "a #1 100%.db")
	w, db := opened(t, path)
	w.fresh(write("r", "s", "a"))
	w.equal([]any{must(db.Value(w.ctx, "PRAGMA journal_mode")), must(db.Value(w.ctx, "PRAGMA synchronous"))}, []any{"wal", int64(2)})
	for _, suffix := range []string{"", "-wal", "-shm", "-owners"} {
		if mode := must(os.Stat(path + suffix)).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %s", path+suffix, mode)
		}
	}
	w.ok(db.Close())
	w.is(errorOf(db.Runs(w.ctx, 0)), store.ErrClosed)
}

func TestSQLiteMakesAnEmptyFilePrivate(t *testing.T) {
	path := sqlitePath(t)
	newWorld(t, nil).ok(os.WriteFile(path, nil, 0o644))
	if open(t, path); must(os.Stat(path)).Mode()&0o077 != 0 && runtime.GOOS != "windows" {
		t.Error("others can read the ledger")
	}
}

// commits counts the frames of a write-ahead log that end a transaction.
func commits(path string) (n int) {
	const header, frameHeader = 32, 24
	wal := must(os.ReadFile(path + "-wal"))
	for at := header; at < len(wal); at += frameHeader + int(binary.BigEndian.Uint32(wal[8:])) {
		if binary.BigEndian.Uint32(wal[at+4:]) != 0 {
			n++
		}
	}
	return n
}

func TestSQLiteCommitsOnceForAWriteAndNeverForARead(t *testing.T) {
	path := sqlitePath(t)
	w, _ := opened(t, path)
	journal := &store.Journal{Run: store.Run{ID: "r"}, Events: []string{"{}"}}
	before := commits(path)
	e := must(w.Claim(w.ctx, write("r", "s", "a"), journal)).Effect
	w.equal(commits(path), before+1)
	w.ok(errorOf(w.Settle(w.ctx, evidence(store.FromAttempt, e, occurred), journal)))
	w.equal(commits(path), before+2)

	abandoned, asked := w.fresh(write("r", "s2", "b")), w.ask(store.KindApproval, "r", "pay")
	w.ok(w.See(w.ctx, asked.ID))
	before = commits(path)
	w.claim(write("r", "s2", "b"), store.Busy)
	w.wait(2 * time.Hour)
	w.state(abandoned, unknown)
	w.stands(asked, store.Expired, false)
	w.ok(w.See(w.ctx, asked.ID))
	w.is(errorOf(w.Kept(w.ctx, "r", "s")), store.ErrNotFound)
	must(w.Effects(w.ctx, "r"))
	must(w.Orphans(w.ctx, 0))
	must(w.Current(w.ctx, "pay"))
	must(w.Escalations(w.ctx, store.Filter{}))
	must(w.Run(w.ctx, "r"))
	must(w.Runs(w.ctx, 0))
	must(w.Events(w.ctx, "r"))
	open(t, path)
	w.equal(commits(path), before)
}

func TestSQLiteKnowsAtOnceThatAnOwnerIsGone(t *testing.T) {
	path := sqlitePath(t)
	w, _ := opened(t, path)
	other, owner := opened(t, path)
	local, relayed := other.fresh(write("r", "local", "a")), other.fresh(write("r", "remote", "b", remote))
	w.state(local, pending)
	w.ok(owner.Close())

	w.state(relayed, pending)
	read := w.state(local, unknown)
	w.equal(read.Adrift, false)
	lists(w, must(w.Orphans(w.ctx, 0)), local)
	w.fresh(write("r", "tidies", "c"))
	w.equal(w.claim(write("r", "local", "a"), store.Unsettled), read)
	w.wait(time.Second)
	w.equal(w.state(local, unknown).Quiet, time.Second)
	w.ok(w.check(read, notOccurred))

	later, _ := opened(t, path)
	later.sent(write("r", "local", "d", identity("new", 0)), occurred)
	w.ok(later.Close())
	w.equal(len(must(os.ReadDir(path+"-owners"))), 1)
}

func TestSQLiteDistrustsACheckMadeBeforeTheOwnerDied(t *testing.T) {
	path := sqlitePath(t)
	w, _ := opened(t, path)
	other, _ := opened(t, path)
	e := other.fresh(write("r", "s", "a"))
	w.wait(2 * lease)
	adrift := w.state(e, unknown)
	w.ok(other.Close())
	w.is(w.check(adrift, notOccurred), store.ErrStale)
	dead := w.state(e, unknown)
	w.equal([]any{adrift.Adrift, dead.Adrift, dead.Quiet}, []any{true, false, time.Duration(0)})
}

func TestSQLiteTakesNoMissingLockForADeath(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be removed")
	}
	path := sqlitePath(t)
	w, _ := opened(t, path)
	other, _ := opened(t, path)
	e := other.fresh(write("r", "s", "a"))
	w.ok(os.RemoveAll(path + "-owners"))
	w.state(e, pending)
}

func TestSQLiteRefusesAndLeavesUntouched(t *testing.T) {
	ledger := func(path, statement string) *sqlstore.DB {
		w, db := opened(t, path)
		w.sent(write("r", "s", "a"), occurred)
		w.ok(db.Exec(w.ctx, statement))
		return db
	}
	damaged := func(damage func([]byte) []byte) func(string) error {
		return func(path string) error {
			_ = ledger(path, "SELECT 1").Close()
			return os.WriteFile(path, damage(must(os.ReadFile(path))), 0o600)
		}
	}
	const newer = "INSERT INTO setback_schema VALUES (999, 0)"
	for name, c := range map[string]struct {
		says string
		make func(path string) error
	}{
		"text":        {"not a Setback ledger", damaged(func([]byte) []byte { return []byte("version: 1\ntools: []\n") })},
		"one byte":    {"not a Setback ledger", damaged(func([]byte) []byte { return []byte("\n") })},
		"cut short":   {"corrupt", damaged(func(b []byte) []byte { return b[:len(b)/2] })},
		"a torn page": {"corrupt", damaged(func(b []byte) []byte { copy(b[4096:], bytes.Repeat([]byte{0xff}, 4096)); return b })},
		"newer":       {"upgrade Setback", func(path string) error { return ledger(path, newer).Close() }},
		"newer, after a crash": {"upgrade Setback", func(path string) error {
			live := sqlitePath(t)
			ledger(live, newer)
			if err := os.WriteFile(path, must(os.ReadFile(live)), 0o600); err != nil {
				return err
			}
			return os.WriteFile(path+"-wal", must(os.ReadFile(live+"-wal")), 0o600)
		}},
		"foreign": {"another program's database", func(path string) error {
			db := must(sql.Open("sqlite", path))
			defer db.Close()
			return errorOf(db.Exec("CREATE TABLE customers (name TEXT)"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w, path := newWorld(t, nil), sqlitePath(t)
			files := func() map[string]string {
				all := map[string]string{}
				for _, suffix := range []string{"", "-wal", "-journal"} {
					if content, err := os.ReadFile(path + suffix); err == nil {
						all[suffix] = string(content)
					}
				}
				return all
			}
			w.ok(c.make(path))
			before := files()
			_, err := sqlstore.Open(w.ctx, path)
			w.says(err, c.says)
			w.says(err, path)
			w.equal(files(), before)
		})
	}
}

func TestOpenNamesWhatIsWrongWithALocation(t *testing.T) {
	w := newWorld(t, nil)
	for location, want := range map[string]string{
		"": "needs a file's path", ":memory:": "needs a file's path", t.TempDir(): "not a regular file",
		"mysql://me:hunter2@127.0.0.1/db": "not a mysql:// URL", "postgres://me:hunter2%zz@127.0.0.1:port/db": "cannot be read",
		"host=127.0.0.1 password=hunter2": "postgres:// URL", "postgres://127.0.0.1:/hunter2@127.0.0.1/db": "percent-encoded",
	} {
		_, err := sqlstore.Open(w.ctx, location)
		if w.says(err, want); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password shows in %q", err)
		}
	}
}

func TestSQLiteOnAFullDisk(t *testing.T) {
	w, db := opened(t, sqlitePath(t))
	earlier := w.sent(write("r", "earlier", "a"), occurred)
	w.ok(db.Exec(w.ctx, fmt.Sprintf("PRAGMA max_page_count = %d", must(db.Value(w.ctx, "PRAGMA page_count")))))
	large := write("r", "s", strings.Repeat("x", 100_000))
	w.says(errorOf(w.Claim(w.ctx, large, &store.Journal{Run: store.Run{ID: "r"}, Events: []string{"{}"}})), "the disk is full")
	lists(w, must(w.Effects(w.ctx, "r")), earlier)
	w.equal(must(w.Events(w.ctx, "r")), []string(nil))
	w.ok(db.Exec(w.ctx, "PRAGMA max_page_count = 1000000"))
	w.fresh(large)
}

func TestSQLiteWhileLocked(t *testing.T) {
	path := sqlitePath(t)
	w, db := opened(t, path)
	w.ok(open(t, path).Hold(w.ctx, "DELETE FROM setback_runs", func() {
		impatient, cancel := context.WithTimeout(w.ctx, 20*time.Millisecond)
		defer cancel()
		w.is(errorOf(w.Claim(impatient, write("r", "s", "a"), nil)), context.DeadlineExceeded)
		db.SetWait(20 * time.Millisecond)
		w.says(errorOf(w.Claim(w.ctx, write("r", "s", "a"), nil)), "another process holds it locked")
		lists(w, must(w.Runs(w.ctx, 0)))
	}))
	w.fresh(write("r", "s", "a"))
}

func TestSQLiteGoroutinesQueueForTheLock(t *testing.T) {
	w, db := opened(t, sqlitePath(t))
	// With no time to wait, any fight over the lock would be an error.
	db.SetWait(0)
	var group sync.WaitGroup
	for n := range 64 {
		group.Go(func() {
			if _, err := w.Claim(w.ctx, write("r", strconv.Itoa(n), strconv.Itoa(n)), nil); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	w.equal(len(must(w.Effects(w.ctx, "r"))), 64)
}

func TestManyStartAtOnce(t *testing.T) {
	for name, location := range map[string]func(*testing.T) string{"sqlite": sqlitePath, "postgres": postgresURL} {
		t.Run(name, func(t *testing.T) {
			at, verdicts := location(t), make([]store.Verdict, 6)
			var group sync.WaitGroup
			for n := range verdicts {
				group.Go(func() {
					db, err := sqlstore.Open(t.Context(), at)
					if err != nil {
						t.Error(err)
						return
					}
					t.Cleanup(func() { _ = db.Close() })
					c, err := db.Claim(t.Context(), write(strconv.Itoa(n), "s", "a", identity("order", 0)), nil)
					if verdicts[n] = c.Verdict; err != nil {
						t.Error(err)
					}
				})
			}
			group.Wait()
			if all := fmt.Sprint(verdicts); strings.Count(all, "granted") != 1 || strings.Count(all, "busy") != len(verdicts)-1 {
				t.Errorf("verdicts: %s", all)
			}
		})
	}
}
