//go:build unix && !linux

package procgroup

import "syscall"

func leaderAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
