//go:build unix

package task

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/surface/cli"
	"github.com/setback-dev/setback/internal/testing/need"
	"github.com/setback-dev/setback/internal/testing/pgtest"
)

const (
	contractFile              = "testdata/recovery.yaml"
	agentToken, operatorToken = "the-token-of-the-agent", "the-token-of-the-operator"
	lease                     = 600 * time.Millisecond
)

// site is one agent, with the processes and the ledger that it uses.
type site struct {
	*testing.T
	*world
	agent       string
	orders      orders
	model       string
	replicas    int
	traceFolder string
	servers     []string
	// run is the id of the task at hand, and asked counts the operator's requests.
	run   string
	asked int

	// killed means that the surfaces have yet to be started again.
	killed  atomic.Bool
	strikes atomic.Int64

	mu sync.Mutex
	// mortal has the agent, the proxies and the gateways.
	mortal []*os.Process
}

// everywhere runs a test for each agent: on SQLite, and with two of each process on PostgreSQL.
func everywhere(t *testing.T, test func(*site)) {
	for _, agent := range []string{behindBoth, inPython, inGo} {
		t.Run(agent+" on SQLite", func(t *testing.T) {
			t.Parallel()
			test(newSite(t, agent, filepath.Join(t.TempDir(), "ledger.db"), 1))
		})
		t.Run(agent+" on PostgreSQL", func(t *testing.T) {
			t.Parallel()
			test(newSite(t, agent, pgtest.Shared(t).URL(t), 2))
		})
	}
}

func newSite(t *testing.T, agent, ledger string, replicas int) *site {
	s := &site{T: t, world: &world{}, agent: agent, replicas: replicas, traceFolder: t.TempDir()}
	if agent == inPython {
		need.Python(s)
	}
	shop, model := httptest.NewServer(http.HandlerFunc(s.serveTool)), httptest.NewServer(http.HandlerFunc(s.serveModel))
	t.Cleanup(shop.Close)
	t.Cleanup(model.Close)
	s.orders, s.model = orders{Shop: shop.URL, Ledger: ledger}, model.URL
	for range replicas {
		address, _ := s.start("serve", "--no-sign-in", "--lease", lease.String())
		s.servers = append(s.servers, address)
	}
	s.startSurfaces()
	return s
}

func (s *site) command(role string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	check(s.T, err)
	cmd := exec.CommandContext(s.Context(), self, args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return cmd
}

// start returns the address that a command serves on.
func (s *site) start(args ...string) (string, *os.Process) {
	cmd := s.command("setback", append(args, "--listen", "127.0.0.1:0", "--contract", contractFile, "--ledger", s.orders.Ledger)...)
	cmd.Env = append(cmd.Env, "SETBACK_AGENT_TOKEN="+agentToken, "SETBACK_OPERATOR_TOKENS=on-call="+operatorToken)
	messages := &strings.Builder{}
	cmd.Stderr = messages
	out, err := cmd.StdoutPipe()
	check(s.T, err)
	check(s.T, cmd.Start())
	first, _ := bufio.NewReader(out).ReadString('\n')
	s.Cleanup(func() {
		if _ = cmd.Wait(); cmd.ProcessState.Exited() {
			s.Errorf("%s ended by itself:\n%s", args[0], messages)
		}
	})
	return regexp.MustCompile(`http://[\d.:]+`).FindString(first), cmd.Process
}

func (s *site) startSurfaces() {
	s.orders.Proxies, s.orders.Gateways = nil, nil
	for i := 0; i < s.replicas && s.agent == behindBoth; i++ {
		// They all append to one file.
		trace := filepath.Join(s.traceFolder, "trace.jsonl")
		proxy, first := s.start("proxy", "--upstream", s.orders.Shop, "--name", "shop", "--approval-wait", "0", "--lease", lease.String(), "--trace", trace)
		gateway, second := s.start("gateway", "--upstream", s.model, "--trace", trace)
		s.orders.Proxies, s.orders.Gateways = append(s.orders.Proxies, proxy), append(s.orders.Gateways, gateway)
		s.addMortal(first, second)
	}
}

func (s *site) addMortal(processes ...*os.Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mortal = append(s.mortal, processes...)
}

// kill ends the agent, and all that stands between it and the world but the server.
func (s *site) kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.mortal {
		_ = p.Kill()
	}
	s.mortal = nil
}

