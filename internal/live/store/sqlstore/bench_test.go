package sqlstore_test

import (
	"crypto/rand"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/testing/pgtest"
)

func eachDatabase(b *testing.B, run func(b *testing.B, location func() string)) {
	b.Run("sqlite", func(b *testing.B) {
		run(b, func() string { return filepath.Join(b.TempDir(), "ledger.db") })
	})
	b.Run("postgres", func(b *testing.B) {
		database := pgtest.Shared(b)
		run(b, func() string { return database.URL(b) })
	})
}

// guardedWrite is what the engine asks of the ledger for a write with an identity, in a run of ten.
func guardedWrite(b *testing.B, s store.Store, run string, n int) {
	id := rand.Text()
	in := write(run+strconv.Itoa(n/10), id, `{"order":"`+id+`"}`, identity(id, 0))
	c, err := s.Claim(b.Context(), in, &store.Journal{Run: store.Run{ID: in.Run}})
	if err == nil {
		_, err = s.Settle(b.Context(), evidence(store.FromAttempt, c.Effect, occurred),
			&store.Journal{Run: store.Run{ID: in.Run}, Events: []string{strings.Repeat("e", 300)}, Delivered: []string{c.Effect.ID}})
	}
	if err != nil || c.Verdict != store.Granted {
		b.Error(c.Verdict, err)
	}
}

// BenchmarkWrite takes turns with the least that any ledger could do: two synced commits of one row each.
func BenchmarkWrite(b *testing.B) {
	eachDatabase(b, func(b *testing.B, location func() string) {
		w, bare := newWorld(b, open(b, location())), open(b, location())
		w.ok(bare.Exec(w.ctx, "CREATE TABLE bare (id TEXT PRIMARY KEY, body TEXT)"))
		var ours, theirs time.Duration
		for n := 0; b.Loop(); n++ {
			start := time.Now()
			guardedWrite(b, w.Store, "run ", n)
			between, id := time.Now(), rand.Text()
			w.ok(bare.Exec(w.ctx, "INSERT INTO bare VALUES (?, 'pending')", id))
			w.ok(bare.Exec(w.ctx, "UPDATE bare SET body = ? WHERE id = ?", strings.Repeat("e", 300), id))
			ours, theirs = ours+between.Sub(start), theirs+time.Since(between)
		}
		b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
		b.ReportMetric(float64(ours)/float64(theirs), "x-two-commits")
	})
}

// BenchmarkWritesAtOnce has eight callers a core, each with its own runs.
func BenchmarkWritesAtOnce(b *testing.B) {
	eachDatabase(b, func(b *testing.B, location func() string) {
		db := open(b, location())
		var callers atomic.Int64
		b.SetParallelism(8)
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			run := strconv.FormatInt(callers.Add(1), 10) + " "
			for n := 0; pb.Next(); n++ {
				guardedWrite(b, db, run, n)
			}
		})
	})
}
