package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func earlierReport(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.txt")
	if err := os.WriteFile(path, []byte("earlier"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// expectOnly checks a file's text, and that no temporary file lies beside it.
func expectOnly(t *testing.T, path, want string) {
	t.Helper()
	text, readErr := os.ReadFile(path)
	entries, listErr := os.ReadDir(filepath.Dir(path))
	if err := errors.Join(readErr, listErr); err != nil || string(text) != want || len(entries) != 1 {
		t.Errorf("got %q among %v (%v), want only %q", text, entries, err, want)
	}
}

func TestAFailedWriteLeavesTheEarlierFile(t *testing.T) {
	path, full := earlierReport(t), errors.New("the disk is full")
	err := Streams{}.output(t.Context(), path, func(out io.Writer) error {
		_, err := io.WriteString(out, "half")
		return errors.Join(err, full)
	})
	if !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
	expectOnly(t, path, "earlier")
}

func TestAnInterruptedWriteLeavesTheEarlierFile(t *testing.T) {
	path := earlierReport(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := Streams{}.output(ctx, path, func(out io.Writer) error {
		_, first := io.WriteString(out, "half")
		cancel()
		_, second := io.WriteString(out, "the rest")
		return errors.Join(first, second)
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expectOnly(t, path, "earlier")
}

func TestReplacingFollowsALinkAndKeepsTheMode(t *testing.T) {
	path, link := earlierReport(t), filepath.Join(t.TempDir(), "latest")
	if err := os.Symlink(path, link); err != nil {
		t.Skip(err)
	}
	before, _ := os.Stat(path)
	err := replaceFile(link, func(out io.Writer) error {
		_, err := io.WriteString(out, "later")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	expectOnly(t, path, "later")
	if after, _ := os.Stat(path); after.Mode() != before.Mode() {
		t.Errorf("the mode went from %v to %v", before.Mode(), after.Mode())
	}
}
