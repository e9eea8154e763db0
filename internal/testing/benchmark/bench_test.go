//go:build unix

package benchmark

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/format"

	"github.com/setback-dev/setback/internal/testing/need"
)

func save(b *testing.B, count int, trace func(int) []byte) (files []string) {
	b.Helper()
	dir := b.TempDir()
	for i := range count {
		files = append(files, filepath.Join(dir, fmt.Sprintf("%d.jsonl", i)))
		if err := os.WriteFile(files[i], trace(i), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	return files
}

type usage struct{ cpu, wall, memory float64 }

func run(b *testing.B, command []string) usage {
	b.Helper()
	cmd, start := exec.Command(command[0], command[1:]...), time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%s: %v", command[0], err)
	}
	state := cmd.ProcessState
	return usage{(state.UserTime() + state.SystemTime()).Seconds(), time.Since(start).Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss)}
}

// ratios runs two commands in turn, and returns the medians of the first's usage over the second's.
func ratios(b *testing.B, over, under []string) usage {
	b.Helper()
	var cpu, wall, memory []float64
	for b.Loop() {
		x, y := run(b, over), run(b, under)
		cpu, wall, memory = append(cpu, x.cpu/y.cpu), append(wall, x.wall/y.wall), append(memory, x.memory/y.memory)
	}
	b.ReportMetric(0, "ns/op")
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	return usage{median(cpu), median(wall), median(memory)}
}

func audit(binary string, files []string) []string {
	return append([]string{binary, "audit"}, files...)
}

// This comes first: on Linux a child's peak memory starts at its parent's, which the other benchmarks raise.
func BenchmarkTenTimesTheFiles(b *testing.B) {
	binary, files := need.Setback(b), save(b, 1000, codingSession)
	r := ratios(b, audit(binary, files), audit(binary, files[:len(files)/10]))
	b.ReportMetric(r.cpu, "x-cpu")
	b.ReportMetric(r.memory, "x-memory")
}

func BenchmarkAgainstJQ(b *testing.B) {
	binary := need.Setback(b)
	recordersAgainstJQ(b, binary, recorders)
	for _, name := range slices.DeleteFunc(format.Names(), hasRecorder) {
		b.Run(name+"/fixture", func(b *testing.B) {
			const copies = 2000
			againstJQ(b, binary, slices.Repeat([][]byte{jsonFixture(b, name)}, copies))
		})
	}
}

func hasRecorder(name string) bool {
	return slices.ContainsFunc(recorders, func(r recorder) bool { return r.format == name })
}

func BenchmarkTerseAgainstJQ(b *testing.B) { recordersAgainstJQ(b, need.Setback(b), terseRecorders) }

func recordersAgainstJQ(b *testing.B, binary string, recorders []recorder) {
	b.Helper()
	for _, r := range recorders {
		for _, size := range []string{"large", "small"} {
			b.Run(r.format+"/"+size, func(b *testing.B) { againstJQ(b, binary, r.files(40e6, size == "large")) })
		}
	}
}

func againstJQ(b *testing.B, binary string, contents [][]byte) {
	b.Helper()
	if _, err := exec.LookPath("jq"); err != nil {
		b.Skip("jq is not installed")
	}
	files := save(b, len(contents), func(i int) []byte { return contents[i] })
	jq := ratios(b, append([]string{"jq", "empty"}, files...), audit(binary, files))
	b.ReportMetric(jq.wall, "x-faster")
	b.ReportMetric(jq.cpu, "x-less-cpu")
	b.ReportMetric(float64(len(files)), "files")
}

func BenchmarkTenTimesTheRun(b *testing.B) {
	binary := need.Setback(b)
	for _, group := range []string{"", "together"} {
		b.Run("group="+group, func(b *testing.B) {
			files := save(b, 2, func(i int) []byte { return longRun([]int{100_000, 10_000}[i], group) })
			b.ReportMetric(ratios(b, audit(binary, files[:1]), audit(binary, files[1:])).wall, "x-time")
		})
	}
}

func BenchmarkSmallFileAgainstVersion(b *testing.B) {
	binary := need.Setback(b)
	b.ReportMetric(ratios(b, audit(binary, []string{"../../../examples/traces/coding-session.jsonl"}), []string{binary, "--version"}).wall, "x-time")
}
