//go:build !linux

package agents

import (
	"errors"
	"os/exec"
)

var errNotLinux = errors.New("only Linux has them")

func startInNamespace(*exec.Cmd) error { return errNotLinux }

func raiseLoopback() error { return errNotLinux }
