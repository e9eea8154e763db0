package jsontree_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// streamed describes all that a stream makes of in.
func streamed(in io.Reader) string {
	var s jsontree.Stream
	var parts []string
	err := s.Read(in, func(r jsontree.Record) error {
		text := r.JSON()
		if len(text) > 1<<20 {
			text = fmt.Sprint(len(text), " bytes")
		}
		parts = append(parts, fmt.Sprintf("%d:%s", r.Line(), text))
		return nil
	})
	if s.Stray.Lines > 0 {
		parts = append(parts, fmt.Sprint("stray", s.Stray))
	}
	if s.Damaged.Lines > 0 {
		parts = append(parts, fmt.Sprint("damaged", s.Damaged))
	}
	if s.CutOff > 0 {
		parts = append(parts, fmt.Sprint("cut ", s.CutOff))
	}
	if err != nil {
		parts = append(parts, "error "+err.Error())
	}
	return strings.Join(parts, " ")
}

var streamCases = []struct{ name, text, want string }{
	{"lines", "{\"a\":1}\r\n\r\n{\"b\":2}", `1:{"a":1} 3:{"b":2}`},
	{"concatenated", "{\n \"a\": 1\n}{\"b\":2},\xef\xbb\xbf\x1e{}", `1:{"a":1} 3:{"b":2} 3:{}`},
	{"arrays", "[{\"a\":1},\n12]\n[]", `1:{"a":1} 2:12`},
	{"bracketed logs", "[INFO] up\n[{x}] y\n[{'a': 1}]\n{}", `4:{} stray{3 1}`},
	{"braced logs", "{main} failed\n  at f\n{'a': 1}\n{\n{}", `5:{} stray{4 1}`},
	{"JSON inside a log line", "sent {\"a\":1}\n{}", `2:{} stray{1 1}`},
	{"words before a document", "Result: {\n  \"a\": [\n    {\"b\": 1}\n  ]\n}", `1:{"a":[{"b":1}]} stray{1 1}`},
	{"colour codes", "\x1b[0m\x1b[1;32m{\"a\":1}\x1b[0m\n", `1:{"a":1}`},
	{"line broken in a string", "{}\n{\"a\":\"b\n{}", `1:{} 3:{} damaged{1 2}`},
	{"line broken before a value", "{\"a\":\n{\"b\":1}\n", `2:{"b":1} damaged{1 1}`},
	{"broken last line", "{}\n{\"a\":1,}\n", `1:{} damaged{1 2}`},
	{"cut-off last line", "{}\n{\"a\":\"b", `1:{} cut 2`},
	{"cut-off last line with a break", "{}\n{\"a\":\"b\r\n\n", `1:{} cut 2`},
	{"broken document", "{\n  \"a\": x,\n  \"b\": [\n    {}\n  ]\n}", `error line 2: invalid JSON: unexpected 'x'`},
	{"cut-off document", "{\n  \"a\": [\n    {},", `error line 1: the JSON ends in the middle of a value`},
	{"cut-off array", "[{},\n{\"a\"", `1:{} error line 2: the JSON ends in the middle of a value`},
}

