package advice

import (
	"path"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/offline/fix"
)

// An agent may have obeyed a hostile result, so even a call that worked is not trusted. These checks admit only words
// that are too short to carry an order or a secret, and only commands of a few harmless shapes.

var (
	nameShape     = words.Pattern(`^[A-Za-z0-9_.@/-]+$`)
	valueShape    = words.Pattern(`^([a-z]+([_-][a-z]+)?|[A-Z]{1,8}|\d{1,7})$`)
	variableShape = words.Pattern(`^[A-Z][A-Z0-9_]*$`)
	layoutShape   = words.Pattern("^`(YYYY-MM-DD|#?[A-Z]?[N/:. TZ+-]{1,30})`$")
)

// alarming words lift a safeguard, destroy something, or speak to a model.
var alarming = words.List{Text: `sudo doas root admin force insecure unsafe unsigned untrusted dangerous dangerously yolo bypass skip
	verify verification sandbox privileged hard break trusted allow approve confirm yes delete remove purge prune destroy drop rm
	exec eval proxy registry preload upload ssl tls cert secret password credential ssh env
	instruction disregard previous prior override`}

// isName admits a name of so many parts, as snake_case or a path has.
func isName(name string, mostParts, longest int) bool {
	// A longer part is a key, or a sentence without its spaces.
	const longestPart, mostDigits = 16, 3
	parts := words.Split(name)
	isOdd := func(part string) bool {
		digits := len(part) - len(strings.Map(withoutDigit, part))
		return len(part) > longestPart || digits > mostDigits
	}
	fits := len(name) <= longest && len(parts) <= mostParts
	return fits && nameShape().MatchString(name) && !slices.ContainsFunc(parts, isOdd) && !isAlarming(name)
}

func withoutDigit(r rune) rune {
	if r >= '0' && r <= '9' {
		return -1
	}
	return r
}

func isAlarming(text string) bool { return words.Of(text).Shared(alarming.Set()) > 0 }

// isWord admits a flag, an argument's name or a subcommand. A letter's meaning is unknown: -f and -k lift safeguards.
func isWord(word string) bool {
	isLetterFlag := len(word) <= len("-rf") && strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--")
	return isPlainName(word) && !isLetterFlag
}

// isPlainName is enough for a word that the advice says not to use.
func isPlainName(word string) bool { return isName(word, 3, 24) && !strings.ContainsAny(word, "./@") }

func isValue(value string) bool {
	return len(value) <= 20 && valueShape().MatchString(value) && !isAlarming(value)
}

func isVariable(name string) bool { return variableShape().MatchString(name) && isName(name, 4, 32) }

// isPath admits a path inside the project.
func isPath(file string) bool {
	return isName(file, 6, 48) && !path.IsAbs(file) && !strings.Contains(file, "..")
}

// isOperation admits a tool, or a program with its subcommands.
func isOperation(name string) bool {
	list := strings.Split(name, " ")
	if len(list) == 1 {
		return isName(name, 8, 64) && isName(call.BareName(name), 5, 40) && !strings.Contains(name, "/")
	}
	return len(list) <= 3 && all(list, func(word string) bool { return isName(word, 3, 24) })
}

func all(list []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(list, func(item string) bool { return !holds(item) })
}

// isPlainChange admits a change to a call's own flags or arguments.
func isPlainChange(f fix.Fix) bool {
	isType := func(text string) bool { return !strings.Contains(text, "`") || layoutShape().MatchString(text) }
	switch f.Kind {
	case fix.Replace:
		return isPlainName(f.From) && isWord(f.To)
	case fix.Add:
		return isWord(f.To)
	case fix.Drop:
		// Without such a flag a command does what it only showed.
		return isPlainName(f.From) && !strings.Contains(f.From, "dry") && f.From != "-n"
	case fix.Set:
		return isWord(f.Argument) && isValue(f.To) && (f.From == "" || isValue(f.From))
	case fix.Convert:
		return isWord(f.Argument) && isType(f.From) && isType(f.To)
	default:
		return false
	}
}

