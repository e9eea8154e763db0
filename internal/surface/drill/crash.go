package drill

import (
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/offline/measure"
)

var (
	// unhandled is what a runtime prints when an error ends its program. A traceback that does not start at the top was caught.
	unhandled = words.Pattern(`(?m)` +
		`Traceback \(most recent call last\):\s+[ |]*File ".*", line \d+, in (?:<module>|_run_module_as_main)` + // Python
		`|^(?:panic|fatal error): (?s:.*)^goroutine \d+ |^signal: .+\s*\z` + // Go, and go run
		`|^Node\.js v\d+\S*\s*\z` +
		`|^Exception in thread "main" ` + // Java
		`|^thread 'main'.* panicked at `) // Rust
	// stoppedBySetback is the Python or the TypeScript client's way to end a task, which a script need not catch.
	stoppedBySetback = words.Pattern(`(?m)^[ |]*setback\.[\w.]*(?:Waiting|Failed)\b|^(?:Waiting|Failed): (?s:.*)^  errorClass: `)
)

// orCrashed tells an agent that chose its exit code from one that died with it.
func (e exit) orCrashed(stderr string) exit {
	const enough = 64 << 10
	// A shell gives 128 and the number of the signal that ended its command.
	const firstSignal, lastSignal = 128 + 1, 128 + 15
	if e.ending != measure.GaveUp {
		return e
	}
	said := tail(stderr, enough)
	signalled := e.code >= firstSignal && e.code <= lastSignal
	if signalled || (unhandled().MatchString(said) && !stoppedBySetback().MatchString(said)) {
		e.ending = measure.Crashed
	}
	return e
}
