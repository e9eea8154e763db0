package mcpproxy

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"
)

const childRole = "MCPPROXY_TEST_CHILD"

// serveAsChild reports whether this process is a server that a test has started, and has served.
func serveAsChild() bool {
	switch os.Getenv(childRole) {
	case "":
		return false
	case "stubborn":
		signal.Ignore(syscall.SIGTERM)
		fmt.Println(`{"jsonrpc":"2.0","method":"notifications/message"}`)
		time.Sleep(time.Hour)
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, maxMessage); lines.Scan(); {
		switch m := read(lines.Text()); m.params.Get("name").Str() {
		case "exit":
			fmt.Fprintln(os.Stderr, "goodbye")
			os.Exit(3)
		case "get_last_words":
			fmt.Println(answers(m.id, says("bye")))
			os.Exit(0)
		default:
			fmt.Println(answers(m.id, says(fmt.Sprint(len(m.text), " bytes"))))
		}
	}
	return true
}

func childServer(t testing.TB, role string, stderr *syncBuffer) Options {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return Options{Start: Command([]string{self}, append(os.Environ(), childRole+"="+role, "GORACE=atexit_sleep_ms=0"), stderr)}
}

func TestARealProcessIsRestarted(t *testing.T) {
	var stderr syncBuffer
	client := newBench(t, "", nil, childServer(t, "echo", &stderr)).client()
	client.send(toolCall(1, "exit", `{}`))
	client.has("id=1", "result content 0 text~exit status 3", "why record effect=unknown")
	contains(t, "standard error", stderr.String(), "goodbye")

	// These are larger than a pipe, so they queue.
	large := func(id int) string { return toolCall(id, "get_size", `{"pad":"`+strings.Repeat("x", 300_000)+`"}`) }
	client.send(large(2), large(3), toolCall(4, "get_last_words", `{}`))
	for id := 2; id <= 3; id++ {
		client.gets(answers(id, says(fmt.Sprint(len(large(id)), " bytes"))))
	}
	client.gets(answers(4, says("bye")))
}

func TestAServerThatNeitherReadsNorEndsIsKilled(t *testing.T) {
	options := childServer(t, "stubborn", &syncBuffer{})
	options.Timeout = 50 * time.Millisecond
	client := newBench(t, "", nil, options).client()
	client.has("method=notifications/message")
	for id := range 2 {
		client.send(toolCall(id, "any", fmt.Sprintf(`{"n":%d,"pad":"%s"}`, id, strings.Repeat("x", 300_000))))
		client.has(fmt.Sprint("id=", id), "why error_class=timeout")
	}
	// The test's clean-up returns only once the process has ended.
}

func TestAServerThatCannotBeStartedIsNamed(t *testing.T) {
	b := newBench(t, "", nil, Options{Start: Command([]string{"no-such-mcp-server"}, nil, nil)})
	if err := b.p.ServeStdio(t.Context(), strings.NewReader(""), &syncBuffer{}); err == nil || !strings.Contains(err.Error(), "no-such-mcp-server") {
		t.Errorf("got %v", err)
	}
}