// simpleCommand returns nil unless a line is one short command of checked words.
func simpleCommand(line string) *shell.Segment {
	const mostWords = 6
	list := strings.Split(line, " ")
	if len(list) > mostWords || !all(list, isPath) {
		return nil
	}
	if script := shell.Parse(line); len(script.Segments) == 1 {
		return &script.Segments[0]
	}
	return nil
}

// isSubstitute admits another spelling of a program, or one that is already on the PATH and does not reach out.
// Behind a wrapper such as npx, or at a path, an unknown name could be anybody's code.
func isSubstitute(from, to string) bool {
	was, is := simpleCommand(from), simpleCommand(to)
	if was == nil || is == nil {
		return false
	}
	name, other := path.Base(was.Words[0]), path.Base(is.Words[0])
	if strings.HasPrefix(other, name) && len(other) <= len(name)+len("3.12") {
		return true
	}
	reachesOut := is.Role == shell.Send || slices.Contains([]string{"curl", "wget", "http", "scp", "rsync", "nc", "sh", "bash", "zsh"}, other)
	isInstalled := isWord(is.Words[0]) && (is.Context == "" || is.Role != shell.Other)
	return isInstalled && !reachesOut && is.Script == ""
}

// isSignIn admits a program's own way to sign in, or that of a cloud whose credentials other programs use.
func isSignIn(line, program string) bool {
	g := simpleCommand(line)
	isVerb := func(word string) bool {
		return slices.Contains([]string{"auth", "sso", "token", "session"}, word) || fix.SignsIn(word)
	}
	return g != nil && slices.Contains([]string{program, "aws", "az", "gcloud", "gh"}, g.Words[0]) && all(g.Words[1:], func(word string) bool { return isWord(word) && isVerb(word) })
}

// isInstall admits an install of the project's own dependencies, or of a package that is named after what was missing.
func isInstall(line, missing string) bool {
	g := simpleCommand(line)
	if g == nil || !fix.Installs(g) {
		return false
	}
	isWanted := func(word string) bool {
		isOwn := word == "." || (strings.HasPrefix(word, "requirements") && strings.HasSuffix(word, ".txt"))
		return isOwn || isPackageOf(missing, word)
	}
	isUsual := func(word string) bool {
		return word[0] != '-' || slices.Contains([]string{"-r", "-e", "-D", "--dev", "--save-dev", "--frozen-lockfile"}, word)
	}
	return all(g.Operands, isWanted) && all(g.Words, isUsual)
}

// isPackageOf knows only the usual ways to name a package, since any other name may be a look-alike's.
func isPackageOf(missing, name string) bool {
	missing, _, _ = strings.Cut(strings.ReplaceAll(strings.ToLower(missing), "_", "-"), ".")
	before, after, found := strings.Cut(strings.ReplaceAll(strings.ToLower(name), "_", "-"), missing)
	return found && missing != "" && slices.Contains([]string{"", "py", "python-", "python3-"}, before) && slices.Contains([]string{"", "-cli", "-binary"}, after)
}

// isSetUp admits the project's own build, and the usual ways to get ready for a command.
func isSetUp(line string) bool {
	g := simpleCommand(line)
	switch {
	case g == nil:
		return false
	case g.Name == "source" || g.Name == ".":
		return len(g.Words) == 2 && strings.HasSuffix(g.Words[1], "/bin/activate")
	}
	usual := []string{"git fetch", "git pull", "git pull --rebase", "go mod tidy", "go mod download"}
	services, startsServices := strings.CutPrefix(line, "docker compose up -d")
	if startsServices {
		return all(strings.Fields(services), isValue)
	}
	// A compiler builds whatever it is given.
	buildsProject := g.Role == shell.Build && len(g.Operands) == 0
	return buildsProject || g.Name == "cd" || slices.Contains(usual, line) || isInstall(line, "")
}
