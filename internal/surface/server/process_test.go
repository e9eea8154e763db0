package server

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/testing/need"
)

// process is the real command, started as a new user would start it.
type process struct {
	*site
	folder      string
	args, env   []string
	cmd         *exec.Cmd
	link, token string
	out         *syncBuffer
}

func startProcess(t testing.TB, contract string, args ...string) *process {
	folder := t.TempDir()
	must(0, os.WriteFile(filepath.Join(folder, "shop.yaml"), []byte(contract), 0o600))
	p := &process{
		site: &site{TB: t, url: "http://127.0.0.1:0"}, folder: folder, args: append([]string{"--contract", "shop.yaml"}, args...),
		env: []string{"SETBACK_TEST_AS_COMMAND=1", "XDG_STATE_HOME=" + folder, "SETBACK_OPERATOR_TOKENS=support=" + supportToken, "SETBACK_WEBHOOK_SECRET=" + webhookSecret},
	}
	p.start()
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			t.Log(p.log.String())
		}
	})
	p.link = regexp.MustCompile(`\S+/#/sign-in/\S+`).FindString(p.out.String())
	p.token = regexp.MustCompile(`SETBACK_TOKEN=(\S+)`).FindStringSubmatch(p.out.String())[1]
	return p
}

// start uses the same port each time.
func (p *process) start() {
	p.out = &syncBuffer{}
	p.cmd = exec.Command(must(os.Executable()), append([]string{"serve", "--operator", "on-call", "--listen", strings.TrimPrefix(p.url, "http://")}, p.args...)...)
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = p.folder, p.env, p.out, &p.log
	must(0, p.cmd.Start())
	eventually(p, "the server has started", func() bool { return strings.Contains(p.out.String(), "token") })
	p.url = regexp.MustCompile(`serving on (\S+)`).FindStringSubmatch(p.out.String())[1]
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
	http.DefaultClient.CloseIdleConnections()
}

func (p *process) waiting(count int) (list []notify.Escalation) {
	p.Helper()
	eventually(p, "the inbox has filled", func() bool {
		list = parse[EscalationList](p.send(supportToken, "GET /v1/operator/escalations?state=all", "")).Escalations
		return len(list) >= count
	})
	return list
}

// agent starts testdata/agent.py, and returns a function that waits for what it says.
func (p *process) agent(python, order string) func() string {
	cmd := exec.CommandContext(p.Context(), python, "-B", "testdata/agent.py", order, filepath.Join(p.folder, "payments"))
	cmd.Env = append(os.Environ(), "PYTHONPATH=../../../clients/python/src", "SETBACK_URL="+p.url, "SETBACK_TOKEN="+p.token)
	var out, messages syncBuffer
	cmd.Stdout, cmd.Stderr = &out, &messages
	must(0, cmd.Start())
	wait := sync.OnceValue(cmd.Wait)
	p.Cleanup(func() { _ = wait() })
	return func() string {
		if err := wait(); err != nil {
			p.Errorf("%s: %v\n%s", order, err, &messages)
		}
		return strings.TrimSpace(out.String())
	}
}

func (p *process) paid(want ...string) {
	p.Helper()
	text, _ := os.ReadFile(filepath.Join(p.folder, "payments"))
	if got := slices.Sorted(strings.FieldsSeq(string(text))); !slices.Equal(got, want) {
		p.Errorf("paid %q, want %q", got, want)
	}
}

