// Command setback judges how AI agents recover from failures.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/setback-dev/setback/internal/surface/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() {
		// A second signal ends the process at once.
		stop()
		time.Sleep(cli.Grace(os.Args[1:]))
		os.Exit(cli.ExitInterrupted)
	})
	var ballast []byte
	code := cli.Main(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}, func() { ballast = prepareHeap() })
	runtime.KeepAlive(ballast)
	os.Exit(code)
}
