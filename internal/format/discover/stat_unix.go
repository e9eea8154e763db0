//go:build unix

package discover

import (
	"errors"

	"golang.org/x/sys/unix"
)

func stat(path string) (state, error) {
	var info unix.Stat_t
	for {
		if err := unix.Stat(path, &info); !errors.Is(err, unix.EINTR) {
			return state{info.Size, info.Mtim.Nano(), info.Ctim.Nano(), int64(info.Ino)}, err //nolint:gosec // It is only hashed.
		}
	}
}
