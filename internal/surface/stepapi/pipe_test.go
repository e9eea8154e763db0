package stepapi

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/live/engine"
)

// throughPipe returns the replies in alphabetical order.
func throughPipe(t *testing.T, in io.Reader) []string {
	guard := engine.New(engine.Options{Contract: testContract()})
	defer guard.Close()
	h, out := New(guard, Options{}), &bytes.Buffer{}
	defer h.Close()
	if err := h.ServePipe(t.Context(), in, out); err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(strings.Lines(out.String()))
}

const openRun = ` /v1/runs/open {"run":{"id":"r"}}` + "\n"

func TestAPipeAnswersEachWholeLine(t *testing.T) {
	got := throughPipe(t, io.MultiReader(
		strings.NewReader("\n1"+openRun+"2 /v1/runs/open {\"ru\n3 /nowhere {}\n4 /v1/runs/open "),
		strings.NewReader(strings.Repeat("x", maxBody+1<<20)),
		strings.NewReader("\n5"+openRun+"6"+strings.TrimSpace(openRun)),
	))
	want := []string{"0 200 {}", "1 200 {}", "2 400 .*malformed_json", "3 404 .*no_such_route", "4 413 .*too_large", "5 200 {}"}
	if !slices.EqualFunc(got, want, func(line, pattern string) bool { return regexp.MustCompile("^" + pattern).MatchString(line) }) {
		t.Errorf("got %q", got)
	}
}

func TestALongPollHoldsUpNeitherOtherRequestsNorTheEnd(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		held := c.begin(refund(900))
		in, requests := io.Pipe()
		replies, out := io.Pipe()
		go func() { out.CloseWithError(c.replicas[0].ServePipe(c.t.Context(), in, out)) }()
		lines := bufio.NewScanner(replies)
		expect := func(opening string) {
			if !lines.Scan() || !strings.HasPrefix(lines.Text(), opening) {
				c.t.Fatalf("got %q, want %q", lines.Text(), opening)
			}
		}
		expect("0 200")
		fmt.Fprintf(requests, "1 /v1/steps/wait {\"escalation_id\":%q,\"timeout_ms\":60000}\n2%s", held.Failure.Escalation, openRun)
		expect("2 200")
		requests.Close()
		expect("1 503")
	})
}

func FuzzPipe(f *testing.F) {
	f.Add("1" + openRun + "\n \n2 \n3 /v1/steps/begin {}\r\n")
	f.Fuzz(func(t *testing.T, input string) {
		for _, line := range throughPipe(t, strings.NewReader(input)) {
			if parts := strings.SplitN(line, " ", 3); len(parts) != 3 || !json.Valid([]byte(parts[2])) {
				t.Errorf("the reply %q", line)
			}
		}
	})
}
