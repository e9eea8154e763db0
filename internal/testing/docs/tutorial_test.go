package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

func TestTutorial(t *testing.T) { follow(t, "tutorial.md") }

func TestTheGuideToOneTask(t *testing.T) { follow(t, "guides/task.md") }

// follow does what a page says, in order: it saves each named block, runs each sh block,
// and compares each text block with the output of the commands before it.
func follow(t *testing.T, page string) {
	if runtime.GOOS == "windows" {
		t.Skip("the page uses Unix commands")
	}
	sh := newShell(t)
	compared := 0
	for _, b := range readPage(t, filepath.Join(root, "docs", page)).blocks {
		switch {
		case b.file != "":
			if sh.runner.Dir == sh.clone {
				t.Fatalf("line %d saves %s into the clone", b.line, b.file)
			}
			save(t, sh.runner.Dir, b.file, b.text)
		case b.language == "sh":
			sh.run(t, b)
		case b.language == "text":
			if !shows(b.text, sh.stdout.String()) {
				t.Errorf("line %d shows\n%s\nbut the output is\n%s", b.line, b.text, &sh.stdout)
			}
			compared++
		default:
			t.Fatalf("line %d: nothing checks a %s block without a file name", b.line, b.language)
		}
	}
	if compared == 0 {
		t.Error("the page shows no output")
	}
}

// shell is one session, which starts in the clone and stops at the first command that fails.
type shell struct {
	runner *interp.Runner
	clone  string
	// stdout and stderr are those of the latest block.
	stdout, stderr strings.Builder
}

func newShell(t *testing.T) *shell {
	t.Helper()
	sh := &shell{}
	env := append(os.Environ(), "TMPDIR="+t.TempDir(), "GOWORK=")
	var err error
	sh.runner, err = interp.New(
		interp.Dir(root),
		interp.Env(expand.ListEnviron(env...)),
		interp.Params("-e"),
		interp.StdIO(nil, &sh.stdout, &sh.stderr),
	)
	if err != nil {
		t.Fatal(err)
	}
	sh.clone = sh.runner.Dir
	return sh
}

func (sh *shell) run(t *testing.T, b block) {
	t.Helper()
	script, err := syntax.NewParser().Parse(strings.NewReader(b.text), "")
	if err != nil {
		t.Fatalf("line %d: %v", b.line, err)
	}
	sh.stdout.Reset()
	sh.stderr.Reset()
	if err := sh.runner.Run(t.Context(), script); err != nil {
		t.Fatalf("line %d: %v\n%s%s", b.line, err, &sh.stdout, &sh.stderr)
	}
}

// shows reports whether output is as a page shows it. "..." and the spaces after it stand for any text.
func shows(shown, output string) bool {
	parts := regexp.MustCompile(`\.\.\. *`).Split(shown, -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	return regexp.MustCompile(`(?s)\A` + strings.Join(parts, ".*") + `\z`).MatchString(output)
}

func TestShows(t *testing.T) {
	for _, c := range []struct {
		shown, output string
		want          bool
	}{
		{"paid\n", "paid\n", true},
		{"paid\n", "paid\npaid\n", false},
		{"a\n...\nd\n", "a\nb\nc\nd\n", true},
		{"a\n...\nd\n", "d\nb\na\n", false},
		{"...    done\n", "12:00  done\n", true},
		{"1.5\n", "125\n", false},
	} {
		if got := shows(c.shown, c.output); got != c.want {
			t.Errorf("shows(%q, %q) = %t", c.shown, c.output, got)
		}
	}
}
