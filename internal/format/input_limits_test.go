package format_test

import (
	"context"
	"errors"
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
)

// inputEndless repeats its text for ever, so only a refusal ends a test that reads it.
type inputEndless struct {
	text string
	at   int
}

func (e *inputEndless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestInputPastALimit(t *testing.T) {
	inputFolder(t, map[string]string{"good.jsonl": inputLines})
	// A frame header that asks for a 1 GiB window, and an empty last block.
	const wideWindow = "\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00"
	for _, c := range []struct{ name, opening, unit, limit string }{
		{"depth", "", `{"a":`, "JSON nested more than 512 deep"},
		{"values", `{"events":[`, strings.Repeat("1,", 4096), "more than 8,388,608 JSON values"},
		{"events", "", `{"type":"progress","text":""}` + "\n", "more than 1,000,000 events"},
		{"bomb of space", "", inputZstd(strings.Repeat(" ", 1<<20)), "a decompression bomb"},
		{"bomb of lines", "", inputZstd(strings.Repeat("x\n", 1<<19)), "a decompression bomb"},
		{"zstd window", "", wideWindow, "a zstd window larger than 128 MiB"},
		{"layers", "", inputGzip(inputGzip(inputGzip(inputGzip(inputGzip(inputLines))))), "compressed more than four times"},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := io.MultiReader(strings.NewReader(c.opening), &inputEndless{text: c.unit})
			inputRead(t, in, format.Stdin, "good.jsonl").want(t, inputRun, "", "past a limit: "+c.limit)
		})
	}
}

const inputConversation = `{"messages":[{"role":"user","content":"hi"}]}`

// The input never ends and no run finishes until two are in hand, so this passes only
// if one file is both streamed and shared between cores.
func TestInputStreamsOneFileToSeveralCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for opening, unit := range map[string]string{"": inputConversation + "\n", "[": inputConversation + ","} {
		ctx, cancel := context.WithCancel(t.Context())
		var first sync.Mutex
		work := func(*trace.Run) int {
			if !first.TryLock() {
				cancel()
			}
			<-ctx.Done()
			return 0
		}
		in := io.MultiReader(strings.NewReader(opening), &inputEndless{text: unit})
		_, err := format.Read(ctx, format.Options{Paths: []string{format.Stdin}, Stdin: in}, work, func(int, format.Place) error { return nil })
		if cancel(); !errors.Is(err, context.Canceled) {
			t.Errorf("%q: got %v, want the cancellation", opening, err)
		}
	}
}
