// Package format finds the runs in files, folders and streams, whichever harness wrote them.
package format

import (
	"slices"

	"github.com/setback-dev/setback/internal/format/atif"
	"github.com/setback-dev/setback/internal/format/chat"
	"github.com/setback-dev/setback/internal/format/claudecode"
	"github.com/setback-dev/setback/internal/format/codex"
	"github.com/setback-dev/setback/internal/format/copilot"
	"github.com/setback-dev/setback/internal/format/flatspans"
	"github.com/setback-dev/setback/internal/format/geminicli"
	"github.com/setback-dev/setback/internal/format/inspect"
	"github.com/setback-dev/setback/internal/format/jaeger"
	"github.com/setback-dev/setback/internal/format/langfuse"
	"github.com/setback-dev/setback/internal/format/langsmith"
	"github.com/setback-dev/setback/internal/format/miniswe"
	"github.com/setback-dev/setback/internal/format/native"
	"github.com/setback-dev/setback/internal/format/openaiagents"
	"github.com/setback-dev/setback/internal/format/opencode"
	"github.com/setback-dev/setback/internal/format/openhands"
	"github.com/setback-dev/setback/internal/format/otlp"
	"github.com/setback-dev/setback/internal/format/pi"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/format/sweagent"
	"github.com/setback-dev/setback/internal/format/tau2bench"
	"github.com/setback-dev/setback/internal/format/taubench"
)

// registry is in order of detection: a format comes before those that it embeds. Flags, help, completions,
// tests, fuzzing and benchmarks all follow from it, and from the sample traces in testdata/formats/NAME.
var registry = append([]source.Format{
	claudecode.Format,
	codex.Format,
	atif.Format,
	miniswe.Format,
	sweagent.Format,
	geminicli.Format,
	opencode.Format,
	pi.Format,
	copilot.Format,
	openhands.Format,
	inspect.Format,
	otlp.Format,
	jaeger.Format,
	tau2bench.Format,
	taubench.Format,
	langfuse.Format,
	langsmith.Format,
	openaiagents.Format,
	flatspans.Format,
	native.Format,
}, chat.Formats...)

// Names lists the formats in alphabetical order.
func Names() []string {
	names := make([]string, len(registry))
	for i, f := range registry {
		names[i] = f.Name
	}
	slices.Sort(names)
	return names
}
