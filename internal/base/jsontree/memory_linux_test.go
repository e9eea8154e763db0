//go:build !race

package jsontree_test

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// The cap is set in a process of its own, where it cannot starve other tests.
func TestARecordThatDoesNotFitTheMemoryCapIsRefused(t *testing.T) {
	const marker = "JSONTREE_TEST_CAPPED"
	if os.Getenv(marker) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), marker+"=1", "GOMAXPROCS=2")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	_, data, _ := strings.Cut(string(status), "VmData:")
	usedKiB, err := strconv.ParseUint(strings.Fields(data)[0], 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	limit := usedKiB<<10 + 256<<20
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
		t.Fatal(err)
	}
	got := streamed(io.MultiReader(strings.NewReader(`{"a":"`), io.LimitReader(repeating("x"), 100<<20), strings.NewReader(`"}`)))
	if want := "a record that needs 300 MiB of memory"; !strings.Contains(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
