//go:build unix

package benchmark

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/setback-dev/setback/internal/testing/need"
)

// sessionHome is a home with sessions of Claude Code and Codex in it, of which each has about so many calls.
type sessionHome struct {
	*testing.B
	binary, dir            string
	calls, sessions, bytes int
}

func (h *sessionHome) add(count int) {
	for range count {
		s := codingStory(h.sessions, h.calls)
		name, record := fmt.Sprintf(".claude/projects/p%d/%s.jsonl", s.id%40, s.uuid(0)), claudeCode
		if s.id%3 == 0 {
			name, record = fmt.Sprintf(".codex/sessions/2026/01/%02d/rollout-%s.jsonl", 1+s.id%28, s.uuid(0)), codex
		}
		path, content := filepath.Join(h.dir, name), lines(record(s))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			h.Fatal(err)
		}
		h.sessions, h.bytes = h.sessions+1, h.bytes+len(content)
	}
	// Writing them to the disk must not fall into an audit's time.
	syscall.Sync()
}

// audit has no variable that could lead to the sessions of whoever runs the benchmark.
func (h *sessionHome) audit(flags ...string) usage {
	return run(h.B, append([]string{"env", "-i", "HOME=" + h.dir, "TMPDIR=" + os.TempDir(), h.binary, "audit"}, flags...))
}

// firstAndSecond audits into a new index, and again after one more session.
func (h *sessionHome) firstAndSecond() (first, second usage) {
	index := filepath.Join(h.TempDir(), "index.db")
	first = h.audit("--index", index)
	h.add(1)
	return first, h.audit("--index", index)
}

// medians reports the median of each figure.
type medians map[string][]float64

func (m medians) add(unit string, value float64) { m[unit] = append(m[unit], value) }

func (m medians) report(b *testing.B) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	for unit, values := range m {
		b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], unit)
	}
}

func BenchmarkHistoryTenTimesTheSessions(b *testing.B) {
	binary, m := need.Setback(b), medians{}
	few, many := &sessionHome{B: b, binary: binary, dir: b.TempDir(), calls: 5}, &sessionHome{B: b, binary: binary, dir: b.TempDir(), calls: 5}
	few.add(5000)
	many.add(50_000)
	for b.Loop() {
		first, second := few.firstAndSecond()
		firstOfMany, secondOfMany := many.firstAndSecond()
		m.add("x-memory-first", firstOfMany.memory/first.memory)
		m.add("x-memory-second", secondOfMany.memory/second.memory)
		m.add("x-memory-no-index", many.audit("--no-index").memory/few.audit("--no-index").memory)
	}
	m.add("KB/session", float64(many.bytes/many.sessions)/1000)
	m.report(b)
}

func BenchmarkHistoryAgainstNoIndex(b *testing.B) {
	h, m := &sessionHome{B: b, binary: need.Setback(b), dir: b.TempDir(), calls: 58}, medians{}
	h.add(5000)
	for b.Loop() {
		without := h.audit("--no-index")
		first, second := h.firstAndSecond()
		m.add("x-time-first", first.wall/without.wall)
		m.add("x-cpu-first", first.cpu/without.cpu)
		m.add("x-faster-second", first.wall/second.wall)
		m.add("x-less-cpu-second", first.cpu/second.cpu)
	}
	m.add("KB/session", float64(h.bytes/h.sessions)/1000)
	m.report(b)
}
