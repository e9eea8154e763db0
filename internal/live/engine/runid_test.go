package engine_test

import (
	"testing"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/testing/surfacetest"
)

func TestARunsIDHasOneLimit(t *testing.T) {
	for _, c := range surfacetest.RunIDs {
		if err := engine.CheckRunID(c.ID); (err == nil) != c.Valid {
			t.Errorf("%s: got %v", c.Name, err)
		}
	}
	if engine.CheckRunID("") == nil {
		t.Error("an empty id was accepted")
	}
}
