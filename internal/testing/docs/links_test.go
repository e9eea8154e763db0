package docs_test

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// brokenLinks returns a page's relative links that lead to no file, or to no heading in it.
func brokenLinks(t *testing.T, path string) []string {
	t.Helper()
	var broken []string
	for _, link := range readPage(t, path).links {
		if !resolves(t, path, link) {
			broken = append(broken, link)
		}
	}
	return broken
}

func resolves(t *testing.T, from, link string) bool {
	t.Helper()
	address, err := url.Parse(link)
	if err != nil {
		return false
	}
	if address.IsAbs() {
		return true
	}
	target := from
	if address.Path != "" {
		target = filepath.Join(filepath.Dir(from), address.Path)
	}
	if _, err := os.Stat(target); err != nil {
		return false
	}
	return address.Fragment == "" || readPage(t, target).anchors[address.Fragment]
}

func TestLinksResolve(t *testing.T) {
	for _, path := range markdownFiles(t) {
		for _, link := range brokenLinks(t, filepath.Join(root, path)) {
			t.Errorf("%s: the link %s leads nowhere", path, link)
		}
	}
}

func TestBrokenLinksAreCaught(t *testing.T) {
	folder := t.TempDir()
	save(t, folder, "other.md", "# The `a_b` key, again\n\n## Twice\n\n## Twice\n\n```sh\n# Comment\n```\n")
	path := save(t, folder, "page.md", `# Here

[a](#here) [b](other.md#the-a_b-key-again) [c](other.md#twice-1) [d](https://example.com/x#y)
[e](#there) [f](other.md#comment) ![g](gone.png)

| Table |
|---|
| [h](gone.md) |
`)
	want := []string{"#there", "other.md#comment", "gone.png", "gone.md"}
	if got := brokenLinks(t, path); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	listed := readPage(t, filepath.Join(root, "docs", "README.md")).links
	for _, path := range markdownFiles(t) {
		name, err := filepath.Rel("docs", path)
		inManual := err == nil && filepath.IsLocal(name)
		if inManual && name != "README.md" && !slices.Contains(listed, filepath.ToSlash(name)) {
			t.Errorf("docs/README.md does not list %s", name)
		}
	}
}
