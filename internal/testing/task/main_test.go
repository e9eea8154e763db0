//go:build unix

package task

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/setback-dev/setback/internal/surface/cli"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the times of kills")
	kills = flag.Int("kills", 3, "how many tasks are also killed at random times, for each agent and ledger")
)

// roleVariable makes this program a child of a test: the setback command, or one of the agents.
const roleVariable = "SETBACK_TASK_TEST_ROLE"

func TestMain(m *testing.M) {
	switch role := os.Getenv(roleVariable); role {
	case "":
		m.Run()
	case "setback":
		os.Exit(cli.Run(context.Background(), os.Args[1:], cli.Streams{Out: os.Stdout, Err: os.Stderr}))
	default:
		if err := act(context.Background(), role, os.Args[1]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
