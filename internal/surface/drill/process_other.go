//go:build !linux

package drill

// A job object on Windows holds every descendant. The other systems give no way to follow one that has left its group.

func adoptOrphans()     {}
func killStrays(string) {}
