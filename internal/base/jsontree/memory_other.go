//go:build !unix

package jsontree

// memoryFor has no cheap way to ask on this system.
func memoryFor(int) bool { return true }
