package contract

import (
	"slices"

	"github.com/setback-dev/setback/internal/base/trace"
)

// Write is a tool, or a pattern of tools, that the contract says changes the world.
type Write struct {
	Match  string
	Effect trace.ToolEffect
}

// Writes lists them, leaving out shell commands and the entries that an earlier one hides.
func (c *Contract) Writes() (writes []Write) {
	seen := map[string]bool{}
	for i := range c.doc.Tools {
		t := &c.doc.Tools[i]
		if t.Match == "" || t.Command != "" || seen[t.Match] {
			continue
		}
		seen[t.Match] = true
		if effect := c.Describe(Subject{Name: t.Match}).Effect; effect != "" && effect != trace.Read {
			writes = append(writes, Write{t.Match, effect})
		}
	}
	return writes
}

// WithFasterBackoff returns the contract with its backoff divided by speed. Limits, timeouts, cool-downs and settle_after stay as they are.
func (c *Contract) WithFasterBackoff(speed float64) *Contract {
	if speed == 1 {
		return c
	}
	faster := *c
	faster.doc.Backoff = c.backoffOf(&Tool{}).over(speed)
	faster.doc.Tools = slices.Clone(c.doc.Tools)
	for i := range faster.doc.Tools {
		if b := &faster.doc.Tools[i].Backoff; *b != (backoff{}) {
			*b = c.backoffOf(&Tool{backoff: b}).over(speed)
		}
	}
	return &faster
}

func (b backoff) over(speed float64) backoff {
	return backoff{max(Duration(float64(b.Initial)/speed), 1), max(Duration(float64(b.Max)/speed), 1)}
}
