package engine

import (
	"context"
	"time"

	"github.com/setback-dev/setback/internal/base/pause"
)

// Clock is the engine's only source of time. It must be safe for concurrent use.
type Clock interface {
	Now() time.Time
	// Sleep returns early, with the context's error, if that ends first.
	Sleep(context.Context, time.Duration) error
	// AfterFunc calls f after d, unless stop is called first. It must not call f before it returns.
	AfterFunc(d time.Duration, f func()) (stop func() bool)
}

type wallClock struct{}

func (wallClock) Now() time.Time { return time.Now() }

func (wallClock) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

func (wallClock) Sleep(ctx context.Context, d time.Duration) error { return pause.For(ctx, d) }
