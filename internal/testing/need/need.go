// Package need finds the real components that a test needs. Without one, a test is skipped on a laptop and fails in CI.
package need

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// Missing ends a test that cannot run without something.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s; .ci/run installs it", what)
}

// Found is Missing if looking for it gave an error.
func Found(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil {
		Missing(t, fmt.Sprintf("%s (%v)", what, err))
	}
}

// Program returns the path of the first of a program's names that is on the PATH.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, names[0]+" on the PATH")
	return ""
}

// PythonProgram is the interpreter that tests use.
func PythonProgram() string { return cmp.Or(os.Getenv("SETBACK_TEST_PYTHON"), "python3") }

// Python returns PythonProgram, if that can run the client.
func Python(t testing.TB) string {
	t.Helper()
	check := exec.CommandContext(t.Context(), PythonProgram(), "-c", "import sys; sys.exit(sys.version_info < (3, 11))")
	Found(t, "Python 3.11", check.Run())
	return PythonProgram()
}
