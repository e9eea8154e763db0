package install

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
)

// Command is the hook's program and its arguments: "hook", the agent's name, and any flags.
type Command []string

func (c Command) isFor(a Agent) bool { return len(c) >= 3 && c[1] == "hook" && c[2] == a.Name }

func (c Command) canRun() bool {
	_, err := exec.LookPath(c[0])
	return err == nil
}

// line is the command for an agent's shell. It does nothing if the program has gone, and never exits above 1:
// agents take a higher code, such as a shell's 127 or a crash's 2, as a refusal of the call.
func (c Command) line(system string) string {
	if system == "windows" {
		quoted := make([]string, len(c))
		for i, word := range c {
			quoted[i] = quoteForPowerShell(word)
		}
		return fmt.Sprintf("if (!(Test-Path -LiteralPath %s)) { exit 0 }; & %s; exit [int](!$?)", quoted[0], strings.Join(quoted, " "))
	}
	// Gemini CLI expands $NAME in its settings, even between quotes.
	return strings.ReplaceAll(fmt.Sprintf("test -x %s || exit 0; %s || exit 1", shell.Join(c[:1]), shell.Join(c)), "$", "$''")
}

var (
	// PowerShell takes curly quotes for straight ones.
	powerShellQuote = words.Pattern("['‘’‚‛]")
	powerShellPair  = words.Pattern("['‘’‚‛](['‘’‚‛])")
	powerShellPiece = words.Pattern(`'((?:[^']|'')*)'(\+?)`)
	posixWord       = words.Pattern(`(?:'[^']*'|"[^"]*"|\\.|[^ \t\n'"\\])+`)
	posixQuoted     = words.Pattern(`'([^']*)'|"([^"]*)"|\\(.)`)
)

func quoteForPowerShell(word string) string {
	quoted := "'" + powerShellQuote().ReplaceAllString(word, "$0$0") + "'"
	if strings.Contains(word, "$") {
		return "(" + strings.ReplaceAll(quoted, "$", "$'+'") + ")"
	}
	return quoted
}

func powerShellWords(line string) (list []string) {
	word := ""
	for _, piece := range powerShellPiece().FindAllStringSubmatch(line, -1) {
		word += powerShellPair().ReplaceAllString(piece[1], "$1")
		if piece[2] != "+" {
			list, word = append(list, word), ""
		}
	}
	return list
}

func posixWords(line string) []string {
	list := posixWord().FindAllString(line, -1)
	for i, word := range list {
		list[i] = posixQuoted().ReplaceAllString(word, "$1$2$3")
	}
	return list
}

// commandIn returns the command in one of our lines, whatever the program is called, or in a plain
// "setback hook AGENT" that a person wrote. Any other line is someone else's, and gives nil.
func commandIn(line string, a Agent) Command {
	const before, after = 6, 3 // The words of "test -x PROGRAM || exit 0;" and "|| exit 1".
	if list := powerShellWords(line); len(list) > 0 {
		if c := Command(list[1:]); c.isFor(a) && c.line("windows") == line {
			return c
		}
	}
	list := posixWords(line)
	if len(list) > before+after {
		if c := Command(list[before : len(list)-after]); c.isFor(a) && c.line("linux") == line {
			return c
		}
	}
	if c := Command(list); c.isFor(a) && isSetback(c[0]) && !strings.ContainsAny(line, "|&;<>\n") {
		return c
	}
	return nil
}

func isSetback(program string) bool {
	return slices.Contains([]string{"setback", "setback.exe"}, program[strings.LastIndexAny(program, `/\`)+1:])
}

// builtByGoRun matches the go command's temporary folder, and an entry in its cache.
var builtByGoRun = words.Pattern(`/go-build\d+/b\d+/|/[0-9a-f]{64}-d/`)

// Program returns a lasting path to the running program, which is at executable and was called by a name.
// A link on the PATH outlives an upgrade, and the file that it leads to may not.
func Program(executable, called string) (string, error) {
	if builtByGoRun().MatchString(filepath.ToSlash(executable)) {
		return "", errors.New("this is a temporary program from go run; install it with go install, and run that")
	}
	if _, err := os.Stat(executable); err != nil {
		return "", err
	}
	for _, name := range []string{"setback", called} {
		if path, err := exec.LookPath(name); err == nil && sameFile(path, executable) {
			return filepath.Abs(path)
		}
	}
	return executable, nil
}
