package server_test

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/setback-dev/setback/internal/surface/cli"
)

// The test binary stands in for the setback command, so that a test can kill a real server without building one.
func TestMain(m *testing.M) {
	if os.Getenv("SETBACK_TEST_AS_COMMAND") == "" {
		goleak.VerifyTestMain(m)
		return
	}
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	os.Exit(cli.Run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
