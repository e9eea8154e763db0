//go:build unix

package mcpproxy

import (
	"bufio"
	"io"
	"os"
	"testing"
	"time"
)

func TestAServerBehindALauncherEndsWithIt(t *testing.T) {
	for name, tc := range map[string]struct{ onSignal, wantLast string }{
		"it hangs":           {``, ""},
		"it tidies up first": {`sleep 0.1; echo tidied; exit`, "tidied\n"},
	} {
		t.Run(name, func(t *testing.T) {
			script := `(trap "` + tc.onSignal + `" TERM; sleep 30 & echo ready; wait; wait) & wait`
			p, err := Command([]string{"sh", "-c", script}, os.Environ(), nil)()
			if err != nil {
				t.Fatal(err)
			}
			defer p.In.Close()
			defer p.Out.Close()
			out := bufio.NewReader(p.Out)
			if _, err := out.ReadString('\n'); err != nil {
				t.Fatal(err)
			}
			p.Signal(false)
			_ = p.Wait()
			// The output ends only when no process holds it.
			_ = p.Out.(*os.File).SetReadDeadline(time.Now().Add(10 * time.Second))
			if last, err := io.ReadAll(out); err != nil || string(last) != tc.wantLast {
				t.Errorf("its last words were %q, %v", last, err)
			}
		})
	}
}
