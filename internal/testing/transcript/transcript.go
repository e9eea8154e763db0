// Package transcript saves what a simulation did, so that two builds can be compared with diff. Only tests import it.
package transcript

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/live/store"
)

var folder = flag.String("transcripts", "", "write what happens in each simulated case to a file in this folder")

// Wanted reports whether -transcripts was given.
func Wanted() bool { return *folder != "" }

// random matches what differs between equal runs: keys, ids, and the cursors that hold them.
var random = regexp.MustCompile(`\b[A-Z2-7]{26}\b|_[a-z2-7]{16}\b|(\d{6}|setback)-[a-z2-7]{8}\b|\beyJ[\w.-]+`)

// Save writes one case, with each random word replaced by the order in which it first appears.
func Save(t testing.TB, name, text string) {
	t.Helper()
	seen := map[string]int{}
	text = random.ReplaceAllStringFunc(text, func(word string) string {
		if seen[word] == 0 {
			seen[word] = len(seen) + 1
		}
		return fmt.Sprintf("<%d>", seen[word])
	})
	path := filepath.Join(*folder, strings.ReplaceAll(t.Name(), "/", "-")+"-"+name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// Ledger is every run's events and effects, and every escalation, as lines of JSON.
func Ledger(ledger store.Store) string {
	ctx, lines := context.Background(), []string(nil)
	add := func(value any, err error) {
		encoded, _ := json.Marshal(value)
		lines = append(lines, fmt.Sprintf("%s %v", encoded, err))
	}
	runs, _ := ledger.Runs(ctx, 1000)
	slices.SortFunc(runs, func(a, b store.Run) int { return strings.Compare(a.ID, b.ID) })
	for _, run := range runs {
		events, _ := ledger.Events(ctx, run.ID)
		add(run, nil)
		lines = append(lines, events...)
		add(ledger.Effects(ctx, run.ID))
	}
	add(ledger.Escalations(ctx, store.Filter{}))
	return strings.Join(lines, "\n") + "\n"
}
