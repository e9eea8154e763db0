package cli

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const proxiedCall = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami"}}`

func runProxy(t *testing.T, input string, args ...string) (code int, out, messages string) {
	var stdout, stderr strings.Builder
	code = Run(t.Context(), append([]string{"proxy", "--ledger", filepath.Join(t.TempDir(), "ledger.db")}, args...), Streams{strings.NewReader(input), &stdout, &stderr})
	return code, stdout.String(), stderr.String()
}

func TestProxyNamesWhatIsWrongWithItsFlags(t *testing.T) {
	const upstream = "--upstream|http://127.0.0.1:1/mcp"
	for args, want := range map[string]string{
		"--observe":                            "a server's command after --, or --upstream",
		upstream + "|--|server":                "not both",
		"--|no-such-mcp-server":                "cannot start the server",
		"--upstream|tools:sesame@%":            "http:// or https://",
		"--header|A: b|--|server":              "--header needs --upstream",
		upstream + "|--header|Bearer sesame":   "number 1 is not of the form",
		upstream + "|--header|A: ${NOT_SET_A}": "the variable NOT_SET_A",
		upstream + "|--header|A: sesame\nB: c": "line break",
		upstream + "|--forward-auth":           "needs --listen",
		upstream + "|--timeout|-1s":            "negative",
		upstream + "|--name|a b":               "--name takes",
		upstream + "|--listen|7434":            "HOST:PORT",
		upstream + "|--listen|:1":              "the address of --upstream",
		upstream + "|--contract|missing.yaml":  "missing.yaml",

		upstream + "|--listen|:0|--forward-auth|--header|Authorization: sesame": "contradict",
	} {
		if code, out, messages := runProxy(t, "", strings.Split(args, "|")...); code != exitBadInput || out != "" || !strings.Contains(messages, want) || strings.Contains(messages, "sesame") {
			t.Errorf("%q: exit code %d, output %q, messages %q; want %q", args, code, out, messages, want)
		}
	}
}

func TestProxyListensBeyondLoopbackOnlyWithAToken(t *testing.T) {
	for _, c := range []struct {
		args         string
		address      string
		token        string
		refused, any bool
	}{
		{address: ":0"},
		{address: "localhost:0"},
		{address: "0.0.0.0:0", refused: true},
		{address: "0.0.0.0:0", token: "a-long-secret", any: true},
		{address: "0.0.0.0:0", args: "forward", any: true},
		{address: "0.0.0.0:0", args: "forward header", refused: true},
	} {
		t.Setenv(proxyTokenVariable, c.token)
		f := proxyFlags{upstream: "http://127.0.0.1:1/mcp", listen: c.address}
		if f.options.ForwardAuthorization = strings.Contains(c.args, "forward"); strings.Contains(c.args, "header") {
			f.headers = []string{"X-Key: k"}
		}
		if err := f.resolve(nil, Streams{}); err != nil {
			t.Fatal(err)
		}
		if address, err := f.address(); (err != nil) != c.refused || err == nil && (f.options.AnyHost != c.any || strings.HasPrefix(address, ":")) {
			t.Errorf("%+v: got %q, any host %t, %v", c, address, f.options.AnyHost, err)
		}
	}
}

func TestProxyKeepsItsCredentialOutOfTracesAndAnswers(t *testing.T) {
	const secret = "plain-words-only"
	t.Setenv("TOOLS_LOGIN", secret)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "who is "+r.Header.Get("X-Login")+"?", http.StatusUnauthorized)
	}))
	defer server.Close()
	trace := filepath.Join(t.TempDir(), "trace.jsonl")
	code, out, messages := runProxy(t, proxiedCall+"\n", "--upstream", server.URL, "--header", "X-Login: user ${TOOLS_LOGIN}", "--trace", trace)
	written, _ := os.ReadFile(trace)
	if code != exitOK || !strings.Contains(out, "authentication_failed") || !strings.Contains(string(written), "who is user [redacted]?") || strings.Contains(out+messages+string(written), secret) {
		t.Errorf("exit code %d\noutput %s\nmessages %s\ntrace %s", code, out, messages, written)
	}
}

func TestProxyPassesItsEnvironmentOnButNotItsOwnCredentials(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no shell to play the server")
	}
	t.Setenv("SHOP_REGION", "eu")
	t.Setenv("SETBACK_OPERATOR_TOKENS", "on-call=0123456789abcdef")
	t.Setenv("SETBACK_LEDGER", "elsewhere.db")
	const script = `read call; echo "starting up"; echo '{"jsonrpc":"2.0","id":1,"result":{"seen":"'$SHOP_REGION$SETBACK_OPERATOR_TOKENS$SETBACK_LEDGER$0'"}}'; read end`
	code, out, messages := runProxy(t, proxiedCall+"\n", "sh", "-c", script, "--observe")
	if code != exitOK || out != `{"jsonrpc":"2.0","id":1,"result":{"seen":"eu--observe"}}`+"\n" || !strings.Contains(messages, "starting up") {
		t.Errorf("exit code %d, output %q, messages %q", code, out, messages)
	}
}

func TestProxyServesHTTPUntilItIsInterrupted(t *testing.T) {
	const answer = `{"jsonrpc":"2.0","id":1,"result":{"content":[]}}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) }))
	defer server.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	out, stdout := io.Pipe()
	code := make(chan int, 1)
	ledger := filepath.Join(t.TempDir(), "ledger.db")
	go func() {
		defer stdout.Close()
		code <- Run(ctx, []string{"proxy", "--listen", ":0", "--upstream", server.URL, "--ledger", ledger, "--name", "shop"}, Streams{nil, stdout, t.Output()})
	}()
	line, _ := bufio.NewReader(out).ReadString('\n')
	port, found := strings.CutPrefix(strings.TrimSpace(line), "Setback's MCP proxy is on http://127.0.0.1:")
	if !found {
		t.Fatalf("it said %q", line)
	}
	response, err := server.Client().Post("http://127.0.0.1:"+port, "application/json", strings.NewReader(proxiedCall))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if interrupt(); string(body) != answer || <-code != exitOK {
		t.Fatalf("got %s, or did not end cleanly", body)
	}
	db, err := openLedger(t.Context(), ledger)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if runs, err := db.Runs(t.Context(), 10); err != nil || len(runs) != 1 || !strings.HasPrefix(runs[0].ID, "shop-") {
		t.Errorf("the ledger has the runs %+v (%v)", runs, err)
	}
}

func TestProxyNamesAServerByHowItIsReached(t *testing.T) {
	// Ledgers hold these names, so the way of making them must not change.
	if got := proxyName("my server", "my server", "--key", "sesame"); got != "my_server-f3adda62" || got == proxyName("my server", "my server", "--keysesame") {
		t.Errorf("got %s", got)
	}
}
