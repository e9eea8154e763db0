package cli

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/surface/scripted"
)

func TestGatewayRecoversAndRecords(t *testing.T) {
	const key = "the-caller-has-this"
	provider := httptest.NewServer(&scripted.Provider{Key: key, Script: scripted.Sequence(scripted.Reply{Fault: scripted.Overloaded}, scripted.Reply{Text: "Hello."})})
	defer provider.Close()
	dir := t.TempDir()
	ledger, trace, contract := filepath.Join(dir, "ledger.db"), filepath.Join(dir, "trace.jsonl"), filepath.Join(dir, "recovery.yaml")
	if err := os.WriteFile(contract, []byte("extends: strict\nbackoff: {initial: 1ms}"), 0o600); err != nil {
		t.Fatal(err)
	}
	messages, err := os.Create(filepath.Join(dir, "messages"))
	if err != nil {
		t.Fatal(err)
	}
	defer messages.Close()

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	printed, out := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		defer out.Close()
		exit <- Run(ctx, []string{"gateway", "--listen", ":0", "--upstream", provider.URL + "/v1/", "--run", "shift-1", "--contract", contract, "--ledger", ledger, "--trace", trace}, Streams{nil, out, messages})
	}()
	line, _ := bufio.NewReader(printed).ReadString('\n')
	base := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(line)
	if base == "" {
		t.Fatalf("it printed %q, and exited with %d", line, <-exit)
	}
	ask := func(key, host string, want int) {
		req, _ := http.NewRequest(http.MethodPost, base+"/v1/responses", strings.NewReader(`{"model":"m","input":"Say hello."}`))
		req.Header.Set("Authorization", "Bearer "+key)
		req.Host, req.Close = host, true
		response, err := provider.Client().Do(req)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("got %s, want %d", response.Status, want)
		}
	}
	ask(key, "", http.StatusOK)
	ask(key, "rebound.example", http.StatusForbidden)

	db, err := openLedger(t.Context(), ledger)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if events, _ := db.Events(t.Context(), "shift-1"); strings.Count(strings.Join(events, ""), `"model_call"`) == 2 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("while the gateway runs, the ledger has only %q", events)
		}
	}
	ask(key+"-not", "", http.StatusUnauthorized)
	if stop(); <-exit != exitOK {
		t.Error("the shutdown was not clean")
	}

	said, _ := os.ReadFile(messages.Name())
	traced, _ := os.ReadFile(trace)
	if !strings.Contains(string(said), "shift-1: retrying 1 / 2") || !strings.Contains(string(said), "authentication_failed") || strings.Contains(string(said)+string(traced), key) {
		t.Errorf("it said:\n%s\nand traced:\n%s", said, traced)
	}
	var report strings.Builder
	if code := Run(t.Context(), []string{"audit", trace, "--contract", contract, "--fail-on", "low"}, Streams{nil, &report, &report}); code != exitOK {
		t.Errorf("the audit exits with %d:\n%s", code, &report)
	}
}

func TestGatewayNamesWhatIsWrongAtStart(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	t.Setenv("SETBACK_LEDGER", filepath.Join(t.TempDir(), "ledger.db"))
	t.Setenv("SETBACK_UPSTREAM_KEY", "hunter2-hunter2")
	t.Setenv("SETBACK_GATEWAY_TOKEN", "")
	upstream := "http://" + taken.Addr().String()
	for want, args := range map[string][]string{
		"needs --upstream":          {},
		"not an http:// or https":   {"--upstream", "models.example"},
		"holds a credential":        {"--upstream", "http://me:hunter2@" + taken.Addr().String()},
		"--run: ":                   {"--upstream", upstream, "--run", "a\nb"},
		"--listen: ":                {"--upstream", upstream, "--listen", taken.Addr().String()},
		"set SETBACK_GATEWAY_TOKEN": {"--upstream", upstream, "--listen", "127.0.0.1:0"},
	} {
		var said strings.Builder
		code := Run(t.Context(), append([]string{"gateway"}, args...), Streams{nil, &said, &said})
		if code != exitBadInput || !strings.Contains(said.String(), want) || strings.Contains(said.String(), "hunter2") {
			t.Errorf("%v exits with %d and says %q, want %q", args, code, &said, want)
		}
	}
}
