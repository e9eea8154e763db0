// Package procgroup starts a program so that it, and all that it starts, can be ended
// together, and ends them when this process dies, even by a signal that cannot be caught.
package procgroup

import (
	"os/exec"
	"sync"
)

// Group is a program and its descendants. It is safe for concurrent use.
type Group struct {
	mu sync.Mutex
	// members is nil once the group is closed, since its id may then be given to another.
	members *members
}

// Start starts cmd in a new group. The caller waits for cmd, and then closes the group.
func Start(cmd *exec.Cmd) (*Group, error) {
	m, err := start(cmd)
	if err != nil {
		return nil, err
	}
	return &Group{members: m}, nil
}

// Ask asks every member to end. It reports false if there is none, or no way to ask.
func (g *Group) Ask() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.members != nil && g.members.ask()
}

// IsEmpty reports whether every member is known to have ended.
func (g *Group) IsEmpty() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.members == nil || g.members.isEmpty()
}

// Kill ends every member.
func (g *Group) Kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.members != nil {
		g.members.kill()
	}
}

// Close kills what is left of the group and lets it go. The program must have been waited for.
func (g *Group) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.members != nil {
		g.members.kill()
		g.members.release()
		g.members = nil
	}
}
