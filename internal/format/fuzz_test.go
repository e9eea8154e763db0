package format_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/testing/fixtures"
)

var onlyFormat = flag.String("format", "", "have FuzzReaders fuzz only the format of this `name`")

// FuzzReaders gives data to the reader of the format that is named or, under any other name, to the one that detection finds.
func FuzzReaders(f *testing.F) {
	seed := func(name string, data, swaps []byte) {
		if *onlyFormat == "" || *onlyFormat == name {
			f.Add(name, data, swaps)
		}
	}
	for _, fixture := range fixtures.All(f) {
		seed(fixture.Format, fixture.Data, []byte{})
		seed(fixture.Format, fixture.Data, []byte{3, 1, 17, 4, 40, 9})
	}
	for _, library := range spanLibraries {
		for _, story := range spanStories {
			seed("otel-spans", spanLines(library.record(story.steps, story.answer)), []byte{})
		}
	}
	for _, c := range conversationShapes {
		seed("openai-chat", []byte(c.json), []byte{})
	}
	names := format.Names()
	f.Fuzz(func(t *testing.T, name string, data, swaps []byte) {
		if !slices.Contains(names, name) {
			name = ""
		}
		name = cmp.Or(*onlyFormat, name)
		data = withOddValues(data, swaps)
		opts := format.Options{Paths: []string{format.Stdin}, Stdin: bytes.NewReader(data), Format: name, RunKey: "session.id"}
		tally, err := format.Read(t.Context(), opts, brokenInvariant, func(err error, _ format.Place) error { return err })
		if err != nil {
			t.Fatal(err)
		}
		for _, note := range tally.Errors {
			// Read recovers from a panic and reports it in these words.
			if strings.Contains(note.Message, "internal error, please report it") {
				t.Fatal(note.Message)
			}
		}
	})
}

var (
	scalarMember = regexp.MustCompile(`": ?("(?:[^"\\]|\\.)*"|[-\w.]+)`)
	oddValues    = []string{
		`null`, `""`, `[]`, `{}`, `-1`, `0`, `true`, `1e308`, `9223372036854775807`, `[[null]]`, `"NaN"`, `"{"`, `"c1"`,
		`"00000000000000a1"`, `"tool"`, `"error"`, `"assistant"`, `"9999-12-31T23:59:59-23:00"`, `"\ud800"`, `{"type":"text"}`,
	}
)

// withOddValues reads swaps as pairs of a member and its new value. Changes to bytes
// mostly break the JSON and so never reach a reader; these keep it whole.
func withOddValues(data, swaps []byte) []byte {
	if len(swaps) < 2 {
		return data
	}
	members := scalarMember.FindAllSubmatchIndex(data, 256)
	for i, at := range slices.Backward(members) {
		for j := 0; j+1 < len(swaps); j += 2 {
			if int(swaps[j])%len(members) == i {
				data = slices.Concat(data[:at[2]], []byte(oddValues[int(swaps[j+1])%len(oddValues)]), data[at[3]:])
				break
			}
		}
	}
	return data
}

// brokenInvariant checks what the audit and the reports rely on, whatever the input was.
func brokenInvariant(run *trace.Run) error {
	if run.ID == "" || run.Format == "" || run.Source == "" {
		return fmt.Errorf("a run is unnamed: id %q, format %q, source %q", run.ID, run.Format, run.Source)
	}
	calls := 0
	for i := range run.Events {
		e := &run.Events[i]
		if err := brokenEvent(e); err != nil {
			return fmt.Errorf("event %d, %+v: %w", i, *e, err)
		}
		if e.Type == trace.ToolCall {
			calls++
		}
	}
	for line := range strings.Lines(asNative(run)) {
		if !json.Valid([]byte(line)) {
			return fmt.Errorf("converting gives invalid JSON: %s", line)
		}
	}
	a := auditByDefault(run)
	if a.ToolCalls != calls {
		return fmt.Errorf("the audit counts %d calls of %d", a.ToolCalls, calls)
	}
	_, err := json.Marshal(a)
	return err
}

func brokenEvent(e *trace.Event) error {
	isCall := e.Type == trace.ToolCall || e.Type == trace.ModelCall
	isPlain := e.Type == trace.RunStart || e.Type == trace.UserMessage || e.Type == trace.Message || e.Type == trace.Progress
	switch {
	case !e.Type.Known():
		return errors.New("its type is unknown")
	case isCall != (e.Call != nil), (!isCall && !isPlain) != (e.Detail != nil):
		return errors.New("its fields do not fit its type")
	case e.Duration < 0, e.Line < 0:
		return errors.New("its duration or line is negative")
	case e.Tokens != nil && min(e.Tokens.Input, e.Tokens.Output) < 0, e.Cost != nil && *e.Cost < 0:
		return errors.New("its usage is negative")
	case len(e.Text) > trace.MaxText:
		return errors.New("its text is not clipped")
	case isCall && e.Call.Arguments != "" && !jsontree.Parse(e.Call.Arguments).Exists():
		return fmt.Errorf("its arguments are not JSON: %s", e.Call.Arguments)
	}
	return nil
}
