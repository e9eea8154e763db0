package store

import "strings"

// Scope is where an equal call counts as a repeat, and gets the result of the first.
type Scope string

const runPrefix, unnamedPrefix = "run:", "unnamed:"

// RunScope is one run's.
func RunScope(id string) Scope { return Scope(runPrefix + id) }

// UnnamedScope is that of a run whose id was made up, and which a second start of its program would not have.
func UnnamedScope(id string) Scope { return Scope(unnamedPrefix + id) }

// ServerScope is shared by the clients of a proxied server who have one credential, or none.
func ServerScope(server string, caller Caller) Scope {
	if caller == "" {
		return Scope("mcp:" + server)
	}
	return Scope("mcp:" + server + ":" + string(caller))
}

// HookScope is shared by the sessions of coding agents, since one may take up what another left.
const HookScope Scope = "hook"

func (s Scope) isRun() bool {
	return strings.HasPrefix(string(s), runPrefix) || strings.HasPrefix(string(s), unnamedPrefix)
}

func (s Scope) isNamedRun() bool { return strings.HasPrefix(string(s), runPrefix) && s != runPrefix }

// Caller stands for the credential that a run or a write came with. It is "" for a program that holds the ledger itself.
type Caller string

// Anyone is the caller of what was stored without one, and of a surface that takes part in others' runs.
const Anyone Caller = "*"

// Admits reports whether what belongs to this caller also belongs to the other.
func (c Caller) Admits(other Caller) bool { return c == other || c == Anyone }
