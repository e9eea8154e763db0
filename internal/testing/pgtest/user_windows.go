package pgtest

import "os/exec"

func unprivileged(*exec.Cmd) error { return nil }
