package procgroup

import "syscall"

// leaderAttributes also has the kernel end the leader when this process dies.
func leaderAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
