package mcp_test

import (
	"context"
	"os/exec"
	"regexp"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// start returns a proxy in front of the shop, and a client of it. All of a workspace's share one SQLite ledger.
func (w *workspace) start(revision string, flags ...string) (*exec.Cmd, *mcp.ClientSession) {
	cmd := w.command(w.proxy(append(append(flags, "--"), w.shop()...)...))
	return cmd, connect(w.t, &mcp.CommandTransport{Command: cmd}, revision, nil)
}

func (w *workspace) did(line string, times int) {
	w.t.Helper()
	if n := w.journal().count(line); n != times {
		w.t.Fatalf("the server did %s %d times, want %d", line, n, times)
	}
}

// killMidWrite sends SIGKILL once the write has taken effect, and before its reply.
func (w *workspace) killMidWrite(revision, tool string, args arguments) {
	proxy, session := w.start(revision)
	failed := make(chan error)
	go func() {
		_, err := session.CallTool(context.Background(), &mcp.CallToolParams{Name: tool, Arguments: args})
		failed <- err
	}()
	eventually(w.t, "the write has taken effect", func() bool { return w.journal().count(tool) == 1 })
	if err := proxy.Process.Kill(); err != nil || <-failed == nil {
		w.t.Fatalf("the call survived its proxy: %v", err)
	}
	_ = session.Close()
}

func (w *workspace) decide(choice string) {
	w.t.Helper()
	ledger := []string{"--ledger", w.path("ledger.db")}
	id := regexp.MustCompile(`"id":\s*"([^"]+)"`).FindStringSubmatch(w.run(append([]string{"inbox", "list", "--format", "json"}, ledger...)...))
	if id == nil {
		w.t.Fatal("the inbox is empty")
	}
	w.run(append([]string{"inbox", choice, id[1]}, ledger...)...)
}

func TestALostWriteHasOneEffect(t *testing.T) {
	const notSentAgain = "[setback] This call had already taken effect"
	for _, revision := range []string{"2025-11-25", modern} {
		t.Run(revision+"/the server crashes", func(t *testing.T) {
			t.Parallel()
			w, args := newWorkspace(t, shopContract), arguments{"then": "crash"}
			proxy, session := w.start(revision)
			for range 3 {
				expect(t, call(t, session, "send_email", args), "error: ", "effect: unknown")
			}
			expect(t, call(t, session, "get_greeting", arguments{"name": "again"}), "hello again")
			_ = proxy.Process.Kill()
			_, session = w.start(revision)
			expect(t, call(t, session, "send_email", args), "error: ", "effect: unknown", "not sent")
			w.did("send_email", 1)
		})
		t.Run(revision+"/the proxy is killed, and a person decides", func(t *testing.T) {
			t.Parallel()
			w, args := newWorkspace(t, shopContract), arguments{"then": "hang"}
			w.killMidWrite(revision, "send_email", args)
			_, session := w.start(revision)
			for range 3 {
				expect(t, call(t, session, "send_email", args), "error: ", "effect: unknown", "not sent")
			}
			w.decide("done")
			expect(t, call(t, session, "send_email", args), notSentAgain, "[setback] This call took effect, but its reply was lost")
			w.did("send_email", 1)
		})
		t.Run(revision+"/the proxy is killed, and a status check decides", func(t *testing.T) {
			t.Parallel()
			w, args := newWorkspace(t, shopContract), arguments{"order": 7, "then": "hang"}
			w.killMidWrite(revision, "refund", args)
			_, session := w.start(revision)
			expect(t, call(t, session, "refund", args), notSentAgain, "[setback] This call took effect, but its reply was lost", `"paid":true`)
			w.did("refund", 1)
		})
	}
}

// This shows that the test above can fail: without enforcement, the same client makes two effects.
func TestALostWriteIsRepeatedIfOnlyObserved(t *testing.T) {
	w := newWorkspace(t, shopContract)
	_, session := w.start(modern, "--observe")
	if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "send_email", Arguments: arguments{"then": "crash"}}); err == nil {
		t.Fatal("the reply was not lost")
	}
	expect(t, call(t, session, "send_email", arguments{"then": "crash"}), "done")
	w.did("send_email", 2)
}

func TestAnApprovalSurvivesARestart(t *testing.T) {
	w := newWorkspace(t, shopContract)
	proxy, session := w.start(modern, "--approval-wait", "0s")
	expect(t, call(t, session, "wire_money", nil), "error: ", "approval_required", "waiting")
	_ = proxy.Process.Kill()
	w.did("wire_money", 0)
	w.decide("approve")
	_, session = w.start(modern, "--approval-wait", "0s")
	expect(t, call(t, session, "wire_money", nil), "done")
	expect(t, call(t, session, "wire_money", nil), "error: ", "approval_required")
	w.did("wire_money", 1)
}
