// Package pause sleeps for as long as a context allows.
package pause

import (
	"context"
	"time"
)

// For returns early, with the context's error, if that ends first.
func For(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
