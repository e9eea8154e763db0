//go:build unix

package compat_test

import (
	"bufio"
	"cmp"
	"context"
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
	"testing"

	"github.com/setback-dev/setback/internal/surface/cli"
	"github.com/setback-dev/setback/internal/testing/wire"
)

// shopURL is never dialled. The shop's loopback address is given as HTTP_PROXY, so that no port gets into a server's name.
const shopURL = "http://shop.invalid/mcp"

// TestMain lets this program stand in for today's setback, and for a stdio server.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "setback":
		os.Exit(cli.Run(context.Background(), os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
	case "shop":
		relayToShop()
	default:
		m.Run()
	}
}

// relayToShop passes each line to the shop, and dies if the reply is lost.
func relayToShop() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		response, err := http.Post(os.Getenv("HTTP_PROXY"), "application/json", strings.NewReader(lines.Text()))
		if err != nil {
			return
		}
		reply, _ := io.ReadAll(response.Body)
		response.Body.Close()
		fmt.Printf("%s\n", reply)
	}
}

// served is one running setback, and the shop behind it.
type served struct {
	*testing.T
	wire.Endpoint
	surface int
	process *exec.Cmd
	// run is the step API's, and nil for a proxy.
	run wire.Object

	mu   sync.Mutex
	fate fate
	// got has the key, or "", of each call that has reached the shop.
	got []string
}

// programs returns a folder in which this program is both setback and shop.
func programs(t *testing.T) string {
	self, err := os.Executable()
	must(t, err)
	folder := t.TempDir()
	must(t, cmp.Or(os.Symlink(self, filepath.Join(folder, "setback")), os.Symlink(self, filepath.Join(folder, "shop"))))
	return folder
}

// startServed starts a binary or, with "", today's code.
func startServed(t *testing.T, binary string, surface int, contract, ledger, token string) *served {
	command := servedSurfaces[surface].command
	s, path := &served{T: t, surface: surface}, programs(t)
	shop := httptest.NewServer(s)
	t.Cleanup(shop.Close)
	flags := []string{"--contract", contract, "--ledger", ledger, "--listen", "127.0.0.1:0"}
	if command[0] == "proxy" {
		flags = append(flags, "--approval-wait", "1ms")
	} else {
		s.run = wire.Object{"id": "stored"}
	}
	s.process = exec.Command(cmp.Or(binary, filepath.Join(path, "setback")), slices.Insert(slices.Clone(command), 1, flags...)...)
	s.process.Env = []string{"PATH=" + path, "HTTP_PROXY=" + shop.URL}
	out, err := s.process.StdoutPipe()
	must(t, cmp.Or(err, s.process.Start()))
	t.Cleanup(func() {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
	})
	first, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	s.URL, s.Token = regexp.MustCompile(`http://[\d.:]+`).FindString(first), token
	return s
}

// call makes a write, and returns the answer and what the shop got.
func (s *served) call(w servedWrite, arguments string, f fate) (answer wire.Answer, got []string) {
	s.mu.Lock()
	s.fate, s.got = f, nil
	s.mu.Unlock()
	arguments = strings.ReplaceAll(arguments, "#", fmt.Sprint(s.surface))
	call := wire.Call{Tool: w.tool, Arguments: fmt.Appendf(nil, `{"note":%q,%s}`, note(s.surface, w), arguments), Tools: []string{"ship_by_post"}}
	if !w.unnamed {
		call.Step = w.name
	}
	if s.run == nil {
		answer = s.CallTool(s.Context(), call.Tool, call.Arguments)
	} else {
		answer = wire.Step(s.Context(), s.Post, s.run, call, s.perform)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return answer, s.got
}

// note is one more argument of each write, by which the test finds it in the ledger.
func note(surface int, w servedWrite) string { return servedSurfaces[surface].name + ": " + w.name }

// act is the shop. Its status is 0 if the reply is lost.
func (s *served) act(tool string, arguments json.RawMessage) (status int, text string) {
	var args struct {
		Note, Key string
		ByPost    bool `json:"by_post"`
	}
	_ = json.Unmarshal(arguments, &args)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.got = append(s.got, args.Key)
	switch {
	case s.fate == refused:
		return http.StatusUnprocessableEntity, "invalid params"
	case args.ByPost && tool == "ship":
		return http.StatusTooManyRequests, "rate limit exceeded"
	case s.fate == abandoned:
		_ = s.process.Process.Kill()
		_, _ = s.process.Process.Wait()
		return 0, ""
	case s.fate == lost:
		return 0, ""
	}
	return http.StatusOK, "receipt for " + args.Note
}

func (s *served) perform(told wire.Instruction) wire.Object {
	switch status, text := s.act(told.Tool, told.Arguments); status {
	case 0:
		return wire.Object{"error": "no reply", "error_class": "timeout"}
	case http.StatusOK:
		return wire.Object{"output": text}
	default:
		return wire.Object{"error": text, "http_status": status}
	}
}

func (s *served) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, _ := wire.ReadRequest(r.Body)
	status, text := http.StatusOK, ""
	if request.Params.Name != "" {
		status, text = s.act(request.Params.Name, request.Params.Arguments)
	}
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(request.Result(text, status != http.StatusOK))
}
