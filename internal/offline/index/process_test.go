package index_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/judge/contract"
)

// A child runs the test that started it, with these set.
const childHome, childContract = "SETBACK_TEST_HOME", "SETBACK_TEST_CONTRACT"

// crowdedHome is filled with several batches of sessions, some of them forks. A child finds it filled.
func crowdedHome(t *testing.T) (h *home, isChild bool) {
	t.Helper()
	if dir := os.Getenv(childHome); dir != "" {
		h = newHome(t, dir)
		h.use(os.Getenv(childContract))
		return h, true
	}
	h = newHome(t, t.TempDir())
	for i := range rune(600) {
		h.session(fmt.Sprint("s", i), string([]rune{'一' + i - i%50/49, '龍' - i}))
	}
	return h, false
}

// startChild returns once the child has printed a line.
func startChild(t *testing.T, h *home, contractName string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childHome+"="+h.dir, childContract+"="+contractName)
	out, err := cmd.StdoutPipe()
	h.must(err)
	h.must(cmd.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	h.must(err)
	h.same("ready\n", line)
	// A child that fails has much to say, and must not block on it.
	go func() { _, _ = io.Copy(os.Stderr, out) }()
	return cmd
}

func kill(h *home, child *exec.Cmd) {
	h.must(child.Process.Kill())
	_ = child.Wait()
}

func TestAKilledFirstAuditKeepsItsProgress(t *testing.T) {
	h, isChild := crowdedHome(t)
	if isChild {
		var read atomic.Int64
		h.Progress = func(n int, total int64) {
			if read.Add(int64(n)) > total*9/10 {
				fmt.Println("ready")
				time.Sleep(time.Hour)
			}
		}
		h.audit()
		return
	}
	kill(h, startChild(t, h, contract.Default))
	resumed := h.audit()
	h.same(h.auditWithoutIndex(), resumed)
	h.must(os.Remove(h.index))
	if whole := h.audit().bytesRead; resumed.bytesRead > whole*3/4 {
		t.Errorf("read %d of %d bytes again", resumed.bytesRead, whole)
	}
}

func TestAKillAtAnyMomentLosesNothing(t *testing.T) {
	h, isChild := crowdedHome(t)
	if isChild {
		fmt.Println("ready")
		for version := 0; ; version++ {
			h.Version = fmt.Sprint(version)
			h.audit()
		}
	}
	h.audit()
	h.remove(claudePath("s7"))
	want, random := h.audit(), rand.New(rand.NewPCG(1, 2))
	for range 6 {
		child := startChild(t, h, contract.Strict)
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
		kill(h, child)
		if journal, err := os.Stat(h.index + "-journal"); err == nil && runtime.GOOS != "windows" {
			h.same(os.FileMode(0o600), journal.Mode().Perm())
		}
		h.same(want, h.audit())
	}
}

func TestAuditsAtOnceAreEachRight(t *testing.T) {
	h, isChild := crowdedHome(t)
	if isChild {
		fmt.Println("ready")
		got := []outcome{h.audit(), h.audit()}
		want := h.auditWithoutIndex()
		h.same([]outcome{want, want}, got)
		return
	}
	for _, child := range []*exec.Cmd{startChild(t, h, contract.Default), startChild(t, h, contract.Strict), startChild(t, h, contract.Default)} {
		h.must(child.Wait())
	}
	h.same(h.auditWithoutIndex(), h.audit())
}
