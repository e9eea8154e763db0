//go:build unix

package procgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strconv"
	"syscall"
)

// members is a process group, by its leader's id.
type members struct {
	id       int
	watchdog *exec.Cmd
}

func start(cmd *exec.Cmd) (*members, error) {
	cmd.SysProcAttr = leaderAttributes()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	m := &members{id: cmd.Process.Pid}
	// An image with no shell must still run. There, only the leader is tied to this process.
	if err := m.watch(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.kill()
		_ = cmd.Wait()
		return nil, fmt.Errorf("cannot start the watchdog of %s: %w", cmd.Path, err)
	}
	return m, nil
}

// watch starts a shell that kills the group once its input ends, which the kernel sees to when this process dies.
// The shell has a group of its own, so that a signal to ours spares it.
func (m *members) watch() error {
	watchdog := exec.Command("/bin/sh", "-c", `trap "" HUP INT TERM; read -r line; kill -s KILL -- "-$1"`, "watchdog", strconv.Itoa(m.id))
	watchdog.Env, watchdog.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	// The command holds the pipe open until it is waited for.
	if _, err := watchdog.StdinPipe(); err != nil {
		return err
	}
	if err := watchdog.Start(); err != nil {
		return err
	}
	m.watchdog = watchdog
	return nil
}

func (m *members) ask() bool     { return syscall.Kill(-m.id, syscall.SIGTERM) == nil }
func (m *members) isEmpty() bool { return syscall.Kill(-m.id, 0) != nil }
func (m *members) kill()         { _ = syscall.Kill(-m.id, syscall.SIGKILL) }

// release also waits for the orphans that have become this process's own children.
func (m *members) release() {
	if m.watchdog != nil {
		_ = m.watchdog.Process.Kill()
		_ = m.watchdog.Wait()
	}
	for {
		if _, err := syscall.Wait4(-m.id, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
