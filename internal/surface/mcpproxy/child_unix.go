//go:build unix

package mcpproxy

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// writeWhatFits writes as much as a pipe takes at once, which spares the usual message a goroutine.
func writeWhatFits(w io.Writer, p []byte) (n int, err error) {
	pipe, isFile := w.(*os.File)
	if !isFile {
		return 0, nil
	}
	conn, err := pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	if closed := conn.Write(func(fd uintptr) bool {
		n, err = syscall.Write(int(fd), p)
		return true
	}); closed != nil {
		return 0, closed
	}
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR) {
		err = nil
	}
	return max(n, 0), err
}
