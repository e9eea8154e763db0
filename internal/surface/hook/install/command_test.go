package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/setback-dev/setback/internal/testing/need"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestALineGivesItsCommandBack(t *testing.T) {
	a, word := agentNamed(geminiCLI), rapid.StringOf(rapid.RuneFrom([]rune("ab1 \n\r\f\t'\"\\$`’+(){};|&é")))
	variable := regexp.MustCompile(`\$[\w{]`)
	rapid.Check(t, func(t *rapid.T) {
		c := commandFor(a, "/"+word.Draw(t, "program"), rapid.SliceOf(word).Draw(t, "flags")...)
		for _, system := range []string{"linux", "windows"} {
			if line := c.line(system); !slices.Equal(commandIn(line, a), c) || variable.MatchString(line) {
				t.Fatalf("%s gives %q, or has a variable for Gemini CLI to expand", line, commandIn(line, a))
			}
		}
	})
}

func TestAShellRunsALineAndNeverExitsAbove1(t *testing.T) {
	for _, name := range []string{"sh", "bash"} {
		const odd = "a b'c\"d$HOME`e`;\\f’\n*"
		shell, program := need.Program(t, name), filepath.Join(t.TempDir(), odd)
		for _, c := range []struct {
			script, output string
			exit           int
		}{
			{"", "", 0},
			{`printf '%s|' "$@"; cat`, "hook|codex|" + odd + "|input", 0},
			{"exit 2", "", 1},
			{"kill -9 $$", "", 1},
		} {
			if c.script != "" {
				write(t, program, "#!/bin/sh\n"+c.script)
			}
			cmd := exec.CommandContext(t.Context(), shell, "-c", Command{program, "hook", codex, odd}.line("linux"))
			cmd.Stdin = strings.NewReader("input")
			if output, err := cmd.Output(); string(output) != c.output || cmd.ProcessState.ExitCode() != c.exit {
				t.Errorf("%s, with %q: printed %q, %v", name, c.script, output, err)
			}
		}
	}
}

func TestProgramPrefersItsNameOnThePath(t *testing.T) {
	bin, versioned := t.TempDir(), filepath.Join(t.TempDir(), "1.2.0", "setback")
	onPath := filepath.Join(bin, "setback")
	t.Setenv("PATH", bin)
	write(t, versioned, "this")
	write(t, onPath, "another")
	if got, err := Program(versioned, "setback"); got != versioned {
		t.Errorf("beside another program: %s, %v", got, err)
	}
	if os.Remove(onPath) != nil || os.Symlink(versioned, onPath) != nil {
		t.Skip("cannot make a link")
	}
	if got, err := Program(versioned, versioned); got != onPath {
		t.Errorf("behind a link: %s, %v", got, err)
	}
}

func TestProgramRefusesWhatGoRunBuilt(t *testing.T) {
	for _, path := range []string{"/tmp/go-build123/b001/exe/setback", "/cache/0a/" + strings.Repeat("0a", 32) + "-d/setback"} {
		if _, err := Program(path, path); err == nil || !strings.Contains(err.Error(), "go run") {
			t.Errorf("%s: %v", path, err)
		}
	}
}
