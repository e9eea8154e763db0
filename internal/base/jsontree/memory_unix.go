//go:build unix

package jsontree

import (
	"runtime"
	"syscall"
)

// memoryFor asks the system whether the heap could grow to hold size more bytes.
// The runtime cannot be asked: an allocation that fails ends the process.
func memoryFor(size int) bool {
	if mappable(size) {
		return true
	}
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return uint64(size) <= stats.HeapIdle || mappable(size-int(stats.HeapIdle))
}

func mappable(size int) bool {
	// The heap reserves addresses this many at a time.
	const arena = 64 << 20
	trial, err := syscall.Mmap(-1, 0, size+arena, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	return err == nil && syscall.Munmap(trial) == nil
}
