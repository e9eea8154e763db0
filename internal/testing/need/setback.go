package need

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// SetbackPackage is the import path of the program.
const SetbackPackage = "github.com/setback-dev/setback/cmd/setback"

// Setback returns the path of the program, which it builds once in each test process.
func Setback(t testing.TB) string {
	t.Helper()
	binary, err := buildSetback()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// buildSetback puts the program beside the test's own, in a folder that go test removes.
var buildSetback = sync.OnceValues(func() (string, error) {
	test, err := os.Executable()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(test+".bin", "setback")
	if out, err := exec.Command("go", "build", "-o", binary, SetbackPackage).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building setback: %w\n%s", err, out)
	}
	return binary, nil
})
