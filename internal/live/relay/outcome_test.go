package relay

import (
	"testing"

	"github.com/setback-dev/setback/internal/testing/surfacetest"
)

func TestRepliesAreReadAsOnEverySurface(t *testing.T) {
	for _, c := range surfacetest.Replies {
		c.Check(t, refused(&reply{status: c.Status, header: c.Header, body: []byte(c.Body)}))
	}
}
