package agents

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"testing"

	"github.com/setback-dev/setback/internal/testing/need"
)

const (
	agentsVariable = "SETBACK_TEST_AGENTS"
	// scratchVariable is set only inside the namespace. It names the folder that holds the runs.
	scratchVariable = "SETBACK_TEST_AGENTS_SCRATCH"
)

var (
	keep = flag.Bool("keep", false, "keep the folders of the agents' runs")

	// errNotIsolated is why this process is not in a namespace of its own, or nil if it is.
	errNotIsolated = errors.New("TestMain did not call agents.Main")
)

// Main is the package's TestMain. It runs the tests again in a network namespace, or here if it cannot, where Start then
// refuses to run an agent. It returns the exit code.
func Main(m *testing.M) int {
	flag.Parse()
	switch {
	case flag.Arg(0) == serveArgument:
		return exitCode(serveTools(flag.Arg(1)))
	case os.Getenv(scratchVariable) != "":
		errNotIsolated = raiseLoopback()
	case os.Getenv(agentsVariable) != "":
		code, err := runIsolated()
		if err == nil {
			return code
		}
		errNotIsolated = err
	}
	return m.Run()
}

func exitCode(err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// runIsolated returns an error only if the tests did not start. However they end, it ends what they left running.
func runIsolated() (code int, err error) {
	// The program is built inside, where no module can be downloaded.
	if out, err := exec.Command("go", "list", "-deps", need.SetbackPackage).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("go list: %w\n%s", err, out)
	}
	scratch, err := os.MkdirTemp("", "agents-")
	if err != nil {
		return 0, err
	}
	if !*keep {
		defer os.RemoveAll(scratch)
	}
	// Agents know a project by its real path.
	resolved, err := filepath.EvalSymlinks(scratch)
	if err != nil {
		return 0, err
	}
	tests := exec.Command(os.Args[0], os.Args[1:]...)
	tests.Env = append(os.Environ(), scratchVariable+"="+resolved)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	// An interrupt reaches the tests too, and this process must outlast them.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	defer signal.Reset()
	if err := startInNamespace(tests); err != nil {
		return 0, err
	}
	return exitCode(errors.Join(tests.Wait(), endProcesses(resolved))), nil
}

func checkIsolation() error {
	if errNotIsolated != nil {
		return errNotIsolated
	}
	interfaces, err := net.Interfaces()
	if err == nil && (len(interfaces) != 1 || interfaces[0].Name != "lo") {
		return fmt.Errorf("the network has %v", interfaces)
	}
	return err
}
