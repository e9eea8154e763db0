package drill

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/procgroup"
	"github.com/setback-dev/setback/internal/offline/measure"
	"github.com/setback-dev/setback/internal/surface/mcpproxy"
)

// family is the processes of one trial, with all that they start.
type family struct {
	// mark is in the environment of each, by which one that has left its group is still known.
	mark string

	mu      sync.Mutex
	members []*process
	ended   bool
}

// process leads a group of its own.
type process struct {
	cmd   *exec.Cmd
	group *procgroup.Group
	// exited is closed once err is set.
	exited chan struct{}
	err    error
	killed sync.Once
}

func newFamily() *family {
	adoptOrphans()
	return &family{mark: "SETBACK_DRILL_ID=" + rand.Text()}
}

// find says why a command cannot be started in a folder. An empty command is not needed.
func (c Command) find(folder string) error {
	if len(c) == 0 {
		return nil
	}
	_, err := exec.LookPath(c.path(folder))
	if err != nil && len(c) == 1 && strings.Contains(c[0], " ") {
		return fmt.Errorf("%w; no shell reads a command, so give the program and each argument apart", err)
	}
	return err
}

func (c Command) path(folder string) string {
	if filepath.Base(c[0]) == c[0] || filepath.IsAbs(c[0]) {
		return c[0]
	}
	// Only a working folder that has gone makes this fail, and then the program is not found.
	path, _ := filepath.Abs(filepath.Join(folder, c[0]))
	return path
}

// start hands the files over, and closes them.
func (f *family) start(command Command, folder string, env []string, stdin, stdout, stderr *os.File) (*process, error) {
	defer stdout.Close()
	defer stderr.Close()
	cmd := exec.Command(command.path(folder), command[1:]...)
	cmd.Dir, cmd.Env = folder, slices.Concat(env, []string{f.mark})
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if stdin != nil {
		defer stdin.Close()
		cmd.Stdin = stdin
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended {
		return nil, errors.New("the trial has ended")
	}
	group, err := procgroup.Start(cmd)
	if err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, group: group, exited: make(chan struct{})}
	f.members = append(f.members, p)
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// kill ends the process and its group, and waits for them.
func (p *process) kill() {
	p.killed.Do(func() {
		p.group.Kill()
		// It may have left the group.
		_ = p.cmd.Process.Kill()
		<-p.exited
		p.group.Close()
	})
}

// end leaves no process behind.
func (f *family) end() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
	for _, p := range f.members {
		p.kill()
	}
	killStrays(f.mark)
}

func appendTo(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// serve starts an MCP server.
func (f *family) serve(command Command, folder string, env []string, log string) (*mcpproxy.Process, error) {
	stderr, badLog := appendTo(log)
	stdin, in, badInput := os.Pipe()
	out, stdout, badOutput := os.Pipe()
	var p *process
	err := errors.Join(badLog, badInput, badOutput)
	if err == nil {
		p, err = f.start(command, folder, env, stdin, stdout, stderr)
	}
	if err != nil {
		for _, file := range []*os.File{stderr, stdin, in, out, stdout} {
			_ = file.Close()
		}
		return nil, err
	}
	return &mcpproxy.Process{
		In: in, Out: out,
		Wait: func() error {
			<-p.exited
			p.kill()
			return p.err
		},
		Signal: func(force bool) {
			if force || !p.group.Ask() {
				p.kill()
			}
		},
	}, nil
}

// job is a command that is waited for.
type job struct {
	command        Command
	folder         string
	env            []string
	stdout, stderr string
	limit          time.Duration
	// alone means that what it leaves running is ended with it.
	alone bool
}

// exit is how a job ended.
type exit struct {
	ending measure.Ending
	detail string
	code   int
}

func (e exit) cutOff() bool { return e.ending.CutOff() }

// exitGrace is how long a process has to end once it has been asked to.
const exitGrace = time.Second

func (f *family) run(ctx context.Context, j job) exit {
	stdout, badOutput := appendTo(j.stdout)
	stderr, badErrors := appendTo(j.stderr)
	if err := errors.Join(badOutput, badErrors); err != nil {
		_, _ = stdout.Close(), stderr.Close()
		return exit{ending: measure.Crashed, detail: shown(err.Error())}
	}
	p, err := f.start(j.command, j.folder, j.env, nil, stdout, stderr)
	if err != nil {
		return exit{ending: measure.Crashed, detail: shown(err.Error())}
	}
	defer func() {
		// The id of a group that is empty may be given to another.
		if j.alone || p.group.IsEmpty() {
			p.kill()
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, j.limit)
	defer cancel()
	select {
	case <-p.exited:
	case <-ctx.Done():
		if p.group.Ask() {
			select {
			case <-p.exited:
			case <-time.After(exitGrace):
			}
		}
		p.kill()
		return exit{ending: measure.Hung, detail: "it was still running after " + spelled(j.limit)}
	}
	if p.err == nil {
		return exit{ending: measure.Finished}
	}
	const enough = 4 << 10
	detail, said := p.err.Error(), strings.TrimSpace(tail(j.stderr, enough))
	if said != "" {
		detail += ": " + said[strings.LastIndexByte(said, '\n')+1:]
	}
	// A signal gives -1, and an exception on Windows a code past a byte's range.
	code := p.cmd.ProcessState.ExitCode()
	if code < 0 || code > 255 {
		return exit{ending: measure.Crashed, detail: shown(detail)}
	}
	return exit{ending: measure.GaveUp, detail: shown(detail), code: code}
}
