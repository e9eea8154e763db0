//go:build unix

package sqlstore

import (
	"os"

	"golang.org/x/sys/unix"
)

// tryLock uses flock, whose locks belong to the open file and so also exclude within one process.
func tryLock(file *os.File, exclusive bool) bool {
	how := unix.LOCK_SH
	if exclusive {
		how = unix.LOCK_EX
	}
	return unix.Flock(int(file.Fd()), how|unix.LOCK_NB) == nil
}

func unlock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) }