func TestAPythonAgentOutwaitsAKilledServer(t *testing.T) {
	python, browser := need.Program(t, "python3"), startBrowser(t)
	t.Run("decisions", func(t *testing.T) {
		t.Parallel()
		cases := map[string]struct{ text, choice, outcome, says string }{
			"approved":      {"", "approve", "Approved by on-call", "paid to the usual card"},
			"denied":        {"Over the limit", "deny", "Denied by on-call", "failed: user_rejected not_occurred"},
			"answered":      {"Visa 4242", "answer", "Answered by on-call", "paid to Visa 4242"},
			"reply-lost":    {`{"paid_to":"the card on file"}`, "done", "Marked as done by on-call", "paid to the card on file"},
			"never-arrived": {"", "not_done", "Marked as not done by on-call", "paid to the usual card"},
		}
		p, agents := startProcess(t, shopContract), map[string]func() string{}
		for order := range cases {
			agents[order] = p.agent(python, order)
		}
		list := p.waiting(len(cases))
		page := browser.open(t, p.link)
		page.shows("#waiting", "5")
		p.kill()
		page.shows("#trouble", "does not answer")
		p.paid("reply-lost")
		p.start()
		for _, e := range list {
			c := cases[e.Run]
			page.choose(e.ID)
			if c.choice == "done" {
				page.do(chromedp.SendKeys(chromedp.CSS("[name=result]"), c.text))
			} else if c.text != "" {
				page.do(chromedp.SendKeys(chromedp.CSS("[name=text]"), c.text))
			}
			page.click("[name=" + c.choice + "]")
			page.shows(".outcome", c.outcome)
			if got := agents[e.Run](); got != c.says {
				t.Errorf("%s said %q, want %q", e.Run, got, c.says)
			}
		}
		page.shows(".items", "Nothing is waiting")
		if got := p.agent(python, "approved")(); got != "paid to the usual card" {
			t.Errorf("run again, the agent said %q", got)
		}
		p.paid("answered", "approved", "never-arrived", "reply-lost")
	})
	t.Run("expiry and a crash", func(t *testing.T) {
		t.Parallel()
		p := startProcess(t, shopContract+"escalation: {expires_after: 2s}", "--lease", "500ms")
		expired := p.agent(python, "expired")
		id := p.waiting(1)[0].ID
		p.kill()
		p.start()
		p.agent(python, "crashed")()
		if got := expired(); !strings.HasPrefix(got, "failed: ") || !strings.HasSuffix(got, "not_occurred") {
			t.Errorf("the agent said %q", got)
		}
		page := browser.open(t, p.link)
		page.choose(p.waiting(2)[0].ID)
		page.shows(".brief h1", "its caller has not come back")
		page.click("[name=done]")
		page.shows(".outcome", "Marked as done")
		page.click(".switch :last-child")
		page.choose(id)
		page.shows(".outcome", "Expired unanswered")
		page.holds(`!document.querySelector(".decide")`)
		p.paid("crashed")
	})
}

const beginRefund = `{"request_id":"1","run":{"id":"run"},"call":{"tool":"issue_refund","arguments":{"amount":900}}}`

func TestWhatWasAcknowledgedSurvivesAKill(t *testing.T) {
	t.Parallel()
	// The receiver's port is held, and every connection to it is dropped, until it is up.
	var mutex sync.Mutex
	var up bool
	var ids, bodies []string
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		if ids = append(ids, r.Header.Get("webhook-id")); !up {
			panic(http.ErrAbortHandler)
		}
		bodies = append(bodies, string(must(io.ReadAll(r.Body))))
	}))
	defer hook.Close()
	p := startProcess(t, shopContract, "--webhook", hook.URL, "--audit-after", "500ms")
	p.expect(p.send(p.token, "POST /v1/steps/begin", beginRefund), 200, "escalation_id")
	eventually(t, "the webhook has failed", func() bool { return strings.Contains(p.log.String(), "will be sent again") })
	p.expect(p.send(p.token, export, otlpJSON(turn("chat", 1))), 200)
	p.kill()
	mutex.Lock()
	up = true
	mutex.Unlock()
	p.start()

	eventually(t, "it is notified", func() bool { return !p.waiting(1)[0].Notified.IsZero() })
	eventually(t, "the spans are audited", func() bool { return p.send(supportToken, "GET /v1/operator/audits/chat", "").status == 200 })
	mutex.Lock()
	defer mutex.Unlock()
	if len(ids) < 2 || len(slices.Compact(ids)) != 1 || len(bodies) != 1 || !strings.Contains(bodies[0], p.waiting(1)[0].ID) {
		t.Errorf("ids %q, bodies %q", ids, bodies)
	}
}

func TestASignalEndsTheServerCleanly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither SIGTERM nor file modes")
	}
	t.Parallel()
	p := startProcess(t, shopContract, "--log-format", "json", "--log-level", "debug")
	p.expect(p.send(p.token, "POST /v1/steps/begin", beginRefund), 200)
	files := must(filepath.Glob(filepath.Join(p.folder, "setback", "ledger.db*")))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if mode := must(os.Stat(file)).Mode(); mode.Perm()&0o077 != 0 || strings.Contains(string(text), p.token) {
			t.Errorf("%s has the mode %s, or holds a token", file, mode)
		}
	}
	// A browser keeps a spare connection, on which it has sent nothing.
	spare := must(net.Dial("tcp", strings.TrimPrefix(p.url, "http://")))
	defer spare.Close()
	p.expect(p.send("", "GET /healthz", ""), 200)
	must(0, p.cmd.Process.Signal(syscall.SIGTERM))
	if err := p.cmd.Wait(); err != nil || len(files) == 0 {
		t.Errorf("exit: %v; ledger: %q", err, files)
	}
	for line := range strings.Lines(p.log.String()) {
		if entry := parse[struct{ Level string }](reply{body: line}); entry.Level == "ERROR" || entry.Level == "WARN" || strings.Contains(line, "setback_") {
			t.Errorf("logged %s", line)
		}
	}
}
