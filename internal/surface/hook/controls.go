package hook

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/judge/call"
)

// Controls says where the things are that only the person may use. Knowing them by name stops a helpful agent, and no determined one.
type Controls struct {
	// Ledger is an absolute path or a URL, and Home the user's folder.
	Ledger, Home string
}

func (c Controls) areNamedIn(described *call.Call, folder string) bool {
	if described.Command == nil {
		isFileTool := described.Kind == call.ReadFile || described.Kind == call.EditFile
		return isFileTool && slices.ContainsFunc(described.Targets(), func(file string) bool { return c.isLedger(file, folder) })
	}
	commands := described.Command.Commands()
	// To search for the words, or to quote them in a commit, is not to run them.
	onlyQuotes := !slices.ContainsFunc(commands, func(g shell.Segment) bool {
		return g.Role != shell.Search && g.Name != "cd" && g.Name != "git add" && g.Name != "git commit"
	})
	line := described.Command.Line
	if !onlyQuotes && (runsControls(line) || c.isLedgerIn(line)) {
		return true
	}
	return slices.ContainsFunc(commands, func(g shell.Segment) bool {
		within := c.resolve(g.Dir, folder)
		isLedger := func(word string) bool { return c.isLedger(word, within) }
		// The words have the line's own variables filled in.
		runs := !onlyQuotes && runsControls(strings.Join(g.Words, " "))
		return runs || slices.ContainsFunc(g.Words, isLedger) || slices.ContainsFunc(g.Writes, isLedger)
	})
}

// punctuation takes out quotes and brackets, and makes a word of whatever ends a command.
var punctuation = strings.NewReplacer("\\\n", " ", `\"`, "", `"`, "", "'", "", "`", " ", ",", " ", "(", " ", ")", " ", "[", " ", "]", " ",
	"\n", " ; ", ";", " ; ", "|", " ; ", "&", " ; ")

// runsControls finds setback with one of its subcommands for the person, anywhere in a text, whatever quotes and flags are between.
func runsControls(text string) bool {
	if !strings.Contains(strings.ToLower(text), "setback") {
		return false
	}
	list := strings.Fields(punctuation.Replace(text))
	for i, word := range list {
		program, _, _ := strings.Cut(path.Base(strings.ReplaceAll(word, `\`, "/")), "@")
		if !strings.EqualFold(strings.TrimSuffix(program, ".exe"), "setback") {
			continue
		}
		rest := list[i+1:]
		for len(rest) > 1 && strings.HasPrefix(rest[0], "-") {
			if rest[0] == "--ledger" {
				rest = rest[1:]
			}
			rest = rest[1:]
		}
		if len(rest) > 0 && slices.Contains([]string{"inbox", "ledger", "hook"}, rest[0]) && !slices.Contains(rest[1:min(len(rest), 2)], "status") {
			return true
		}
	}
	return false
}

func (c Controls) isLedgerIn(text string) bool {
	return c.Ledger != "" && (strings.Contains(text, c.Ledger) || strings.Contains(text, "setback/ledger.db") || strings.Contains(text, "$SETBACK_LEDGER"))
}

// isLedger is also true of the files beside it, of a pattern for it, and of its folder if that is Setback's own.
func (c Controls) isLedger(word, folder string) bool {
	file, own := c.resolve(word, folder), filepath.Dir(c.Ledger)
	matches, _ := filepath.Match(file, c.Ledger)
	namesIt := matches && strings.Contains(filepath.Base(own)+"/"+filepath.Base(file), "setback/")
	isOwnFolder := file == own && filepath.Base(own) == "setback" && word != "."
	return file == c.Ledger || strings.HasPrefix(file, c.Ledger+"-") || namesIt || isOwnFolder
}

func (c Controls) resolve(word, folder string) string {
	for _, home := range []string{"~/", "$HOME/", "${HOME}/"} {
		if rest, found := strings.CutPrefix(word, home); found {
			return filepath.Join(c.Home, rest)
		}
	}
	if filepath.IsAbs(word) {
		return filepath.Clean(word)
	}
	return filepath.Join(folder, word)
}
