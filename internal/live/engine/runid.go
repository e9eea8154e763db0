package engine

import (
	"fmt"

	"github.com/setback-dev/setback/internal/live/store"
)

// MaxRunID is the most bytes that a run's id may have, on every surface.
const MaxRunID = store.MaxRunID

// CheckRunID refuses an id that is empty or too long.
func CheckRunID(id string) error {
	if id == "" || len(id) > MaxRunID {
		return fmt.Errorf("a run needs an id of 1 to %d bytes", MaxRunID)
	}
	return nil
}
