package format_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
)

const inputLines = `{"type":"user_message","run_id":"r","text":"Réservez 😀"}
{"type":"tool_call","run_id":"r","time":"2031-03-04T05:06:07Z","name":"book","result":{"status":"rate_limited"}}
{"type":"tool_call","run_id":"r","name":"book","result":{"status":"success"}}
`

const inputRun = "r: Réservez 😀, book rate_limited 1930367167, book success"

// inputResult is what Read makes of some input, with each run described in a line.
type inputResult struct {
	format.Tally
	runs []string
}

func inputRead(t *testing.T, stdin io.Reader, paths ...string) (result inputResult) {
	t.Helper()
	var err error
	result.Tally, err = format.Read(t.Context(), format.Options{Paths: paths, Stdin: stdin}, inputDescribe, func(run string, _ format.Place) error {
		result.runs = append(result.runs, run)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func inputDescribe(run *trace.Run) string {
	var parts []string
	for _, e := range run.Events {
		text := e.Text
		if e.Call != nil && e.Call.Result != nil {
			text = e.Call.Name + " " + e.Call.Result.Status
		}
		if !e.Time.IsZero() {
			text += fmt.Sprint(" ", e.Time.Unix())
		}
		if text != "" {
			parts = append(parts, text)
		}
	}
	return run.ID + ": " + strings.Join(parts, ", ")
}

// inputWantNote checks for exactly one note that has want in it, or for none if want is empty.
func inputWantNote(t *testing.T, kind string, notes []format.Note, want string) {
	t.Helper()
	if want == "" && len(notes) > 0 || want != "" && (len(notes) != 1 || !strings.Contains(notes[0].Path+": "+notes[0].Message, want)) {
		t.Errorf("%s: got %v, want %q", kind, notes, want)
	}
}

func (r inputResult) want(t *testing.T, runs, warning, failure string) {
	t.Helper()
	if got := strings.Join(r.runs, "\n"); got != runs {
		t.Errorf("runs: got %q, want %q", got, runs)
	}
	inputWantNote(t, "warnings", r.Warnings, warning)
	inputWantNote(t, "errors", r.Errors, failure)
}

// Writes to a bytes.Buffer cannot fail.
func inputGzip(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func inputZstd(text string) string { return string(zstd.EncodeTo(nil, []byte(text))) }