func (s *site) strike() {
	s.killed.Store(true)
	s.strikes.Add(1)
	s.kill()
}

// begin starts another task, in a world where nothing has happened yet.
func (s *site) begin(run string, amount int, behaviour shop) {
	s.run, s.orders.Amount = run, amount
	s.orders.Cost, s.orders.Boasts = 1, false
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	s.effects, s.requests = nil, nil
	s.shop = behaviour
}

// tryTask runs the agent once, and returns what it tells its user.
func (s *site) tryTask() (string, error) {
	given, _ := json.Marshal(s.orders)
	cmd := s.command(s.agent, string(given))
	if s.agent == inPython {
		cmd = exec.CommandContext(s.Context(), need.PythonProgram(), "-B", "testdata/agent.py", string(given))
		cmd.Env = append(os.Environ(), "PYTHONPATH=../../../clients/python/src", "SETBACK_URL="+s.anyServer(), "SETBACK_TOKEN="+agentToken)
	}
	cmd.Env = append(cmd.Env, "SETBACK_RUN="+s.run)
	var said, messages strings.Builder
	cmd.Stdout, cmd.Stderr = &said, &messages
	check(s.T, cmd.Start())
	s.addMortal(cmd.Process)
	if err := cmd.Wait(); err != nil {
		return "", fmt.Errorf("%w: %s", err, &messages)
	}
	return strings.TrimSpace(said.String()), nil
}

func (s *site) doTask() string {
	s.Helper()
	said, err := s.tryTask()
	check(s.T, err)
	return said
}

func (s *site) anyServer() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked++
	return s.servers[s.asked%len(s.servers)]
}

// operate makes an operator's request, and returns its status. into may be nil.
func (s *site) operate(method, path, body string, into any) int {
	r, err := http.NewRequestWithContext(s.Context(), method, s.anyServer()+"/v1/operator/"+path, strings.NewReader(body))
	if err != nil {
		s.Error(err)
		return 0
	}
	r.Header = http.Header{"Authorization": {"Bearer " + operatorToken}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		s.Error(err)
		return 0
	}
	defer response.Body.Close()
	if reply, _ := io.ReadAll(response.Body); into != nil && json.Unmarshal(reply, into) != nil {
		s.Errorf("%s: %s", path, reply)
	}
	return response.StatusCode
}

// inbox lists what is open, for the run or, with "", for all.
func (s *site) inbox(run string) []notify.Escalation {
	var list struct{ Escalations []notify.Escalation }
	s.operate(http.MethodGet, "escalations?run="+run, "", &list)
	return list.Escalations
}

func (s *site) entry(kind string) notify.Escalation {
	s.Helper()
	open := s.inbox(s.run)
	at := slices.IndexFunc(open, func(e notify.Escalation) bool { return string(e.Kind) == kind })
	if at < 0 {
		s.Fatalf("no entry of the kind %s is among %+v", kind, open)
	}
	return open[at]
}

func (s *site) decide(e notify.Escalation, choice, text string) {
	s.Helper()
	if status := s.operate(http.MethodPost, "escalations/"+e.ID+"/decision", fmt.Sprintf(`{"choice":%q,"text":%q}`, choice, text), nil); status != http.StatusOK {
		s.Fatalf("%s on %+v: HTTP %d", choice, e, status)
	}
}

// setback runs a command in this process, and returns its output.
func (s *site) setback(input string, args ...string) string {
	var out strings.Builder
	cli.Run(s.Context(), args, cli.Streams{In: strings.NewReader(input), Out: &out, Err: &out})
	return out.String()
}
