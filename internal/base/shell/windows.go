package shell

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
)

// dialect is how a Windows shell's command lines differ from a POSIX shell's.
type dialect struct {
	// escape takes the place of the backslash, which is part of a path.
	escape byte
	// discard is the name of /dev/null.
	discard string
	// keywords start or join blocks, and run nothing.
	keywords string
}

var (
	powerShell = &dialect{'`', "$null", " if elseif else foreach for while do until switch try catch finally "}
	cmdExe     = &dialect{'^', "nul", " else call "}
)

// ParsePowerShell is Parse for a command line in PowerShell's syntax.
func ParsePowerShell(command string) Script { return parsePOSIX(powerShell.translate(command)) }

// opensAsPowerShell looks for a start that no POSIX line has.
func opensAsPowerShell(line string) bool {
	if line != "" && strings.IndexByte("$&@[", line[0]) >= 0 {
		return powerShellOpening().MatchString(line)
	}
	return isCmdlet(line)
}

// hasCmdlet looks for one where a program would be.
func hasCmdlet(line string, asPOSIX Script) bool {
	for i := range asPOSIX.Segments {
		s := &asPOSIX.Segments[i]
		switch {
		case asPOSIX.Broken:
			return !strings.Contains(line, "<<") && slices.ContainsFunc(s.Words, isCmdlet)
		case isCmdlet(s.Words[0]), slices.ContainsFunc(s.Filters, isCmdlet):
			// One that a wrapper gave has been translated already.
			return !asPOSIX.translated
		}
	}
	return false
}

var powerShellOpening = words.Pattern(`^(\$[\w:]+\s*=|& ?['"$.]|@['"]\r?\n|\[[\w.]+\]::)`)

// isCmdlet reports whether a command starts like Get-Content.
func isCmdlet(command string) bool {
	isCapital := func(text string) bool { return text != "" && text[0] >= 'A' && text[0] <= 'Z' }
	if !isCapital(command) {
		return false
	}
	verb, noun, _ := strings.Cut(command, "-")
	return isCapital(noun) && slices.Contains(cmdletVerbs, verb)
}

var cmdletVerbs = []string{
	"Add", "ConvertFrom", "ConvertTo", "Copy", "ForEach", "Format", "Get", "Invoke", "Join", "Measure", "Move", "New", "Out", "Push",
	"Remove", "Rename", "Resolve", "Select", "Set", "Sort", "Start", "Stop", "Test", "Where", "Write",
}

// windowsScript returns, in POSIX syntax, the command line that PowerShell or cmd is given to run, or "".
func windowsScript(program string, arguments []string) string {
	d, flags := powerShell, []string{"-command", "-c"}
	switch program {
	case "powershell", "pwsh":
	case "cmd":
		d, flags = cmdExe, []string{"/c", "/k", "//c"}
	default:
		return ""
	}
	for i, argument := range arguments {
		if hasAny(flags, strings.ToLower(argument)) {
			return d.translate(strings.Join(arguments[i+1:], " "))
		}
		if strings.EqualFold(argument, "-file") {
			break
		}
	}
	return ""
}

// translation rewrites a command line so that the POSIX parser finds the same commands
// in it. Blocks and conditions are flattened, and an expression becomes an echo.
type translation struct {
	*dialect
	rest string
	out  strings.Builder
	// inCommand means that a program has been named since the last operator.
	inCommand bool
	// operator joins the previous command to the next, if there is one.
	operator string
	// called means that the next word names a program, however it is written.
	called bool
}

func (d *dialect) translate(line string) string {
	t := translation{dialect: d, rest: line}
	t.out.Grow(len(line) + len(line)/4)
	for t.skipSpace(); t.rest != ""; t.skipSpace() {
		if !t.separator() && !t.redirection() {
			t.add(t.word())
		}
	}
	return t.out.String()
}

func (t *translation) skipSpace() {
	for {
		t.rest = strings.TrimLeft(t.rest, " \t\r")
		if t.dialect == powerShell && strings.HasPrefix(t.rest, "#") {
			t.rest = strings.TrimLeftFunc(t.rest, func(r rune) bool { return r != '\n' })
		}
		if t.rest == "" || t.rest[0] != t.escape {
			return
		}
		next, continues := strings.CutPrefix(strings.TrimPrefix(t.rest[1:], "\r"), "\n")
		if !continues {
			return
		}
		t.rest = next
	}
}

func (t *translation) take(prefix string) (taken bool) {
	t.rest, taken = strings.CutPrefix(t.rest, prefix)
	return taken
}

