//go:build unix

package crashtest

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/ledger/postgres"
	"github.com/setback-dev/setback/ledger/sqlite"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the faults")
	kills  = flag.Int("kills", 40, "how many times TestKills kills its agent, and TestServedReplicas its replicas")
	writes = flag.Int("writes", 120, "how many actions the replicas of TestReplicas contend for")
)

// childVariable holds the orders, as JSON, of a process that a test has started.
const childVariable = "SETBACK_CRASHTEST_CHILD"

// orders tells a child what to do.
type orders struct {
	Role string
	// Name is the child's own, and Ledger a location or "".
	Name, Ledger, Server, Contract string
	Lease                          time.Duration
	Run                            string
	Actions                        []action
	// History is the file in which a replica logs its ledger calls.
	History string
}

func TestMain(m *testing.M) {
	given := os.Getenv(childVariable)
	if given == "" {
		goleak.VerifyTestMain(m)
		return
	}
	var o orders
	err := json.Unmarshal([]byte(given), &o)
	if err == nil {
		work, found := servedRoles[o.Role]
		if !found {
			work = serve
		}
		err = work(context.Background(), o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// child is this program again, under orders. It is killed when the test ends.
func child(t *testing.T, o orders) (*exec.Cmd, *strings.Builder) {
	given, err := json.Marshal(o)
	check(t, err)
	self, err := os.Executable()
	check(t, err)
	cmd, messages := exec.CommandContext(t.Context(), self), &strings.Builder{}
	// The race detector otherwise waits a second at every exit.
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+string(given), "GORACE=atexit_sleep_ms=0 halt_on_error=1"), messages
	return cmd, messages
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openLedger(ctx context.Context, location string) (*setback.Ledger, error) {
	if strings.HasPrefix(location, "postgres") {
		return postgres.Open(ctx, location)
	}
	return sqlite.Open(ctx, location)
}

func storeOf(l *setback.Ledger) store.Store { return (*store.Handle)(l).Store() }