func TestStream(t *testing.T) {
	for _, c := range streamCases {
		if got := streamed(strings.NewReader(c.text)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

// FuzzStream moves the end of the first buffer through the text, which must change nothing.
func FuzzStream(f *testing.F) {
	for _, c := range streamCases {
		for _, at := range []int{1, len(c.text) / 2, len(c.text) - 1, len(c.text)} {
			f.Add(c.text, uint16(at))
		}
	}
	const firstRead, lookAhead = 96 << 10, 1024
	padding := strings.Repeat(" ", firstRead)
	f.Fuzz(func(t *testing.T, text string, at uint16) {
		if len(text) >= lookAhead {
			t.Skip("what lies further ahead may or may not be seen")
		}
		want := streamed(strings.NewReader(text))
		shifted := io.MultiReader(strings.NewReader(padding[int(at)%(len(text)+1):]), iotest.OneByteReader(strings.NewReader(text)))
		if got := streamed(shifted); got != want {
			t.Fatalf("\nin pieces %s\n  at once %s", got, want)
		}
	})
}

func TestRecordsBeforeAReadErrorAreDelivered(t *testing.T) {
	got := streamed(io.MultiReader(strings.NewReader("{}\n{\"a\""), iotest.ErrReader(errors.New("disk fault"))))
	if want := "1:{} error line 2: disk fault"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

type endless struct {
	block string
	at    int
}

func repeating(unit string) io.Reader { return &endless{block: strings.Repeat(unit, 8<<10)} }

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.block[e.at:])
	e.at = (e.at + n) % len(e.block)
	return n, nil
}

func TestLimitsAreRefusedInLittleMemory(t *testing.T) {
	for _, c := range []struct{ opening, unit, want string }{
		{`{"a":"`, "x", "a record larger than 256 MiB"},
		{`log `, "x", "a record larger than 256 MiB"},
		{`{"a":[`, "1,", "more than 8,388,608 JSON values"},
		{`[{"a":[`, "[],", "more than 8,388,608 JSON values"},
		{``, `{"a":`, "nested more than 512 deep"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := streamed(io.MultiReader(strings.NewReader("{}\n"+c.opening), repeating(c.unit)))
		runtime.ReadMemStats(&after)
		if !strings.HasPrefix(got, "1:{} ") || !strings.Contains(got, "line 2: past a limit") || !strings.Contains(got, c.want) {
			t.Errorf("%s%s…: got %s, want %s", c.opening, c.unit, got, c.want)
		}
		if spent := (after.TotalAlloc - before.TotalAlloc) >> 20; spent > 200 {
			t.Errorf("%s%s…: allocated %d MiB", c.opening, c.unit, spent)
		}
	}
}

func TestLongRecords(t *testing.T) {
	for _, size := range []int64{9 << 20, 33 << 20} {
		for tail, want := range map[string]string{
			"\"}\n{}": fmt.Sprintf("1:%d bytes 2:{}", size+8),
			"\"\n{}":  "2:{} damaged{1 1}",
			"":        "cut 1",
		} {
			in := io.MultiReader(strings.NewReader(`{"a":"`), io.LimitReader(repeating(`plain words \"\\`), size), strings.NewReader(tail))
			if got := streamed(in); got != want {
				t.Errorf("%d bytes and %q: got %s, want %s", size, tail, got, want)
			}
		}
	}
}

func TestSplitKeepsHeaderElementsAndLines(t *testing.T) {
	const count = 40_000
	var text strings.Builder
	var want, got []string
	text.WriteString(`{"other":[{"n":-1}],"name":"batch","runs":[`)
	for i := range count {
		fmt.Fprintf(&text, "\n{\"n\":%d,\"pad\":\"0123456789\"},", i)
		want = append(want, fmt.Sprint("batch ", i, i+2))
	}
	s := jsontree.Stream{Splits: func(list string, _ jsontree.Value) bool { return list == "runs" }}
	records := 0
	err := s.Read(strings.NewReader(strings.TrimSuffix(text.String(), ",")+`],"end":true}`), func(r jsontree.Record) error {
		records++
		for run := range r.Get("runs").Items() {
			got = append(got, fmt.Sprint(r.Get("name").Str()+" ", run.Get("n").Count(), run.Line()))
		}
		return nil
	})
	if err != nil || records < 2 {
		t.Fatalf("got %d records and %v, want several", records, err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASplitLineThatBreaksCostsOnlyItsRest(t *testing.T) {
	broken := `{"runs":[` + strings.Repeat(`{"n":1},`, 100_000) + `{"n":"x`
	for _, c := range []struct{ name, text, want string }{
		{"last line", "{}\n" + broken, "100000 runs, 1 others, cut 2, damaged 0, <nil>"},
		{"middle line", "{}\n" + broken + "\n{}", "100000 runs, 2 others, cut 0, damaged 2, <nil>"},
		{"whole file", broken, "100000 runs, 0 others, cut 0, damaged 0, line 1: " + jsontree.ErrTruncated.Error()},
	} {
		s := jsontree.Stream{Splits: func(string, jsontree.Value) bool { return true }}
		runs, others := 0, 0
		err := s.Read(strings.NewReader(c.text), func(r jsontree.Record) error {
			for range r.Get("runs").Items() {
				runs++
			}
			if !r.Has("runs") {
				others++
			}
			return nil
		})
		if got := fmt.Sprintf("%d runs, %d others, cut %d, damaged %d, %v", runs, others, s.CutOff, s.Damaged.First, err); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestStringsOutliveTheirRecords(t *testing.T) {
	var in strings.Builder
	var want, got []string
	for size := range 300 {
		for _, text := range []string{strings.Repeat("a", size*size/16), strings.Repeat("line\n", size*size/80) + strconv.Itoa(size)} {
			want = append(want, text)
			in.WriteString(`{"text":` + jsontree.Quote(text) + "}\n")
		}
	}
	err := new(jsontree.Stream).Read(strings.NewReader(in.String()), func(r jsontree.Record) error {
		got = append(got, r.Get("text").Str())
		return nil
	})
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the strings changed, or reading failed: %v", err)
	}
}