// separator passes over what ends a command, or comes between two.
func (t *translation) separator() bool {
	operator := ";"
	switch c := t.rest[0]; {
	case t.take("&&"):
		operator = "&&"
	case t.take("||"):
		operator = "||"
	case t.take("|"):
		operator = "|"
	case c == ')' || c == '}':
		t.rest = t.rest[1:]
		// A member of the group's value, such as .Count, runs nothing.
		if strings.HasPrefix(t.rest, ".") || strings.HasPrefix(t.rest, "[") {
			t.word()
		}
	case t.take("&"):
		t.called = t.dialect == powerShell && !t.inCommand
	case t.take(";"), t.take("\n"):
	case t.inCommand || (c != '(' && c != '{'):
		return false
	default:
		t.rest = t.rest[1:]
	}
	if t.inCommand || (operator != ";" && t.operator == ";") {
		t.operator = operator
	}
	t.inCommand = false
	return true
}

func (t *translation) redirection() bool {
	if !strings.Contains(t.rest[:min(len(t.rest), len("2>"))], ">") {
		return false
	}
	for _, form := range [][2]string{{"2>&1", "2>&1"}, {"*>&1", "2>&1"}, {"1>&2", ">&2"}, {">&2", ">&2"}} {
		if t.take(form[0]) {
			t.extend(form[1])
			return true
		}
	}
	for _, form := range [][2]string{{"2>>", "2>>"}, {"2>", "2>"}, {"*>", "&>"}, {">>", ">>"}, {"1>", ">"}, {">", ">"}} {
		if t.take(form[0]) {
			t.skipSpace()
			target, _ := t.word()
			if strings.EqualFold(target, t.discard) {
				target = "/dev/null"
			}
			t.extend(form[1] + quote(target))
			return true
		}
	}
	return false
}

// extend adds to the current command, if there is one.
func (t *translation) extend(text string) {
	if t.inCommand {
		t.out.WriteByte(' ')
		t.out.WriteString(text)
	}
}

var hereStrings = []string{"@'\n", "@'\r\n", "@\"\n", "@\"\r\n"}

// word reads to the next space or operator that is outside quotes and brackets. first is its first character as written.
func (t *translation) word() (text string, first byte) {
	if t.rest == "" {
		return "", 0
	}
	first = t.rest[0]
	if opening := t.rest; first == '@' && slices.ContainsFunc(hereStrings, t.take) {
		text, t.rest, _ = strings.Cut(t.rest, "\n"+opening[1:2]+"@")
		return text, first
	}
	out := make([]byte, 0, 128)
	var inQuote byte
	depth, i := 0, 0
	for ; i < len(t.rest); i++ {
		switch c := t.rest[i]; {
		case c == t.escape && t.escapesIn(inQuote) && i+1 < len(t.rest):
			i++
		case c == inQuote && inQuote != 0:
			inQuote = 0
			continue
		case inQuote != 0:
		case c == '"' || (c == '\'' && t.dialect == powerShell):
			inQuote = c
			continue
		case depth == 0 && t.endsWord(c, t.rest[:i]):
			t.rest = t.rest[i:]
			return string(out), first
		case c == '(' || c == '{':
			depth++
		case c == ')' || c == '}':
			depth--
		}
		out = append(out, t.rest[i])
	}
	t.rest = ""
	return string(out), first
}

func (d *dialect) escapesIn(mark byte) bool { return mark == 0 || (mark == '"' && d == powerShell) }

func (t *translation) endsWord(c byte, sofar string) bool {
	switch c {
	case '(', '{':
		return !t.inCommand && t.isKeyword(sofar)
	case ' ', '\t', '\r', '\n', ';', '|', '&', '>', ')', '}':
		return true
	}
	return false
}

func (d *dialect) isKeyword(word string) bool {
	const longest = len("finally")
	return len(word) <= longest && strings.Contains(d.keywords, " "+strings.ToLower(word)+" ")
}

func (t *translation) add(word string, first byte) {
	switch {
	case t.inCommand:
		t.extend(quote(word))
	case t.isKeyword(word):
	case t.called || t.dialect == cmdExe || strings.IndexByte(`$@['"-`, first) < 0:
		t.begin(quote(windowsProgram(word)))
	case strings.HasPrefix(strings.ToLower(word), "$env:"):
		t.begin("export " + quote(word[len("$env:"):]))
	case first == '$' && t.assigns(word):
		// What is assigned is a command like any other.
	default:
		t.begin("echo " + quote(word))
	}
}

// assigns passes over the sign after a variable's name.
func (t *translation) assigns(word string) bool {
	t.skipSpace()
	return strings.HasSuffix(word, "=") || t.take("=")
}

func (t *translation) begin(command string) {
	if t.out.Len() > 0 {
		t.out.WriteString(" " + t.operator + " ")
	}
	t.out.WriteString(command)
	t.inCommand, t.called = true, false
}

// windowsProgram gives a program the name that it has elsewhere.
func windowsProgram(word string) string {
	switch strings.ToLower(word) {
	case "set-location", "push-location", "chdir":
		return "cd"
	case "%":
		return "foreach-object"
	case "?":
		return "where-object"
	case "select":
		return "select-object"
	}
	return strings.ReplaceAll(word, `\`, "/")
}
