package drill

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/offline/measure"
)

func init() {
	// "leave" starts a child that outlives it, and notes its id. A daemon has a session of its own.
	acts["leave"] = func(kind string) {
		child := exec.Command(os.Args[0], asAgent, "deaf", "hang")
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: kind == "daemon"}
		file, err := appendTo(filepath.Join(os.Getenv("SETBACK_DRILL_DIR"), "pids"))
		if err = errors.Join(err, child.Start()); err != nil {
			panic(err)
		}
		fmt.Fprintln(file, os.Getpid(), child.Process.Pid)
	}
	acts["deaf"] = func(string) { signal.Ignore(syscall.SIGTERM) }
}

func (r *rig) leftNothing(starts int) {
	r.t.Helper()
	pids := strings.Fields(r.file("trial-1", "pids"))
	if len(pids) != 2*starts {
		r.t.Errorf("the processes were %v", pids)
	}
	for _, text := range pids {
		if pid, _ := strconv.Atoi(text); syscall.Kill(pid, 0) == nil {
			r.t.Errorf("process %d of %v is still there", pid, pids)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func TestNoProcessOutlivesItsTrial(t *testing.T) {
	for last, ending := range map[string]measure.Ending{"say done": measure.Finished, "crash": measure.Crashed} {
		r := newRig(t, "faults: [{kind: timeout, tool: x}]", "leave child", "leave daemon", last)
		r.scenario.Setup, r.scenario.Check = agent("leave child"), agent("leave daemon")
		if r.run(true).leftNothing(4); r.Trials[0].Ending != ending {
			t.Errorf("%+v", r.Trials[0])
		}
	}
}

func TestAnInterruptionEndsEveryProcess(t *testing.T) {
	r := newRig(t, "trials: 3\nfaults: [{kind: timeout, tool: x}]", "deaf", "leave daemon", "open", "hang")
	r.scenario.Servers = map[string]Server{"mute": {Command: agent("deaf", "leave child", "leave daemon", "hang")}}
	d, err := r.ready()
	if err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		for ctx.Err() == nil && strings.Count(tail(filepath.Join(r.folder, "trial-1", "pids"), 1000), "\n") < 3 {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	if _, err := d.Run(ctx, r.folder, true); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	r.leftNothing(3)
	if _, err := os.Stat(filepath.Join(r.folder, "trial-2")); err == nil {
		t.Error("another trial began")
	}
}
