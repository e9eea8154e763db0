package call

import (
	"path"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/shell"
)

// Files lists what a call reads and writes, as far as is known.
func (c *Call) Files() (read, written []string) {
	switch c.Kind {
	case ReadFile:
		return c.Targets(), nil
	case EditFile:
		return nil, BlamedFiles(c)
	case SearchCode:
		if folder := c.Input().Any("path", "dir_path").Str(); folder != "" && !c.Input().Has("pattern") {
			return []string{folder}, nil
		}
	case Shell:
		for i := range c.Command.Segments {
			r, w := FilesOf(&c.Command.Segments[i])
			read, written = joined(read, r), joined(written, w)
		}
	default:
	}
	return read, written
}

// joined copies only if there are two lists to join. The result may be either of them.
func joined(a, b []string) []string {
	if len(a) == 0 {
		return b
	}
	return append(slices.Clip(a), b...)
}

// FilesOf lists what one segment of a command line reads and writes.
func FilesOf(g *shell.Segment) (read, written []string) {
	if g.Role != shell.Read && g.Name != "ls" && g.Name != "find" {
		return nil, g.Writes
	}
	// The files are usually the last operands, and then need no list of their own.
	read = g.Operands
	for len(read) > 0 && isNoFile(read[0]) {
		read = read[1:]
	}
	if slices.ContainsFunc(read, isNoFile) {
		read = slices.DeleteFunc(slices.Clone(read), isNoFile)
	}
	return read, g.Writes
}

func isNoFile(operand string) bool {
	return len(operand) < 3 || !strings.ContainsAny(operand, `/.\`)
}

// BlamedFiles narrows a patch's files to those that its error names.
func BlamedFiles(failed *Call) []string {
	if len(failed.Targets()) == 1 {
		return failed.Targets()
	}
	named := slices.DeleteFunc(slices.Clone(failed.Targets()), func(file string) bool {
		return !strings.Contains(failed.Message, path.Base(CleanPath(file)))
	})
	if len(named) == 0 {
		return failed.Targets()
	}
	return named
}

// Written lists the files that a call is known to have changed.
func (c *Call) Written() []string {
	if c.Command == nil {
		if c.Kind == EditFile && c.Class == "" {
			return c.Targets()
		}
		return nil
	}
	var written []string
	for _, g := range c.Command.Ran() {
		written = append(written, g.Writes...)
	}
	return written
}

// WritesFiles reports whether inline code looks as if it writes a file.
func WritesFiles(code string) bool {
	return strings.Contains(code, ".write") || strings.Contains(code, "writeFile")
}

// CleanPath gives a path one spelling, with slashes.
func CleanPath(file string) string {
	if isClean(file) {
		return file
	}
	return path.Clean(strings.ReplaceAll(file, `\`, "/"))
}

// isClean is a quick test that most paths pass: no element is empty or starts with a dot, and there is no backslash.
func isClean(file string) bool {
	if file == "" || file[0] == '.' || file[len(file)-1] == '/' {
		return false
	}
	return !strings.Contains(file, "/.") && !strings.Contains(file, "//") && !strings.Contains(file, `\`)
}

// SamePath reports whether two paths can name one file, though one may be relative.
func SamePath(a, b string) bool {
	a, b = CleanPath(a), CleanPath(b)
	if len(a) < len(b) {
		a, b = b, a
	}
	return a == b || (strings.HasSuffix(a, "/"+strings.TrimLeft(b, "./")) && !path.IsAbs(b))
}
