package fix

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/offline/cause"
)

// step is a command or a call that was made between two attempts, and may have changed something.
type step struct {
	fixes []Fix
	// answersCause means that it installs what was missing, or signs in where a login was wanted.
	answersCause bool
}

type preparation struct {
	steps []step
	// other means that something else may have helped, which cannot be put as a step: an edit, or a person.
	other bool
}

// Attempts that are further apart than this have too much between them.
const mostEventsBetween = 200

func (a *Attempt) preparation() (p preparation) {
	p.other = a.Assisted || len(a.Between) > mostEventsBetween
	for _, c := range a.Between[:min(len(a.Between), mostEventsBetween)] {
		switch {
		case c == nil || c.Kind == call.Model || !c.Succeeded():
		case c.Command != nil:
			a.addCommands(&p, c.Command.Segments)
		case c.Kind == call.EditFile || c.Kind == call.Handoff:
			p.other = true
		case c.Kind == call.General && c.Name() != a.Failed.Name() && (!c.Reads() || a.isSignIn(c.Name())):
			p.add(step{[]Fix{{Kind: CallFirst, To: c.Name()}}, a.isSignIn(c.Name())})
		}
	}
	if a.Failed.Segment() != nil && a.Next.Segment() != nil {
		segments, counterpart := a.Next.Command.Segments, a.counterpart()
		for i := range segments {
			if &segments[i] == counterpart {
				a.addCommands(&p, segments[:i])
			}
		}
	}
	return p
}

func (p *preparation) add(s step) {
	if !slices.ContainsFunc(p.steps, func(other step) bool { return other.fixes[0] == s.fixes[0] }) {
		p.steps = append(p.steps, s)
	}
}

func (a *Attempt) addCommands(p *preparation, segments []shell.Segment) {
	for i := range segments {
		switch g := &segments[i]; {
		case a.wasAlreadyRun(g) || (!g.Changes() && !a.isSignIn(g.Name)):
		// The parser keeps neither the text of inline code nor what is exported.
		case g.Role == shell.Edit || len(g.Writes) > 0 || g.Inline != "" || g.Name == "export":
			p.other = true
		default:
			p.add(a.stepOf(g))
		}
	}
}

// wasAlreadyRun reports whether the failed command line had the same part, such as its cd.
func (a *Attempt) wasAlreadyRun(g *shell.Segment) bool {
	return a.Failed.Command != nil && slices.ContainsFunc(a.Failed.Command.Segments, func(old shell.Segment) bool { return slices.Equal(old.Words, g.Words) })
}

func (a *Attempt) stepOf(g *shell.Segment) step {
	plain := slices.DeleteFunc(slices.Clone(g.Words), func(word string) bool {
		return slices.Contains([]string{"-q", "-qq", "--quiet", "--silent", "-y", "--yes", "-v", "--verbose"}, word)
	})
	command := strings.Join(plain, " ")
	s := step{fixes: []Fix{{Kind: RunFirst, To: command}}}
	if launcher := invocationOf(g).launcher; len(launcher) > 1 {
		s.fixes = append(s.fixes, Fix{Kind: RunFirst, To: strings.Join(launcher[:len(launcher)-1], " ") + " " + command})
	}
	switch a.Cause.Kind {
	case cause.Login:
		s.answersCause = a.isSignIn(g.Name + " " + strings.Join(g.Operands, " "))
		if name := slices.IndexFunc(plain, isFlag); s.answersCause && name > 0 {
			s.fixes = append(s.fixes, Fix{Kind: RunFirst, To: strings.Join(plain[:name], " ")})
		}
	case cause.MissingModule, cause.MissingProgram:
		s.answersCause = Installs(g) && (len(g.Operands) == 0 || slices.ContainsFunc(g.Operands, func(name string) bool { return resembles(name, a.Cause.Name) }))
	default:
	}
	return s
}

func (a *Attempt) isSignIn(name string) bool { return a.Cause.Kind == cause.Login && SignsIn(name) }

// SignsIn reports whether a tool's or a command's name says that it gets credentials.
func SignsIn(name string) bool {
	verbs := []string{"login", "signin", "authenticate", "reauthenticate", "reauth", "refresh", "renew"}
	return slices.ContainsFunc(words.Split(name), func(word string) bool { return slices.Contains(verbs, word) })
}

// Installs reports whether a command installs packages.
func Installs(g *shell.Segment) bool {
	verb := g.Name[strings.LastIndexByte(g.Name, ' ')+1:]
	return g.Role == shell.Write && g.Program() != "git" && slices.Contains([]string{"install", "i", "add", "ci", "sync", "get"}, verb)
}

// resembles reports whether a package is named after a module or a program, as PyYAML is after yaml.
func resembles(packageName, missing string) bool {
	missing, _, _ = strings.Cut(missing, ".")
	squeezed := func(name string) string { return strings.Join(words.Split(strings.ToLower(name)), "") }
	return squeezed(missing) != "" && strings.Contains(squeezed(packageName), squeezed(missing))
}

// reading is the fix for an edit that did not fit its file, if the file was then read and edited again.
func (a *Attempt) reading() []Fix {
	_, files := a.Failed.Files()
	isOneOfThem := func(file string) bool {
		return slices.ContainsFunc(files, func(edited string) bool { return call.SamePath(edited, file) })
	}
	for _, c := range a.Between[:min(len(a.Between), mostEventsBetween)] {
		if c == nil || !c.Succeeded() || !c.Reads() {
			continue
		}
		// A harness that wants a file read first does not count a cat.
		if a.Cause.Kind == cause.UnreadFile && c.Kind != call.ReadFile {
			continue
		}
		if read, _ := c.Files(); slices.ContainsFunc(read, isOneOfThem) {
			return []Fix{{Kind: ReadFirst}}
		}
	}
	return nil
}
