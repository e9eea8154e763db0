//go:build unix

package crashtest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/testing/pgtest"
)

func TestTwoProcessesExecuteOnce(t *testing.T) {
	for name, c := range map[string]struct {
		ledger func(*testing.T) string
		want   int
	}{
		"sqlite":    {func(t *testing.T) string { return filepath.Join(t.TempDir(), "ledger.db") }, 1},
		"postgres":  {func(t *testing.T) string { return pgtest.Shared(t).URL(t) }, 1},
		"no ledger": {func(*testing.T) string { return "" }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			world, meeting := newServer(nil), make(chan struct{})
			world.at = func(moment, action, string) bool { return true }
			routes := http.NewServeMux()
			routes.Handle("/", world)
			routes.HandleFunc("/meet", func(w http.ResponseWriter, r *http.Request) {
				select {
				case meeting <- struct{}{}:
				case <-meeting:
				case <-r.Context().Done():
				}
				fmt.Fprint(w, true)
			})
			listener := httptest.NewServer(routes)
			defer listener.Close()

			o := orders{Role: "racer", Run: "race", Ledger: c.ledger(t), Server: listener.URL, Contract: contractWith(false), Lease: time.Hour}
			for n := range 24 {
				o.Actions = append(o.Actions, action{fmt.Sprint(n), []string{keyed, verified, identified, bare}[n%4]})
			}
			var racers sync.WaitGroup
			for _, o.Name = range []string{"first", "second"} {
				cmd, messages := child(t, o)
				racers.Go(func() {
					out, err := cmd.Output()
					if done := strings.Count(string(out), `"Done":true`); err != nil || done != 24 {
						t.Errorf("%d writes done: %v\n%s%s", done, err, out, messages)
						// The other racer would wait for this one for ever.
						go listener.Close()
						listener.CloseClientConnections()
					}
				})
			}
			racers.Wait()
			for _, act := range o.Actions {
				if got := world.count(act); got != c.want {
					t.Errorf("%v took effect %d times, want %d", act, got, c.want)
				}
			}
		})
	}
}
