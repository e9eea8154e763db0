//go:build unix

package procgroup

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

const asParent = "PROCGROUP_TEST_PARENT"

// launcher leaves the work to a grandchild that is deaf to SIGTERM, and that holds the output open while it lives.
func launcher() *exec.Cmd {
	return exec.Command("sh", "-c", `(trap "" TERM; echo ready; exec sleep 30) & wait`)
}

func TestMain(m *testing.M) {
	if os.Getenv(asParent) == "" {
		os.Exit(m.Run())
	}
	cmd := launcher()
	cmd.Stdout = os.Stdout
	group, err := Start(cmd)
	if err != nil {
		panic(err)
	}
	_, _ = os.Stdout.WriteString("watched\n")
	time.Sleep(30 * time.Second)
	group.Close()
}

// started returns the command's output once it has written so many lines.
func started(t *testing.T, cmd *exec.Cmd, lines int, start func() error) *os.File {
	t.Helper()
	out, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = out.Close() })
	defer stdout.Close()
	cmd.Stdout = stdout
	if err := start(); err != nil {
		t.Fatal(err)
	}
	scanner := bufio.NewScanner(out)
	for range lines {
		if !scanner.Scan() {
			t.Fatal("it ended before it was ready")
		}
	}
	return out
}

func wantAllEnded(t *testing.T, out *os.File) {
	t.Helper()
	_ = out.SetReadDeadline(time.Now().Add(10 * time.Second))
	if _, err := io.ReadAll(out); err != nil {
		t.Errorf("a descendant is still running: %v", err)
	}
}

func TestClosingEndsWhatALauncherLeft(t *testing.T) {
	var group *Group
	cmd := launcher()
	out := started(t, cmd, 1, func() (err error) {
		group, err = Start(cmd)
		return err
	})
	if !group.Ask() || cmd.Wait() == nil || group.IsEmpty() {
		t.Error("asking must end the launcher, and not its deaf child")
	}
	group.Close()
	wantAllEnded(t, out)
	if group.Ask() || !group.IsEmpty() {
		t.Error("a closed group still has members")
	}
}

func TestAGroupEndsWithAParentThatIsKilled(t *testing.T) {
	for name, sign := range map[string]int{"alone": 1, "with its own group": -1} {
		t.Run(name, func(t *testing.T) {
			parent := exec.Command(os.Args[0])
			parent.Env, parent.SysProcAttr = append(os.Environ(), asParent+"=1"), &syscall.SysProcAttr{Setpgid: true}
			out := started(t, parent, 2, parent.Start)
			if err := syscall.Kill(sign*parent.Process.Pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			_ = parent.Wait()
			wantAllEnded(t, out)
		})
	}
}
