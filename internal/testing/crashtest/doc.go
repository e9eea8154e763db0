// Package crashtest kills and pauses real processes that use the library, and counts what reaches a server.
// It holds only tests, for Unix. Their long runs are described in CONTRIBUTING.md.
package crashtest
