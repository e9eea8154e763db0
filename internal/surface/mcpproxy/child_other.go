//go:build !unix

package mcpproxy

import "io"

// writeWhatFits writes nothing here, because a write to a full pipe would block.
func writeWhatFits(io.Writer, []byte) (int, error) { return 0, nil }
