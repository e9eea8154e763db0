package benchmark

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/surface/cli"
)

type object = map[string]any

func lines(records []object) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	for _, record := range records {
		if err := encoder.Encode(record); err != nil {
			panic(err)
		}
	}
	return out.Bytes()
}

func sourceText(random *rand.Rand, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%5d\t\tif total := add(row%d, \"item-%d\"); total > limit {\n", i+1, random.IntN(100), random.IntN(1000))
	}
	return text.String()
}

func codingSession(id int) []byte { return lines(claudeCode(codingStory(id, 48))) }

// longRun is one native run in which every tenth call fails and is never put right.
func longRun(calls int, group string) []byte {
	records := make([]object, calls)
	for i := range records {
		name, result := fmt.Sprint("get_stock_", i%7), object{"status": "success", "output": "12 left"}
		if i%10 == 0 {
			name, result = fmt.Sprint("get_report_", i), object{"status": "error", "error": "no such report", "http_status": 404}
		}
		records[i] = object{"type": "tool_call", "name": name, "group": group, "arguments": object{"id": i}, "result": result}
	}
	return lines(records)
}

// A benchmark on a run that opened no episodes would not measure their bookkeeping.
func TestTheLongRunHoldsWhatItClaims(t *testing.T) {
	if got, want := auditOf(t, longRun(1000, "")).Summary, (counts{Calls: 1000, Failures: 100, Episodes: 100}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

type counts struct {
	Calls              int `json:"tool_calls"`
	Failures, Episodes int
}

type report struct {
	Runs    []struct{ Format string }
	Summary counts
}

func auditOf(t *testing.T, trace []byte) (r report) {
	t.Helper()
	var out, errors bytes.Buffer
	streams := cli.Streams{In: bytes.NewReader(trace), Out: &out, Err: &errors}
	if code := cli.Run(t.Context(), []string{"audit", "-", "--format", "json"}, streams); code != 0 || errors.Len() > 0 {
		t.Fatalf("exit %d: %s", code, &errors)
	}
	if err := json.Unmarshal(out.Bytes(), &r); err != nil {
		t.Fatal(err)
	}
	return r
}
