package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
)

// command adds the segment for a simple command, looking through its wrappers.
func (w *walker) command(s Segment, arguments []string, in scope) {
	arguments, name, role, rest := unwrap(&s, arguments)
	if len(arguments) == 0 {
		return
	}
	s.Words = arguments
	s.Name, s.Role = name, role
	s.Masked = in.masked
	s.Quiet = in.quiet
	s.Asked = in.asked
	s.Context, s.Dir = s.Context+w.dir, w.dir
	if inner := windowsScript(name, rest); inner != "" && in.nesting < maxNesting {
		in.nesting++
		w.script.translated = true
		w.source(inner, in)
		return
	}
	if role == interpreter {
		rest = s.interpret(rest)
		if isShell(name) && s.Script == "" && s.Inline != "" && in.nesting < maxNesting {
			in.nesting++
			w.source(s.Inline, in)
			return
		}
	}
	// A project's own bin/test is a test runner, not the shell's test.
	if program := arguments[0]; strings.Contains(program, "/") && !path.IsAbs(program) && (role == Other || name == "test") {
		s.Script, s.Role = program, Run
	}
	s.split(rest)
	s.subcommand(role)
	s.refine()
	switch {
	case name == "cd" && len(s.Operands) > 0:
		w.dir = s.Operands[0]
	case name == "set":
		setsErrexit := len(rest) > 0 && strings.HasPrefix(rest[0], "-") && strings.Contains(rest[0], "e")
		w.errexit = w.errexit || setsErrexit
		w.pipefail = w.pipefail || hasAny(rest, "pipefail")
	case strings.HasPrefix(s.Inline, "*** Begin Patch") || name == "apply_patch":
		s.Writes = append(s.Writes, PatchedFiles(s.Inline+strings.Join(rest, "\n"))...)
	}
	w.script.Segments = append(w.script.Segments, s)
}

// PatchedFiles lists the files that a patch in Codex's format touches.
func PatchedFiles(patch string) (files []string) {
	for line := range strings.Lines(patch) {
		if strings.HasPrefix(line, "*** ") {
			if _, file, found := strings.Cut(line, " File: "); found {
				files = append(files, strings.TrimSpace(file))
			}
		}
	}
	return files
}

func isShell(name string) bool {
	return name == "bash" || name == "sh" || name == "zsh" || name == "dash"
}

// unwrap returns the command proper, its table entry, and the arguments after that entry.
func unwrap(s *Segment, arguments []string) (command []string, name string, role Role, rest []string) {
	for len(arguments) > 0 {
		name, role, rest = lookUp(arguments)
		switch {
		case strings.Contains(arguments[0], "=") && !strings.Contains(arguments[0], " "):
			rest = arguments[1:]
		case name == "python" && hasAny(rest[:min(len(rest), 3)], "-m") && strings.HasPrefix(rest[0], "-"):
			rest = rest[slices.Index(rest, "-m")+1:]
		case role == wrapper, name == "env" && len(rest) > 0, name == "command" && len(rest) > 0 && !strings.HasPrefix(rest[0], "-"):
			rest = afterOptions(rest)
		default:
			return arguments, name, role, rest
		}
		s.Context += strings.Join(arguments[:len(arguments)-len(rest)], " ") + " "
		arguments = rest
	}
	return nil, "", "", nil
}

// afterOptions skips a wrapper's own options and durations.
func afterOptions(rest []string) []string {
	for len(rest) > 0 {
		switch first := rest[0]; {
		case len(rest) > 1 && hasAny(rest[:1], "-u", "-n", "-s", "-k", "-p", "-I", "--with", "--python", "--project", "--extra", "--group", "--package"):
			rest = rest[2:]
		case first == "", first[0] == '-', first[0] >= '0' && first[0] <= '9':
			rest = rest[1:]
		default:
			return rest
		}
	}
	return rest
}

