// Package surfacetest has the cases that every surface must treat alike. Each surface's tests run them.
package surfacetest

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// RunIDs are for the surfaces whose callers name their runs.
var RunIDs = []struct {
	Name, ID string
	Valid    bool
}{
	{"one byte", "r", true},
	{"the longest", strings.Repeat("r", 1024), true},
	{"a byte too long", strings.Repeat("r", 1025), false},
	{"the longest, in wide characters", strings.Repeat("é", 512), true},
	{"a wide character too long", strings.Repeat("é", 513), false},
}

// Pause is a client that falls silent between its requests.
type Pause struct {
	Name string
	// Percents has each silence, as a part of the surface's limit on idleness.
	Percents []int
	// Opened is how often the surface must open a run for it.
	Opened int
}

// Pauses are for the surfaces that keep runs in a pool.
var Pauses = []Pause{
	{"back just in time", []int{99}, 1},
	{"back too late", []int{101}, 2},
	{"each use starts the time anew", []int{60, 60, 60}, 1},
	{"late twice", []int{60, 101, 60, 300}, 3},
}

// Play makes a request before and after each silence. It needs a synctest bubble.
func (p Pause) Play(idle time.Duration, request func()) {
	request()
	for _, percent := range p.Percents {
		time.Sleep(idle / 100 * time.Duration(percent))
		synctest.Wait()
		request()
	}
}

// Check fails the test unless a run was opened as often as it should have been.
func (p Pause) Check(t testing.TB, opened int) {
	t.Helper()
	if opened != p.Opened {
		t.Errorf("%s: a run was opened %d times, want %d", p.Name, opened, p.Opened)
	}
}
