package simulation

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/surface/stepapi"
	"github.com/setback-dev/setback/internal/testing/need"
	"github.com/setback-dev/setback/internal/testing/wire"
)

// python is testdata/agent.py, which asks one loopback port for everything: its orders, its sleeps, the tool and the step API.
// One goroutine serves these in turn. While that waits on the socket, the virtual clock stands still.
type python struct {
	listener *net.TCPListener
	// idle is the request with which Python waits for an order.
	idle net.Conn
}

func startPython(t *testing.T) *python {
	program := need.PythonProgram()
	need.Found(t, "Python 3.11 with fork", exec.CommandContext(t.Context(), program, "-c", "import os, tomllib; os.fork").Run())
	py := &python{listener: must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))}
	agent := exec.CommandContext(t.Context(), program, "-B", "testdata/agent.py")
	agent.Env = append(os.Environ(), "PYTHONPATH=../../../clients/python/src", "SETBACK_URL=http://"+py.listener.Addr().String())
	agent.Stderr = os.Stderr
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = agent.Wait()
		// Whoever waits for a request then fails, and does not hang.
		py.listener.Close()
	}()
	t.Cleanup(func() { <-exited })
	py.idle, _ = py.accept()
	return py
}

func (py *python) accept() (net.Conn, *http.Request) {
	conn := must(py.listener.Accept())
	return conn, must(http.ReadRequest(bufio.NewReader(conn)))
}

func respond(conn net.Conn, status int, body []byte) {
	fmt.Fprintf(conn, "HTTP/1.0 %d -\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
	conn.Close()
}

func (py *python) drive(p *process) {
	guard := p.engineGuard()
	defer guard.Close()
	steps := stepapi.New(guard, stepapi.Options{})
	py.order(p, steps, wire.Object{"run": p.runID})
	p.task(func(c call) wire.Answer {
		return py.order(p, steps, wire.Object{"tool": c.tool, "step": c.step, "arguments": c.arguments})
	})
	py.order(p, steps, wire.Object{})
}

// order serves Python until it has carried the order out. A dead process's requests are refused, which ends its call at once.
func (py *python) order(p *process, steps http.Handler, order wire.Object) (answer wire.Answer) {
	respond(py.idle, http.StatusOK, must(json.Marshal(order)))
	for {
		conn, r := py.accept()
		body := must(io.ReadAll(r.Body))
		switch route := r.URL.Path; {
		case route == "/next":
			py.idle = conn
			if err := json.Unmarshal(body, &answer); err != nil {
				panic(err)
			}
			return answer
		case route == "/sleep":
			time.Sleep(must(time.ParseDuration(string(body) + "s")))
			respond(conn, http.StatusOK, []byte("{}"))
		case strings.HasPrefix(route, "/tools/"):
			respond(conn, http.StatusOK, must(json.Marshal(p.awaitReply(path.Base(route), body))))
		case p.ctx.Err() != nil:
			respond(conn, http.StatusGone, nil)
		default:
			recorded := httptest.NewRecorder()
			steps.ServeHTTP(recorded, post(p.ctx, route[1:], body))
			respond(conn, recorded.Code, recorded.Body.Bytes())
		}
	}
}