func programName(word string) string {
	start := len(word)
	for start > 0 && word[start-1] != '/' && word[start-1] != '\\' {
		start--
	}
	name := strings.ToLower(word[start:])
	switch ending := path.Ext(name); ending {
	case ".exe", ".cmd", ".bat":
		name = strings.TrimSuffix(name, ending)
	}
	if strings.HasPrefix(name, "p") {
		if plain := strings.TrimRight(name, "0123456789."); plain == "python" || plain == "pip" {
			return plain
		}
	}
	return name
}

// lookUp finds the longest table entry that starts the command, passing over options before a subcommand.
func lookUp(arguments []string) (name string, role Role, rest []string) {
	name, rest = programName(arguments[0]), arguments[1:]
	e := find(programs(), name)
	if e == nil {
		return name, Other, rest
	}
	role = e.role
	hasNoSubcommands := (role.Reads() && name != "command") || role == Trivial || role == Setting
	if hasNoSubcommands {
		return name, role, rest
	}
	after := rest
	for range 2 {
		for len(after) > 1 && strings.HasPrefix(after[0], "-") && role != interpreter {
			skip := 1
			if takesValue(after[0]) || after[0] == "-C" || after[0] == "-c" || after[0] == "-F" {
				skip = 2
			}
			after = after[skip:]
		}
		if len(after) == 0 || !maySubcommand(after[0]) {
			break
		}
		e = find(e.subcommands, after[0])
		after = after[1:]
		if e == nil {
			break
		}
		if e.role != "" {
			name, role = e.name, e.role
			rest = after
		}
	}
	return name, cmp.Or(role, Other), rest
}

// find takes a quoted "git status" as it does the two words.
func find(entries map[string]*entry, name string) *entry {
	for {
		word, rest, more := strings.Cut(name, " ")
		e := entries[word]
		if e == nil || !more {
			return e
		}
		entries, name = e.subcommands, rest
	}
}

// maySubcommand spares a look-up for a path, a pattern or a message, which no table entry has.
func maySubcommand(word string) bool {
	return len(word) <= longestSubcommand && !strings.Contains(word, "/")
}

const longestSubcommand = 24

