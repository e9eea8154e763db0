package main

import "runtime/debug"

// prepareHeap suits the collector to a program that holds little and allocates much. The caller must keep the result alive.
func prepareHeap() (ballast []byte) {
	// The next collection must come after both allocations, so that it frees the first.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	// Later allocations take this one's place. Large pages there spare an audit a fault every 4 KB.
	adviseLargePages(make([]byte, 80<<20))
	// The collector would otherwise run every few megabytes. Ballast is never touched, so it
	// takes no memory, and unlike a higher GOGC it does not multiply the heap of a very large run.
	return make([]byte, 32<<20)
}
