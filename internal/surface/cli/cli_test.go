package cli

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/format"
)

const oneCall = `{"type":"tool_call","name":"get_ledger","arguments":{},"result":{"http_status":503}}` + "\n"

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// Neither input ever ends, so only the cancellation can end the command.
func TestCancellationStopsReading(t *testing.T) {
	for _, command := range [][]string{{"audit"}, {"explain"}, {"convert"}, {"contract", "init"}} {
		for _, blocks := range []bool{true, false} {
			ctx, cancel := context.WithCancel(t.Context())
			in := io.MultiReader(strings.NewReader(strings.Repeat(oneCall, 100)), readerFunc(func(p []byte) (int, error) {
				if cancel(); blocks {
					<-t.Context().Done()
					return 0, io.EOF
				}
				return copy(p, oneCall), nil
			}))
			var out, messages strings.Builder
			code := Run(ctx, append(command, "-"), Streams{in, &out, &messages})
			if code != ExitInterrupted || out.Len() > 0 || !strings.Contains(messages.String(), "interrupted") {
				t.Errorf("%v, blocking %t: exit code %d, output %q, messages %q", command, blocks, code, &out, &messages)
			}
		}
	}
}

func TestHelpAndCompletionsNameEveryFormat(t *testing.T) {
	for _, args := range [][]string{{"audit", "--help"}, {"__complete", "audit", "--input-format", ""}} {
		var out strings.Builder
		if code := Run(t.Context(), args, Streams{Out: &out, Err: io.Discard}); code != exitOK {
			t.Fatalf("%q: exit %d", args, code)
		}
		shown := strings.Fields(strings.ReplaceAll(out.String(), ",", " "))
		for _, name := range format.Names() {
			if !slices.Contains(shown, name) {
				t.Errorf("%q leaves out %s", args, name)
			}
		}
	}
}

func TestOnlyHeavyWorkIsAnnounced(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, calls := range map[string]int{"small.jsonl": 1, "large.jsonl": 4000} {
		if err := os.WriteFile(name, []byte(strings.Repeat(oneCall, calls)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]bool{
		"--version": false, "audit --help": false, "convert small.jsonl": false,
		"convert large.jsonl": true, "convert .": true, "convert -": true, "convert": true, "proxy small.jsonl": true,
	} {
		announced := false
		Main(t.Context(), strings.Fields(line), Streams{strings.NewReader(oneCall), io.Discard, io.Discard}, func() { announced = true })
		if announced != want {
			t.Errorf("%s: announced %t, want %t", line, announced, want)
		}
	}
}