// interpret finds the script that an interpreter runs, and returns the script's arguments.
func (s *Segment) interpret(rest []string) []string {
	s.Role = Run
	for i, argument := range rest {
		switch {
		case argument == "--test":
			s.Role = Test
			return rest[i+1:]
		case i+1 < len(rest) && introducesCode(s.Name, argument):
			s.Inline = rest[i+1]
			return rest[i+2:]
		case argument == "-":
			return rest[i+1:]
		case !strings.HasPrefix(argument, "-") && (i == 0 || !hasAny(rest[i-1:i], "-W", "-X", "-r", "--import", "--require", "-o", "-ExecutionPolicy")):
			s.Script, s.Name = argument, path.Base(strings.ReplaceAll(argument, `\`, "/"))
			return rest[i+1:]
		}
	}
	return rest
}

// introducesCode reports whether the argument after an interpreter's flag is the code to run.
func introducesCode(program, flag string) bool {
	switch flag {
	case "-e":
		return !isShell(program)
	case "--eval":
		return true
	}
	// This is -c, alone or after other letters, as in -lc.
	return strings.HasPrefix(flag, "-") && len(flag) <= 4 && strings.HasSuffix(flag, "c")
}

func takesValue(flag string) bool {
	switch flag {
	case "--repo", "-R", "--jq", "--json", "--filter", "--prefix", "--cwd", "--dir", "--workspace", "--config", "--ignore", "--deselect",
		"--timeout", "-timeout", "-count", "-tags", "--tb", "--maxfail", "--reporter", "--settings", "--parallel", "--verbosity",
		"--include", "--exclude", "--glob", "-g", "--type", "-A", "-B", "-X", "-H", "--header", "-o", "--output", "--format", "--namespace",
		"-name", "-path", "-type", "-maxdepth", "--body", "--title", "--message", "-W", "--manifest-path":
		return true
	}
	return false
}

func selectsTests(flag string) bool {
	switch flag {
	case "-k", "-m", "-run", "--run", "-t", "--grep", "--testNamePattern", "--test-name-pattern", "--tests", "-Dtest", "--filter", "--test", "-only-testing":
		return true
	}
	return false
}

// split sorts the arguments into operands and test selection.
func (s *Segment) split(rest []string) {
	selective := s.Role == Test || s.Role == task || s.Role == Run || s.Role == Other
	for i := 0; i < len(rest); i++ {
		argument := rest[i]
		if !strings.HasPrefix(argument, "-") {
			switch n := len(s.Operands); {
			case argument == "":
			case n == 0, n <= i && &s.Operands[0] == &rest[i-n]:
				// Operands that stand together need no list of their own.
				s.Operands = rest[i-n : i+1 : i+1]
			default:
				s.Operands = append(s.Operands, argument)
			}
			continue
		}
		flag, value, joined := strings.Cut(argument, "=")
		hasNext := !joined && i+1 < len(rest) && !strings.HasPrefix(rest[i+1], "-")
		if hasNext {
			value = rest[i+1]
		}
		// Before a task's name, a flag is the task runner's own.
		isRunnersFlag := s.Role == task && len(s.Operands) == 0
		selects := selective && selectsTests(flag) && value != "" && !isRunnersFlag
		if selects {
			s.Selection = append(s.Selection, value)
		}
		if hasNext && (selects || s.isValueOf(flag, value)) {
			i++
		} else if flag == "--lf" || flag == "--last-failed" || flag == "--collect-only" {
			s.Selection = append(s.Selection, flag)
		}
	}
}

// isValueOf reports whether the word after a flag belongs to it. A number does, unless it may be what is searched for.
func (s *Segment) isValueOf(flag, word string) bool {
	if takesValue(flag) || flag == "-m" || flag == "-C" {
		return true
	}
	return s.Role != Search && isNumber(word)
}

func isNumber(word string) bool { return len(word) <= 3 && strings.Trim(word, "0123456789") == "" }

// subcommand moves the words that say what a program does from the operands into the name.
func (s *Segment) subcommand(listed Role) {
	take := func() string {
		if len(s.Operands) == 0 || !isPlainWord(s.Operands[0]) {
			return ""
		}
		word := s.Operands[0]
		s.Name, s.Operands = s.Name+" "+word, s.Operands[1:]
		return word
	}
	switch {
	case listed == task:
		s.Name, s.Task = s.Program(), true
		for len(s.Operands) > 1 && s.Operands[0] == "clean" {
			s.Operands = s.Operands[1:]
		}
		s.Role = taskRole(take())
	case s.Role == Run && s.Script != "":
		parts := words.Split(strings.TrimSuffix(s.Name, path.Ext(s.Name)))
		switch joined, next := strings.Join(parts, ""), take(); {
		case joined == "test" && path.Ext(s.Name) == "", joined == "runtests", next == "test":
			s.Role = Test
			s.Task = true
			s.Script = ""
		case strings.HasPrefix(next, "build"):
			s.Role = Build
		}
	case s.Role == Other, s.Name == "git", s.installsPackages():
		take()
		if slices.Contains(twoLevelPrograms, s.Program()) {
			take()
		}
	case slices.Contains(checkersWithVerb, s.Name) && s.firstOperandIs("run", "check", "lint", "ci"):
		s.Operands = s.Operands[1:]
	}
}

var (
	// twoLevelPrograms name a service and then an action, as in "gh pr create".
	twoLevelPrograms = []string{"gh", "aws", "gcloud", "az"}
	// checkersWithVerb do the same with or without a word such as "run".
	checkersWithVerb = []string{"golangci-lint", "ruff", "biome", "vitest", "pre-commit", "cargo nextest"}
)

func (s *Segment) installsPackages() bool {
	return s.Role == Write && !strings.Contains(s.Name, " ") && s.firstOperandIs("install", "update", "add")
}

func (s *Segment) firstOperandIs(wanted ...string) bool {
	return len(s.Operands) > 0 && slices.Contains(wanted, s.Operands[0])
}

func isPlainWord(word string) bool {
	return len(word) <= longestSubcommand && word[0] >= 'a' && word[0] <= 'z' &&
		strings.Trim(strings.ReplaceAll(strings.ToLower(word), "e2e", ""), "abcdefghijklmnopqrstuvwxyz-_:") == ""
}
