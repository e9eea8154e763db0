package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/setback-dev/setback/internal/base/textio"
)

// Change is what is to become of one file. A file that is not there, or is to go, has nil for its content.
type Change struct {
	Path          string
	Before, After []byte
	// Steps is what is then left to the person.
	Steps []string

	isPlugin bool
}

// IsNone reports whether the file stays as it is.
func (c Change) IsNone() bool {
	return bytes.Equal(c.Before, c.After) && (c.Before == nil) == (c.After == nil)
}

// Diff returns the lines that go and come. It has no others, because settings hold keys, and of a plugin only its command.
func (c Change) Diff() (lines []string) {
	const header = 3
	all := strings.Split(string(diff.Diff("", c.Before, "", c.After)), "\n")
	for _, line := range all[min(header, len(all)):] {
		changed := strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-")
		if changed && (!c.isPlugin || strings.HasPrefix("\n"+line[1:], commandLine)) {
			lines = append(lines, line)
		}
	}
	return lines
}

// read returns nil for a file that is not there.
func read(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if target, err := os.Readlink(path); err == nil {
			return nil, fmt.Errorf("it is a link to %s, which is not there", target)
		}
		return nil, nil
	}
	if err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a file")
	}
	text, err := os.ReadFile(path) //nolint:gosec // Reading the user's settings is the point.
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathError.Err
	}
	return text, textio.Check(text, 1)
}

// plan reads an agent's file, and gives it to edit.
func (m Machine) plan(a Agent, scope Scope, edit func([]byte) ([]byte, error)) (c Change, err error) {
	if scope == Project && m.isHome(a) {
		return c, fmt.Errorf("the settings in %s are the user's, not a project's", m.Project)
	}
	c = Change{Path: m.file(a, scope), isPlugin: a.Name == openCode}
	c.Before, err = read(c.Path)
	if err == nil && c.isPlugin && c.Before != nil {
		_, err = commandInPlugin(c.Before, a)
	}
	if err == nil {
		c.After, err = edit(c.Before)
	}
	if err != nil {
		return Change{}, fmt.Errorf("cannot change %s: %w", c.Path, err)
	}
	return c, nil
}

// Install returns the change after which an agent runs a program's hook command, with some flags.
func (m Machine) Install(a Agent, scope Scope, program string, flags []string) (Change, error) {
	command := slices.Concat(Command{program, "hook", a.Name}, flags)
	if all := strings.Join(command, " "); !utf8.ValidString(all) {
		return Change{}, fmt.Errorf("settings cannot hold a path that is not UTF-8: %q", all)
	}
	c, err := m.plan(a, scope, func(before []byte) ([]byte, error) {
		if a.Name == openCode {
			return pluginFor(command), nil
		}
		return withHook(before, a, command, m.OS)
	})
	if err != nil {
		return c, err
	}
	s := m.status(a, scope, c.After)
	if other := m.statusOf(a, scope.other()); a.runsTwice(s, other) && !m.isHome(a) {
		return Change{}, fmt.Errorf("the hook is already in %s, and a second one would count each call twice; uninstall that one first", other.File)
	}
	c.Steps = s.Problems
	if c.IsNone() {
		return c, nil
	}
	if scope == Project && a.projectStep != "" {
		c.Steps = append(c.Steps, a.projectStep)
	}
	if scope == Project {
		c.Steps = append(c.Steps, "Keep this out of version control: it names paths on this machine, and does nothing where the program is not there.")
	}
	c.Steps = append(c.Steps, a.restart())
	return c, nil
}

func (a Agent) restart() string { return "Restart " + a.program + " if it is running." }

// Uninstall returns the change that takes the hook out.
func (m Machine) Uninstall(a Agent, scope Scope) (Change, error) {
	c, err := m.plan(a, scope, func(before []byte) ([]byte, error) {
		if a.Name == openCode {
			return nil, nil
		}
		return withoutHook(before, a)
	})
	if err != nil || c.IsNone() {
		return c, err
	}
	if _, notLink := os.Readlink(c.Path); notLink == nil && c.After == nil && !c.isPlugin {
		// The link is the person's, and must not be left leading nowhere.
		c.After = []byte("{}\n")
	}
	if a.Name == codex && movesOthers(c.Before, a) {
		c.Steps = append(c.Steps, "Start codex and accept your other hooks again: it trusts a hook by its place in the file.")
	}
	c.Steps = append(c.Steps, a.restart())
	return c, nil
}
