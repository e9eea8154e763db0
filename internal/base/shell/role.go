package shell

import (
	_ "embed"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/base/words"
)

// Programs is the table of what programs do.
//
//go:embed programs.txt
var Programs string

// Role is what a segment is for. programs.txt explains each.
type Role string

// The roles. Run is a script, and Other a program that is not in the table.
const (
	Trivial Role = "trivial"
	Setting Role = "setting"
	Search  Role = "search"
	Probe   Role = "probe"
	Lookup  Role = "lookup"
	Read    Role = "read"
	Test    Role = "test"
	Lint    Role = "lint"
	Build   Role = "build"
	Edit    Role = "edit"
	Revert  Role = "revert"
	Write   Role = "write"
	Send    Role = "send"
	Run     Role = "run"
	Other   Role = "other"

	task        Role = "task"
	wrapper     Role = "wrapper"
	interpreter Role = "interpreter"
)

// Reads reports whether the role only looks.
func (r Role) Reads() bool { return r == Search || r == Probe || r == Lookup || r == Read }

// Checks reports whether the role passes or fails the code.
func (r Role) Checks() bool { return r == Test || r == Lint || r == Build }

// entry is a command in the table, or only the start of some: then it has no role.
type entry struct {
	name        string
	role        Role
	subcommands map[string]*entry
}

var programs = sync.OnceValue(func() map[string]*entry {
	root := &entry{subcommands: make(map[string]*entry, 512)}
	words.Sections(Programs, func(_ int, label, name string) {
		e := root
		for word := range strings.SplitSeq(name, " ") {
			if e.subcommands == nil {
				e.subcommands = map[string]*entry{}
			}
			if e.subcommands[word] == nil {
				e.subcommands[word] = &entry{}
			}
			e = e.subcommands[word]
		}
		e.name, e.role = name, Role(label)
	})
	return root.subcommands
})

// RunsTasks reports whether a program runs the tasks that a project defines, as make and npm do.
func RunsTasks(program string) bool {
	e := programs()[program]
	return e != nil && e.role == task
}

// Changes reports whether the segment may alter what a later command sees.
func (s *Segment) Changes() bool {
	onlyLooks := s.Role == Trivial || s.Role == Test || s.Role == Lint || s.Role.Reads()
	return len(s.Writes) > 0 || !onlyLooks
}

// filters reports whether the segment, placed after a pipe, only reshapes its input.
func (s *Segment) filters() bool {
	return s.Name == "tee" || (len(s.Writes) == 0 && s.Role.Reads() && s.Name != "curl")
}

