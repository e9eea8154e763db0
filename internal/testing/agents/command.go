package agents

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Output is how a process ended. Exit is -1 if it was killed.
type Output struct {
	Exit           int
	Stdout, Stderr string
}

// Setback is TrySetback, but it fails the test unless the command exits with 0. It returns the standard output.
func (r *Run) Setback(arguments ...string) string {
	r.t.Helper()
	out := r.TrySetback(arguments...)
	if out.Exit != 0 {
		r.t.Errorf("setback %s exited with %d: %s", strings.Join(arguments, " "), out.Exit, out.Stderr)
	}
	return out.Stdout
}

// TrySetback runs setback in the project, with the run's environment. Any goroutine may call it, also during a turn.
func (r *Run) TrySetback(arguments ...string) Output {
	r.t.Helper()
	out := r.execute(r.Binary, arguments)
	r.note("setback", strings.Join(arguments, " ")+"\n"+out.Stdout+out.Stderr)
	return out
}

func (r *Run) command(ctx context.Context, program string, arguments []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Dir, cmd.Env = r.Project, r.Env
	return cmd
}

func (r *Run) execute(program string, arguments []string) Output {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := r.command(ctx, program, arguments)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// A process that it leaves behind may hold the pipes open.
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		r.t.Errorf("%s did not run to its end: %v", filepath.Base(program), err)
	}
	return Output{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// GatewayLog returns what the gateway has printed so far.
func (r *Run) GatewayLog() string { return r.readFile(filepath.Join(r.folder, "gateway.log")) }

// startGateway returns the gateway's URL, which is the first that it prints.
func (r *Run) startGateway(upstream string) string {
	log, err := os.Create(filepath.Join(r.folder, "gateway.log"))
	r.check(err)
	defer log.Close()
	arguments := slices.Concat([]string{"gateway", "--listen", "127.0.0.1:0", "--upstream", upstream}, r.setup.GatewayFlags)
	// Stop ends it, and gives it time to finish its trace.
	cmd := r.command(context.WithoutCancel(r.t.Context()), r.Binary, arguments)
	cmd.Stdout, cmd.Stderr = log, log
	r.check(cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	address, tooLate := regexp.MustCompile(`(http://[\d.]+:\d+)\D`), time.After(patience)
	for {
		select {
		case err := <-exited:
			r.t.Fatalf("the gateway exited: %v", err)
		case <-tooLate:
			r.t.Fatal("the gateway did not start")
		case <-time.After(pollInterval):
			if found := address.FindStringSubmatch(r.GatewayLog()); found != nil {
				return found[1]
			}
		}
	}
}
