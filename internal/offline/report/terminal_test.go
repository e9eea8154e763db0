package report

import (
	"slices"
	"testing"
)

func TestColourIsOnlyForThoseWhoAsk(t *testing.T) {
	var w writer
	if got := w.paint(red, "high"); got != "high" {
		t.Errorf("without colour: %q", got)
	}
	w.Colour = true
	if got := w.paint(red, "high"); got != "\x1b[31mhigh\x1b[0m" {
		t.Errorf("with colour: %q", got)
	}
}

func TestWrapBreaksLongJSONButNotPaths(t *testing.T) {
	got := wrap(`see a/long/path/to/file.go [{"a":1},{"b":2}]`, 12)
	if want := []string{"see", "a/long/path/to/file.go", `[{"a":1},`, `{"b":2}]`}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