// IsTestFile reports whether a path names a test, a reproduction or a scratch script.
func IsTestFile(file string) bool {
	file = strings.ReplaceAll(file, `\`, "/")
	var space [8]string
	for _, word := range words.AppendSplit(space[:0], path.Base(file)) {
		switch word {
		case "test", "tests", "spec", "repro", "reproduce", "reproduction", "reproducer", "conftest", "mre":
			return true
		}
	}
	folder := "/" + path.Dir(file) + "/"
	return strings.Contains(folder, "/tests/") || strings.Contains(folder, "/test/") || strings.Contains(folder, "/__tests__/")
}

func hasAny(list []string, wanted ...string) bool {
	return slices.ContainsFunc(list, func(word string) bool { return slices.Contains(wanted, word) })
}

// taskRole reads a task's purpose from its name.
func taskRole(name string) Role {
	switch parts := words.Split(name); {
	case hasAny(parts, "test", "tests", "t", "spec", "e2e", "ci", "verify", "coverage"):
		return Test
	case hasAny(parts, "lint", "check", "typecheck", "vet", "tsc", "validate", "clippy"):
		return Lint
	case hasAny(parts, "fmt", "format"):
		return Edit
	case len(parts) == 0 || hasAny(parts, "build", "compile", "all", "package", "assemble", "bundle"):
		return Build
	}
	return Other
}

// refine corrects the role where flags decide it.
func (s *Segment) refine() {
	flags := s.Words[1:]
	switch program := s.Program(); {
	case len(flags) > 0 && len(flags) <= 3 && hasAny(flags[len(flags)-1:], "--version", "--help"),
		len(flags) == 1 && hasAny(flags, "-V", "version", "-version"):
		s.Role = Probe
	case (program == "sed" || program == "perl") && slices.ContainsFunc(flags, isInPlace):
		s.Role, s.Writes = Edit, append(s.Writes, s.Operands[min(1, len(s.Operands)):]...)
	case s.Role == Send && hasAny(flags, "--dry-run"):
		s.Role = Read
	case program == "http" && s.firstOperandIs("POST"), program == "wget" && valueOf(flags, "--post-data", "--post-file") != "":
		s.Role = Send
	case program == "curl" || s.Name == "gh api":
		s.refineRequest(flags)
	case program == "find" && findEdits(flags), program == "awk" && hasAny(flags, "inplace"):
		s.Role = Edit
	case program == "git":
		s.refineGit(flags)
	case program == "pacman" && !strings.HasPrefix(strings.Join(flags, " "), "-Q"):
		s.Role = Write
	case s.Role == Edit && hasAny(flags, "--check", "--dry-run"), program == "gofmt" && !hasAny(flags, "-w"):
		s.Role = Lint
	case s.Role == Lint && hasAny(flags, "--fix", "--write"):
		s.Writes = append(s.Writes, ".")
	case program == "tee" || program == "touch":
		s.Writes = append(s.Writes, s.Operands...)
	case (program == "cp" || program == "mv") && len(s.Operands) > 0:
		s.Writes = append(s.Writes, s.Operands[len(s.Operands)-1])
	case len(s.Writes) > 0 && (s.Role == Trivial || (program == "cat" && s.Inline != "")):
		s.Role = Edit
	}
}

func findEdits(flags []string) bool {
	if hasAny(flags, "-delete") {
		return true
	}
	return hasAny(flags, "-exec", "-execdir") && hasAny(flags, "-i", "rm", "mv", "cp", "chmod", "-w")
}

// refineRequest goes by the HTTP method that curl or gh api uses.
func (s *Segment) refineRequest(flags []string) {
	method := strings.ToUpper(valueOf(flags, "-X", "--request", "--method"))
	hasBody := valueOf(flags, "-d", "--data", "--data-raw", "--data-binary", "--data-urlencode", "--json", "-F", "--form") != "" || (s.Program() == "gh" && hasAny(flags, "-f"))
	switch {
	case hasAny(s.Operands, "graphql") && !strings.Contains(strings.Join(flags, " "), "mutation"):
	case method == "POST", method == "" && hasBody && !hasAny(flags, "-G"):
		s.Role = Send
	case method == "PUT" || method == "PATCH" || method == "DELETE":
		s.Role = Write
	}
	if file := valueOf(flags, "-o", "--output"); file != "" && !strings.HasPrefix(file, "/dev/") {
		s.Writes = append(s.Writes, file)
	}
}

func (s *Segment) refineGit(flags []string) {
	switch s.Name {
	case "git checkout":
		namesFiles := hasAny(flags, "--", ".") || (len(s.Operands) > 0 && isFile(s.Operands[len(s.Operands)-1]))
		if namesFiles && !hasAny(flags, "-b", "-B", "--ours", "--theirs") {
			s.Role = Revert
		}
	case "git restore":
		if hasAny(flags, "--staged", "--ours", "--theirs") {
			s.Role = Write
		}
	case "git apply":
		if hasAny(flags, "-R", "--reverse") {
			s.Role = Revert
		}
	case "git diff":
		if hasAny(flags, "--exit-code", "--quiet", "--no-index") {
			s.Role = Probe
		}
	case "git rev-parse":
		if hasAny(flags, "--verify", "--is-inside-work-tree", "@{u}") {
			s.Role = Probe
		}
	case "git config":
		if len(s.Operands) > 1 {
			s.Role = Write
		}
	case "git branch", "git tag", "git remote":
		if len(s.Operands) == 0 || hasAny(flags, "--list", "-l", "--contains") {
			s.Role = Read
		}
	}
}

func isFile(operand string) bool {
	ending := path.Ext(operand)
	return len(ending) > 1 && len(ending) <= 5 && !words.HasDigit(ending)
}

func isInPlace(flag string) bool {
	switch flag {
	case "-pi", "-Ei", "-0pi":
		return true
	}
	return strings.HasPrefix(flag, "-i") || strings.HasPrefix(flag, "--in-place")
}

func valueOf(arguments []string, flags ...string) string {
	for i, argument := range arguments {
		for _, flag := range flags {
			if argument == flag && i+1 < len(arguments) {
				return arguments[i+1]
			}
			if value, found := strings.CutPrefix(argument, flag); found && value != "" && (len(flag) == 2 || value[0] == '=') {
				return strings.TrimPrefix(value, "=")
			}
		}
	}
	return ""
}
