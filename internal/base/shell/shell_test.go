package shell

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// sketch shows each segment as name/role, with what else is true of it.
func sketch(line string) string {
	var parts []string
	for _, s := range Parse(line).Segments {
		part := s.Name + "/" + string(s.Role)
		for _, mark := range []struct {
			holds bool
			text  string
		}{
			{s.Masked, "masked"}, {s.Quiet, "quiet"}, {s.Asked, "asked"},
			{len(s.Filters) > 0, fmt.Sprint("filters", s.Filters)}, {len(s.Writes) > 0, fmt.Sprint("writes", s.Writes)},
			{len(s.Selection) > 0, fmt.Sprint("selects", s.Selection)},
		} {
			if mark.holds {
				part += " " + mark.text
			}
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		`go test ./... 2>&1 | tail -5`:                "go test/test masked filters[tail -5]",
		`set -o pipefail; go test ./... | tail -5`:    "set/trivial masked; go test/test filters[tail -5]",
		`CI=1 timeout 60 uv run pytest -k slow`:       "pytest/test selects[slow]",
		`python3.11 -m pytest`:                        "pytest/test",
		`bash -lc 'git -C api rebase main'`:           "git rebase/write",
		`npm run lint || true`:                        "npm lint/lint masked; true/trivial",
		`grep -q TOKEN .env 2>/dev/null`:              "grep/search quiet",
		`if ! command -v jq; then exit 1; fi`:         "command/probe masked asked; exit/trivial",
		`F=a.txt; sed -i s/x/y/ "$F"`:                 "sed/edit writes[a.txt]",
		"cat > t.py <<'END'\nrm -rf /\nEND":           "cat/edit writes[t.py]",
		`echo "go test && rm x"`:                      "echo/trivial",
		`curl -X POST https://example.com/orders`:     "curl/send",
		`for f in a b; do go vet "./$f"; done`:        "go vet/lint masked",
		`git checkout -- main.go && go build ./cmd/x`: "git checkout/revert; go build/build",
	} {
		if got := sketch(line); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestALineThatDoesNotParseStillNamesItsProgram(t *testing.T) {
	script := Parse("# Run one file\ncd api && pytest \"tests/a.py")
	if !script.Broken || len(script.Segments) != 1 || script.Segments[0].Name != "pytest" {
		t.Errorf("got %+v", script)
	}
}

func TestGeneratedTextIsNotFollowedWithoutEnd(t *testing.T) {
	if n := len(Parse(strings.Repeat("ls; ", 5000) + "ls").Segments); n != maxSegments {
		t.Errorf("got %d segments", n)
	}
	if !Parse(strings.Repeat("$(", 30000)).Broken {
		t.Error("deep nesting was parsed")
	}
}

func TestJoinSurvivesParsing(t *testing.T) {
	arguments := []string{"mytool", "it's", "a b", "", "$HOME", "x;y", `"`}
	if got := Parse(Join(arguments)).Segments[0].Words; !slices.Equal(got, arguments) {
		t.Errorf("got %q", got)
	}
}
