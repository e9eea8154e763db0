// Package discover finds the sessions that coding agents have stored on this machine.
package discover

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/setback-dev/setback/internal/format"
)

// Env is what decides where agents keep their sessions.
type Env struct {
	// OS is a value of runtime.GOOS.
	Home, OS string
	Getenv   func(string) string
}

// Here returns the Env of this process.
func Here() (Env, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Env{}, fmt.Errorf("cannot look for sessions: %w", err)
	}
	return Env{Home: home, OS: runtime.GOOS, Getenv: os.Getenv}, nil
}

// Agent is what was found of one coding agent.
type Agent struct {
	// Name is that of its format.
	Name string
	// Looked has every place that was looked in, whether or not it exists.
	Looked   []string
	Families []Family
	// Errors has what is there and could not be listed, and Warnings what is left out on purpose.
	Errors, Warnings []format.Note
}

// Family is the files that must be read together, such as a session's and its subagents'.
// A fork or a renamed copy of a session is another family.
type Family struct {
	// Key is unique across agents, and stays the same when the files are moved, archived or compressed.
	Key string
	// Paths are for format.Read, with Options.Discovered: they were chosen by name, and may hold only bookkeeping.
	Paths []string
	// Stamp changes whenever the content may have.
	Stamp string
	// Bytes is an estimate for sessions in a database.
	Bytes int64
}

// Find returns every agent, with or without sessions, and its families in order of their keys.
// If ctx ends, the lists are incomplete.
func Find(ctx context.Context, env Env) []Agent {
	var agents []Agent
	for _, known := range knownAgents {
		s := newSearch(known.name)
		s.walk(ctx, known.places(env))
		s.identify(ctx)
		agents = append(agents, s.result())
	}
	return append(agents, findOpenCode(ctx, env))
}
