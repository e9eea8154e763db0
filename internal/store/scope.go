package store

import "strings"

// Scope is where an equal call counts as a repeat, and gets the result of the first.
type Scope string

const runPrefix = "run:"

// RunScope is one run's.
func RunScope(id string) Scope { return Scope(runPrefix + id) }

// ServerScope is shared by the clients of a proxied server who have one credential, or none.
func ServerScope(server string, caller Caller) Scope {
	if caller == "" {
		return Scope("mcp:" + server)
	}
	return Scope("mcp:" + server + ":" + string(caller))
}

func (s Scope) isRun() bool { return strings.HasPrefix(string(s), runPrefix) }

// Caller stands for the credential that a run or a write came with. It is "" for a program that holds the ledger itself.
type Caller string

// anyone is the caller of what was stored without one.
const anyone Caller = "*"

// Admits reports whether what belongs to this caller also belongs to the other.
func (c Caller) Admits(other Caller) bool { return c == other || c == anyone }
