package hook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/testing/need"
)

var baseline = flag.String("baseline", "", "the `PROGRAM` whose --version BenchmarkHook compares with (default this build)")

// BenchmarkHook runs the program as an agent does, early and late in a session. It gives the median CPU time of
// each event over that of --version, and the late one's over the early one's. The rounds take turns, so that all share any noise.
func BenchmarkHook(b *testing.B) {
	binary := need.Setback(b)
	const guarded = `tools: [{command: "npm publish*", effect: write}, {match: close_account, approval_when: "args.balance > 0"}]`
	for _, contractText := range []string{"", guarded} {
		b.Run(map[bool]string{true: "default", false: "contract"}[contractText == ""], func(b *testing.B) {
			early, late := newTimedSession(b, binary, contractText, 4), newTimedSession(b, binary, contractText, 4999)
			var version []time.Duration
			for b.Loop() {
				version = append(version, cpuOf(b, exec.CommandContext(b.Context(), cmp.Or(*baseline, binary), "--version")))
				early.round(contractText != "")
				late.round(contractText != "")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(version)/1e6, "version-ms")
			for name, times := range early.times {
				b.ReportMetric(median(times)/median(version), name+"/version")
				b.ReportMetric(median(late.times[name])/median(times), name+"-late/early")
			}
		})
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}

func cpuOf(b *testing.B, cmd *exec.Cmd) time.Duration {
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// timedSession is a session of some length in a home of its own. Each round starts from that length.
type timedSession struct {
	*agent
	b            *testing.B
	home, binary string
	saved        []byte
	times        map[string][]time.Duration
}

func (s *timedSession) ledgerPath() string { return filepath.Join(s.home, "ledger.db") }

func newTimedSession(b *testing.B, binary, contractText string, calls int) *timedSession {
	s := &timedSession{agent: newAgent(b, contractText), b: b, home: b.TempDir(), binary: binary, times: map[string][]time.Duration{}}
	s.now = time.Now().Add(-2 * time.Hour)
	db, err := sqlstore.Open(b.Context(), s.ledgerPath())
	if err != nil {
		b.Fatal(err)
	}
	err = db.Atomically(b.Context(), func(ledger store.Store) error {
		s.OpenLedger = func(context.Context) (store.Store, error) { return ledger, nil }
		for n := range calls {
			switch n % 50 {
			case 7, 17, 27:
				s.run(fmt.Sprintf("go test ./pkg%d", n), 1, failedTests)
			case 37:
				s.run(fmt.Sprintf("npm publish --tag t%d", n), 0, "published")
			default:
				s.run(fmt.Sprintf("sed -i s/a/b/ file%d.go", n), 0, "")
			}
		}
		return nil
	})
	if err := cmp.Or(err, db.Close(), os.WriteFile(filepath.Join(s.home, "contract.yaml"), []byte("version: 1\n"+contractText), 0o600)); err != nil {
		b.Fatal(err)
	}
	if s.saved, err = os.ReadFile(s.ledgerPath()); err != nil {
		b.Fatal(err)
	}
	return s
}

var failedTests = strings.Repeat("=== RUN   TestParse\n    parse_test.go:31: got 2, want 3\n--- FAIL: TestParse (0.00s)\n", 10) + "FAIL\nFAIL\texample/parse\t0.004s\n"

func (s *timedSession) round(hasContract bool) {
	if err := restore(s.ledgerPath(), s.saved); err != nil {
		s.b.Fatal(err)
	}
	time := func(label, event string, fields object) { s.time(label, event, fields, hasContract) }
	healthy, failing := s.command("git status --short && ls internal"), s.command("go test ./parse")
	time("before", "PreToolUse", healthy)
	time("after", "PostToolUse", healthy.with("tool_response", object{"stdout": strings.Repeat(" M internal/file.go\n", 100)}))
	time("", "PreToolUse", failing)
	time("failure", "PostToolUseFailure", failing.with("error", "Exit code 1\n"+failedTests))
	if hasContract {
		write := s.command("npm publish")
		time("before-write", "PreToolUse", write)
		time("after-write", "PostToolUse", write.with("tool_response", object{"stdout": "published"}))
	}
}

// restore syncs, so that the hook's own sync does not pay for the copy.
func restore(path string, contents []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(contents)
	return cmp.Or(err, file.Sync(), file.Close())
}

func (s *timedSession) time(label, name string, fields object, hasContract bool) {
	event := object{"hook_event_name": name, "session_id": s.session, "cwd": "/project"}
	maps.Copy(event, fields)
	encoded, _ := json.Marshal(event)
	cmd := exec.CommandContext(s.b.Context(), s.binary, "hook", "claude-code", "--ledger", s.ledgerPath())
	if hasContract {
		cmd.Args = append(cmd.Args, "--contract", filepath.Join(s.home, "contract.yaml"))
	}
	cmd.Env, cmd.Stdin = []string{"HOME=" + s.home}, bytes.NewReader(encoded)
	if used := cpuOf(s.b, cmd); label != "" {
		s.times[label] = append(s.times[label], used)
	}
}
