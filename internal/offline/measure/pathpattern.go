package measure

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// PathPattern takes a run's task and labels from the end of its file's path.
type PathPattern struct {
	// The matcher has a group for each of the names.
	matcher *regexp.Regexp
	names   []string
}

const taskName = "task"

var patternPiece = words.Pattern(`\{[^{}/]*\}|\*\*/|[*{}]|[^*{}]+`)

// ParsePathPattern reads a pattern. {NAME} and * match within a name, and **/ matches any folders.
func ParsePathPattern(pattern string) (*PathPattern, error) {
	p, expression := &PathPattern{}, `(?s)(?:^|/)`
	for _, piece := range patternPiece().FindAllString(runName(pattern), -1) {
		switch name := strings.TrimSpace(strings.Trim(piece, "{}")); {
		case piece == "**/":
			expression += `(?:.*/)?`
		case piece == "*":
			expression += `[^/]*`
		case !strings.ContainsAny(piece, "{}"):
			expression += regexp.QuoteMeta(piece)
		case name == "":
			return nil, errors.New("braces must hold a name, as in {task}")
		case p.gives(name):
			return nil, fmt.Errorf("it has %s twice", piece)
		default:
			expression += `([^/]+)`
			p.names = append(p.names, name)
		}
	}
	if len(p.names) == 0 {
		return nil, errors.New("it names nothing: put {task}, or a label such as {model}, where the path has one")
	}
	var err error
	p.matcher, err = regexp.Compile(expression + "$")
	return p, err
}

func (p *PathPattern) gives(name string) bool {
	return slices.ContainsFunc(p.names, func(own string) bool { return strings.EqualFold(own, name) })
}

// values has one for each of the names, or none if the run's path does not match.
func (p *PathPattern) values(run *audit.Run) []string {
	if p == nil {
		return nil
	}
	if match := p.matcher.FindStringSubmatch(runName(run.Source)); match != nil {
		return match[1:]
	}
	return nil
}

// Attach gives the set's runs their tasks and labels, and counts the runs that do not match. Some run must.
func (p *PathPattern) Attach(s *Set) (unmatched int, err error) {
	matched, example := false, ""
	err = s.Each(func(run *audit.Run) error {
		if p.values(s.root(run)) != nil {
			matched = true
		} else {
			unmatched, example = unmatched+1, run.Source
		}
		return nil
	})
	if err == nil && unmatched > 0 && !matched {
		return 0, fmt.Errorf("it matches the end of no run's path, such as %s", redact.Plain(example))
	}
	s.pattern = p
	return unmatched, err
}

func (p *PathPattern) apply(run *audit.Run) {
	for i, value := range p.values(run) {
		if strings.EqualFold(p.names[i], taskName) {
			run.Task = redact.Plain(value)
		} else {
			run.SetLabel(p.names[i], value)
		}
	}
}
