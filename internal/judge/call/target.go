package call

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
)

// Targets returns the files, the URL or the record that a call is about.
func (c *Call) Targets() []string {
	in := c.lazy()
	if !in.targetsKnown {
		in.targetsKnown = true
		in.targetKey, in.targets = c.findTargets()
	}
	return in.targets
}

// Target returns the targets as one key, or "".
func (c *Call) Target() string { return strings.Join(c.Targets(), "\n") }

// TargetArgument names the argument that holds a record's id, or is "".
func (c *Call) TargetArgument() string {
	c.Targets()
	return c.input.targetKey
}

// HasOtherTarget reports whether two calls are plainly about different things.
func (c *Call) HasOtherTarget(other *Call) bool {
	return c.Target() != "" && other.Target() != "" && c.Target() != other.Target()
}

func (c *Call) findTargets() (argument string, targets []string) {
	switch {
	case c.Call.Target != "":
		return "", strings.Split(c.Call.Target, "\n")
	case c.Command != nil:
		return "", nil
	case c.Tool.Identity != nil:
		argument = c.Tool.Identity.Arguments[0]
		return argument, []string{c.Arguments().Get(argument).Text()}
	case c.Kind == EditFile && strings.Contains(c.Call.Arguments, "*** Begin Patch"):
		return "", shell.PatchedFiles(c.Input().Any("input", "patch", "patchText", "command").Or(c.Input()).Str())
	}
	if place := c.place(); place != "" && c.Kind != SearchCode {
		return "", []string{place}
	}
	best := notAnID
	for name, field := range c.Input().Fields() {
		if field.Kind() != jsontree.String && field.Kind() != jsontree.Number {
			continue
		}
		// Between equals the alphabet decides, since a model orders arguments as it likes.
		if rank := c.rankAsTarget(name); rank > best || (rank == best && name < argument) {
			best = rank
			argument, targets = name, []string{field.Text()}
		}
	}
	return argument, targets
}

// place returns the file or the URL among the arguments, or "".
func (c *Call) place() string {
	if place := jsontree.Leading(c.Call.Arguments, "file_path"); place != "" {
		return place
	}
	return c.Input().Any("file_path", "filePath", "path", "absolute_path", "notebook_path", "target_file", "filename", "file", "url", "uri").Str()
}

// idRank says how surely an argument names the thing that a call is about.
type idRank int

const (
	notAnID idRank = iota
	// someID is any id, or an addressee.
	someID
	// bareID is an argument named just "id".
	bareID
	// partlyNamed shares a word with the tool's name, and whollyNamed has no other words.
	partlyNamed
	whollyNamed
)

var (
	idEndings  = []string{"id", "number", "key", "code", "name"}
	addressees = []string{"to", "recipient", "channel", "customer", "account"}
)

func (c *Call) rankAsTarget(argument string) idRank {
	var space [8]string
	parts := words.AppendSplit(space[:0], argument)
	// What a thing is to be changed to does not name the thing.
	if len(parts) == 0 || parts[0] == "new" {
		return notAnID
	}
	ending := parts[len(parts)-1]
	switch {
	case slices.Contains(addressees, argument):
		return someID
	case !slices.Contains(idEndings, ending) || c.ignores(argument):
		return notAnID
	case argument == "id":
		return bareID
	}
	switch named := words.SetOf(parts[:len(parts)-1]).Within(c.Phrase().Nouns); {
	case named == 1:
		return whollyNamed
	case named > 0:
		return partlyNamed
	case ending == "id":
		return someID
	}
	return notAnID
}
