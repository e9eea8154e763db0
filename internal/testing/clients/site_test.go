//go:build linux

package clients

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/testing/need"
)

const agentToken = "the-token-of-the-agent"

var root = must(filepath.Abs("../../.."))

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// run returns what a command prints, and puts that in the error too.
func run(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, out)
	}
	return string(out), err
}

func in(folder string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = folder
	return cmd
}

// language is a client, with the program that runs its agents.
type language struct {
	name, interpreter string
	// agents is their folder, and extension that of their files.
	agents, extension string
	prepare           func() error
}

var (
	pythonProgram = need.PythonProgram()
	nodeProgram   = cmp.Or(os.Getenv("SETBACK_TEST_NODE"), "node")

	python = &language{"python", pythonProgram, "clients/python/tests/agents", ".py", sync.OnceValue(func() error {
		noteSources("clients/python/src")
		_, err := run(in(root, pythonProgram, "-c", "import sys; assert sys.version_info >= (3, 11)"))
		return err
	})}
	typescript = &language{"typescript", nodeProgram, "clients/typescript/test", ".js", sync.OnceValue(func() error {
		noteSources("clients/typescript/src")
		_, err := run(in(filepath.Join(root, "clients/typescript"), nodeProgram, "node_modules/.bin/tsc"))
		return err
	})}
	languages = []*language{python, typescript}
)

// noteSources looks at files that only other programs read, so that go test knows when its cached results are stale.
func noteSources(folder string) {
	_ = filepath.WalkDir(filepath.Join(root, folder), func(path string, _ fs.DirEntry, _ error) error {
		_, _ = os.Stat(path)
		return nil
	})
}

// site is a folder with a ledger of its own, in which agents run.
type site struct {
	testing.TB
	*language
	folder string
	env    []string
	// server is nil while the agents have private engines.
	server  *exec.Cmd
	address string
}

func newSite(t testing.TB, l *language, contract string) *site {
	need.Found(t, "the "+l.name+" client's tools", l.prepare())
	s := &site{TB: t, language: l, folder: t.TempDir()}
	s.env = append(cleanEnvironment(s.folder), "SETBACK_BINARY="+need.Setback(s), "PYTHONPATH="+filepath.Join(root, "clients/python/src"))
	s.write("recovery.yaml", string(must(os.ReadFile(contract))))
	return s
}

// cleanEnvironment leads to no real ledger, server or proxy.
func cleanEnvironment(state string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SETBACK_") })
	return append(env, "XDG_STATE_HOME="+state, "no_proxy=127.0.0.1", "NO_PROXY=127.0.0.1")
}

func (s *site) write(name, text string) {
	if err := os.WriteFile(filepath.Join(s.folder, name), []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
}

func (s *site) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), program, args...)
	cmd.Dir, cmd.Env = s.folder, slices.Clone(s.env)
	return cmd
}

func (s *site) agentCommand(name string, args ...string) *exec.Cmd {
	program := filepath.Join(root, s.agents, name+s.extension)
	must(os.Stat(program))
	return s.command(s.interpreter, append([]string{program}, args...)...)
}

// needModules skips the test unless the interpreter finds them.
func (s *site) needModules(modules ...string) {
	if s.language == python {
		check := "import importlib.util as u, sys; assert all(map(u.find_spec, sys.argv[1:]))"
		_, err := run(s.command(s.interpreter, append([]string{"-c", check}, modules...)...))
		need.Found(s, strings.Join(modules, " and "), err)
	}
}

// serve starts `setback serve` on the site's ledger, at the address that it had before if it is started again.
func (s *site) serve() {
	s.server = s.command(need.Setback(s), "serve", "--contract", "recovery.yaml", "--no-sign-in", "--lease", "2s", "--audit-after", "100ms",
		"--listen", cmp.Or(s.address, "127.0.0.1:0"))
	s.server.Env = append(s.server.Env, "SETBACK_AGENT_TOKEN="+agentToken, "SETBACK_OPERATOR_TOKENS=on-call="+operatorToken)
	server, out := s.server, must(s.server.StdoutPipe())
	if err := server.Start(); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	greeting, _ := bufio.NewReader(out).ReadString('\n')
	_, s.address, _ = strings.Cut(strings.TrimSpace(greeting), "http://")
}

const operatorToken = "the-token-of-the-operator"

// useServer has the agents ask a server, in place of engines of their own.
func (s *site) useServer() {
	s.serve()
	s.env = append(s.env, "SETBACK_URL=http://"+s.address, "SETBACK_TOKEN="+agentToken)
}

func (s *site) setback(args ...string) string {
	s.Helper()
	out, err := run(s.command(need.Setback(s), args...))
	if err != nil {
		s.Fatal(err)
	}
	return out
}

type escalation struct{ ID, Kind string }

func (s *site) inbox() []escalation {
	var listed struct{ Escalations []escalation }
	if err := json.Unmarshal([]byte(s.setback("inbox", "--format", "json")), &listed); err != nil {
		s.Fatal(err)
	}
	return listed.Escalations
}

// decide answers the one entry in the inbox, once there is one.
func (s *site) decide(choice string, more ...string) {
	s.Helper()
	var waiting []escalation
	s.until("an entry in the inbox", func() bool {
		if _, err := os.Stat(filepath.Join(s.folder, "setback", "ledger.db")); err == nil {
			waiting = s.inbox()
		}
		return len(waiting) > 0
	})
	if len(waiting) > 1 {
		s.Fatalf("the inbox has more than one entry: %v", waiting)
	}
	s.setback(append([]string{"inbox", choice, waiting[0].ID}, more...)...)
}

func (s *site) until(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

// patience is shorter than the lease of a private engine, so that a test fails if it has to wait for one.
const patience = 25 * time.Second
