package setback_test

import (
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/ledger/sqlite"
)

// commits counts the transactions in a SQLite write-ahead log. Each was one sync.
func commits(t *testing.T, ledger string) (count int) {
	t.Helper()
	log, err := os.ReadFile(ledger + "-wal")
	if err != nil {
		t.Fatal(err)
	}
	const header, frameHeader = 32, 24
	if len(log) < header {
		return 0
	}
	frame := frameHeader + int(binary.BigEndian.Uint32(log[8:]))
	for at := header; at+frame <= len(log); at += frame {
		// Only the last frame of a transaction gives the database's size.
		if binary.BigEndian.Uint32(log[at+4:]) != 0 {
			count++
		}
	}
	return count
}

func TestAReadTouchesNoDiskAndAWriteCommitsTwice(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	ledger, err := sqlite.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	defer ledger.Close()
	before := commits(t, path)
	guard, run := start(t, setback.Options{Ledger: ledger, Clock: stoppedClock{time.Now()}})
	for i := range 10 {
		_, _ = setback.Do(t.Context(), run, strconv.Itoa(i), returns("get", "found", nil), i)
	}
	run.Finish(t.Context(), nil)
	afterReads := commits(t, path)

	run, _ = guard.Run(t.Context(), "writes")
	for i := range 10 {
		_, _ = setback.Do(t.Context(), run, strconv.Itoa(i), returns("pay", "paid", nil), i)
	}
	if reads, writes := afterReads-before, commits(t, path)-afterReads; reads != 0 || writes != 20 {
		t.Errorf("ten reads made %d commits, and ten writes %d", reads, writes)
	}
	if err := guard.Close(); err != nil {
		t.Error(err)
	}
}

// stoppedClock fires no timer, so that no journal gets a commit of its own.
type stoppedClock struct{ now time.Time }

func (c stoppedClock) Now() time.Time                           { return c.now }
func (stoppedClock) Sleep(context.Context, time.Duration) error { return nil }
func (stoppedClock) AfterFunc(time.Duration, func()) func() bool {
	return func() bool { return true }
}
