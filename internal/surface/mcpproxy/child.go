package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/procgroup"
)

// Process is a running server that speaks MCP on its standard streams.
type Process struct {
	In  io.WriteCloser
	Out io.ReadCloser
	// Wait blocks until the server has ended, and says how. It is called once.
	Wait func() error
	// Signal asks it to end or, with force, makes it.
	Signal func(force bool)
}

// Command returns a function that starts a program. Its standard error goes to stderr.
// All that it starts ends with it, and with the proxy: a server that lived on could finish a write that has been sent again.
func Command(argv, env []string, stderr io.Writer) func() (*Process, error) {
	return func() (*Process, error) {
		// With its own pipes, the proxy can still read what a server wrote just before it died.
		stdin, in, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer stdin.Close()
		out, stdout, err := os.Pipe()
		if err != nil {
			return nil, errors.Join(err, in.Close())
		}
		defer stdout.Close()
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Env = env
		cmd.Stdin, cmd.Stdout = stdin, stdout
		cmd.Stderr = stderr
		cmd.WaitDelay = outputGrace
		group, err := procgroup.Start(cmd)
		if err != nil {
			return nil, errors.Join(err, in.Close(), out.Close())
		}
		wait := func() error {
			defer endSurvivors(group)
			return cmd.Wait()
		}
		signal := func(force bool) {
			if force || !group.Ask() {
				group.Kill()
				// It may have left the group.
				_ = cmd.Process.Kill()
			}
		}
		return &Process{In: in, Out: out, Wait: wait, Signal: signal}, nil
	}
}

// endSurvivors gives a server whose launcher has ended the time to tidy up, and then kills it.
func endSurvivors(group *procgroup.Group) {
	defer group.Close()
	if !group.Ask() {
		return
	}
	for deadline := time.Now().Add(exitGrace); !group.IsEmpty() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}

const (
	// outputGrace is how long output is read after an exit, if a process that the server started holds the pipe open.
	outputGrace = time.Second
	// exitGrace is how long a server has to end after each of its input's closing and a signal.
	exitGrace = 1500 * time.Millisecond
)

// child is one life of a server.
type child struct {
	*Process
	// exited is closed once cause is set.
	exited chan struct{}
	cause  error

	mu sync.Mutex
	// backlog is what the server has not read yet. While there is any, a goroutine is writing it.
	backlog [][]byte
	queued  int
}

func newChild(p *Process) *child {
	c := &child{Process: p, exited: make(chan struct{})}
	go func() {
		if err := p.Wait(); err != nil {
			c.cause = fmt.Errorf("the server stopped (%w)", err)
		} else {
			c.cause = errors.New("the server stopped (exit status 0)")
		}
		close(c.exited)
	}()
	return c
}

// read passes on the server's output until it has ended.
func (c *child) read(f *frame, each func(*message, error)) {
	drained := make(chan struct{})
	go func() {
		select {
		case <-c.exited:
			select {
			case <-drained:
			case <-time.After(outputGrace):
			}
		case <-drained:
		}
		_ = c.Out.Close()
	}()
	_ = readLines(c.Out, f, each)
	close(drained)
	c.stop(context.Background())
}

// stop closes the server's input, and then insists. Once ctx is done, it does not wait before it first does.
func (c *child) stop(ctx context.Context) {
	_ = c.In.Close()
	for _, force := range []bool{false, true} {
		select {
		case <-c.exited:
			return
		case <-time.After(exitGrace):
		case <-ctx.Done():
			ctx = context.Background()
		}
		c.Signal(force)
	}
	<-c.exited
}

// write sends a line without waiting for a server that is not reading. After an error, none of it was sent.
func (c *child) write(line []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queued > maxBuffered {
		return errors.New("the server is not reading its input, and 1 GiB is waiting")
	}
	if len(c.backlog) == 0 {
		n, err := writeWhatFits(c.In, line)
		if err != nil {
			return fmt.Errorf("the server has closed its input: %w", err)
		}
		line = line[n:]
		if len(line) == 0 {
			return nil
		}
		go c.catchUp()
	}
	c.backlog, c.queued = append(c.backlog, line), c.queued+len(line)
	return nil
}

func (c *child) catchUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.backlog) > 0 {
		line := c.backlog[0]
		c.mu.Unlock()
		_, err := c.In.Write(line)
		if err != nil {
			// It can hear nothing more, so its requests in flight must not wait for ever.
			c.stop(context.Background())
		}
		c.mu.Lock()
		c.backlog[0] = nil
		c.backlog, c.queued = c.backlog[1:], c.queued-len(line)
	}
}
